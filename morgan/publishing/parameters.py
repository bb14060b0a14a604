"""A chapter's parameters. Each takes values of the same kind as its default, and refuses any other."""

import ast
from typing import Any

import nbformat

from morgan.publishing import paths

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def defaults(chapter: str) -> dict[str, Any]:
    """The assignments in the cell that is tagged `parameters`."""
    cells = nbformat.read(paths.NOTEBOOKS / f"{chapter}.ipynb", 4).cells
    source = next(cell.source for cell in cells if "parameters" in cell.metadata.get("tags", []))
    lines = [line for line in ast.parse(source).body if isinstance(line, ast.Assign)]
    return {ast.unparse(line.targets[0]): ast.literal_eval(line.value) for line in lines}


def parse(name: str, text: str, default: Any) -> Any:
    """The value that `-p name text` means."""
    if isinstance(default, str):
        return text
    try:
        value = ast.literal_eval(text.capitalize() if isinstance(default, bool) else text)
    except ValueError, SyntaxError:
        value = text
    if _holds_names(default):  # A column may be called 400, or True.
        return value if value is None or isinstance(value, list) else text
    if isinstance(default, list):
        value = list(value) if isinstance(value, list | tuple) else [value]
    check(name, value, default)
    return value


def check(name: str, value: Any, default: Any) -> None:
    """Refuse a value that is not of the default's kind."""
    if _holds_names(default):
        return
    if isinstance(default, list):
        if not (isinstance(value, list) and value and all(_is_like(item, default[0]) for item in value)):
            raise ValueError(f"The parameter {name} should be a list such as {default}, not {value!r}.")
    elif not _is_like(value, default):
        raise ValueError(f"The parameter {name} should be {_KINDS[type(default)]}, not {value!r}.")


def _holds_names(default: Any) -> bool:
    """An empty default shows no kind. Such parameters name columns, which the table itself checks."""
    return default is None or default == []


def _is_like(value: Any, default: Any) -> bool:
    return type(value) is type(default) or (type(value), type(default)) == (int, float)
