"""Pick a batch one experiment at a time, each as if those before it had gone as expected."""

import numpy as np

from morgan.experiments.front import Front
from morgan.experiments.predictions import Predictions, Predictor
from morgan.experiments.process import PosteriorVariance

_NEGLIGIBLE = 0.02  # Chances below this cannot be told apart, and nearness to the requirements decides.
# Each pick in turn maximises an upper confidence bound, this many standard deviations above the median. Exploring
# repays more where one result tells of its whole neighbourhood, except along a trade-off, which spreads the picks.
_WIDTHS = (0.5, 0.5, 1.0, 1.0, 1.0)
_WIDTHS_IF_SMOOTH = (0.5, 1.0, 1.0, 2.0, 2.0)
# Once a peak is known, more results on it teach nothing. Any pick but the first few must then have a bound that beats
# the best by this share of the results' spread, and its width is multiplied by these factors until one has.
_WORTH_FINDING, _WIDER = 0.2, np.geomspace(1, 8, 13)
_N_GREEDY, _N_GREEDY_ON_A_TRADE_OFF = 2, 4
# The least distance between two experiments of a batch, with each input's range as 1. A whole trade-off may be short.
_APART, _APART_ON_A_TRADE_OFF = 0.1, 0.015
_LEARNT_ABOUT = 400  # Rows over which an experiment's reduction of the variance is summed.


def shortlist(predictor: Predictor, predicted: Predictions, n_under_way: int, size: int) -> Predictions:
    """The rows of `predicted` that are under way and about `size` more: the best, and for variety some others."""
    if len(predicted.chance) <= n_under_way + size:
        return predicted
    parts = map(predicted.of_rows, np.array_split(np.arange(len(predicted.chance)), len(predicted.chance) // size))
    value = np.concatenate([_acquisition(part, part.centre + part.spread, predictor.front) for part in parts])
    best = np.lexsort([-value, -predicted.grade])[: size // 2]
    return predicted.of_rows(np.union1d(best, np.arange(n_under_way + size // 2)))


def pick(predictor: Predictor, predicted: Predictions, n_under_way: int, n: int) -> np.ndarray:
    """The numbers of the `n` best rows, in order. The first of `predicted` are under way, and the rest shuffled."""
    batch, chosen = _Batch(predictor, predicted, n), []
    for row in range(n_under_way):
        batch.add(row)
    for turn in range(min(n, len(predicted.chance) - n_under_way)):
        chosen.append(batch.best_left(turn % len(_WIDTHS)))
        batch.add(chosen[-1])
    return np.array(chosen, int)


def _acquisition(predicted: Predictions, bounds: np.ndarray, front: Front | None) -> np.ndarray:
    """What orders the rows (rows,) within a grade: their gain or, in the lowest, their nearness to the requirements."""
    nearness = np.log(predicted.chance + _NEGLIGIBLE) - predicted.shortfall
    return np.where(predicted.grade > 0, front.gain(bounds), nearness) if front else nearness


class _Batch:
    """The experiments of `predicted` that are planned so far, and what they leave the others worth."""

    def __init__(self, predictor: Predictor, predicted: Predictions, n: int) -> None:
        space, trades_off = predictor.surrogate.space, len(predictor.campaign.goals) > 1
        self.predicted, self.front, self.has_aims = predicted, predictor.front, predictor.campaign.has_aims
        self.places = space.places(predicted.codes.T)
        self.posteriors = [PosteriorVariance(own, self.places) for own in predictor.surrogate.processes.values()]
        self.first_variances = self._variances()
        self.nearest = np.full(len(self.places), np.inf)  # From each row to a planned one, and -1 if it is one.
        # Few inputs, or narrow limits, cannot keep many experiments so far apart.
        apart = min(_APART_ON_A_TRADE_OFF if trades_off else _APART, 0.5 / n ** (1 / len(space.axes)))
        self.apart = apart * min(np.ptp(self.places, axis=0).max(), 1)
        self.widths = _WIDTHS + (0 if trades_off else predictor.surrogate.smoothness) * np.subtract(
            _WIDTHS_IF_SMOOTH, _WIDTHS
        )
        spreads = [[predictor.surrogate.spreads.get(goal, 0)] for goal in predictor.campaign.goals]
        # A list of candidates needs no forced exploration, since those near a peak run out.
        self.margin = _WORTH_FINDING * np.array(spreads) * (predictor.campaign.candidates is None)
        self.n_greedy = _N_GREEDY_ON_A_TRADE_OFF if trades_off else _N_GREEDY

    def add(self, row: int) -> None:
        for posterior in self.posteriors:
            posterior.plan(row)
        if self.front and self.predicted.grade[row] > 0:
            self.front = self.front.including(self.predicted.centre[:, [row]])
        self.nearest = np.minimum(self.nearest, np.linalg.norm(self.places - self.places[row], axis=1))
        self.nearest[row] = -1

    def best_left(self, turn: int) -> int:
        """The next pick, by the upper confidence bound of its `turn`."""
        predicted, width = self.predicted, self.widths[turn]
        if not self.has_aims:
            return self._best(self._variance_reductions())
        if self.front and self.margin.any() and turn >= self.n_greedy:
            # Noise cannot lead to a better setting, so only the posterior variance of the response counts.
            unknown = (
                self._share_left(np.array([posterior.variance for posterior in self.posteriors])) * predicted.spread
            )
            for factor in _WIDER:
                value = _acquisition(predicted, predicted.centre + factor * width * unknown - self.margin, self.front)
                if value[row := self._best(value)] > 0:
                    return row
        bounds = predicted.centre + width * self._share_left(self._variances()) * predicted.spread
        return self._best(_acquisition(predicted, bounds, self.front))

    def _best(self, value: np.ndarray) -> int:
        """A row apart from the plan; of those, one in the best grade; and of those, the one of most `value`."""
        return np.lexsort([-value, -self.predicted.grade, self.nearest < self.apart, self.nearest < 0])[0]

    def _share_left(self, variances: np.ndarray) -> np.ndarray:
        """`variances` (results, rows) as a share (rows,) of a measurement's spread before anything was planned."""
        return np.sqrt(np.mean(variances / self.first_variances, axis=0))

    def _variances(self) -> np.ndarray:
        """Of each result (results, rows), were it measured."""
        return np.array([posterior.variance + posterior.noise for posterior in self.posteriors])

    def _variance_reductions(self) -> np.ndarray:
        """By how much each experiment (rows,) would reduce the variance of all the others (Cohn and others, 1996)."""
        others = np.arange(len(self.places))[-_LEARNT_ABOUT:]
        weights = self.predicted.scatter[others] + 1e-9  # More is to be learnt where results vary more.
        reductions = np.array([weights @ np.square(posterior.covariance(others)) for posterior in self.posteriors])
        return np.sum(reductions / self._variances(), axis=0)
