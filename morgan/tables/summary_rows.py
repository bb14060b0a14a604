"""Notice rows of totals, means and spreads, which must not be learnt as if they were cases."""

import re

import numpy as np
import pandas as pd

from morgan.tables import notation

_CENTRE = r"(grand |sub-? ?)?totals?|sum|mean|average|avg\.?|median|mittelwert|summe|moyenne"
_SPREAD = (
    r"s\.?[de]\.?m?\.?|st(an)?d?(ard)?\.? ?(dev(iation)?|err(or)?)\.?|std|var(iance)?|%? ?(rsd|cv) ?%?|n|count"
    r"|min(imum)?|max(imum)?|range"
)
_ANY = re.compile(rf"(?i)(?:(?P<centre>{_CENTRE})|{_SPREAD})(?: ?\(.*\))?:?")
_CENTRE_LINE = re.compile(rf"(?i)\n(?:{_CENTRE}):?(?=\n)")
_FEWEST_ROWS = 5  # In a shorter table, a label that occurs once is nothing unusual.
_LABEL_COLUMNS = 2  # A summary's label is at the left.
_LONGEST_BLOCK = 1_000


def refuse(cells: np.ndarray, index: pd.Index) -> None:
    """Raise a `ValueError` that names the first summary row of the text `cells` (rows, columns), if there is one."""
    if len(cells) < _FEWEST_ROWS:
        return
    found = _at_the_foot(cells) or _after_a_block(cells)
    if found:
        row, label = found
        raise ValueError(
            f"{index.name} {index[row]}, {label!r}, looks like a summary row. Delete the rows of totals, means and "
            "spreads. If it is a case like the rest, give it another label."
        )


def _at_the_foot(cells: np.ndarray) -> tuple[int, str] | None:
    """The first of the last rows whose labels name statistics and are used nowhere else.

    SD or Max alone may be a place or a name, so it takes a mean or a total, or two such rows.
    """
    found, central = [], False
    for row in reversed(range(len(cells))):
        labels = [(i, match) for i, cell in enumerate(cells[row]) if (match := _ANY.fullmatch(cell))]
        labels = [(i, match) for i, match in labels if i < _LABEL_COLUMNS or not any(cells[row, :i])]
        labels = [(i, match) for i, match in labels if (cells[:, i] == match[0]).sum() == 1]
        if not labels:
            break
        found.append((row, labels[0][1][0]))
        central |= bool(labels[0][1]["centre"])
    return found[-1] if central or len(found) > 1 else None


def _after_a_block(cells: np.ndarray) -> tuple[int, str] | None:
    """The first row called a mean or a total, if its last number is that of the rows just above it."""
    for column in cells.T[:_LABEL_COLUMNS]:
        text = f"\n{notation.joined(column)}\n"
        if not notation.is_plain(text) and (match := _CENTRE_LINE.search(text)):
            row = text.count("\n", 0, match.start())
            numeric = [i for i, cell in enumerate(cells[row]) if notation.is_quantity(cell)]
            if 2 <= row <= _LONGEST_BLOCK and numeric and _sums_up(cells[: row + 1, numeric[-1]]):
                return row, column[row]
    return None


def _sums_up(cells: np.ndarray) -> bool:
    """Whether the last cell is the mean or sum of the others, to the digits that it shows."""
    numerals = [(notation.split(cell) or [""])[0].replace(",", ".") for cell in cells]
    values = pd.to_numeric(pd.Series(numerals), errors="coerce").astype(float)
    block, last = values.iloc[:-1], values.iloc[-1]
    rounding = 0.51 * 10.0 ** -min(len(numerals[-1].partition(".")[2]), 9)
    return block.nunique() > 1 and min(abs(block.mean() - last), abs(block.sum() - last)) <= rounding < block.std() / 4
