"""What a model of whole rows adds to a regressor: `complete`, `summarise`, `generate` and `confidence`."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from morgan.core import summaries, typicality
from morgan.core.estimator import Model, Seed
from morgan.tables import limits
from morgan.tables.cells import numbers

_FOR_NUMBERS, _FOR_TEXT = ("mean", "lower", "upper"), ("label", "probability")


class JointModel(Model):
    """The base of the two GANs, which model the joint distribution of all the columns."""

    def complete(self, table: Any, n_samples: int = 1, *, random_state: Seed = None) -> Any:
        """Whole rows, with every NaN or absent column drawn and the known cells untouched.

        The result is rows × n_samples long, each row's draws together. A DataFrame comes back
        indexed by (row, draw), with any columns that the model does not use carried along.
        """
        query, matrix = self._read(table)
        self._check_query(matrix)
        limits.check_draws(len(matrix), n_samples, matrix.shape[1])
        wanted = np.flatnonzero(np.isnan(matrix).any(0))
        drawn = self._map(matrix, wanted, np.transpose, n_samples, np.random.default_rng(random_state))
        rows = np.repeat(np.arange(len(query)), n_samples)
        result = query.iloc[rows].reset_index(drop=True)
        for i, values in zip(wanted, drawn, strict=True):
            name = self.schema_.columns[i].name
            if name in query:
                given = query[name].to_numpy(object) if self.schema_.sizes[i] else numbers(query[name])
                values = np.where(np.isnan(matrix[:, [i]]), values, given[:, None])
            result[name] = pd.Series(values.ravel()).infer_objects()
        if not isinstance(table, pd.DataFrame):
            return result.reindex(columns=self.schema_.names).to_numpy(copy=True)
        modelled = [column.name for column in self.schema_.columns]
        order = [name for name in self.schema_.names if name in result or name in modelled]
        result = result.reindex(columns=[*order, *result.columns.difference(order, sort=False)])
        index = [query.index.to_flat_index()[rows], np.tile(np.arange(n_samples), len(query))]
        return result.set_axis(pd.MultiIndex.from_arrays(index, names=["row", "draw"]))

    def summarise(self, table: Any, level: float = 0.9) -> pd.DataFrame:
        """The columns that `morgan predict` adds: a summary of every unknown cell, and each row's `confidence`.

        A number gets `NAME_mean`, and the central `level` interval from `NAME_lower` to `NAME_upper`.
        Text gets its likeliest `NAME_label` and `NAME_probability`. These are NaN where the cell was given.
        """
        if not 0 < level < 1:
            raise ValueError(f"level should be a share between 0 and 1, not {level!r}.")
        (query, matrix), schema = self._read(table), self.schema_
        self._check_query(matrix)
        unknown = np.isnan(matrix)
        blank_inputs = [schema.columns[i].name for i in schema.inputs if unknown[:, i].any()]
        if blank_inputs and (schema.n_outputs or unknown.sum(1).max() > 1):
            warnings.warn(
                f"Some rows leave {blank_inputs} unknown. A mean of different mixes is not a mix: the means may "
                "describe no real case. Draw whole rows with --samples or, in Python, with complete.",
                stacklevel=2,
            )
        # Rows that ask only the main question are answered apart, so that a few blanks do not slow them all.
        plain = ~unknown[:, schema.inputs].any(1)
        parts: dict[Any, np.ndarray] = {}
        for rows in (np.flatnonzero(plain), np.flatnonzero(~plain)):
            wanted = np.flatnonzero(unknown[rows].any(0))
            for i, values in zip(wanted, self._map(matrix[rows], wanted, partial(summaries.brief, level)), strict=True):
                parts.setdefault(i, np.full((len(matrix), values.shape[1]), np.nan, values.dtype))[rows] = values
        columns = {
            f"{schema.columns[i].name}_{suffix}": np.where(unknown[:, i], cells, np.nan)
            for i in sorted(parts)
            for suffix, cells in zip(_FOR_TEXT if schema.sizes[i] else _FOR_NUMBERS, parts[i].T, strict=True)
        }
        columns["confidence"] = typicality.confidence(self.state_["typical"], matrix, schema.sizes)
        return pd.DataFrame(columns, query.index).infer_objects()

    def generate(self, n: int, *, random_state: Seed = None) -> Any:
        """`n` new whole rows, the paper's "random input". A DataFrame if the model was fitted on one."""
        check_is_fitted(self)
        columns = self.schema_.columns
        limits.check_count("n", n, least=0)
        limits.check_draws(n, 1, len(columns))
        nothing = np.broadcast_to(np.float32(np.nan), (n, len(columns)))
        drawn = self._map(nothing, np.arange(len(columns)), np.ravel, 1, np.random.default_rng(random_state))
        table = pd.DataFrame({column.name: values for column, values in zip(columns, drawn, strict=True)})
        if any(self.schema_.sizes):
            table = table.infer_objects()
        return table if self.schema_.named else table.reindex(columns=self.schema_.names).to_numpy(copy=True)

    def confidence(self, table: Any) -> np.ndarray:
        """For each row, the share of held-out real rows that look less typical on the cells given.

        Real rows spread evenly over [0, 1]; rows off the data get nearly 0. Returns an array (rows,).
        """
        matrix = self._read(table)[1]
        return typicality.confidence(self.state_["typical"], matrix, self.schema_.sizes)

    @property
    def history_(self) -> pd.DataFrame:
        """The losses during training."""
        return pd.DataFrame(self.state_["history"])

    def _read(self, table: Any) -> tuple[pd.DataFrame, np.ndarray]:
        """A query under the training table's names, and its encoded matrix."""
        check_is_fitted(self)
        query = self.schema_.query(table)
        return query, self.schema_.encode(query)

    def _check_query(self, matrix: np.ndarray) -> None:
        outside = np.array([column.outside(matrix[:, i]) for i, column in enumerate(self.schema_.columns)])
        if outside.any():
            names = [column.name for column, cells in zip(self.schema_.columns, outside, strict=True) if cells.any()]
            rows = np.flatnonzero(outside.any(0))
            warnings.warn(
                f"{len(rows):,} of {len(matrix):,} rows lie outside the training range of {names}, "
                f"the first being row {rows[0] + 1} counting from 1. Do not rely on their answers.",
                stacklevel=4,
            )
