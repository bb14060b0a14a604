"""Write tables that spreadsheets open safely."""

import re
from pathlib import Path
from typing import IO

import pandas as pd

from morgan.tables.files import NUMBER


def write_table(table: pd.DataFrame, file: IO[str] | Path, suffix: str = ".csv") -> None:
    """Write CSV, TSV or xlsx, by `suffix`, so that no text cell is taken for a formula."""
    if suffix.lower() == ".xlsx" and isinstance(file, Path):
        from openpyxl.utils.exceptions import IllegalCharacterError  # Slow to import, and CSV does not need it.

        with file.open("wb") as binary, pd.ExcelWriter(binary, engine="openpyxl") as writer:
            try:
                table.apply(_as_numbers).to_excel(writer, index=False)
            except IllegalCharacterError as error:
                raise ValueError("A cell has a control character, which xlsx cannot hold. Write CSV.") from error
            for row in writer.book.active.iter_rows():
                for cell in row:
                    if cell.data_type in ("f", "e"):
                        cell.data_type = "s"
        return
    safe = table.apply(_as_text).set_axis(_as_text(pd.Series(table.columns, dtype=object)), axis=1)
    safe.to_csv(file, sep="\t" if suffix.lower() == ".tsv" else ",", index=False, lineterminator="\n")


def _as_numbers(cells: pd.Series) -> pd.Series:
    """Text that is all plain numbers, as numbers. Codes such as 007, and long ones, stay text."""
    plain = cells.dropna().astype(str).str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?").all()
    return pd.to_numeric(cells) if plain else cells


def _as_text(cells: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    formula = re.compile(rf"(?!{NUMBER}$)[-+=@\t\r].", re.DOTALL)
    risky = {value: f"'{value}" for value in cells.unique() if isinstance(value, str) and formula.match(value)}
    return cells.map(lambda value: risky.get(value, value)) if risky else cells
