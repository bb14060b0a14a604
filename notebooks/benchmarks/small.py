"""Score methods on the development tables, cut down to 30 and to 100 training rows."""

from itertools import product

import click
import methods
import store
from tasks import PUBLISHED_SPLITS, REAL, Task


@click.command(help=__doc__)
@click.argument("names", nargs=-1, required=True, type=click.Choice(methods.METHODS))
def main(names: list[str]) -> None:
    for method, name, rows, split in product(names, REAL, (30, 100), PUBLISHED_SPLITS):
        key = {"method": method, "task": name, "rows": rows, "split": split}
        if not store.done("small", **key):
            task = Task.make(name, split).cut(rows)
            draws, _, version = methods.run(method, task)
            store.append("small", **key, **task.score(draws), version=version)


if __name__ == "__main__":
    main()
