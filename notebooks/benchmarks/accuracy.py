"""Score methods on the untouched tables, or on other tasks. Results already stored are not run again."""

from itertools import product

import click
import methods
import store
from tasks import PUBLISHED_SPLITS, TASKS, UNTOUCHED, Task


@click.command(help=__doc__)
@click.argument("names", nargs=-1, required=True, type=click.Choice(methods.METHODS))
@click.option("--split", "splits", multiple=True, type=int, default=PUBLISHED_SPLITS)
@click.option("--task", "tasks", multiple=True, type=click.Choice(TASKS), default=list(UNTOUCHED))
def main(names: list[str], splits: list[int], tasks: list[str]) -> None:
    for method, name, split in product(names, tasks, splits):
        key = {"method": method, "task": name, "split": split}
        if store.done("accuracy", **key):
            continue
        task = Task.make(name, split)
        draws, _, version = methods.run(method, task)
        store.append("accuracy", **key, **task.score(draws), version=version)


if __name__ == "__main__":
    main()
