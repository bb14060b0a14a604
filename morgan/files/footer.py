"""Notice the rows under a table that must not be learnt as cases: notes, and totals, means and spreads."""

import re

import numpy as np
import pandas as pd

from morgan.files.grid import Grid
from morgan.files.header import Header, shape
from morgan.schema import notation

_CENTRE = r"(grand |sub-? ?)?totals?|sum|mean|average|avg\.?|median|mittelwert|summe|moyenne"
_SPREAD = (
    r"s\.?[de]\.?m?\.?|st(an)?d?(ard)?\.? ?(dev(iation)?|err(or)?)\.?|std|var(iance)?|%? ?(rsd|cv) ?%?|n|count"
    r"|min(imum)?|max(imum)?|range|iqr|(\d\d ?% ?)?ci"
)
_ANY = re.compile(rf"(?i)(?:(?P<centre>{_CENTRE})|{_SPREAD})(?: ?[(±].*| ?\+/-.*| of .*| values?)?:?")
_CENTRE_LINE = re.compile(rf"(?i)\n(?:{_CENTRE}):?(?=\n)")
_REMARK = re.compile(r"[#*†](?![A-Z/0]+[!?]?$)|```|[-=_]{3,}$|(?i:(notes?|source|comments?)\b.*:|(end|eof)$)")
_MOST_NOTES = 100
_FEWEST_ROWS = 5  # In a shorter table, a label that occurs once is nothing unusual.
_LABEL_COLUMNS = 2  # A summary's label is at the left.
_LONGEST_BLOCK = 1_000


def end_of_data(grid: Grid, header: Header) -> int:
    """The position after the last row of data. Any rows from there on are notes."""
    rows, names = grid.rows, sum(map(bool, grid.rows[header.row]))
    first = next(i for i, cell in enumerate(rows[header.row]) if cell)

    def opening(row: int) -> str:
        return "".join(rows[row][: first + 1])

    def could_be_a_note(row: int) -> bool:
        text, filled = opening(row), sum(map(bool, rows[row]))
        if _REMARK.match(text):
            return filled < names or not any(map(notation.is_quantity, rows[row]))
        return text[:1].isalpha() and filled < min(names, 3) and not notation.NO_READING.fullmatch(text)

    start = stop = len(rows)
    while start > max(header.first_data + 1, len(rows) - _MOST_NOTES) and could_be_a_note(start - 1):
        start -= 1
    above = [text for row in range(max(header.first_data, start - _MOST_NOTES), start) if (text := opening(row))]
    numeric, shapes = bool(above) and all(map(notation.is_quantity, above)), set(map(shape, above))
    for row in reversed(range(start, len(rows))):
        if shape(opening(row)) in shapes:
            break
        # A label with no measurements yet is a case like any other, so a note needs two signs.
        sentence = " " in opening(row) and sum(map(bool, rows[row])) == 1
        if _REMARK.match(opening(row)) or numeric + sentence + grid.follows_gap(row) >= 2:
            stop = row
    if stop < len(rows):
        grid.notes.append(f"skipped {grid.span(stop, len(rows) - 1)} below the table")
    return stop


def refuse_summaries(cells: np.ndarray, index: pd.Index) -> None:
    """Raise a `ValueError` that names the first summary row of the text `cells` (rows, columns), if there is one."""
    if len(cells) < _FEWEST_ROWS:
        return
    found = _at_the_foot(cells) or _after_a_block(cells) or _unlabelled(cells)
    if found:
        row, label = found
        where = f"{index.name} {index[row]}" + (f", {label!r}," if label else "")
        raise ValueError(
            f"{where} looks like a summary row. Delete the rows of totals, means and spreads. "
            "If it is a case like the rest, give it another label."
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
    for column in cells[:_LONGEST_BLOCK, :_LABEL_COLUMNS].T:
        text = f"\n{notation.joined(column.tolist())}\n"
        if match := _CENTRE_LINE.search(text):
            row = text.count("\n", 0, match.start())
            numeric = [i for i, cell in enumerate(cells[row]) if notation.is_quantity(cell)]
            if row >= 2 and numeric and _sums_up(cells[: row + 1, numeric[-1]]):
                return row, column[row]
    return None


def _unlabelled(cells: np.ndarray) -> tuple[int, str] | None:
    """The last row, if it alone lacks a first cell and all its cells sum up their columns."""
    if cells[-1, 0] or not cells[:-1, 0].all() or len(cells) > _LONGEST_BLOCK:
        return None
    return (len(cells) - 1, "") if all(_sums_up(column) for column in cells.T if column[-1]) else None


def _sums_up(cells: np.ndarray) -> bool:
    """Whether the last cell is the mean or sum of the others, to the digits that it shows."""
    numerals = [(notation.split(cell) or [""])[0].replace(",", ".") for cell in cells]
    values = pd.to_numeric(pd.Series(numerals), errors="coerce").astype(float)
    block, last = values.iloc[:-1], values.iloc[-1]
    rounding = 0.51 * 10.0 ** -min(len(numerals[-1].partition(".")[2]), 9)
    return block.nunique() > 1 and min(abs(block.mean() - last), abs(block.sum() - last)) <= rounding < block.std() / 4
