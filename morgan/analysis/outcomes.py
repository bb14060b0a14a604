"""What was measured of one column, and how well draws of it match.

Throughout, `rows` are positions in the table where the column is not blank, and `draws` is (rows, n_draws).
"""

import numpy as np
import pandas as pd

from morgan.core import summaries
from morgan.schema import ranges

LEVEL = 0.9  # The interval that `morgan predict` gives by default, and so the one that the report tests.


def interval(draws: np.ndarray, level: float = LEVEL) -> np.ndarray:
    """The ends (2, rows) of each row's central interval, placed as `metrics.coverage` places them."""
    return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1, method="weibull")


class NumberOutcome:
    """A numeric column, some of whose cells may be ranges.

    Leaving out the cells below a detection limit would score only the high values, which favours a model that
    predicts too high. So every value and every draw is clipped to the `floor` and `ceiling` between which all cells
    were measured, and a range with two ends counts as its middle.
    """

    def __init__(self, cells: pd.Series) -> None:
        self.low, self.high = np.where(cells.isna(), np.nan, ranges.limits(cells))
        self.floor = float(self.high[np.isneginf(self.low)].max(initial=-np.inf))
        self.ceiling = float(self.low[np.isposinf(self.high)].min(initial=np.inf))
        self.values = (self.clip(self.low) + self.clip(self.high)) / 2

    def clip(self, values: np.ndarray) -> np.ndarray:
        return np.clip(values, self.floor, self.ceiling)

    def losses(self, draws: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each row's continuous ranked probability score: `metrics.energy_score`, before it is averaged."""
        residuals, count = np.sort(self.clip(draws), axis=1) - self.values[rows, None], draws.shape[1]
        half_mean_difference = (residuals * (2 * np.arange(count) - count + 1)).sum(1) / (count * (count - 1))
        return np.abs(residuals).mean(1) - half_mean_difference

    def errors(self, draws: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """How far each value lies above its predicted mean."""
        return (self.values[rows, None] - self.clip(draws)).mean(1)

    def coverage(self, draws: np.ndarray, rows: np.ndarray, level: float = LEVEL) -> float:
        """The share of values inside their intervals.

        Nearly every interval touches a wide range, so a range counts only by the share of the draws in it
        that are also in the interval. True draws then score `level`, however many cells are ranges.
        """
        low, high, (start, end) = self.low[rows], self.high[rows], interval(draws, level)
        in_range = (low[:, None] <= draws) & (draws <= high[:, None])
        in_both = in_range & (start[:, None] <= draws) & (draws <= end[:, None])
        touches = (start <= high) & (low <= end)
        shares = in_both.sum(1) / np.maximum(in_range.sum(1), 1)
        return float(np.mean(np.where((low < high) & in_range.any(1), shares, touches)))

    def measures(self, draws: np.ndarray, rows: np.ndarray) -> dict[str, float]:
        errors = self.errors(draws, rows)
        return {
            "mean error": float(np.abs(errors).mean()),
            "RMS error": float(np.sqrt(np.mean(errors**2))),
            "90% width": float(np.ptp(interval(draws), axis=0).mean()),
            "90% coverage": self.coverage(draws, rows),
        }


class LabelOutcome:
    """A column of labels."""

    def __init__(self, cells: pd.Series) -> None:
        self.values = cells.to_numpy(object)
        self.labels = cells.cat.categories

    def losses(self, draws: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each row's Brier score, from 0 for a sure and right answer to 2 for a sure and wrong one."""
        differences = [(draws == label).mean(1) - (self.values[rows] == label) for label in self.labels]
        return np.square(differences).sum(0)

    def measures(self, draws: np.ndarray, rows: np.ndarray) -> dict[str, float]:
        return {"labels right": float(np.mean(summaries.likeliest(draws.T)[0] == self.values[rows]))}
