"""The largest inputs that morgan accepts."""

from numbers import Integral

ROWS = 1_000_000
COLUMNS = 4_096
NARROW_COLUMNS = 200  # For the paper's models and the report, whose cost grows faster than the columns.
CATEGORIES = 200
SUGGESTIONS = 500
DRAWN_CELLS = 200_000_000

# A file may hold columns that no model uses, so it has limits of its own.
FILE_BYTES = 2_000_000_000
FILE_COLUMNS = 16_384  # As in xlsx.
FILE_CELLS = 200_000_000
NAME_LENGTH = 1_000
HEADER_SEARCH = 300  # The header is among this many rows at the top.

# What one sheet of xlsx holds, besides its header.
XLSX_ROWS = 1_048_575
XLSX_CELL_LENGTH = 32_767


def refuse_above(count: int, limit: int, what: str, advice: str) -> None:
    """Raise a `ValueError` if `count` is past `limit`."""
    if count > limit:
        raise ValueError(f"{count:,} {what} is more than the limit of {limit:,}. {advice}")


def check_file_columns(count: int, where: str) -> None:
    refuse_above(count, FILE_COLUMNS, f"columns in {where}", f"A model takes at most {COLUMNS:,}.")


def check_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} should be a whole number of at least {least}, not {value!r}.")


def check_draws(rows: int, n_samples: int, columns: int) -> None:
    check_count("n_samples", n_samples)
    refuse_above(rows * int(n_samples) * columns, DRAWN_CELLS, "drawn cells", "Ask for fewer rows or draws at a time.")
