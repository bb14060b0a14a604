"""Beyond the data: hold out the top fifth of each development table's most important input.

One model is scored twice, with and without the noise that it adds for distance.
"""

import warnings
from importlib.metadata import version
from unittest import mock

import click
import numpy as np
import pandas as pd
import store
from sklearn.ensemble import ExtraTreesRegressor
from tasks import FROM_R, REAL, TEST_ROWS, Task, load

from morgan import MaskedMORGAN
from morgan.masked.distance import Distance

MOST_ROWS = 2000
FEWEST_VALUES = 4  # An input with fewer has no top fifth to speak of.


def top_fifth(name: str) -> tuple[Task, str] | None:
    """The task, and the input that it was split on: the one that extra trees find the most important."""
    table = load(name)
    table = table.sample(min(len(table), MOST_ROWS), random_state=0)
    outputs = list(table.columns[-(len(FROM_R[name][1]) if name in FROM_R else REAL[name][1]) :])
    X, y = table.drop(columns=outputs), table[outputs]
    candidates = [column for column in X.select_dtypes("number") if X[column].nunique() >= FEWEST_VALUES]
    if not candidates:
        return None
    features = pd.get_dummies(X)
    forest = ExtraTreesRegressor(100, random_state=0).fit(features, (y / y.std()).squeeze())
    chosen = pd.Series(forest.feature_importances_, features.columns)[candidates].idxmax()
    cut = X[chosen].quantile(0.8)
    beyond = X[chosen] > cut if cut < X[chosen].max() else X[chosen] == cut
    return Task(name, 0, table[~beyond], table[beyond][:TEST_ROWS], outputs).with_known_labels(), chosen


@click.command(help=__doc__)
def main() -> None:
    warnings.filterwarnings("ignore", ".*(outside the training range|break the relation)")
    for name in [*REAL, *FROM_R]:
        if store.done("beyond", task=name) or not (split := top_fifth(name)):
            continue
        task, chosen = split
        model = MaskedMORGAN(random_state=0).fit(task.train[task.inputs], task.train[task.outputs])
        draws = {"MaskedMORGAN": model.sample(task.test, 200, random_state=0)}
        with mock.patch.object(Distance, "measure", lambda _, __, matrix, tested: np.zeros(len(matrix))):
            draws["no widening"] = model.sample(task.test, 200, random_state=0)
        for method, own in draws.items():
            scores, packages = task.score(task.standardise(own)), f"morgan-regression {version('morgan-regression')}"
            store.append("beyond", method=method, task=name, input=chosen, **scores, version=packages)


if __name__ == "__main__":
    main()
