"""The one parser of ranges, for cells and for options: `<0.02`, `>=50`, `40..60` or a `pandas.Interval`."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from morgan.schema.cells import numbers

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_SIGN = r"<=|>=|[<>≤≥]"
_ONE_SIDED = re.compile(rf"({_SIGN})\s*({_NUMBER})")
_TWO_SIDED = re.compile(rf"({_NUMBER})\s*\.\.\s*({_NUMBER})")
PATTERN = rf"(?:{_SIGN})\s*{_NUMBER}|{_NUMBER}\s*\.\.\s*{_NUMBER}"
"""Matches the whole text of a range."""


def parse(cell: Any) -> pd.Interval | None:
    """The range that a cell states, or None if it is no range. `40..60` includes both of its ends.

    Example:
        >>> parse("<0.02"), parse("0.02")
        (Interval(-inf, 0.02, closed='neither'), None)
    """
    if isinstance(cell, pd.Interval):
        return cell
    if not isinstance(cell, str):
        return None
    text = cell.strip().replace("−", "-")
    if match := _ONE_SIDED.fullmatch(text):
        sign, limit = match[1], float(match[2])
        strict = sign in ("<", ">")
        if sign[0] in "<≤":
            return pd.Interval(-np.inf, limit, "neither" if strict else "right")
        return pd.Interval(limit, np.inf, "neither" if strict else "left")
    if match := _TWO_SIDED.fullmatch(text):
        low, high = float(match[1]), float(match[2])
        if low > high:
            raise ValueError(f"The range {text!r} runs backwards. Write the lower end first.")
        return pd.Interval(low, high, "both")
    return None


def parse_options(texts: Iterable[str]) -> dict[str, Any]:
    """Options such as `strength>50`, `yield=0..100` or `kind=b`, as a range or a label for each column.

    Two ranges for one column must both hold.

    Example:
        >>> parse_options(["x>1", "kind=b", "x<=2"])
        {'x': Interval(1.0, 2.0, closed='right'), 'kind': 'b'}
    """
    found: dict[str, Any] = {}
    for text in texts:
        match = re.fullmatch(r"(.+?)\s*(?:=\s*|(?=[<>≤≥]))([<>]=?[^<>=]+|[^<>=]+)", text.strip())
        if not match:
            raise ValueError(f"{text!r} should name a column and a range, as in 'strength>50' or 'yield=0..100'.")
        name, cell = match[1], parse(match[2]) or match[2]
        found[name] = _both(name, found[name], cell) if name in found else cell
    return found


def _both(name: str, first: Any, second: Any) -> pd.Interval:
    if not (isinstance(first, pd.Interval) and isinstance(second, pd.Interval) and first.overlaps(second)):
        raise ValueError(f"No value of {name!r} can be both {first} and {second}.")
    lower, upper = (
        max(first, second, key=lambda each: ends(each)[0]),
        min(first, second, key=lambda each: ends(each)[1]),
    )
    closed = [["neither", "right"], ["left", "both"]][lower.closed_left][upper.closed_right]
    return pd.Interval(lower.left, upper.right, closed)


def ends(interval: pd.Interval) -> tuple[float, float]:
    """The lowest and the highest number in a range."""
    low, high = float(interval.left), float(interval.right)
    return (
        low if interval.closed_left or np.isinf(low) else float(np.nextafter(low, np.inf)),
        high if interval.closed_right or np.isinf(high) else float(np.nextafter(high, -np.inf)),
    )


def limits(cells: pd.Series) -> np.ndarray:
    """The lowest and highest value (2, rows) that each cell allows: equal for a number, and infinite for a blank."""
    found: dict[int, tuple[float, float]] = {}
    if cells.dtype.kind == "O":
        codes, distinct = pd.factorize(cells)
        for code in np.flatnonzero(pd.Series(distinct, dtype=object).astype(str).str.contains(r"[<>≤≥,]|\.\.")):
            try:
                if (interval := parse(distinct[code])) is not None:
                    found[int(code)] = ends(interval)
            except ValueError as error:
                where = f"{cells.index.name or 'row'} {cells.index[np.argmax(codes == code)]}"
                raise ValueError(f"Column {cells.name!r}, {where}: {error}") from error
    ranged = np.isin(codes, list(found)) if found else np.zeros(len(cells), bool)
    values = numbers(cells.astype(object).mask(ranged) if found else cells)
    result = np.where(np.isnan(values), [[-np.inf], [np.inf]], values)
    if found:
        result[:, ranged] = np.transpose([found[code] for code in codes[ranged]])
    return result


def is_range(limits: np.ndarray) -> np.ndarray:
    """Which cells (rows,), given by their `limits`, are neither numbers nor blanks."""
    return (limits[0] < limits[1]) & np.isfinite(limits).any(0)


def exact(limits: np.ndarray) -> np.ndarray:
    """The cells (rows,) with these `limits` that are numbers, and NaN for the rest."""
    return np.where(limits[0] == limits[1], limits[0], np.nan)


def bounds(given: Any, name: Any) -> tuple[float, float]:
    """The lowest and highest value allowed by a range, or by a pair in which None is no limit."""
    if (interval := parse(given)) is not None:
        return ends(interval)
    try:
        low, high = given
        low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    except TypeError, ValueError:
        low = high = np.nan
    if isinstance(given, str) or not low <= high:
        raise ValueError(f"The range for {name!r} should be such as (0, 100), '0..100' or '>50', not {given!r}.")
    return low, high
