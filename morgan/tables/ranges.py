"""The one parser of ranges, for cells and for options: `<0.02`, `>=50`, `40..60` or a `pandas.Interval`."""

import re
from typing import Any

import numpy as np
import pandas as pd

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


def parse_option(text: str) -> tuple[str, str]:
    """Split an option such as `strength>50`, `yield=0..100` or `kind=b` into a column's name and a cell."""
    match = re.fullmatch(rf"(.+?)\s*(?:=\s*)?({PATTERN})|(.+?)\s*=\s*([^=]+)", text.strip())
    if not match:
        raise ValueError(f"{text!r} should name a column and a range, as in 'strength>50' or 'yield=0..100'.")
    return match[1] or match[3], match[2] or match[4]
