"""Questions that the model was not told about: fit whole rows, hide 20% of the test cells, and fill them in."""

import warnings
from importlib.metadata import version
from itertools import product

import click
import numpy as np
import pandas as pd
import store
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from tasks import PUBLISHED_SPLITS, REAL, Task

import morgan

METHODS = ["MaskedMORGAN", "imputer", "imputer with forests"]


def impute(method: str, train: pd.DataFrame, holes: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The method's best guess for the numeric columns of `holes`."""
    numeric = train.select_dtypes("number").columns
    if method == "MaskedMORGAN":
        draws = morgan.MaskedMORGAN(random_state=seed).fit(train).complete(holes, 200, random_state=seed)
        return draws[numeric].groupby("row", sort=False).mean()
    both = pd.concat([train, holes])
    parts = [pd.get_dummies(cells, dtype=float).mask(cells.isna()) for _, cells in both.drop(columns=numeric).items()]
    table = pd.concat([both[numeric], *parts], axis=1).to_numpy(float)
    centre, scale = table[: len(train)].mean(0), table[: len(train)].std(0)
    fit, query = np.split((table - centre) / scale, [len(train)])
    forest = ExtraTreesRegressor(100, random_state=seed) if "forests" in method else None
    imputer = IterativeImputer(forest, random_state=seed).fit(fit)
    # On complete rows the imputer stops after one round. Its default ten would fit the same regressors again.
    imputer.imputation_sequence_, imputer.n_iter_ = imputer.imputation_sequence_ * 10, imputer.n_iter_ * 10
    return pd.DataFrame((imputer.transform(query) * scale + centre)[:, : len(numeric)], holes.index, numeric)


def error(method: str, task: Task) -> float:
    """The root mean square error over the hidden numeric cells, in training standard deviations."""
    hidden = np.random.default_rng(task.split).random(task.test.shape) < 0.2
    holes = task.test.mask(hidden)
    guess = impute(method, task.train, holes, task.split)
    misses = ((guess - task.test[guess.columns]) / task.train[guess.columns].std()).where(holes[guess.columns].isna())
    return float(np.sqrt(np.nanmean(misses**2)))


@click.command(help=__doc__)
@click.argument("names", nargs=-1, required=True, type=click.Choice(METHODS))
@click.option("--split", "splits", multiple=True, type=int, default=PUBLISHED_SPLITS)
def main(names: list[str], splits: list[int]) -> None:
    warnings.filterwarnings("ignore", ".*outside the training range")
    for method, name, split in product(names, REAL, splits):
        package = "morgan-regression" if method == "MaskedMORGAN" else "scikit-learn"
        key = {"method": method, "task": name, "split": split}
        if not store.done("imputation", **key):
            rmse = error(method, Task.make(name, split))
            store.append("imputation", **key, error=rmse, version=f"{package} {version(package)}")


if __name__ == "__main__":
    main()
