"""Reduce an experiment's draws to the few numbers by which it is chosen."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from morgan.experiments.campaign import Campaign
from morgan.experiments.front import Front
from morgan.experiments.surrogate import Surrogate
from morgan.schema import ranges

_N_DRAWS = 128
# Of the sorted draws, which for a Gaussian lie a standard deviation apart. A mean and a spread would follow a few wild
# draws to whatever is least known.
_MIDDLE_AND_HIGH = [64, 107]
_ROWS_AT_ONCE = 2048
# The chance of meeting the requirements falls into grades, and the goals decide only within a grade. A chance was
# checked only on rows like the table's, so one grade more is kept for likely rows with this confidence.
_GRADES, _TYPICAL = (0.5, 0.7, 0.9), 0.1


class Predictions(NamedTuple):
    """What is expected of some experiments. The last axis of every array is theirs."""

    codes: np.ndarray  # (inputs, rows)
    centre: np.ndarray  # (goals, rows), signed so that more is better,
    spread: np.ndarray  # and its standard deviation on the better side.
    chance: np.ndarray  # (rows,), that every requirement is met.
    grade: np.ndarray  # (rows,), from 0 for an unlikely experiment.
    shortfall: np.ndarray  # (rows,), the mean distance from the requirements, in the results' own spreads.
    scatter: np.ndarray  # (rows,), the results' standard deviation, in the same units.

    @classmethod
    def joined(cls, parts: list[Predictions]) -> Predictions:
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))

    def of_rows(self, rows: np.ndarray) -> Predictions:
        return Predictions(*(array[..., rows] for array in self))


@dataclass
class Predictor:
    """Makes a campaign's `Predictions`."""

    campaign: Campaign
    surrogate: Surrogate

    @cached_property
    def front(self) -> Front | None:
        """That of the finished experiments as they are predicted, since the best result was partly luck."""
        if not self.campaign.goals:
            return None
        finished = self.predict(self.surrogate.space.tried[self.campaign.is_finished])
        is_known = np.isfinite(finished.centre).all(0)  # A goal may be an input with blanks.
        return Front.of(finished.centre[:, is_known], finished.grade[is_known] > 0)

    def predict(self, codes: np.ndarray) -> Predictions:
        return Predictions.joined(
            [self._predict(part) for part in np.array_split(codes, 1 + len(codes) // _ROWS_AT_ONCE)]
        )

    def _predict(self, codes: np.ndarray) -> Predictions:
        campaign, draws = self.campaign, self.surrogate.draws(codes, _N_DRAWS)
        cells = {axis.name: own for axis, own in zip(self.surrogate.space.axes, codes.T, strict=True)} | draws
        goals = np.empty((len(campaign.goals), _N_DRAWS, len(codes)))
        for own, (name, sign) in zip(goals, campaign.goals.items(), strict=True):
            own[:] = sign * cells[name]
        centre, high = np.sort(goals, axis=1)[:, _MIDDLE_AND_HIGH].swapaxes(0, 1)
        shortfall, scatter = np.zeros((2, len(codes)))
        for name, own in draws.items():
            if own.dtype == object:
                scatter += np.sqrt((own != own[::-1]).mean(0))
                continue
            unit, condition = self.surrogate.spreads[name], campaign.required.get(name)
            scatter += own.std(0) / unit
            if isinstance(condition, tuple | list) or ranges.parse(condition) is not None:
                # From the median, or else the wildest guess would seem nearest to what is out of reach.
                middle = np.median(own, axis=0)
                shortfall += np.abs(middle - np.clip(middle, *ranges.bounds(condition, name))) / unit
        chance = self.surrogate.chance(draws)
        grade = np.digitize(chance, _GRADES)
        if campaign.required and (likely := grade == len(_GRADES)).any():
            # The search for a better result must be free to leave the table where no requirement is uncertain.
            is_free = (chance[likely] == 1) & any(name in self.surrogate.shares for name in campaign.goals)
            grade[likely] += is_free | (self.surrogate.confidence(codes[likely]) >= _TYPICAL)
        return Predictions(codes.T, centre, high - centre, chance, grade, shortfall, scatter)
