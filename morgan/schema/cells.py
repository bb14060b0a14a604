"""Read the cells of one column as numbers or labels, and say what sort of column it is."""

import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from morgan.schema import notation, units

_DAY = r"(0?[1-9]|[12]\d|3[01])"
_DATE = re.compile(
    rf"(\d{{4}}[-/.]{_DAY}[-/.]{_DAY}|{_DAY}[-/.]{_DAY}[-/.](\d\d|\d{{4}}))([ T].*)?"
    r"|\d{1,2}[- ][^\W\d]{3,9}[- ]\d{2,4}|\w{3,9} \d{1,2}, \d{4}"
)
_CLOCK = re.compile(r"\d+(:[0-5]\d){1,2}(\.\d+)?( ?[AaPp][Mm])?")
_PLAINLY_A_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")
_DECORATED = re.compile(
    r"[-+−(~≈]? ?[$€£]?\d[\d.,]*(\)|-|\*+| ?(±|\+/-) ?[\d.,]+| ?\([\d.,]+\)| ?[x×*] ?10\^[-−]?\d+)?"
)
_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])id$|^(index|no\.|#|unnamed: \d+)$"
    r"|^(row|run|sample|subject|specimen|patient|serial|record)[\W_]*(no\.?|number|index|#)?$)|[a-z]I[Dd]$"
)
_MAYBE_IDENTIFIER = re.compile(r"(?i)(^|[\W_])(index|no\.?|#)$")  # A run index, but also a stability index.
_MAY_START_A_NUMBER = set("0123456789-+−–.,<>≤≥$€£¥(~≈")
_FEW = 10  # So many distinct cells may be labels in a table of any length.
_SAMPLE = 1_000


def label(value: Any) -> str:
    """The text by which a category is matched, so that 3, 3.0, "3,0" and " 3" are one label. 1.1 and 1.10 are two."""
    text = str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value).strip()
    if match := re.fullmatch(r"(-?\d+)[.,](\d+)", text):
        return f"{match[1]}.{match[2]}" if match[2].strip("0") else match[1]
    return text.capitalize() if text.lower() in ("true", "false") else unicodedata.normalize("NFC", text)


def numbers(cells: pd.Series) -> np.ndarray:
    """The cells as floats, NaN where blank. Anything else is an error that names the cell."""
    if types.is_complex_dtype(cells):
        raise ValueError(f"Complex data not supported: column {cells.name!r} should hold real numbers.")
    given = cells.to_numpy(object if cells.dtype.kind in "mM" else None)  # Dates must not pass for numbers.
    values = np.asarray(pd.to_numeric(given, errors="coerce"), float)
    odd = np.flatnonzero(~np.isfinite(values) & pd.notna(given))
    if not len(odd):
        return values
    cell = cells.iloc[odd[0]]
    where = f"Column {cells.name!r}, {cells.index.name or 'row'} {cells.index[odd[0]]}"
    if np.isinf(values[odd[0]]):
        raise ValueError(f"{where} is infinite. Correct the cell or leave it blank.")
    if notation.is_quantity(str(cell)) or _DECORATED.fullmatch(str(cell)):
        raise ValueError(
            f"{where}: {cell!r} is not a plain number. "
            "Write numbers with a decimal point, not a decimal comma, and without separators or symbols."
        )
    raise ValueError(
        f"{where}: {cell!r} is not a number, unlike other cells of the column. Write a reading below a limit as that "
        "limit, such as <0.02, and leave a cell blank only if it was not measured. If the column holds labels, "
        "mark it as categorical."
    )


def kind_of(cells: pd.Series, *, wanted: bool = False) -> str:
    """One of "number", "category", or the reason that the column cannot be modelled.

    A column of numbers with some words among them is a "number", so that `numbers` names the first word.
    One that is `wanted`, as a target is, is never taken for identifiers.
    """
    present = cells.dropna().infer_objects()
    if present.empty:
        return "empty"
    if isinstance(present.dtype, pd.CategoricalDtype | pd.IntervalDtype) or types.is_bool_dtype(present):
        return "category"
    if present.dtype.kind in "mM" or isinstance(present.dtype, pd.PeriodDtype):
        return "dates or times"
    if not types.is_numeric_dtype(present):
        texts = present.tolist()
        if present.dtype == object:
            texts = ["0..1" if isinstance(cell, pd.Interval) else str(cell).strip() for cell in texts]
        if _are_dates(texts):
            return "dates or times"
        if not holds_numbers(texts):
            distinct = set(texts)
            varied = len(distinct) > max(len(texts) / 2, _FEW) or len(distinct) == len(texts) > 4
            named = not wanted and varied and not all(map(notation.is_range, distinct))
            return "identifiers or free text" if named else "category"
    return "identifiers or free text" if not wanted and _numbers_rows(present) else "number"


