"""The *surrogate*: a `MaskedMORGAN` and a stationary Gaussian process, which together predict untried experiments.

The model's own Gaussian process continues trends, which predicts well but rules out a second peak too soon. The
stationary one returns to the mean result away from the experiments, so the search still explores there.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from morgan.core import summaries
from morgan.core.conditions import Test, read_conditions
from morgan.experiments.axes import values_of
from morgan.experiments.campaign import Campaign
from morgan.experiments.process import Process
from morgan.experiments.space import Space
from morgan.masked.model import MaskedMORGAN
from morgan.schema.columns import Name, Number

# The process makes half of the draws, and up to all as its errors on left-out rows fall from the first figure to the
# second. Both are shares of the results' own spread.
_ROUGH, _SMOOTH = 0.6, 0.3
_DRAWS_FOR_A_SUMMARY = 2048
_INTERVAL = np.array([0.05, 0.95])


class Forward(MaskedMORGAN):
    """A model that is fitted only for the results given the settings, which is all that a campaign asks."""

    _only_main = True

    def even_draws(self, settings: pd.DataFrame, n_draws: int) -> list[np.ndarray]:
        """Each result's draws (n_draws, rows). All rows share their noise, so that luck favours none."""
        with self._asking(self.schema_.outputs) as ask:
            return [own.T for own in ask.summaries(self._read(settings)[1], np.transpose, n_draws, has_mean=False)]


@dataclass
class Surrogate:
    """The model, and a process for each result.

    Attributes:
        shares: Of each numeric result's draws, that its process makes. One that keeps a relation has none.
        spreads: The standard deviation of each numeric result so far.
        tests: For each requirement, a function that says which values meet it.
    """

    space: Space
    model: Forward
    processes: dict[Name, Process]
    shares: dict[Name, float]
    spreads: dict[Name, float]
    tests: dict[Name, Test]

    @classmethod
    def fit(cls, campaign: Campaign, space: Space, bounds: Any, groups: Any, rng: np.random.Generator) -> Surrogate:
        finished = campaign.is_finished
        model = Forward(bounds=bounds, random_state=int(rng.integers(2**31)))
        groups = None if groups is None else np.asarray(groups, object)[finished]
        model.fit(campaign.settings[finished], campaign.results[finished], groups=groups)
        schema, places, processes, shares, spreads = model.schema_, space.places(space.tried), {}, {}, {}
        related = {position for relation in schema.relations for position in relation.columns}
        for position in schema.outputs:
            column = schema.columns[position]
            cells = campaign.results[column.name].dropna()
            if isinstance(column, Number):
                usual = np.clip(values_of(cells), column.low, column.high)
                values, spreads[column.name] = column.scale.encode(usual), usual.std() or 1.0
            else:  # For labels, the process only says which experiments are alike.
                values = 1.0 * (cells == cells.mode().iloc[0]).to_numpy()
            measured = campaign.results[column.name].notna().to_numpy()
            process = processes[column.name] = Process.fit(places[measured], space.owner, values, rng)
            if isinstance(column, Number) and position not in related:
                shares[column.name] = float(np.interp(process.left_out_error, [_SMOOTH, _ROUGH], [1, 0.5]))
        tests = read_conditions(schema, campaign.required) if campaign.required else {}
        return cls(
            space, model, processes, shares, spreads, {schema.columns[i].name: test for i, test in tests.items()}
        )

    @property
    def smoothness(self) -> float:
        """From 0 for rough or noisy results, to 1 for those that a process predicts closely."""
        return 2 * float(np.mean([*self.shares.values()] or 0.5)) - 1

    def draws(self, codes: np.ndarray, n_draws: int) -> dict[Name, np.ndarray]:
        """Each result's draws (n_draws, rows), in its own units."""
        schema, places, order = self.model.schema_, self.space.places(codes), np.random.default_rng(0)
        columns, turns = [schema.columns[position] for position in schema.outputs], order.permutation(n_draws)
        drawn = self.model.even_draws(self.space.table(codes), n_draws)
        for column, own in zip(columns, drawn, strict=True):
            if count := round(self.shares.get(column.name, 0) * n_draws):
                normals = ndtri((order.permutation(count)[:, None] + 0.5) / count)
                own[turns[:count]] = column.decode(self.processes[column.name].draws(places, normals))
        return {column.name: own for column, own in zip(columns, drawn, strict=True)}

    def chance(self, draws: dict[Name, np.ndarray]) -> np.ndarray:
        """The share (rows,) of the `draws` that meet every requirement."""
        anything = np.ones(next(iter(draws.values())).shape, bool)
        return np.all([anything, *(test(draws[name]) for name, test in self.tests.items())], axis=0).mean(0)

    def confidence(self, codes: np.ndarray) -> np.ndarray:
        return self.model.confidence(self.space.table(codes))

    def summary(self, codes: np.ndarray) -> pd.DataFrame:
        """The columns of `summarise` for these experiments, and their `chance` if anything is required."""
        draws = self.draws(codes, _DRAWS_FOR_A_SUMMARY)
        columns: dict[str, np.ndarray] = {}
        for name, own in draws.items():
            names = [f"{name}_{suffix}" for suffix in summaries.suffixes(own)]
            columns |= zip(names, summaries.centre_and_range(_INTERVAL, own).T, strict=True)
        columns["confidence"] = self.confidence(codes)
        return pd.DataFrame(columns | ({"chance": self.chance(draws)} if self.tests else {})).infer_objects()
