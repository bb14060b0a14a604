"""The concrete table as a design problem, and two other models to check the designs."""

import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor

from morgan.datasets import fetch

# Made-up prices for a kilogram of each ingredient, in about their real proportions.
PRICES = {"cement": 0.11, "slag": 0.06, "ash": 0.04, "water": 0.001, "plasticiser": 2.0, "gravel": 0.01, "sand": 0.01}
LEAST_STRENGTH = 50
SPECIFICATION = {
    "minimise": "cost",
    "require": {"strength": f">={LEAST_STRENGTH}"},
    "allow": {"cement": "<300", "age": 28},
    "targets": "strength",
}


def priced() -> pd.DataFrame:
    """Yeh's 1,030 tests: kilograms in a cubic metre, the age in days, the cost, and the strength in MPa."""
    table = pd.read_csv(fetch("concrete.txt"), sep=r"\s+", names=[*PRICES, "age", "strength"])
    table.insert(8, "cost", (table[list(PRICES)] @ pd.Series(PRICES)).round(6))
    return table


def meeting_it(table: pd.DataFrame) -> pd.DataFrame:
    """The tested mixes that met the specification."""
    return table.query(f"age == 28 and cement < 300 and strength >= {LEAST_STRENGTH}")


def second_opinions(table: pd.DataFrame, designs: pd.DataFrame) -> pd.DataFrame:
    """Each design's strength according to two tree models, which had no part in choosing it."""
    inputs = [*PRICES, "age"]
    models = {
        "extra trees": ExtraTreesRegressor(200, random_state=0),
        "boosting": HistGradientBoostingRegressor(max_iter=400, random_state=0),
    }
    return pd.DataFrame(
        {name: model.fit(table[inputs], table.strength).predict(designs[inputs]) for name, model in models.items()}
    )
