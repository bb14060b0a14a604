"""How one column is mapped to a network's scale and back."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from morgan.tables import limits
from morgan.tables.cells import label, numbers

Name = str | int

# A pile of rows at a bound is moved this far out, so that blurred draws still land on the bound.
_PILE_GAP = 1.5


@dataclass
class Number:
    """A numeric column, encoded as (asinh((x - centre) / width) - shift) / scale."""

    name: Name
    low: float
    high: float
    centre: float
    width: float
    shift: float = 0.0
    scale: float = 1.0
    linear: bool = False
    floor: float | None = None
    ceiling: float | None = None
    piles: list[bool] = field(default_factory=lambda: [False, False])
    whole: bool = False
    levels: list[float] = field(default_factory=list)
    n_wild: int = 0

    @classmethod
    def fit(cls, cells: pd.Series, name: Name, *, linear: bool) -> "Number":
        """Learn the mapping. A `linear` column is standardised and nothing more."""
        x = numbers(cells)
        x = np.sort(x[~np.isnan(x)])
        low, high = float(x[0]), float(x[-1])
        if low == high:
            return cls(name, low, high, low, abs(low) or 1.0, linear=True, floor=low, ceiling=low)
        if linear:
            return cls(name, low, high, float(x.mean()), float(x.std()), linear=True)
        sample = _trimmed(x, 1 + len(x) // 200)[:: 1 + len(x) // 5000]
        column = cls(name, low, high, *_unskew(sample if np.ptp(sample) else x))
        warped = column._warp(sample if np.ptp(sample) else x)
        column.shift, column.scale = float(warped.mean()), float(warped.std())
        column._learn_support(x)
        return column

    def _learn_support(self, x: np.ndarray) -> None:
        """Fence off lone wild values, and note bounds, piles and steps in the sorted cells `x`."""
        ends = self._warp(_trimmed(x, min(1 + len(x) // 500, 5))[[0, -1]])
        fence = self._unwarp(ends + np.ptp(ends) * np.array([-1, 1]))
        self.low, self.high = float(max(x[0], fence[0])), float(min(x[-1], fence[1]))
        self.n_wild = int(np.sum((x < self.low) | (x > self.high)))
        distinct, counts = np.unique(x, return_counts=True)
        self.whole = bool((distinct % 1 == 0).all())
        if len(distinct) <= min(12, len(x) / 5):
            self.levels = distinct.tolist()
        else:
            usual = np.median(counts)
            self.piles = [bool(counts[i] >= max(3 * usual, (0.05 if x[i] else 0.01) * len(x))) for i in (0, -1)]
        # Draws are bounded in the column's own units, because undoing a logarithm magnifies a stray one without limit.
        margin = (self.high - self.low) / 2
        self.floor = self.low if self.piles[0] else max(self.low - margin, 0.0 if x[0] >= 0 else -np.inf)
        self.ceiling = self.high if self.piles[1] else self.high + margin

    def _warp(self, x: np.ndarray) -> np.ndarray:
        t = (x - self.centre) / self.width
        return t if self.linear else (np.arcsinh(t) - self.shift) / self.scale

    def _unwarp(self, t: np.ndarray) -> np.ndarray:
        t = t if self.linear else np.sinh(np.clip(t * self.scale + self.shift, -80, 80))
        return t.astype(float) * self.width + self.centre

    def encode(self, cells: pd.Series, *, training: bool = False) -> np.ndarray:
        x = numbers(cells)
        t = self._warp(np.clip(x, self.low, self.high) if training else x)
        if any(self.piles):
            t += _PILE_GAP * (self.piles[1] * (x >= self.high) * 1.0 - self.piles[0] * (x <= self.low))
        return np.clip(t, -1e6, 1e6)

    def decode(self, t: np.ndarray) -> np.ndarray:
        x = self._unwarp(t)
        if self.levels:
            levels = np.array(self.levels)
            return np.where(np.isnan(x), x, levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, x)])
        if self.floor is not None:
            x = np.clip(x, self.floor, self.ceiling)
        return np.round(x) if self.whole else x

    def outside(self, t: np.ndarray) -> np.ndarray:
        """Which encoded cells lie beyond the training range by more than a fifth of it."""
        low, high = self._warp(np.array([self.low, self.high])) + _PILE_GAP * np.array([-1, 1]) * self.piles
        margin = 0.2 * (high - low) + 1e-6
        return (t < low - margin) | (t > high + margin)

    def describe(self) -> str:
        if self.low == self.high:
            return f"constant, {self.low:g}"
        notes = [f"{'whole number' if self.whole else 'number'} from {self.low:g} to {self.high:g}"]
        notes += [f"{len(self.levels)} levels"] * bool(self.levels)
        notes += [f"often exactly {end:g}" for end, pile in zip((self.low, self.high), self.piles, strict=True) if pile]
        notes += [f"with {self.n_wild} far beyond that pulled in"] * bool(self.n_wild)
        return ", ".join(notes)


def _trimmed(x: np.ndarray, count: int) -> np.ndarray:
    """Sorted cells with the `count` most extreme at each end pulled in, if that leaves any spread."""
    return np.clip(x, x[count], x[-1 - count]) if len(x) >= 10 and x[count] < x[-1 - count] else x


def _unskew(x: np.ndarray) -> tuple[float, float]:
    """The centre and width of the gentlest asinh that tames the skewness of sorted `x`."""

    def skewness(t: np.ndarray) -> float:
        return float(np.mean(((t - t.mean()) / t.std()) ** 3))

    skew, spread = skewness(x), float(x.std())
    if abs(skew) < 1:
        return float(x.mean()), 16 * spread
    end = float(x[0] if skew > 0 else x[-1])
    nearest = np.quantile(np.abs(x - end)[x != end], 0.1)
    width, allowed = 2 * spread, 1.0 if abs(skew) < 3 else 0.3  # Values that span decades get nearly a logarithm.
    while width > nearest and abs(skewness(np.arcsinh((x - end) / width))) > allowed:
        width /= 2
    return end, width


@dataclass
class Category:
    """A column of labels, encoded as each label's position."""

    name: Name
    labels: list[Any]

    @classmethod
    def fit(cls, cells: pd.Series, name: Name) -> "Category":
        values = pd.Series(cells.dropna().unique()).tolist()
        found = {label(value): value if isinstance(value, int | float) else str(value) for value in values}
        limits.refuse_above(len(found), limits.CATEGORIES, f"categories in column {name!r}", "Leave the column out.")
        keys = pd.Series(sorted(found))
        alike = keys[keys.str.normalize("NFKC").str.casefold().str.rstrip(".").duplicated(keep=False)].tolist()
        if alike:  # They are not merged, because Aa and AA may really differ.
            warnings.warn(f"Column {name!r} has labels that look alike, but are kept apart: {alike}.", stacklevel=4)
        return cls(name, [found[key] for key in sorted(found)])

    def encode(self, cells: pd.Series, *, training: bool = False) -> np.ndarray:
        positions = {label(value): i for i, value in enumerate(self.labels)}
        codes, values = pd.factorize(cells)
        for value in values:
            if label(value) not in positions:
                raise ValueError(
                    f"Column {self.name!r} has the category {label(value)!r}, which was not in the training data "
                    f"({self.describe()}). Leave the cell blank to have it drawn."
                )
        return np.array([*(positions[label(value)] for value in values), np.nan])[codes]

    def decode(self, t: np.ndarray) -> np.ndarray:
        return np.array(self.labels, object)[t.astype(int)]

    def outside(self, t: np.ndarray) -> np.ndarray:
        return np.zeros(len(t), bool)

    def describe(self) -> str:
        shown = ", ".join(map(repr, self.labels[:8])) + ", ..." * (len(self.labels) > 8)
        return f"{len(self.labels)} categories: {shown}"
