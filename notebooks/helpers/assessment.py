"""Score `MaskedMORGAN` on rows that it never saw, beside GPR and a trivial baseline."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from morgan import metrics
from morgan.core import summaries
from morgan.masked.model import MaskedMORGAN
from morgan.paper.gpr import GPR
from morgan.tables.cells import label, numbers
from morgan.tables.columns import Category
from morgan.tables.folds import assign_folds
from morgan.tables.schema import Schema

GPR_ROWS = 400
MOST_SETTINGS = 60
MOST_ASKED = 12
_DRAWS = 200
_ENOUGH_ROWS = 200
_MOST_ROWS = 1000


def typed(table: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """The modelled columns as floats or categories, so that every fold reads them as the whole table did."""
    columns = {
        c.name: table[c.name].map(label, na_action="ignore").astype("category")
        if isinstance(c, Category)
        else numbers(table[c.name])
        for c in schema.columns
    }
    return pd.DataFrame(columns, table.index)


def settings_of(inputs: pd.DataFrame) -> np.ndarray | None:
    """A number for each row's setting of the inputs, if they are few and repeated, as in a designed experiment."""
    settings = pd.factorize(pd.util.hash_pandas_object(inputs, index=False))[0]
    return settings if 3 <= settings.max() + 1 <= min(MOST_SETTINGS, len(inputs) / 2) else None


def splits(table: pd.DataFrame, groups: np.ndarray | None, seed: int, *, every: bool = False) -> list[np.ndarray]:
    """Masks of held-out rows: fifths until there are enough rows to score, or `every` one of up to eight folds."""
    folds = assign_folds(table, groups, seed, 8 if every else 5)
    needed = folds.max() + 1 if every else 1 + np.searchsorted(np.cumsum(np.bincount(folds)), _ENOUGH_ROWS)
    return [folds == fold for fold in range(min(needed, folds.max() + 1))]


@dataclass
class HeldOut:
    """`draws[method][column]` is (rows, draws) for the rows of `observed`."""

    observed: pd.DataFrame
    draws: dict[str, dict[str, np.ndarray]]

    @classmethod
    def run(
        cls, table: pd.DataFrame, targets: list[str], folds: list[tuple[np.ndarray, MaskedMORGAN]], seed: int
    ) -> "HeldOut":
        """Ask each model about its held-out rows: the targets together or, with none, each column given the rest."""
        rng, tests, parts = np.random.default_rng(seed), [], []
        for held, model in folds:
            train, test = table[~held], table.iloc[np.sort(rng.permutation(np.flatnonzero(held))[:_MOST_ROWS])]
            query = _blank_unseen(test, train)
            drawn: dict[tuple[str, str], np.ndarray] = {}
            for asked in [targets] if targets else [[name] for name in table.columns[:MOST_ASKED]]:
                drawn |= _draws(model, train, query.drop(columns=asked), asked, rng)
            tests.append(test)
            parts.append(drawn)
        draws: dict[str, dict[str, np.ndarray]] = {}
        for method, name in (key for key in parts[0] if all(key in part for part in parts)):
            draws.setdefault(method, {})[name] = np.concatenate([part[method, name] for part in parts])
        return cls(pd.concat(tests), draws)

    def pairs(self, method: str, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The draws and observed values of one column, where it was measured."""
        measured = self.observed[name].notna().to_numpy()
        return self.draws[method][name][measured], self.observed[name].to_numpy()[measured]

    def scores(self) -> pd.DataFrame:
        """For each column and method: `score` (CRPS or Brier, lower is better), an error, and coverage."""
        rows = {}
        for name in self.draws.get("MaskedMORGAN", {}):
            for method in (method for method, columns in self.draws.items() if name in columns):
                draws, truth = self.pairs(method, name)
                if len(truth):
                    rows[name, method] = _label_scores(draws, truth) if draws.dtype == object else _scores(draws, truth)
        if not rows:
            raise ValueError("Too few rows have a value to predict, so none can be held out and scored.")
        return pd.DataFrame.from_dict(rows, orient="index")


def _blank_unseen(query: pd.DataFrame, train: pd.DataFrame) -> pd.DataFrame:
    """A label that the training rows lack is as good as unknown."""
    query = query.copy()
    for name in train.select_dtypes("category"):
        query[name] = query[name].where(query[name].isin(train[name].dropna()))
    return query


def _scores(draws: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    return {
        "score": metrics.energy_score(draws[..., None], truth),
        "RMS error": float(np.sqrt(np.mean((draws.mean(1) - truth) ** 2))),
        "90% coverage": metrics.coverage(draws[..., None], truth),
    }


def _label_scores(draws: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    brier = sum(((draws == value).mean(1) - (truth == value)) ** 2 for value in {*draws.flat, *truth})
    return {"score": float(np.mean(brier)), "labels right": float(np.mean(summaries.likeliest(draws.T)[0] == truth))}


def _draws(
    model: MaskedMORGAN, train: pd.DataFrame, query: pd.DataFrame, asked: list[str], rng: np.random.Generator
) -> dict[tuple[str, str], np.ndarray]:
    """Each method's draws of the `asked` columns. The baseline draws training values, ignoring the inputs."""
    drawn = {}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        rows = model.complete(query, _DRAWS, random_state=rng)
        for name in (name for name in asked if train[name].count() > 1):
            measured = train[name].notna()
            drawn["MaskedMORGAN", name] = rows[name].to_numpy().reshape(-1, _DRAWS)
            known = train.loc[measured, query.columns].dropna(axis=1, how="all")
            # GPR cannot take blanks, so it gets each input's median or commonest label.
            usual = {key: x.mode().iloc[0] if x.dtype == "category" else x.median() for key, x in known.items()}
            if train[name].dtype != "category" and usual:
                gpr = GPR(n_rows=GPR_ROWS, random_state=rng).fit(known.fillna(usual), train[name][measured])
                filled = _blank_unseen(query, known).fillna(usual)
                drawn["GPR", name] = gpr.sample(filled, _DRAWS, random_state=rng)[..., 0]
            drawn["baseline", name] = rng.choice(train[name][measured].to_numpy(), (len(query), _DRAWS))
    return drawn
