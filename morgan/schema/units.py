"""Tell units of measurement from other text, and two spellings of one unit from two units. Nothing is converted."""

import re
import unicodedata
from typing import Any, Self

import pandas as pd

_PREFIXED = r"[pnuμmcdhkMG]?(?:m|g|s|[lL]|M|mol|Pa|bar|N|J|W|Wh|Ah|V|A|Hz|eV|S|Ω|[oO]hms?|Da|cal|Gy|Bq|Torr|rad|U|eq)"
_PLAIN = (
    r"%|‰|°[CF]?|[CFKÅhdtx×$€£¥]|(?i:deg(?:rees?)?[CF]?|(?:wt|vol|mol|at)\.?%|%?[wvm]/[wvm]|%(?:wt|vol|mol|RH)"
    r"|pp[mbt]|rpm|[pk]si|atm|mmHg|dB|cP|cSt|IU|CFU|NTU|AU|a\.u\.|equiv\.?|cps|lbs?|oz|ft|in|hr?s|hr|yrs?|wks?"
    r"|(?:sec|second|min|minute|hour|day|week|month|year|count|cycle|cell|gram|micron|percent|unit)s?"
    r"|celsius|kelvin|usd|eur|gbp)"
)
_FACTOR = rf"(?:{_PLAIN}|{_PREFIXED})(?:\^?-?[1-4])?"
_UNIT = re.compile(rf"(?:1?/)?{_FACTOR}(?:[/·*.]{_FACTOR}){{0,4}}")
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]$")
_SPELLINGS = [
    (r"(?i)^(deg(rees?)?|°|o)?(c|celsius)$", "°C"),
    (r"(?i)^percent$", "%"),
    (r"(?i)^(hrs?|hours?)$", "h"),
    (r"(?i)^(mins?|minutes?)$", "min"),
    (r"(?i)^(secs?|seconds?)$", "s"),
    (r"(?i)^days?$", "d"),
    (r"(?i)(?<=week)s$|(?<=month)s$|(?<=year)s$|(?<=cycle)s$|\^", ""),
    (r"\bu(?=[a-zA-Z])", "μ"),
    (r"(?<!mo)(?<!ca)l\b", "L"),
]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("−", "-")


def is_unit(text: str) -> bool:
    """Whether this is a common unit, or a product or ratio of them."""
    plain = _plain(text)
    return any(_UNIT.fullmatch(plain.replace(" ", joint)) for joint in ("", "·"))


def same(first: str, second: str) -> bool:
    """Whether two units differ only in spelling. A bare % agrees with wt% and with vol%, but those two differ.

    Example:
        >>> same("ug/ml", "µg/mL"), same("degC", "°C"), same("mM", "mm"), same("wt%", "vol%")
        (True, True, False, False)
    """
    one, other = (_plain(unit).replace(" ", "") for unit in (first, second))
    if "%" in one and "%" in other:
        return "%" in (one, other) or one.replace(".", "").lower() == other.replace(".", "").lower()
    for pattern, usual in _SPELLINGS:
        one, other = re.sub(pattern, usual, one), re.sub(pattern, usual, other)
    return one == other


def unbracketed(text: str) -> str:
    """A cell from a row of units, without the brackets that it may stand in."""
    match = _BRACKETED.fullmatch(text)
    return match[1].strip() if match else text


def in_name(name: str) -> str:
    """The unit that ends a column's name, as in `mass (g)` or `Length, mm`. Empty if there is none."""
    match = _BRACKETED.search(name) or re.search(r", ([^,]+)$", name)
    return match[1] if match and is_unit(match[1]) else ""


class _Shared(dict[str, str]):
    """pandas copies a table's `attrs` deeply for each column that is taken from it, which is slow if there are many."""

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def attach(table: pd.DataFrame, by_name: dict[str, str]) -> pd.DataFrame:
    """The table, carrying the units of its columns for `of` to find."""
    if by_name:
        table.attrs["morgan.units"] = _Shared(by_name)
    return table


def of(table: Any) -> dict[str, str]:
    """The units that a file gave the columns of this table, or of the table that it was cut from."""
    return dict(getattr(table, "attrs", {}).get("morgan.units", {}))
