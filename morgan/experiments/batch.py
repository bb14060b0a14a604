"""Pick a batch one experiment at a time, each as if those before it had gone as expected."""

import numpy as np

from morgan.experiments.front import Front
from morgan.experiments.outlook import Judge, Outlook
from morgan.experiments.process import Doubt

_NEGLIGIBLE = 0.02  # Chances below this cannot be told apart, and nearness to the requirements decides.
# How many standard deviations better than expected each pick is hoped to be, in turn. Exploring repays more where
# one result tells of its whole neighbourhood, except along a trade-off, which spreads the picks anyway.
_HOPES = (0.5, 0.5, 1.0, 1.0, 1.0)
_HOPES_IF_SMOOTH = (0.5, 1.0, 1.0, 2.0, 2.0)
# The least distance between two experiments of a batch, with each input's range as 1. A whole trade-off may be short.
_APART, _APART_ON_A_TRADE_OFF = 0.1, 0.015
_LEARNT_ABOUT = 400  # Rows over which an experiment's lesson is summed.


def shortlist(judge: Judge, outlook: Outlook, n_under_way: int, size: int) -> Outlook:
    """The rows of `outlook` that are under way and about `size` more: the best, and for variety some others."""
    if len(outlook.chance) <= n_under_way + size:
        return outlook
    parts = map(outlook.of_rows, np.array_split(np.arange(len(outlook.chance)), len(outlook.chance) // size))
    merit = np.concatenate([_merit(part, part.centre + part.spread, judge.front) for part in parts])
    best = np.lexsort([-merit, -outlook.grade])[: size // 2]
    return outlook.of_rows(np.union1d(best, np.arange(n_under_way + size // 2)))


def pick(judge: Judge, outlook: Outlook, n_under_way: int, n: int) -> np.ndarray:
    """The numbers of the `n` best rows of `outlook`, in order. Its first rows are under way, and the rest shuffled."""
    plan, chosen = _Plan(judge, outlook, n), []
    for row in range(n_under_way):
        plan.add(row)
    for turn in range(min(n, len(outlook.chance) - n_under_way)):
        chosen.append(plan.best_left(turn % len(_HOPES)))
        plan.add(chosen[-1])
    return np.array(chosen, int)


def _merit(outlook: Outlook, hoped: np.ndarray, front: Front | None) -> np.ndarray:
    """What orders the rows (rows,) within a grade: their gain or, in the lowest, their nearness to the requirements."""
    nearness = np.log(outlook.chance + _NEGLIGIBLE) - outlook.shortfall
    return np.where(outlook.grade > 0, front.gain(hoped), nearness) if front else nearness


class _Plan:
    """The experiments of an `outlook` that are planned so far, and what they leave the others worth."""

    def __init__(self, judge: Judge, outlook: Outlook, n: int) -> None:
        space, trades_off = judge.forecast.space, len(judge.campaign.goals) > 1
        self.outlook, self.front, self.has_aims = outlook, judge.front, judge.campaign.has_aims
        self.places = space.places(outlook.codes.T)
        self.doubts = [Doubt(process, self.places) for process in judge.forecast.processes.values()]
        self.first_variances = self._variances()
        self.nearest = np.full(len(self.places), np.inf)  # From each row to a planned one, and -1 if it is one.
        # Few inputs, or narrow limits, cannot keep many experiments so far apart.
        apart = min(_APART_ON_A_TRADE_OFF if trades_off else _APART, 0.5 / n ** (1 / len(space.axes)))
        self.apart = apart * min(np.ptp(self.places, axis=0).max(), 1)
        self.hopes = _HOPES + (0 if trades_off else judge.forecast.smoothness) * np.subtract(_HOPES_IF_SMOOTH, _HOPES)

    def add(self, row: int) -> None:
        for doubt in self.doubts:
            doubt.plan(row)
        if self.front and self.outlook.grade[row] > 0:
            self.front = self.front.including(self.outlook.centre[:, [row]])
        self.nearest = np.minimum(self.nearest, np.linalg.norm(self.places - self.places[row], axis=1))
        self.nearest[row] = -1

    def best_left(self, turn: int) -> int:
        """A row apart from the plan; of those, one in the best grade; and of those, the one of most merit."""
        outlook, doubt_left = self.outlook, np.sqrt(np.mean(self._variances() / self.first_variances, axis=0))
        hoped = outlook.centre + self.hopes[turn] * doubt_left * outlook.spread
        merit = _merit(outlook, hoped, self.front) if self.has_aims else self._lessons()
        return np.lexsort([-merit, -outlook.grade, self.nearest < self.apart, self.nearest < 0])[0]

    def _variances(self) -> np.ndarray:
        """Of each result (results, rows), were it measured."""
        return np.array([doubt.variance + doubt.noise for doubt in self.doubts])

    def _lessons(self) -> np.ndarray:
        """By how much each experiment (rows,) would lessen the doubt about all the others (Cohn and others, 1996)."""
        others = np.arange(len(self.places))[-_LEARNT_ABOUT:]
        weights = self.outlook.scatter[others] + 1e-9  # More is to be learnt where results vary more.
        taught = np.array([weights @ np.square(doubt.covariance(others)) for doubt in self.doubts])
        return np.sum(taught / self._variances(), axis=0)
