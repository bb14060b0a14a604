"""Beyond the data: hold out the top fifth of each table's most important input."""

import warnings
from itertools import product

import click
import methods
import pandas as pd
import store
from sklearn.ensemble import ExtraTreesRegressor
from tasks import FROM_R, REAL, TEST_ROWS, UNTOUCHED, Task, load, n_outputs

MOST_ROWS = 2000
FEWEST_VALUES = 4  # An input with fewer has no top fifth to speak of.


def top_fifth(name: str) -> tuple[Task, str] | None:
    """The task, and the input that it was split on: the one that extra trees find the most important."""
    table = load(name)
    table = table.sample(min(len(table), MOST_ROWS), random_state=0)
    outputs = list(table.columns[-n_outputs(name) :])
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
@click.argument("names", nargs=-1, required=True, type=click.Choice(["MaskedMORGAN", *methods.ENVIRONMENTS]))
@click.option("--development", is_flag=True, help="Use the development tables, and not the untouched ones.")
def main(names: list[str], development: bool) -> None:
    warnings.filterwarnings("ignore", ".*(outside the training range|break the relation)")
    study, tables = ("beyond", [*REAL, *FROM_R]) if development else ("beyond_untouched", UNTOUCHED)
    for method, name in product(names, tables):
        if store.done(study, method=method, task=name) or not (split := top_fifth(name)):
            continue
        task, chosen = split
        draws, _, version = methods.run(method, task)
        store.append(study, method=method, task=name, input=chosen, **task.score(draws), version=version)


if __name__ == "__main__":
    main()
