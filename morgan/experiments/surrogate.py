"""The *surrogate*: a `MaskedMORGAN` that predicts the results of untried experiments."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from morgan.core import summaries
from morgan.core.conditions import Test, read_conditions
from morgan.experiments.axes import values_of
from morgan.experiments.campaign import Campaign
from morgan.experiments.space import Space
from morgan.experiments.variance import PosteriorVariance
from morgan.masked.gaussian_process.features import Features
from morgan.masked.gaussian_process.kernel import Kernel
from morgan.masked.gaussian_process.sampler import GaussianProcess
from morgan.masked.model import MaskedMORGAN
from morgan.masked.sampler import GAUSSIAN_PROCESS
from morgan.schema.columns import Name

# Results count as smooth or as rough if one that is left out is predicted with this share of their own spread.
_SMOOTH, _ROUGH = 0.3, 0.6
_MOST_TRIED = 1200  # Experiments that the posterior variance takes account of, at a cost that grows as their cube.
_NOISE_WITHOUT_A_PROCESS = 0.3  # As a variance. Results that no Gaussian process suits are taken to be rough.
_DRAWS_FOR_A_SUMMARY = 2048
_INTERVAL = np.array([0.05, 0.95])


class Forward(MaskedMORGAN):
    """A model that is fitted only for the results given the settings, which is all that a campaign asks."""

    _only_main = True

    def even_draws(self, settings: pd.DataFrame, n_draws: int) -> list[np.ndarray]:
        """Each result's draws (n_draws, rows). All rows share their noise, so that luck favours none."""
        with self._asking(self.schema_.outputs) as ask:
            return [own.T for own in ask.summaries(self._read(settings)[1], np.transpose, n_draws, has_mean=False)]

    def posterior_variances(self, tried: pd.DataFrame, settings: pd.DataFrame) -> list[PosteriorVariance]:
        """At some `settings`, for each kernel of the pool's Gaussian process, or for a plain one if it has none."""
        process = self._pools["main"].samplers.get(GAUSSIAN_PROCESS)
        if isinstance(process, GaussianProcess):
            features, kernels = process.features, [own.typical_kernel() for own in process.processes]
        else:
            features = Features.plain(self.schema_)
            kernels = [(Kernel.matern(len(features.inputs)), _NOISE_WITHOUT_A_PROCESS)]
        known, points = (features(self._read(own)[1].matrix) for own in (tried, settings))
        return [PosteriorVariance(kernel, noise, known, points) for kernel, noise in kernels]


@dataclass
class Surrogate:
    """The model of one campaign.

    Attributes:
        tried: The settings of the finished experiments.
        spreads: The standard deviation of each numeric result so far.
        tests: For each requirement, a function that says which values meet it.
    """

    space: Space
    model: Forward
    tried: pd.DataFrame
    spreads: dict[Name, float]
    tests: dict[Name, Test]

    @classmethod
    def fit(cls, campaign: Campaign, space: Space, bounds: Any, groups: Any, rng: np.random.Generator) -> Self:
        finished = campaign.is_finished
        model = Forward(bounds=bounds, random_state=int(rng.integers(2**31)))
        groups = None if groups is None else np.asarray(groups, object)[finished]
        schema = model.fit(campaign.settings[finished], campaign.results[finished], groups=groups).schema_
        numbers = [schema.numbers[position] for position in schema.outputs if position in schema.numbers]
        spreads = {
            column.name: np.clip(values_of(campaign.results[column.name].dropna()), column.low, column.high).std() or 1
            for column in numbers
        }
        tests = read_conditions(schema, campaign.required) if campaign.required else {}
        tried = campaign.settings[finished].iloc[rng.permutation(finished.sum())[:_MOST_TRIED]]
        return cls(space, model, tried, spreads, {schema.columns[i].name: test for i, test in tests.items()})

    @cached_property
    def smoothness(self) -> float:
        """From 0 for rough or noisy results, to 1 for those that neighbouring experiments predict closely."""
        errors = [own.left_out_error for own in self.model.posterior_variances(self.tried, self.tried[:1])]
        return float(np.interp(errors, [_SMOOTH, _ROUGH], [1, 0]).mean())

    def posterior_variances(self, codes: np.ndarray) -> list[PosteriorVariance]:
        return self.model.posterior_variances(self.tried, self.space.table(codes))

    def draws(self, codes: np.ndarray, n_draws: int) -> dict[Name, np.ndarray]:
        """Each result's draws (n_draws, rows), in its own units."""
        schema, drawn = self.model.schema_, self.model.even_draws(self.space.table(codes), n_draws)
        return {schema.columns[position].name: own for position, own in zip(schema.outputs, drawn, strict=True)}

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
