"""Find the row that names the columns, among titles, instrument notes and rows of units."""

import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from morgan.tables import limits, notation, units
from morgan.tables.grid import Grid

ADVICE = "Look for a note beside the table, or a decimal comma in a file separated by commas."
_NO_UNIT = re.compile(r"(?i)[-–—=:+ ]*|units?:?")  # This takes in the rule under the header of a Markdown table.
_TYPICAL_ROWS = 10
_RUN_OF_DATA = 3  # So many rows of numbers in succession are data, and not notes.
_MOST_CELLS = 100_000  # Wide rows use up the search sooner, which keeps it quick.


@dataclass
class Header:
    """`row` and `first_data` are positions in the grid's rows. `units` are keyed by position in the row."""

    row: int
    first_data: int
    units: dict[int, str]


def find(grid: Grid, expected: Collection[str] = ()) -> Header:
    """The header, its units and the start of the data. A row that holds `expected` names is sure to be the header."""
    top = _Top(grid)
    keys = set(map(name_key, expected))
    matches = [len(keys.intersection(map(name_key, row))) for row in top.rows] if keys else [0]
    best = max(range(len(matches)), key=lambda i: (matches[i], top.covers(i)))
    row = best if matches[best] else _by_contents(top)
    top.refuse_data_above(row)
    if row:
        grid.notes.append(f"skipped {grid.span(0, row - 1)} above the header")
    header = Header(row, row + 1, {})
    while header.first_data < len(top.rows) and (found := top.units(header.first_data, row)) is not None:
        if found and header.units:
            break
        grid.notes.append(f"{'took units from' if found else 'skipped'} {grid.span(header.first_data)}")
        header.units |= found
        header.first_data += 1
    return header


def name_key(name: object) -> str:
    """The text by which a name is matched, whatever its spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", unescaped(str(name))).split())


def unescaped(text: str) -> str:
    """Text without the apostrophe that keeps a spreadsheet from running it, as in `'+ve`."""
    return text[1:] if text.startswith(("'+", "'-", "'=", "'@")) else text


def shape(cell: str) -> str:
    """What the cells of one series, such as S1 and S27, have in common."""
    return re.sub(r"\d+", "0", cell)


class _Top:
    """The first rows of a file, and what its typical rows of data look like."""

    def __init__(self, grid: Grid) -> None:
        sizes = np.cumsum([len(row) for row in grid.rows[: limits.HEADER_SEARCH]])
        self.grid = grid
        self.rows = grid.rows[: max(int(np.searchsorted(sizes, _MOST_CELLS)), _TYPICAL_ROWS)]
        self.filled = [{i for i, cell in enumerate(row) if cell} for row in self.rows]
        self.numbers = [{i for i, cell in enumerate(row) if notation.is_quantity(cell)} for row in self.rows]

        # Notes come first and have few numbers, so the data are the last of the rows that have many.
        usual = statistics.median_high([len(numbers) for numbers in self.numbers if numbers] or [0])
        data = [i for i, numbers in enumerate(self.numbers) if len(numbers) >= usual]
        self.typical = data[len(data) // 2 :][-_TYPICAL_ROWS:]
        filled = Counter(i for row in self.typical for i in self.filled[row])
        numbers = Counter(i for row in self.typical for i in self.numbers[row])
        self.used = {i for i in filled if 4 * filled[i] >= len(self.typical)}
        self.numeric = {i for i in numbers if 2 * numbers[i] >= filled[i]}

    def covers(self, row: int) -> bool:
        """Whether a row has a cell over every column. R and pandas leave the one over their row labels blank."""
        return self.filled[row] >= (self.used - {min(self.used)} or self.used)

    def words(self, row: int) -> set[int]:
        """The numeric columns in which a row has a word, other than one that stands for a reading."""
        positions = (self.filled[row] & self.numeric) - self.numbers[row]
        cells = self.rows[row]
        return {i for i in positions if not notation.NO_READING.fullmatch(cells[i]) and not cells[i][0].isdigit()}

    def is_data(self, row: int) -> bool:
        return bool(self.numbers[row] & self.numeric) and not self.words(row)

    def resembles_data(self, row: int) -> bool:
        """Whether a row's text, outside the numeric columns, is like that of the rows below."""
        return any(
            shape(self.rows[row][i]) in {shape(below[i]) for below in self.rows[row + 1 :] if i < len(below)}
            for i in self.filled[row] - self.numeric
            if not _NO_UNIT.fullmatch(self.rows[row][i])
        )

    def units(self, row: int, header: int) -> dict[int, str] | None:
        """The units that a row gives to the names in row `header`. None if it is not a row of units."""
        names = dict(enumerate(self.rows[header]))
        # A name that is merged over both rows appears in each.
        cells = {i: self.rows[row][i] for i in self.filled[row] if self.rows[row][i] != names.get(i)}
        found = {i: unit for i, cell in cells.items() if not _NO_UNIT.fullmatch(unit := units.unbracketed(cell))}
        if not found:
            return {} if cells else None
        if self.numbers[row] or self.resembles_data(row):
            return None
        known = [units.is_unit(found[i]) or found[i] != cells[i] for i in found.keys() & self.numeric]
        return found if any(known) and 3 * sum(known) >= len(known) else None

    def refuse_data_above(self, header: int) -> None:
        for is_data, run in groupby(range(header), key=lambda row: len(self.numbers[row]) > 1):
            if is_data and len(rows := list(run)) >= _RUN_OF_DATA:
                raise ValueError(
                    f"{self.grid.span(rows[0], rows[-1])} hold numbers, above what seems to be a header on "
                    f"{self.grid.span(header)}. Keep one table in the file."
                )


