"""Fill in images, spectra, flows and ordinary tables from some of their cells, beside the usual ways to do so."""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path

import click
import numpy as np
import store
from sklearn.datasets import load_digits
from tasks import PUBLISHED_SPLITS, load

import morgan
from morgan import datasets

sys.path.append(str(Path(__file__).parents[1]))
from helpers import gappy

N_TRAINING, N_TEST, N_DRAWS = 2000, 200, 60
N_PATTERNS = 20  # Of holes, among the test rows.
ORDINARY = ["concrete", "energy", "jura", "airfoil", "wine"]
Hide = Callable[[np.random.Generator, int], np.ndarray]  # The mask (columns,) of one pattern's hidden cells.


def all_but(count: int, rng: np.random.Generator, n_columns: int) -> np.ndarray:
    return rng.permutation(n_columns) >= count


def half_an_image(rng: np.random.Generator, _: int) -> np.ndarray:
    return np.rot90(np.arange(64).reshape(8, 8) < 32, rng.integers(4)).ravel()


def block_of_an_image(rng: np.random.Generator, _: int) -> np.ndarray:
    return np.roll(np.pad(np.ones((4, 4), bool), (0, 4)), rng.integers(5, size=2), (0, 1)).ravel()


QUESTIONS: dict[str, dict[str, Hide]] = {
    "digits": {"half hidden": half_an_image, "block hidden": block_of_an_image},
    "burgers": {f"{count} known": partial(all_but, count) for count in (4, 8, 16)},
    "spectra": {f"{count} known": partial(all_but, count) for count in (3, 6, 10)},
    "shear_layers": {f"{count} known": partial(all_but, count) for count in (8, 24)},
    **{name: {"half hidden": lambda rng, n_columns: all_but(n_columns // 2, rng, n_columns)} for name in ORDINARY},
}


def rows_of(name: str, split: int) -> tuple[np.ndarray, np.ndarray]:
    """Training and test rows. An ordinary table is standardised, since its columns have different units."""
    if name in ORDINARY:
        table = load(name).drop_duplicates().to_numpy(float)
        table = table / table.std(0)
    elif name == "digits":
        table = load_digits().data
    else:
        table = getattr(datasets, name)(N_TRAINING + N_TEST, random_state=split).to_numpy()
    test, train = np.split(np.random.default_rng(split).permutation(table), [min(N_TEST, len(table) // 4)])
    return train, test


def with_holes(hide: Hide, seed: int, rows: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(seed)
    patterns = np.array([hide(rng, rows.shape[1]) for _ in range(N_PATTERNS)])
    return np.where(patterns[np.arange(len(rows)) % N_PATTERNS], np.nan, rows)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, required=True, type=click.Choice(["MaskedMORGAN", "rivals"]))
@click.option("--split", "splits", multiple=True, type=int, default=PUBLISHED_SPLITS)
@click.option("--task", "tasks", multiple=True, type=click.Choice(QUESTIONS), default=QUESTIONS)
def main(names: list[str], splits: list[int], tasks: list[str]) -> None:
    warnings.filterwarnings("ignore", ".*(outside the training range|did not converge)")
    for method, name, split in product(names, tasks, splits):
        if store.done("fields", method="mixture" if method == "rivals" else method, task=name, split=split):
            continue
        train, test = rows_of(name, split)
        model = None if method == "rivals" else morgan.MaskedMORGAN(random_state=split).fit(train)
        package = "scikit-learn" if model is None else "morgan-regression"
        for question, hide in QUESTIONS[name].items():
            holes = with_holes(hide, split, test)
            if model is None:
                fillers = gappy.rivals(train, partial(with_holes, hide, split))
                answers = {rival: fill(holes, N_DRAWS) for rival, fill in fillers.items()}
            else:
                answers = {method: model.complete(holes, N_DRAWS, random_state=split).reshape(len(holes), N_DRAWS, -1)}
            for rival, draws in answers.items():
                key = {"method": rival, "task": name, "question": question, "split": split}
                store.append(
                    "fields", **key, **gappy.score(draws, holes, test), version=f"{package} {version(package)}"
                )


if __name__ == "__main__":
    main()
