"""Read the cells of one column as numbers or labels, and say what sort of column it is."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

_DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T].*)?|\d{1,2}[- ]\w{3,9}[- ]\d{2,4}|\w{3,9} \d{1,2}, \d{4}|\d+:\d\d.*"
_DRESSED_NUMBER = r"[-+−(]?[$€£]?\s?[-+−]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s?[%$€£)]?"
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|index|no\.?|#)$|^(row|run|sample|subject|unnamed: \d+)$)|[a-z]I[Dd]$")


def label(value: Any) -> str:
    """The text by which a category is matched, so that 3, 3.0 and " 3" are one label."""
    text = str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value).strip()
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
    if re.fullmatch(_DRESSED_NUMBER, str(cell)):
        raise ValueError(
            f"{where}: {cell!r} is not a plain number. "
            "Write numbers with a decimal point, not a decimal comma, and without separators or symbols."
        )
    raise ValueError(
        f"{where}: {cell!r} is not a number, unlike the rest of the column. "
        "Correct the cell, leave it blank, or mark the column as categorical."
    )


def kind_of(cells: pd.Series) -> str:
    """One of "number", "category", or the reason that the column cannot be modelled."""
    present = cells.dropna().infer_objects()
    if present.empty:
        return "empty"
    if isinstance(present.dtype, pd.CategoricalDtype) or types.is_bool_dtype(present):
        return "category"
    if present.dtype.kind in "mM" or isinstance(present.dtype, pd.PeriodDtype):
        return "dates or times"
    if not types.is_numeric_dtype(present):
        text = present.iloc[:: 1 + len(present) // 5000].astype(str)
        if text.str.fullmatch(_DATE).mean() > 0.5:
            return "dates or times"
        numeric = pd.to_numeric(text, errors="coerce").notna() | text.str.fullmatch(_DRESSED_NUMBER)
        if numeric.mean() < 0.5:
            distinct = present.nunique()
            varied = distinct > max(len(present) / 2, 10) or distinct == len(present) > 4
            return "identifiers or free text" if varied else "category"
    # Only the name tells a row number from a measured 1, 2, 3 such as the day.
    named_like_one = _IDENTIFIER.search(str(cells.name)) and present.is_unique
    if named_like_one and (pd.to_numeric(present, errors="coerce") % 1 == 0).mean() > 0.9:
        return "identifiers or free text"
    return "number"
