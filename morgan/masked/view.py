"""The table as the generators see it. A wide table is too much for them to draw column by column.

They then answer the main question alone. They still read every input, but draw many outputs as a few codes.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from morgan.core.conditioning import Draw
from morgan.core.noise import Noise, Stream
from morgan.masked import codes
from morgan.masked.codes import Basis
from morgan.schema.table import Schema

_MOST_CODES = 48  # The generators cannot learn finer ones, which are drawn as noise.
_LEADING_SPREAD = 2.0  # Of the first code. All share one scale, so that the energy score weighs them as it would cells.


@dataclass
class View:
    """The columns that are `kept`, followed by the codes of the others in `basis`, if there is one."""

    schema: Schema
    basis: Basis | None = None

    @classmethod
    def fit(cls, schema: Schema, filled: np.ndarray) -> View:
        """The view of a table whose complete encoded rows are `filled` (rows, columns)."""
        outputs = _numeric_outputs(schema)
        if len(outputs) <= codes.MOST_CODES:
            return cls(schema)
        basis = Basis.fit(schema, filled, outputs, _MOST_CODES)
        factor = _LEADING_SPREAD / max(basis.codes(filled[:, outputs]).std(0).max(), 1e-9)
        scaled = {"scales": factor * basis.scales, "mean": factor * basis.mean, "noise": factor**2 * basis.noise}
        return cls(schema, replace(basis, **scaled))

    @cached_property
    def coded(self) -> np.ndarray:
        return _numeric_outputs(self.schema)[: None if self.basis else 0]

    @cached_property
    def kept(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.schema.columns)), self.coded)

    @property
    def n_codes(self) -> int:
        return self.basis.directions.shape[1] if self.basis else 0

    @property
    def sizes(self) -> tuple[int, ...]:
        return (*(self.schema.sizes[position] for position in self.kept), *(0,) * self.n_codes)

    @property
    def is_input(self) -> np.ndarray:
        return np.pad(self.schema.is_input[self.kept], (0, self.n_codes))

    @property
    def is_discrete(self) -> np.ndarray:
        return np.pad(self.schema.is_discrete[self.kept], (0, self.n_codes))

    @cached_property
    def n_undrawn(self) -> int:
        """How many of the numeric columns, from the first, are only ever read."""
        sizes = self.schema.sizes
        return sizes[: len(self.schema.inputs)].count(0) if codes.is_wide(sizes) else 0

    def rows(self, matrix: np.ndarray, filled: np.ndarray) -> np.ndarray:
        """Training rows (rows, columns of the view). `filled` is `matrix` with guesses for its blanks."""
        if not self.basis:
            return matrix
        mostly_blank = np.isnan(matrix[:, self.coded]).mean(1, keepdims=True) > 0.5
        own = np.where(mostly_blank, np.nan, self.basis.codes(filled[:, self.coded]))
        return np.hstack([matrix[:, self.kept], own], dtype=np.float32)

    def draw(self, inner: Draw, matrix: np.ndarray, wanted: np.ndarray, n_draws: int, source: Noise) -> np.ndarray:
        """Draws (wanted, n_draws, rows) of the table's columns, from generators that draw those of the view."""
        if not codes.is_wide(self.schema.sizes):
            return inner(matrix, wanted, n_draws, source)
        is_coded = np.isin(wanted, self.coded)
        is_kept = ~is_coded & ~self.schema.is_input[wanted]  # The main question needs no input drawn.
        asked = np.r_[np.searchsorted(self.kept, wanted[is_kept]), len(self.kept) + np.arange(self.n_codes)]
        query = np.pad(matrix[:, self.kept], ((0, 0), (0, self.n_codes)), constant_values=np.nan)
        draws = np.zeros((len(wanted), n_draws, len(matrix)), np.float32)
        if len(asked):
            draws[is_kept], drawn_codes = np.split(inner(query, asked, n_draws, source), [is_kept.sum()])
        if self.basis and is_coded.any():
            normals = source(int(is_coded.sum()), n_draws, len(matrix), Stream.DETAIL)
            draws[is_coded] = self.basis.expand(drawn_codes, np.searchsorted(self.coded, wanted[is_coded]), normals)
        return draws


def _numeric_outputs(schema: Schema) -> np.ndarray:
    return np.intersect1d(schema.outputs, list(schema.numbers)).astype(int)
