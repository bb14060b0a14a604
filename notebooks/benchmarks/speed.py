"""Time every method on tables of about 1,000 rows. Run it on an otherwise idle machine.

Imports are not timed; compiling is. Drawing is the first call: 100 draws for each of 200 rows.
"""

import click
import GPy  # noqa: F401
import methods
import store
from tasks import Task

import morgan.masked.workshop  # noqa: F401


@click.command(help=__doc__)
def main() -> None:
    for name in ("concrete", "airfoil"):
        for method in ("MaskedMORGAN", "GPR", *methods.ENVIRONMENTS):
            if not store.done("speed", method=method, task=name):
                _, (fit, draw), version = methods.run(method, Task.make(name, 1))
                store.append("speed", method=method, task=name, fit_s=fit, draw_s=draw, version=version)


if __name__ == "__main__":
    main()
