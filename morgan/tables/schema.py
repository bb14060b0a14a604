"""A table's columns and their roles: turns what users pass into a matrix with NaN for unknown."""

import difflib
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from morgan.tables import limits
from morgan.tables.cells import kind_of
from morgan.tables.columns import Category, Name, Number


def _near(name: Name, names: Iterable[Name], cutoff: float) -> str:
    known = {str(other).lower(): other for other in names}
    return " or ".join(repr(known[key]) for key in difflib.get_close_matches(str(name).lower(), known, cutoff=cutoff))


def suggest(name: Name, names: Iterable[Name]) -> str:
    """A sentence that offers the names nearest to a misspelt one."""
    return f"Did you mean {near}?" if (near := _near(name, names, 0.6)) else f"The columns are {list(names)}."


def as_frame(data: Any, prefix: str = "x") -> pd.DataFrame:
    """A DataFrame view of a table. An array's columns are named x0, x1 and so on."""
    if not isinstance(data, pd.DataFrame):
        array = check_array(
            np.array(data, object) if isinstance(data, list) else data,
            dtype=None,
            ensure_all_finite=False,
            ensure_min_samples=0,
        )
        data = pd.DataFrame(array, columns=[f"{prefix}{i}" for i in range(array.shape[1])], copy=False)
    if data.columns.has_duplicates:
        raise ValueError(f"The column name {data.columns[data.columns.duplicated()][0]!r} is a duplicate.")
    limits.refuse_above(len(data), limits.ROWS, "rows", "Use a sample, or ask in parts.")
    return data.set_axis([name if isinstance(name, str | int) else str(name) for name in data.columns.tolist()], axis=1)


def _join(X: pd.DataFrame, y: Any) -> pd.DataFrame:
    """Inputs and outputs side by side, matched by position."""
    if isinstance(y, pd.Series):
        y = y.to_frame("y" if y.name is None else y.name)
    elif not isinstance(y, pd.DataFrame) and np.asarray(y).ndim == 1:
        y = pd.DataFrame({"y": np.asarray(y)})
    y = as_frame(y, "y")
    if len(X) != len(y):
        raise ValueError(f"X and y have different lengths: {len(X)} and {len(y)} rows.")
    y = y.rename(columns=lambda name: f"y{name}" if isinstance(name, int) and name in X else name)
    return as_frame(pd.concat([X, y.set_axis(X.index)], axis=1))


@dataclass
class Schema:
    """`names` is every column given to `fit`, outputs last; `columns` are those that are modelled."""

    names: list[Name]
    columns: list[Number | Category]
    left_out: list[tuple[Name, str]]
    n_outputs: int
    flat_output: bool
    named: bool

    @classmethod
    def fit(cls, X: Any, y: Any = None, *, linear: bool = False) -> tuple["Schema", np.ndarray]:
        """Understand a training table. Returns the schema and the encoded (rows, columns) matrix."""
        inputs = as_frame(X)
        table = inputs if y is None else _join(inputs, y)
        if len(table) < 2:
            raise ValueError(f"Training needs at least 2 rows, but the table has {len(table)} sample(s).")
        limits.refuse_above(table.shape[1], limits.COLUMNS, "columns", "Leave some out.")
        flat = y is not None and np.asarray(y).ndim == 1
        schema = cls(list(table), [], [], table.shape[1] - inputs.shape[1], flat, isinstance(X, pd.DataFrame))
        for name, cells in table.items():
            kind = kind_of(cells)
            if kind == "number":
                schema.columns.append(Number.fit(cells, name, linear=linear))
            elif kind == "category":
                schema.columns.append(Category.fit(cells, name))
            elif name not in inputs:
                raise ValueError(f"The output {name!r} cannot be predicted: its cells are {kind}.")
            else:
                schema.left_out.append((name, kind))
                warnings.warn(f"Column {name!r} was left out: its cells are {kind}.", stacklevel=3)
        if len(schema.columns) == schema.n_outputs:
            raise ValueError(f"There is no input to learn from: {list(table)} are all outputs or left out.")
        return schema, schema.encode(table, training=True)

    @property
    def input_names(self) -> list[Name]:
        return self.names[: len(self.names) - self.n_outputs]

    @property
    def inputs(self) -> np.ndarray:
        return np.arange(len(self.columns) - self.n_outputs)

    @property
    def is_input(self) -> np.ndarray:
        return np.arange(len(self.columns)) < len(self.inputs)

    @property
    def outputs(self) -> np.ndarray:
        return np.arange(len(self.columns) - self.n_outputs, len(self.columns))

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of labels in each column; 0 for a numeric one."""
        return tuple(len(column.labels) if isinstance(column, Category) else 0 for column in self.columns)

    def query(self, data: Any, *, inputs_only: bool = False) -> pd.DataFrame:
        """A query under the training table's names: matched by name if both have names, else by position."""
        table, inputs = as_frame(data), self.input_names
        named = isinstance(data, pd.DataFrame) and (self.named or set(table) <= set(self.names))
        if not named:
            expected = inputs if inputs_only or table.shape[1] == len(inputs) else self.names
            if table.shape[1] != len(expected):
                raise ValueError(
                    f"X has {table.shape[1]} features, but morgan is expecting {len(expected)} features as input."
                )
            table = table.set_axis(expected, axis=1)
        extra = [name for name in table if name not in self.names]
        for name in [column.name for column in self.columns if column.name not in table]:
            if inputs_only and name in inputs:
                raise ValueError(
                    f"The input column {name!r} is missing. {suggest(name, table)} If it is unknown, fill it with NaN."
                )
            if not inputs_only and (near := _near(name, extra, 0.85)):
                warnings.warn(f"Column {name!r} is absent, so it is unknown. Is {near} misspelt?", stacklevel=3)
        return table.drop(columns=self.names[len(inputs) :], errors="ignore") if inputs_only else table

    def encode(self, table: pd.DataFrame, *, training: bool = False) -> np.ndarray:
        """The (rows, columns) matrix, with NaN for blank cells and absent columns."""
        matrix = np.full((len(table), len(self.columns)), np.nan, np.float32)
        for i, column in enumerate(self.columns):
            if column.name in table:
                matrix[:, i] = column.encode(table[column.name], training=training)
        return matrix

    def describe(self) -> pd.DataFrame:
        """How each column was understood."""
        role = "input" if self.n_outputs else "any"
        roles = np.where(self.is_input, role, "output").tolist()
        rows = {column.name: (own, column.describe()) for column, own in zip(self.columns, roles, strict=True)}
        rows |= {name: ("left out", reason) for name, reason in self.left_out}
        index = pd.Index(self.names, name="column")
        return pd.DataFrame([rows[name] for name in self.names], index, ["role", "understood as"])

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Schema":
        columns = [Category(**column) if "labels" in column else Number(**column) for column in saved["columns"]]
        return replace(cls(**saved), columns=columns)
