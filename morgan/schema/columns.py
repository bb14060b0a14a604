"""What is known of one column, and how its cells are mapped to a network's scale and back."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from morgan.schema import censored, limits, ranges, scales
from morgan.schema.cells import label
from morgan.schema.scales import Scale

Name = str | int

UNTRIED = -1  # The code of a label that is declared, but that no training row has.
_POINT_MASS_GAP = 1.5  # A point mass at a bound is moved this far out, so that blurred draws still land on it.
_MOST_LEVELS, _ROWS_FOR_A_LEVEL = 12, 5
_REACH = 0.5  # Near the data, no draw passes the training range by more than this share of it.
_OUTSIDE = 0.2  # A query that passes it by this share is warned about.
_FARTHEST = 1e6  # On a network's scale, which keeps squares finite in single precision.


@dataclass
class Number:
    """A numeric column.

    Attributes:
        low, high: The range that networks train on. Values far beyond the rest are pulled in to it.
        floor, ceiling: Hard limits on draws: zero, a point mass, or the user's bounds.
        point_masses: Whether many rows sit exactly on `low`, and on `high`.
        levels: Its only values, if they are few and repeated.
        bulk: The range of all but the extreme values, if there are any; `n_extreme` counts those.
        n_ranges: How many training cells were ranges.
        dtype: Its type in the training table, if that was one of whole numbers.
    """

    name: Name
    scale: Scale
    low: float
    high: float
    floor: float | None = None
    ceiling: float | None = None
    point_masses: list[bool] = field(default_factory=lambda: [False, False])
    whole: bool = False
    levels: list[float] = field(default_factory=list)
    bulk: list[float] = field(default_factory=list)
    n_extreme: int = 0
    n_ranges: int = 0
    dtype: str | None = None

    @classmethod
    def fit(cls, cells: pd.Series, name: Name, *, linear: bool, fenced: bool = True) -> Number:
        """Learn the mapping. A `linear` column is only standardised. One that is not `fenced` has no extremes."""
        ends = ranges.limits(cells)
        ends = ends[:, np.isfinite(ends).any(0)]
        values = np.sort(censored.stand_ins(*ends))
        low, high = float(values[0]), float(values[-1])
        if ranges.is_range(ends).any():
            return cls._with_ranges(name, ends)
        if low == high:
            return cls(name, Scale(low, abs(low) or 1.0), low, high, floor=low, ceiling=low)
        if linear:
            return cls(name, Scale(float(values.mean()), float(values.std())), low, high)
        usual = scales.bulk(values) if fenced else values
        column = cls(name, Scale.fit(usual if np.ptp(usual) else values), low, high)
        column.dtype = str(cells.dtype) if cells.dtype.kind in "iu" else None
        if len(usual) < len(values):
            column._fence_off(usual, len(values) - len(usual))
        column.scale.bends = [column.low, column.high]
        column._learn_support(values)
        return column

    @classmethod
    def _with_ranges(cls, name: Name, ends: np.ndarray) -> Number:
        """A column whose cells lie between `ends` (2, cells)."""
        stated, ranged = ends[np.isfinite(ends)], ranges.is_range(ends)
        floor = 0.0 if stated.min() >= 0 and ends[1].min() > 0 else None
        ends = np.maximum(ends, -np.inf if floor is None else floor)
        if not np.ptp(censored.stand_ins(*ends)):
            raise ValueError(f"Column {name!r} has too few different values to learn from. Leave it out.")
        scale = censored.fit_scale(*ends)
        # An open end is taken to reach as far as the Gaussian that the scale was chosen for.
        guessed = scale.decode(np.array([-3.0, 3.0]))
        low = min(stated.min(), guessed[0]) if (ends[0] < stated.min()).any() else stated.min()
        high = max(stated.max(), guessed[1]) if np.isinf(ends[1]).any() else stated.max()
        scale.bends = [float(low if floor is None else max(low, floor)), float(high)]
        whole = bool(not ranged.all() and (np.round(stated, 9) % 1 == 0).all())
        return cls(name, scale, scale.bends[0], scale.bends[1], floor, whole=whole, n_ranges=int(ranged.sum()))

    def _fence_off(self, usual: np.ndarray, n_extreme: int) -> None:
        """End the training range one whole range beyond the sorted `usual` values."""
        self.bulk, self.n_extreme = usual[[0, -1]].tolist(), n_extreme
        if np.ptp(usual):
            ends = self.scale.encode(usual[[0, -1]])
            fence = self.scale.decode(ends + np.ptp(ends) * np.array([-1, 1]))
            self.low, self.high = float(max(self.low, fence[0])), float(min(self.high, fence[1]))

    def _learn_support(self, values: np.ndarray) -> None:
        """Note the steps, point masses and hard limits of the sorted `values`."""
        distinct, counts = np.unique(values, return_counts=True)
        self.whole = bool((distinct % 1 == 0).all())
        if len(distinct) <= min(_MOST_LEVELS, len(values) / _ROWS_FOR_A_LEVEL):
            self.levels = distinct.tolist()
        else:
            # Zero is so often a real bound that fewer rows are enough to show a point mass there.
            needed = np.maximum(3 * np.median(counts), np.where(distinct[[0, -1]], 0.05, 0.01) * len(values))
            self.point_masses = (counts[[0, -1]] >= needed).tolist()
        self.floor = self.low if self.point_masses[0] else 0.0 if values[0] >= 0 else None
        self.ceiling = self.high if self.point_masses[1] else None

    def bound(self, low: float, high: float, cells: pd.Series) -> None:
        """Keep draws from `low` to `high`. `cells` are the training cells, which should agree."""
        ends = ranges.limits(cells)
        n_outside = int(np.sum((ends[1] < low) | (ends[0] > high)))
        message = f"Column {self.name!r} has {n_outside:,} cells outside its bounds, {low:g} to {high:g}."
        if 2 * n_outside > cells.count():
            raise ValueError(f"{message} Are the bounds in the same units?")
        if n_outside:
            warnings.warn(f"{message} Its draws keep within them all the same.", stacklevel=5)
        low, high = (np.ceil(low), np.floor(high)) if self.whole else (low, high)
        self.levels = [level for level in self.levels if low <= level <= high]
        constant = self.low == self.high
        if np.isfinite(low) and not constant:
            self.floor = float(max(low, self.low) if self.point_masses[0] else low)
        if np.isfinite(high) and not constant:
            self.ceiling = float(min(high, self.high) if self.point_masses[1] else high)

    @property
    def hard_limits(self) -> np.ndarray:
        """`floor` and `ceiling` (2,), infinite where there is none."""
        return np.array(
            [-np.inf if self.floor is None else self.floor, np.inf if self.ceiling is None else self.ceiling]
        )

    @property
    def reach(self) -> np.ndarray:
        """The lowest and highest encoded draw (2,) that is believed near the data."""
        margin = _REACH * (self.high - self.low)
        return self.encode(np.array([self.low - margin, self.high + margin]))

    def values(self, cells: pd.Series) -> np.ndarray:
        """The cells (rows,) as numbers, NaN for a blank or a range."""
        return ranges.exact(ranges.limits(cells))

    def encode(self, values: np.ndarray) -> np.ndarray:
        encoded = self.scale.encode(values)
        if any(self.point_masses):
            encoded += _POINT_MASS_GAP * (
                self.point_masses[1] * (values >= self.high) * 1.0 - self.point_masses[0] * (values <= self.low)
            )
        return np.clip(encoded, -_FARTHEST, _FARTHEST)

    def without_gaps(self, encoded: np.ndarray) -> np.ndarray:
        """Encoded values, with each point mass put back where it lies."""
        ends = self.scale.encode(np.array([self.low, self.high]))
        return np.clip(encoded, *np.where(self.point_masses, ends, [-np.inf, np.inf]))

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        values = self.scale.decode(encoded)
        if self.levels:
            levels = np.array(self.levels)
            return np.where(np.isnan(values), values, levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)])
        values = np.clip(values, *self.hard_limits)
        return np.round(values) if self.whole else values

    def decode_within(self, encoded: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Draws (draws, rows) decoded to lie within `ends` (2, rows), even if those hold no level or whole number."""
        values = self.decode(encoded)
        inside = (ends[0] <= values) & (values <= ends[1])
        return np.where(inside, values, np.clip(self.scale.decode(encoded), *ends))

    def encode_limits(self, ends: np.ndarray) -> np.ndarray:
        """The encoded limits (2, rows) between which a draw decodes to a value within `ends` (2, rows)."""
        low, high = np.where(
            [ends[0] <= self.hard_limits[0], ends[1] >= self.hard_limits[1]], [[-np.inf], [np.inf]], ends
        )
        if self.levels:
            edges = np.r_[-np.inf, np.convolve(self.levels, [0.5, 0.5], "valid")[: len(self.levels) - 1], np.inf]
            first, last = np.searchsorted(self.levels, ends[0]), np.searchsorted(self.levels, ends[1], "right")
            low, high = np.where(first < last, [edges[first], edges[last]], ends)
        elif self.whole:
            low, high = np.where(np.ceil(low) <= high, [np.ceil(low) - 0.5, np.floor(high) + 0.5], [low, high])
        return self.scale.encode(np.array([low, high]))

    def outside(self, encoded: np.ndarray) -> np.ndarray:
        """Which encoded cells lie well beyond the training range, in the column's own units or on its scale."""
        ends, outwards = np.array([self.low, self.high]), np.array([-1, 1])
        by_units = self.encode(ends + _OUTSIDE * np.ptp(ends) * outwards)
        by_scale = self.encode(ends) + _OUTSIDE * np.ptp(self.encode(ends)) * outwards
        return (encoded < max(by_units[0], by_scale[0]) - 1e-6) | (encoded > min(by_units[1], by_scale[1]) + 1e-6)

    def restore_type(self, values: pd.Series, given: Any) -> pd.Series:
        """`values` in the type that the query's column had, `given`, or else in that of the training table."""
        wanted = self.dtype if given is None else given if given.kind in "iuf" else None
        if wanted is None:
            return values
        kind = pd.api.types.pandas_dtype(wanted)
        if kind.kind != "f":
            span = np.iinfo(getattr(kind, "numpy_dtype", kind))
            if not ((values % 1 == 0) & values.between(span.min, span.max)).all():
                return values
        return values.astype(kind)

    def describe(self) -> str:
        if self.low == self.high:
            return f"constant, {self.low:.12g}"
        spread_out = (
            len(set(self.bulk)) != 1
        )  # Else it is one value with a few exceptions, as a rare yes among noes is.
        low, high = self.bulk if self.bulk and spread_out else (self.low, self.high)
        notes = [f"{'whole number' if self.whole else 'number'} from {_span(low, high)}"]
        if self.n_ranges:
            notes = [f"{notes[0].replace('from', 'from about')}, with {self.n_ranges:,} cells given as ranges"]
        notes += [f"{len(self.levels)} levels"] * bool(self.levels)
        notes += [
            f"often exactly {end:g}" for end, mass in zip((self.low, self.high), self.point_masses, strict=True) if mass
        ]
        notes += [f"and {self.n_extreme} far beyond that"] * bool(self.n_extreme and spread_out)
        return ", ".join(notes)