def _by_contents(top: _Top) -> int:
    """The first row that has a cell over every column, unless a later one names the columns before the data start."""
    rows = range(len(top.rows))
    header = next(filter(top.covers, rows), max(rows, key=lambda row: len(top.filled[row])))
    run = 0
    for row in rows[header + 1 :]:
        run = run + 1 if top.is_data(row) else 0
        if run >= _RUN_OF_DATA and len(top.numeric) > 1:
            break
        if row < top.typical[-1] and _displaces(top, row, header):
            header = row
    numbers = top.numbers[header] & top.numeric
    if not numbers or top.words(header) or _is_axis(top, header):
        return header
    for row in reversed(rows[:header]):
        if top.words(row) and not top.numbers[row] and 2 * len(top.filled[row]) >= len(top.used):
            raise ValueError(
                f"{top.grid.span(row)} should name every column, but it names {len(top.filled[row])} of "
                f"{len(top.used | top.filled[row])}. Give each column a name. {ADVICE}"
            )
    raise ValueError(
        f"it seems to have no header: {top.grid.span(header)} holds numbers. Name at least one numeric column in words."
    )


def _displaces(top: _Top, row: int, header: int) -> bool:
    """Whether a later row is the real header, so that `header` was only a note as wide as the table."""
    cells, words = [top.rows[row][i] for i in top.filled[row]], top.words(row)
    if (
        not top.covers(row)
        or not words
        or top.numbers[row]
        or cells == [top.rows[header][i] for i in top.filled[header]]
    ):
        return False
    apart = top.grid.follows_gap(row) and not (row + 1 < len(top.rows) and top.grid.follows_gap(row + 1))
    if not apart and row == header + 1 and top.units(row, header) is not None:
        return False
    if top.resembles_data(row) or (len({top.rows[row][i] for i in words}) == 1 < len(words)):
        return False
    # One word among numbers may be a failed measurement, unless something marks the rows above as notes.
    above = [top.rows[header][i] for i in sorted(top.filled[header])]
    marked = above[0].startswith("#") or above[0].endswith((":", "=")) or top.filled[header] != top.filled[row]
    before = range(max(header, row - _RUN_OF_DATA), row)
    if len(words) == 1 and len(before) == _RUN_OF_DATA and all(map(top.is_data, before)):
        # These are notes such as "Points, 200" only if they are few, set apart, and unlike the rows below.
        return apart and row <= len(top.rows) - row and not any(map(top.resembles_data, before))
    return apart or marked or len(words) > 1


def _is_axis(top: _Top, header: int) -> bool:
    """Whether a row of numbers is wavelengths or years: in order, and far from the data or more evenly spaced."""
    positions = sorted(top.numbers[header] & top.numeric)
    rows = [row for row in range(header, len(top.rows)) if top.numbers[row].issuperset(positions)][: 1 + _TYPICAL_ROWS]
    mark = "," if any(notation.proves(notation.joined(top.rows[row]), ",") for row in rows) else "."
    cells = [(notation.split(top.rows[row][i]) or [""])[0] for row in rows for i in positions]
    try:
        values = np.array(notation.to_plain("\n".join(cells), mark).split("\n"), float).reshape(len(rows), -1)
    except ValueError:
        return False
    names, data = values[0], values[1:]
    if len(names) < 2 or len(data) < _RUN_OF_DATA or not np.isfinite(values).all():
        return False
    if len({np.sign(after - before) for before, after in pairwise(names)}) > 1 or names[0] == names[1]:
        return False
    spread = 2 * np.ptp(data, axis=0)
    far = (names < data.min(0) - spread) | (names > data.max(0) + spread)
    steps = np.abs(np.diff(values))
    even = steps.max(1) < 1.25 * steps.min(1)  # Rounded wavelengths are not quite evenly spaced.
    unlike = even[0] and not even[1:].any() and not (data == names).any(0).all()
    return bool(far.all() or (len(names) > 2 and unlike))
