"""One input of a campaign: the values that it may be set to, and where each lies on a scale of about 0 to 1."""

import difflib
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from morgan.experiments.campaign import as_labels, as_list
from morgan.schema import censored, ranges
from morgan.schema.cells import label
from morgan.schema.columns import Name

_STEPS = 1000  # A suggested number has the fewest decimals that give its range at least this many steps.
_DECADES_FOR_A_LOGARITHM, _MEDIAN_FOR_A_LOGARITHM = 2, 0.12  # The second is a share of the range.
_FAR = 10  # Times the range of an input.
_ALIKE = 0.85  # An untried label whose spelling is this near a tried one's may be a slip.


def values_of(cells: pd.Series) -> np.ndarray:
    """Cells (rows,) as numbers, with a stand-in for each range, and NaN for a blank."""
    ends = ranges.limits(cells)
    values, known = ranges.exact(ends), np.isfinite(ends).any(0)
    values[known] = censored.stand_ins(*ends[:, known]) if known.any() else []
    return values


@dataclass
class NumberAxis:
    """A numeric input. Its *codes* are its own values.

    Attributes:
        low, high: What may be set, unless `choices` lists the only values.
        span: (2,), the values that lie at 0 and at 1.
        step: Every suggestion is a multiple of this.
    """

    name: Name
    low: float
    high: float
    choices: np.ndarray
    span: np.ndarray
    is_logarithmic: bool
    step: float

    @classmethod
    def of(cls, tried: pd.Series, offered: pd.Series | None, allowed: Any) -> NumberAxis:
        """`offered` holds the candidates' cells, if there are any, and `allowed` the user's condition or None."""
        name, seen = tried.name, values_of(tried if offered is None else pd.concat([tried, offered]))
        ends, choices = np.array([np.nanmin(seen), np.nanmax(seen)]), np.empty(0)
        low, high = ends
        if isinstance(allowed, tuple) or ranges.parse(allowed) is not None:
            low, high = _closed(ranges.bounds(allowed, name), ends, name)
        elif allowed is not None:
            choices = _choices(allowed, name)
            low, high = choices.min(), choices.max()
        span = np.array([min(ends[0], low), max(ends[1], high)])
        is_logarithmic = 0 < span[0] * 10**_DECADES_FOR_A_LOGARITHM <= span[1]
        is_logarithmic &= np.nanmedian(seen) < _MEDIAN_FOR_A_LOGARITHM * span[1]
        finest = min(high - low, 10 * low if is_logarithmic else np.inf) or abs(low) or 1.0
        step = 10.0 ** np.floor(np.log10(finest / _STEPS))
        # A column of whole numbers stays so, unless the user's own limits are fractions.
        if (np.nan_to_num(seen) % 1 == 0).all() and (np.round([low, high, *choices], 9) % 1 == 0).all():
            step = max(step, 1.0)
        return cls(name, low, high, choices, span, is_logarithmic, step)

    def within(self, low: float, high: float) -> NumberAxis:
        """The same axis, kept within the column's bounds."""
        choices = self.choices[(low <= self.choices) & (self.choices <= high)]
        if low > self.high or high < self.low or len(choices) < min(len(self.choices), 1):
            raise ValueError(f"Nothing that is allowed of {self.name!r} is within its bounds, {low:g} to {high:g}.")
        return replace(self, low=max(self.low, low), high=min(self.high, high), choices=choices)

    def unlimited_but_by(self, allowed: Any) -> NumberAxis:
        """The same axis for an input that follows from the others, and so is not held to what was tried."""
        if len(self.choices):
            return self
        widest = self.span + _FAR * np.ptp(self.span) * np.array([-1, 1])
        low, high = widest if allowed is None else np.clip(ranges.bounds(allowed, self.name), *widest)
        return replace(self, low=low, high=high, is_logarithmic=False)

    @property
    def limits(self) -> np.ndarray:
        """The lowest and highest multiple of the step (2,) that may be set."""
        nearest = self.rounded(np.array([self.low, self.high]))
        inside = self.rounded(nearest + self.step * np.array([nearest[0] < self.low, -1.0 * (nearest[1] > self.high)]))
        return inside if inside[0] <= inside[1] else np.array([self.low, self.high])

    def rounded(self, codes: np.ndarray) -> np.ndarray:
        return np.round(codes, -round(np.log10(self.step))) + 0.0

    def codes(self, cells: pd.Series) -> np.ndarray:
        return values_of(cells)

    def cells(self, codes: np.ndarray) -> Any:
        return codes.astype(int) if self.step >= 1 and (codes % 1 == 0).all() and self.span[1] < 2**53 else codes

    def allows(self, codes: np.ndarray) -> np.ndarray:
        return np.isin(codes, self.choices) if len(self.choices) else (self.low <= codes) & (codes <= self.high)

    def places(self, codes: np.ndarray) -> np.ndarray:
        """(rows, 1). A blank lies in the middle."""
        bent, (start, end) = (np.log(part) if self.is_logarithmic else part for part in (codes, self.span))
        return np.nan_to_num((bent - start) / (end - start or 1), nan=0.5)[:, None]

    def anywhere(self, n: int, rng: np.random.Generator) -> np.ndarray:
        if len(self.choices):
            return rng.choice(self.choices, n)
        margin = self.step / 2 / (np.ptp(self.span) or 1) * np.array([-1, 1]) * (not self.is_logarithmic)
        start, end = self.places(self.limits)[:, 0] + margin
        return self._at(rng.uniform(start, end, n))

    def near(self, codes: np.ndarray, reach: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Allowed values about `reach` (rows,) from `codes` (rows,), as a share of what may be set."""
        width = np.ptp(self.places(self.limits))
        return self._at(self.places(codes)[:, 0] + width * reach * rng.normal(size=len(codes)))

    def _at(self, places: np.ndarray) -> np.ndarray:
        start, end = np.log(self.span) if self.is_logarithmic else self.span
        values = start + places * (end - start)
        values = np.exp(values) if self.is_logarithmic else values
        if len(self.choices):
            return self.choices[np.abs(values[:, None] - self.choices).argmin(1)]
        return np.clip(self.rounded(values), *self.limits)


def _closed(limits: tuple[float, float], tried: np.ndarray, name: Name) -> tuple[float, float]:
    """`limits`, with an open end taken from what was `tried` (2,)."""
    low, high = np.where(np.isfinite(limits), limits, tried)
    if low > high:
        raise ValueError(f"{name!r} was tried only from {tried[0]:g} to {tried[1]:g}, so allow needs both of its ends.")
    return low, high


def _choices(allowed: Any, name: Name) -> np.ndarray:
    choices = pd.to_numeric(pd.Series(as_list(allowed), dtype=object), errors="coerce").to_numpy(float)
    if not (len(choices) and np.isfinite(choices).all()):
        raise ValueError(f"{name!r} holds numbers, so allow a number, a list or a range such as 1..5, not {allowed!r}.")
    return choices


@dataclass
class LabelAxis:
    """A text input. Its *codes* are positions among the categories of `kind`, and `choices` those that may be set."""

    name: Name
    kind: pd.CategoricalDtype
    choices: np.ndarray

    @classmethod
    def of(cls, tried: pd.Series, offered: pd.Series | None, allowed: Any) -> LabelAxis:
        name, kind = tried.name, tried.dtype
        if allowed is None:
            return cls(name, kind, np.arange(len(kind.categories)))
        wanted, known = as_list(allowed), {label(value) for value in tried.dropna().unique()}
        if not wanted or any(label(value) not in known and ranges.parse(value) is not None for value in wanted):
            raise ValueError(f"{name!r} holds labels, so allow a list of them, not {allowed!r}.")
        axis = cls(name, kind, as_labels(pd.Series(wanted, dtype=object), kind).cat.codes.to_numpy())
        for text, code in zip(map(label, wanted), axis.choices, strict=True):
            if code < 0 and offered is not None:
                raise ValueError(f"No candidate has the label {text!r} in {name!r}.")
            if offered is None and text not in known:
                _announce(name, text, known)
        return axis

    def codes(self, cells: pd.Series) -> np.ndarray:
        codes = as_labels(cells, self.kind).cat.codes.to_numpy(float)
        return np.where(codes < 0, np.nan, codes)

    def cells(self, codes: np.ndarray) -> Any:
        return pd.Categorical.from_codes(np.nan_to_num(codes, nan=-1).astype(int), dtype=self.kind)

    def allows(self, codes: np.ndarray) -> np.ndarray:
        return np.isin(codes, self.choices)

    def places(self, codes: np.ndarray) -> np.ndarray:
        """(rows, labels), so that any two labels lie 1 apart."""
        return (codes[:, None] == np.arange(len(self.kind.categories))) / np.sqrt(2)

    def anywhere(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(self.choices, n).astype(float)

    def near(self, codes: np.ndarray, reach: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each label changes with a chance of twice its `reach` (rows,), or if it is not allowed."""
        stays = self.allows(codes) & (rng.random(len(codes)) > 2 * reach)
        return np.where(stays, codes, self.anywhere(len(codes), rng))


def _announce(name: Name, text: str, known: set[str]) -> None:
    """Say that a label is new. One that differs from a tried label only in its capitals is an error."""
    tried = {other.casefold(): other for other in known}
    if text.casefold() in tried:
        raise ValueError(f"{name!r} has no label {text!r}. Did you mean {tried[text.casefold()]!r}?")
    near = difflib.get_close_matches(text, known, 1, _ALIKE)
    hint = f" Or did you mean {near[0]!r}?" if near else ""
    warnings.warn(f"No experiment has {text!r} in {name!r}, so it is taken for a new label.{hint}", stacklevel=7)