@dataclass
class Category:
    """A column of labels, encoded as each label's position.

    Attributes:
        labels: Those that training rows have.
        declared: If the column had a category dtype, all of its categories in their order.
    """

    name: Name
    labels: list[Any]
    declared: list[Any] = field(default_factory=list)
    ordered: bool = False

    @classmethod
    def fit(cls, cells: pd.Series, name: Name) -> Category:
        found = _by_text(pd.Series(cells.dropna().unique()).tolist())
        limits.refuse_above(len(found), limits.CATEGORIES, f"categories in column {name!r}", "Leave the column out.")
        keys = pd.Series(sorted(found))
        alike = keys[keys.str.normalize("NFKC").str.casefold().str.rstrip(".").duplicated(keep=False)].tolist()
        if alike:  # They are not merged, because Aa and AA may really differ.
            warnings.warn(f"Column {name!r} has labels that look alike, but are kept apart: {alike}.", stacklevel=4)
        column = cls(name, [found[key] for key in sorted(found)])
        if isinstance(cells.dtype, pd.CategoricalDtype):
            column.declared = list((_by_text(cells.cat.categories.tolist()) | found).values())
            column.ordered = bool(cells.cat.ordered)
        return column

    def values(self, cells: pd.Series) -> np.ndarray:
        return cells.to_numpy(object)

    def encode(self, cells: pd.Series) -> np.ndarray:
        """Each cell's position among `labels`, NaN if it is blank, or `UNTRIED`."""
        declared = [*self.declared, *(cells.cat.categories if isinstance(cells.dtype, pd.CategoricalDtype) else [])]
        positions = dict.fromkeys(map(label, declared), UNTRIED)
        positions |= {label(value): position for position, value in enumerate(self.labels)}
        codes, values = pd.factorize(cells)
        for value in values:
            if label(value) not in positions:
                raise ValueError(
                    f"Column {self.name!r} has the category {label(value)!r}, which was not in the training data "
                    f"({self.describe()}). Leave the cell blank to have it drawn or, in Python, declare a new "
                    "label in a category dtype."
                )
        return np.array([*(positions[label(value)] for value in values), np.nan])[codes]

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        return np.array(self.labels, object)[encoded.astype(int)]

    def outside(self, encoded: np.ndarray) -> np.ndarray:
        return encoded == UNTRIED

    def restore_type(self, values: pd.Series, given: Any) -> pd.Series:
        """`values` in the type that the query's column had, `given`, or else in that of the training table."""
        if isinstance(given, pd.CategoricalDtype):
            categories, ordered = given.categories.tolist(), bool(given.ordered)
        elif given is None and self.declared:
            categories, ordered = self.declared, self.ordered
        else:
            return values.infer_objects()
        by_text = {label(value): value for value in categories}
        by_text |= {label(value): value for value in self.labels if label(value) not in by_text}
        codes, distinct = pd.factorize(values)
        positions = np.array([*(list(by_text).index(label(value)) for value in distinct), -1])
        return pd.Series(pd.Categorical.from_codes(positions[codes], list(by_text.values()), ordered), values.index)

    def describe(self) -> str:
        shown = ", ".join(map(repr, self.labels[:8])) + ", ..." * (len(self.labels) > 8)
        n_untried = len(self.declared) - len(self.labels)
        return f"{len(self.labels)} categories: {shown}" + f", and {n_untried} not yet tried" * (n_untried > 0)


def _span(low: float, high: float) -> str:
    """Two ends to six digits, or to as many more as tell them well apart."""
    digits = max(6, 3 + int(np.log10(max(abs(low), abs(high)) / (high - low))))
    return f"{low:.{digits}g} to {high:.{digits}g}"


def _by_text(values: list[Any]) -> dict[str, Any]:
    """Labels by the text that matches them, each as a value that a model file can hold."""
    return {label(value): value if isinstance(value, int | float) else str(value) for value in values}
