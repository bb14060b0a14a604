"""Read a user's CSV, TSV or xlsx file, and give its columns their roles."""

import csv
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from morgan.tables import limits
from morgan.tables.atomic import PathLike
from morgan.tables.schema import suggest

# "None" is missing to pandas, but to a scientist it is as likely to be a treatment.
_BLANKS = ["", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "NULL", "null", "#N/A", "<NA>"]
NUMBER = r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?"
_SUMMARY = r"(?i)((grand )?totals?|sum|mean|average):?"
_ADVICE = "Look for a title above the header, a decimal comma or a stray quote."


def read_table(path: PathLike) -> pd.DataFrame:
    """A file's cells as text, NaN where blank, indexed by line number so that errors can point to a cell."""
    path = Path(path)
    cells = _read_workbook(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _read_text(path)
    if len(cells) > limits.ROWS + 1:
        raise ValueError(f"{path} has more than the limit of {limits.ROWS:,} rows. Use a sample, or split the file.")
    cells = cells.set_axis(pd.RangeIndex(1, len(cells) + 1, name="line")).apply(lambda column: column.str.strip())
    cells = cells.mask(cells == "").dropna(how="all").dropna(how="all", axis=1)
    if cells.empty:
        raise ValueError(f"{path} is empty.")
    header, body = cells.iloc[0], cells.iloc[1:]
    if header.iloc[1:].isna().any():
        raise ValueError(
            f"{path}: line {header.name} should name every column, but it names {header.count()} of {len(header)}. "
            f"Give each column a name. {_ADVICE}"
        )
    numeric = cells.iloc[:20].apply(lambda column: column.str.fullmatch(NUMBER, na=False))
    if numeric.iloc[0].sum() > numeric.any().sum() / 2:
        raise ValueError(
            f"{path} seems to have no header: line {header.name} holds numbers. Name the columns in words."
        )
    names = header.fillna("Unnamed: 0")  # R and pandas leave the header of their row labels blank.
    if names.duplicated().any():
        raise ValueError(f"{path}: the column name {names[names.duplicated()].iloc[0]!r} is a duplicate.")
    repeats = body.index[body.iloc[:, -1] == header.iloc[-1]]
    if len(again := [line for line in repeats[:100] if body.loc[line].equals(header)]):
        raise ValueError(f"{path}: line {again[0]} repeats the header. Keep one table in the file.")
    last = cells.iloc[-1].dropna()
    if len(body) > 4 and re.fullmatch(_SUMMARY, last.iloc[0]) and (body[last.index[0]] == last.iloc[0]).sum() == 1:
        raise ValueError(f"{path}: line {last.name}, {last.iloc[0]!r}, looks like a summary row. Delete it.")
    return body.mask(body.isin(_BLANKS)).set_axis(names.tolist(), axis=1)


def _read_workbook(path: Path) -> pd.DataFrame:
    try:
        sheets = pd.read_excel(path, None, header=None, dtype=str, keep_default_na=False, nrows=limits.ROWS + 2)
    except (zipfile.BadZipFile, ValueError, KeyError) as error:
        raise ValueError(f"{path} is not an xlsx workbook, or it is damaged.") from error
    used = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
    if len(used) > 1:
        raise ValueError(f"{path} has several sheets ({', '.join(used)}). Save the one you want in a file of its own.")
    return next(iter(used.values()), pd.DataFrame())


def _read_text(path: Path) -> pd.DataFrame:
    try:
        with path.open(encoding="utf-8-sig") as file:
            header = next((line for line in file if line.strip()), "")
        if "\0" in header:
            raise UnicodeError
        separator = max(",;\t|", key=re.sub(r'"[^"]*"', "", header).count)
        width = len(next(csv.reader([header], delimiter=separator), []))
        return pd.read_csv(
            path,
            sep=separator,
            names=range(width + 1),  # One more, for rows that end with a separator.
            dtype=str,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            encoding="utf-8-sig",
            nrows=limits.ROWS + 2,
        )
    except UnicodeError as error:
        raise ValueError(f"{path} is not in the UTF-8 encoding. Save it as 'CSV UTF-8' or as xlsx.") from error
    except pd.errors.ParserError as error:
        where = re.sub(r"Expected \d+ fields in (line \d+).*", r"\1 is longer than the header", str(error).strip())
        raise ValueError(f"{path}: {where.split('C error: ')[-1]}. {_ADVICE}") from error


def training_table(
    table: pd.DataFrame, targets: Sequence[str], ignore: Sequence[str], categorical: Sequence[str], group: str | None
) -> tuple[pd.DataFrame, pd.DataFrame | None, pd.Series | None]:
    """The X, y and groups for `fit`, after the user's corrections. The group column is not modelled."""
    dropped = [*ignore, *([group] if group else [])]
    for name in [*targets, *dropped, *categorical]:
        if name not in table:
            raise ValueError(f"There is no column {name!r}. {suggest(name, table)}")
        if name in targets and name in dropped:
            raise ValueError(f"Column {name!r} cannot be a target and also be ignored or a group.")
    table = table.astype(dict.fromkeys(categorical, "category"))
    outputs = table[list(dict.fromkeys(targets))] if targets else None
    return table.drop(columns=[*targets, *dropped]), outputs, table[group] if group else None
