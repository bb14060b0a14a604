"""The cells of a file as text, before anything is known of what they mean."""

from dataclasses import dataclass, field
from typing import Any, Self

# The garbage collector stops tracking a tuple of plain strings, but would search a list again at every collection.
Row = tuple[str, ...]


class Stored(str):
    """The text of a workbook cell, with the value and number format that write the same cell again."""

    __slots__ = ("number_format", "value")
    value: Any
    number_format: str

    @classmethod
    def of(cls, text: str, value: Any, number_format: str) -> Self:
        cell = cls(text)
        cell.value, cell.number_format = value, number_format
        return cell


@dataclass
class Grid:
    """The rows that are not blank. They may differ in length, and a blank cell is empty text.

    Attributes:
        lines: The number of each row in the file, from 1.
        separator: What stands between cells, or None in a workbook.
        uncomputed: The line and position of each formula that has no stored value.
        notes: What was skipped or assumed in reading, for the user.
    """

    rows: list[Row] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    separator: str | None = None
    uncomputed: list[tuple[int, int]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def line_word(self) -> str:
        return "line" if self.separator else "row"

    def span(self, first: int, last: int | None = None) -> str:
        """Words such as "line 3" or "rows 1 to 4", for positions in `rows`."""
        if last in (None, first):
            return f"{self.line_word} {self.lines[first]}"
        return f"{self.line_word}s {self.lines[first]} to {self.lines[last]}"

    def place(self, line: int, position: int) -> str:
        """Where a cell is, as its owner would look for it."""
        if self.separator:
            return f"line {line}, cell {position + 1}"
        from openpyxl.utils import get_column_letter  # Slow to import, and text files do not need it.

        return f"cell {get_column_letter(position + 1)}{line}"

    def follows_gap(self, row: int) -> bool:
        """Whether a blank line comes just before this position in `rows`."""
        return row > 0 and self.lines[row] > self.lines[row - 1] + 1
