"""The best trade-off among the goals so far, and how much a result would add to it.

The front is traced by its reach along many directions from a poor corner. The mean of that reach, to the power of the
number of goals, is in proportion to the hypervolume (Golovin and Zhang, 2020). With one goal it is just the best value.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

_N_DIRECTIONS = 256
_LEAST_UNIT = 0.05  # Of a goal's spread, for a front that is still one point.
_CORNER_MARGIN = 0.15  # The corner lies this share of the front's length beyond its ends.


@dataclass
class Front:
    """Results are arrays (goals, rows), signed so that more is better.

    Attributes:
        corner, units: (goals, 1).
        directions: (directions, goals), of length 1.
        reached: (directions,).
    """

    corner: np.ndarray
    units: np.ndarray
    directions: np.ndarray
    reached: np.ndarray

    @classmethod
    def of(cls, results: np.ndarray, counts: np.ndarray) -> Front:
        """The front of those `results` that a mask `counts` (rows,), or else of one as bad as the worst."""
        sound = results[:, counts] if counts.any() else results.min(1, keepdims=True)
        champions, n_goals = sound[:, sound.argmax(1)], len(results)
        units = np.ptp(champions, axis=1, keepdims=True) + _LEAST_UNIT * results.std(1, keepdims=True)
        units[units == 0] = 1
        directions = ndtri(0.5 + qmc.Sobol(n_goals, seed=0).random(_N_DIRECTIONS if n_goals > 1 else 1) / 2)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        corner = champions.min(1, keepdims=True) - _CORNER_MARGIN * units
        return cls(corner, units, directions, np.zeros(len(directions))).including(sound)

    def including(self, results: np.ndarray) -> Front:
        return replace(self, reached=np.maximum(self.reached, self._reach(results).max(1)))

    def gain(self, results: np.ndarray) -> np.ndarray:
        """The volume (rows,) that each result would add. If none, it is how far short that falls, below 0."""
        reach, reached, n_goals = self._reach(results), self.reached[:, None], len(results)
        lead = (reach - reached).max(0)
        return np.where(lead > 0, (np.maximum(reach, reached) ** n_goals - reached**n_goals).mean(0), lead)

    def _reach(self, results: np.ndarray) -> np.ndarray:
        """(directions, rows)."""
        scaled = (results - self.corner) / self.units
        return np.min([own / slopes[:, None] for own, slopes in zip(scaled, self.directions.T, strict=True)], axis=0)
