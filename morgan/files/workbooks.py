"""Take the cells from one sheet of an xlsx workbook."""

import datetime
import io
import re
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import cache
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from morgan.files.grid import Grid, Stored
from morgan.schema import limits, notation

_BOOK = "xl/workbook.xml"
_MOST_PADDING = 50_000_000  # Blank cells to the left of filled ones. Each takes 8 bytes, and none in the file.
_SURELY_A_TABLE = 8  # More numbers in one column than a sheet of notes would have.


class _Parser(WorkSheetParser):
    """openpyxl's own parser, which alone gives values, formulas and merges in one pass and without padding."""

    placeholders: tuple[int | None, ...] = (None,)
    """The stored values that mean a formula was never worked out."""

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell = super().parse_cell(element)
        # A formula whose stored value is empty text has the type "str".
        if cell["value"] in self.placeholders and cell["data_type"] == "n" and element.find(FORMULA_TAG) is not None:
            cell.update(value=f"={element.findtext(FORMULA_TAG)}", data_type="f")
        return cell


class _TooLargeError(ValueError):
    """A limit was passed, which is no sign of damage."""


def read(data: bytes, sheet: str | None) -> Grid:
    """The cells of the named sheet, or else of the one visible sheet that holds a table."""
    with _damage_named():
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
    limits.refuse_above(size, limits.FILE_BYTES, "bytes, once unpacked,", "Save a smaller table.")
    with _damage_named():
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    sheets = {each.title: each for each in book.worksheets}
    if sheet is not None and sheet not in sheets:
        raise ValueError(f"there is no sheet {sheet!r}. The sheets are {list(sheets)}.")
    if sheet is not None:
        return _cells(sheets[sheet])

    visible = [name for name, each in sheets.items() if each.sheet_state == "visible"]
    if len(visible) > 1:
        merits = {name: _merit(_cells(sheets[name], limits.HEADER_SEARCH)) for name in visible}
        visible = [name for name in visible if merits[name] == max(merits.values()) > 0]
        sheets = {name: each for name, each in sheets.items() if merits.get(name) != 0}
    if len(visible) > 1:
        raise ValueError(f"it has several sheets with tables ({', '.join(visible)}). Name one with --sheet.")
    grid = _cells(sheets.pop(visible[0])) if visible else Grid()
    if visible and sheets:
        grid.notes.append(f"read the sheet {visible[0]!r} and skipped {', '.join(map(repr, sheets))}")
    return grid


@contextmanager
def _damage_named() -> Iterator[None]:
    """Damage surfaces as almost any error, from zip, XML or openpyxl. Their warnings concern only styles."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except _TooLargeError, MemoryError:
        raise
    except Exception as error:
        raise ValueError("it is not an xlsx workbook, or it is damaged.") from error


def _merit(grid: Grid) -> int:
    """How like a table a sheet is: 0 if empty, 1 for lines of text, 2 for columns, 3 for a column of numbers."""
    columns: dict[int, list[bool]] = {}
    for row in grid.rows:
        for position, cell in enumerate(row[: limits.COLUMNS]):
            if cell:
                columns.setdefault(position, []).append(notation.is_quantity(cell))
    for numeric in columns.values():
        # Numbers under a name, or a great many. Notes such as "Run, 4" have theirs among words.
        under_a_name = not numeric[0] and numeric == sorted(numeric) and 2 * sum(numeric) >= len(numeric)
        if under_a_name or sum(numeric) >= _SURELY_A_TABLE:
            return 3
    return min(len(columns), 2) or int(bool(grid.rows))


def _cells(sheet: Any, most_rows: int | None = None) -> Grid:
    book, grid, padding = sheet.parent, Grid(), 0
    number_format = cache(lambda style: ReadOnlyCell(sheet, 1, 1, None, style_id=style).number_format)
    with _damage_named(), sheet._get_source() as source:
        parser = _Parser(source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats)
        if _BOOK in book._archive.namelist() and b'fullCalcOnLoad="1"' in book._archive.read(_BOOK):
            parser.placeholders = (None, 0)  # Some scripts store 0, and ask the spreadsheet to work out the rest.
        filled = ((line, cells) for line, cells in parser.parse() if any(cell["value"] is not None for cell in cells))
        for line, cells in islice(filled, most_rows):
            row: list[str] = []
            for cell in cells:
                if cell["value"] is not None and (text := _text(cell["value"], number_format(cell["style_id"] or 0))):
                    position = cell["column"] - 1
                    if position != len(row):
                        padding += position - len(row)
                        row += [""] * (position - len(row))
                    row[position : position + 1] = [text]
                    if cell["data_type"] == "f":
                        grid.uncomputed.append((line, position))
            if padding > _MOST_PADDING:
                raise _TooLargeError(f"cells such as {grid.place(line, len(row) - 1)} lie far from the rest.")
            if row:
                grid.rows.append(row)
                grid.lines.append(line)
        for merge in parser.merged_cells.mergeCell if parser.merged_cells else []:
            _fill(grid, *merge.bounds)
    return grid


def _text(value: Any, number_format: str) -> str:
    """A cell as a CSV file would have it, but with every digit."""
    if isinstance(value, str):
        text = value.strip()
        return Stored.of(text, text, "@") if text[-1:].isdigit() and notation.is_plain(text) else text
    if type(value) in (int, float):
        if number_format == "General":
            return str(value).removesuffix(".0")
        if "%" in number_format and "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format):
            return Stored.of(f"{Decimal(str(value)).scaleb(2).normalize():f}%", value, number_format)
        return Stored.of(str(value).removesuffix(".0"), value, number_format)
    midnight = isinstance(value, datetime.datetime) and value.time() == datetime.time()
    return Stored.of(str(value.date() if midnight else value), value, number_format)


def _fill(grid: Grid, left: int, top: int, right: int, bottom: int) -> None:
    """Give every cell of a merged block the value of its first. The bounds count from 1 and include both ends."""
    start, stop = bisect_left(grid.lines, top), bisect_right(grid.lines, bottom)
    if start == stop or grid.lines[start] != top:
        return
    first = grid.rows[start]
    if len(first) < left or (top == bottom and sum(map(bool, first)) == 1):  # Blank, or a title across the table.
        return
    right = min(right, left + limits.COLUMNS)
    for row in grid.rows[start:stop]:
        row += [""] * (right - len(row))
        row[left - 1 : right] = [first[left - 1]] * (right - left + 1)
