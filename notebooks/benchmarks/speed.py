"""Time every method on two of the untouched tables. Run it on an otherwise idle machine.

Imports are not timed; compiling is. Drawing is the first call: 100 draws for each test row.
"""

import click
import methods
import store
from tasks import Task

import morgan.masked.generators.training  # noqa: F401


@click.command(help=__doc__)
def main() -> None:
    for name in ("Prestige", "births14"):
        for method in ("MaskedMORGAN", "BoTorch", "CatBoost", "forest", "DiffGBM"):
            if not store.done("speed", method=method, task=name):
                _, (fit, draw), version = methods.run(method, Task.make(name, 1))
                store.append("speed", method=method, task=name, fit_s=fit, draw_s=draw, version=version)


if __name__ == "__main__":
    main()