def holds_numbers(texts: list[str], *, from_file: bool = False) -> bool:
    """Whether cells that are not blank are meant as numbers, even if words or ranges stand among them.

    Cells `from_file` are also numbers if they are a few levels with a unit, such as 20nm and 50nm.
    In a DataFrame those are labels, since nothing there takes the unit off.
    """
    sample = texts[:: 1 + len(texts) // _SAMPLE]
    # Two shortcuts settle most long columns without parsing every cell.
    if 2 * sum(bool(_PLAINLY_A_NUMBER.fullmatch(text)) for text in sample) > len(sample):
        return True
    if _MAY_START_A_NUMBER.isdisjoint(text[:1] for text in texts) or _are_dates(texts):
        return False
    return _holds_numbers(sample, from_file) or (len(sample) < len(texts) and _holds_numbers(texts, from_file))


def _holds_numbers(texts: list[str], from_file: bool) -> bool:
    counts = Counter(texts)
    split = {text: parts for text in counts if (parts := notation.split(text))}
    if not (from_file or len(split) > _FEW) or not _suffixes_are_units(split):
        split = {text: parts for text, parts in split.items() if not parts[1]}
    limits = set(filter(notation.is_range, split))
    values = {text for text in counts if text in split or _DECORATED.fullmatch(text)} - limits
    if not values:
        return False
    if 2 * sum(counts[text] for text in values | limits) >= len(texts):
        return True
    words = [text for text in counts.keys() - values - limits if not notation.NO_READING.fullmatch(text)]
    # A control called 0 among named treatments is a label, but nobody calls two treatments 3.71 and 9.34.
    fractions = sum("." in text or "," in text for text in values)
    return len(values) >= len(words) or (fractions > 1 and len(words) <= _FEW)


def _suffixes_are_units(split: dict[str, tuple[str, str]]) -> bool:
    """Whether the text beside numbers is their unit, as in 5 mg and 2 g, and not part of a code, as in 1A and 2C."""
    suffixed = {text: suffix for text, (_, suffix) in split.items() if suffix}
    suffixes = set(suffixed.values())
    if len({numeral for numeral, _ in split.values() if "." in numeral or "," in numeral}) > _FEW:
        return True
    if len(suffixes) == 1:
        return all(map(units.is_unit, suffixes)) or all(re.search(r"\d[\s.,]", text) for text in suffixed)
    return all(map(units.is_unit, suffixes)) and not all(re.fullmatch(r"\d+[A-Za-z]", text) for text in suffixed)


def _are_dates(texts: list[str]) -> bool:
    sample = texts[:: 1 + len(texts) // _SAMPLE]
    if 2 * sum(bool(_DATE.fullmatch(text)) for text in sample) > len(sample):
        return True
    clocks = [text for text in sample if _CLOCK.fullmatch(text)]
    # A few levels such as 1:10 and 1:50 are ratios. No ratio starts with a padded hour, or ends in pm.
    timelike = len(set(clocks)) > _FEW or any(re.search(r"^0\d|:0\d|[Mm]$", text) for text in clocks)
    return 2 * len(clocks) > len(sample) and timelike


def _numbers_rows(present: pd.Series) -> bool:
    """Whether distinct whole numbers only count the rows. The name alone tells that from a measured day 1, 2, 3."""
    name = str(present.name)
    surely = _IDENTIFIER.search(name)
    if not (surely or _MAYBE_IDENTIFIER.search(name)) or not present.is_unique:
        return False
    values = pd.to_numeric(present, errors="coerce")
    if (values % 1 == 0).mean() <= 0.9:
        return False
    return bool(surely or values.max() - values.min() < 1.2 * len(values))  # A count may have lost a few rows.
