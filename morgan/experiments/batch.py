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
# Once a peak is known, more results on it teach nothing. Any pick but the first few must then have some hope of beating
# the best by this share of the results' spread, and its hope is raised by these factors until one has.
_WORTH_FINDING, _MORE_HOPE = 0.2, np.geomspace(1, 8, 13)
_N_GREEDY, _N_GREEDY_ON_A_TRADE_OFF = 2, 4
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
        spreads = [[judge.forecast.spreads.get(goal, 0)] for goal in judge.campaign.goals]
        # A list of candidates needs no long shots, since those near a peak run out.
        self.margin = _WORTH_FINDING * np.array(spreads) * (judge.campaign.candidates is None)
        self.n_greedy = _N_GREEDY_ON_A_TRADE_OFF if trades_off else _N_GREEDY

    def add(self, row: int) -> None:
        for doubt in self.doubts:
            doubt.plan(row)
        if self.front and self.outlook.grade[row] > 0:
            self.front = self.front.including(self.outlook.centre[:, [row]])
        self.nearest = np.minimum(self.nearest, np.linalg.norm(self.places - self.places[row], axis=1))
        self.nearest[row] = -1

    def best_left(self, turn: int) -> int:
        """The next pick, by the hope of its `turn`."""
        outlook, hope = self.outlook, self.hopes[turn]
        if not self.has_aims:
            return self._best(self._lessons())
        if self.front and self.margin.any() and turn >= self.n_greedy:
            # Noise gives no hope of a better place, so only the doubt about the response counts.
            doubt = self._share_left(np.array([doubt.variance for doubt in self.doubts])) * outlook.spread
            for factor in _MORE_HOPE:
                merit = _merit(outlook, outlook.centre + factor * hope * doubt - self.margin, self.front)
                if merit[row := self._best(merit)] > 0:
                    return row
        hoped = outlook.centre + hope * self._share_left(self._variances()) * outlook.spread
        return self._best(_merit(outlook, hoped, self.front))

    def _best(self, merit: np.ndarray) -> int:
        """A row apart from the plan; of those, one in the best grade; and of those, the one of most `merit`."""
        return np.lexsort([-merit, -self.outlook.grade, self.nearest < self.apart, self.nearest < 0])[0]

    def _share_left(self, variances: np.ndarray) -> np.ndarray:
        """`variances` (results, rows) as a share (rows,) of a measurement's spread before anything was planned."""
        return np.sqrt(np.mean(variances / self.first_variances, axis=0))

    def _variances(self) -> np.ndarray:
        """Of each result (results, rows), were it measured."""
        return np.array([doubt.variance + doubt.noise for doubt in self.doubts])

    def _lessons(self) -> np.ndarray:
        """By how much each experiment (rows,) would lessen the doubt about all the others (Cohn and others, 1996)."""
        others = np.arange(len(self.places))[-_LEARNT_ABOUT:]
        weights = self.outlook.scatter[others] + 1e-9  # More is to be learnt where results vary more.
        taught = np.array([weights @ np.square(doubt.covariance(others)) for doubt in self.doubts])
        return np.sum(taught / self._variances(), axis=0)
