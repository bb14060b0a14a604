"""Predict a property from a spectrum, beside partial least squares (PLS) with cross-validated components.

The plums and the simulated seeds below 100 were used in development.
"""

import warnings
from collections.abc import Iterator
from importlib.metadata import version

import click
import numpy as np
import pandas as pd
import store
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, KFold

import morgan
from morgan.datasets import fetch

SEEDS, N_TEST, N_CHANNELS = range(100, 112), 200, 300
# The spectra (rows, channels), the property (rows,), and the training and test row numbers of each split.
type Study = tuple[np.ndarray, np.ndarray, list[tuple[np.ndarray, np.ndarray]]]


def mixtures(seed: int) -> Study:
    """Mixtures of a few compounds, the first a minor one, with a random path length, a baseline and noise."""
    rng, channels = np.random.default_rng(seed), np.linspace(0, 1, N_CHANNELS)
    n_compounds, n_rows = rng.integers(4, 9), rng.choice([40, 60, 100]) + N_TEST
    heights, places, widths = (rng.uniform(*ends, (3, n_compounds, 1)) for ends in ((0.3, 1), (0, 1), (0.03, 0.15)))
    pure = np.sum(heights * np.exp(-np.square((channels - places) / widths)), axis=0)
    amounts = rng.uniform(0.2, 1, (n_rows, n_compounds)) * np.r_[0.3, np.ones(n_compounds - 1)]
    path, offset, slope = rng.normal([1, 0, 0], [0.03, 0.1, 0.1], (n_rows, 3)).T[..., None]
    X = path * (amounts @ pure) + offset + slope * channels
    X += rng.normal(0, rng.choice([0.003, 0.01, 0.03]), X.shape)
    return X, amounts[:, 0] + rng.normal(0, 0.005, n_rows), [(np.arange(N_TEST, n_rows), np.arange(N_TEST))]


def studies() -> Iterator[tuple[str, Study]]:
    plums = pd.read_csv(fetch("plums.csv"), index_col=0)
    splits = [split for seed in (1, 2) for split in KFold(5, shuffle=True, random_state=seed).split(plums)]
    for name in ("Brix", "Firmness"):
        yield f"plums, {name}", (plums.iloc[:, 2:].to_numpy(), plums[name].to_numpy(), splits)
    for seed in SEEDS:
        yield f"simulated {seed}", mixtures(seed)


def estimator(method: str) -> morgan.MaskedMORGAN | GridSearchCV:
    if method == "MaskedMORGAN":
        return morgan.MaskedMORGAN(random_state=0)
    grid, folds = {"n_components": range(1, 16), "scale": [False, True]}, KFold(5, shuffle=True, random_state=0)
    return GridSearchCV(PLSRegression(), grid, scoring="neg_mean_squared_error", cv=folds)


@click.command(help=__doc__)
def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    for name, (X, y, splits) in studies():
        for method, package in {"MaskedMORGAN": "morgan-regression", "PLS": "scikit-learn"}.items():
            if not store.done("spectra", method=method, task=name):
                errors = [estimator(method).fit(X[fit], y[fit]).predict(X[test]) - y[test] for fit, test in splits]
                error = np.sqrt(np.mean(np.square(np.concatenate(errors))))
                store.append("spectra", method=method, task=name, error=error, version=f"{package} {version(package)}")


if __name__ == "__main__":
    main()
