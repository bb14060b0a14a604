"""The table as the generators see it. A wide table is too much for them to draw column by column.

They then answer the main question alone. They still read every input, but draw many outputs as a few principal
component scores.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from morgan.core.conditioning import Draw
from morgan.core.noise import Noise, Stream
from morgan.masked import principal_components
from morgan.masked.principal_components import Basis
from morgan.schema.table import Schema

_MOST_COMPONENTS = 48  # The generators cannot learn finer ones, which are drawn as noise.
# Of the first score. All share one scale, so that the energy score weighs them as it would cells.
_LEADING_SPREAD = 2.0


@dataclass
class View:
    """The columns that are `kept`, followed by the scores of the others in `basis`, if there is one."""

    schema: Schema
    basis: Basis | None = None

    @classmethod
    def fit(cls, schema: Schema, filled: np.ndarray) -> View:
        """The view of a table whose complete encoded rows are `filled` (rows, columns)."""
        outputs = _numeric_outputs(schema)
        if len(outputs) <= principal_components.MOST_COMPONENTS:
            return cls(schema)
        basis = Basis.fit(schema, filled, outputs, _MOST_COMPONENTS)
        factor = _LEADING_SPREAD / max(basis.scores(filled[:, outputs]).std(0).max(), 1e-9)
        scaled = {"scales": factor * basis.scales, "mean": factor * basis.mean, "noise": factor**2 * basis.noise}
        return cls(schema, replace(basis, **scaled))

    @cached_property
    def projected(self) -> np.ndarray:
        return _numeric_outputs(self.schema)[: None if self.basis else 0]

    @cached_property
    def kept(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.schema.columns)), self.projected)

    @property
    def n_scores(self) -> int:
        return self.basis.directions.shape[1] if self.basis else 0

    @property
    def sizes(self) -> tuple[int, ...]:
        return (*(self.schema.sizes[position] for position in self.kept), *(0,) * self.n_scores)

    @property
    def is_input(self) -> np.ndarray:
        return np.pad(self.schema.is_input[self.kept], (0, self.n_scores))

    def factors(self, by_column: np.ndarray) -> np.ndarray:
        """Scale factors (knots, columns of the view) from those of the table. Scores get the mean of their columns'."""
        shared = by_column[:, self.projected].mean(1, keepdims=True) if self.basis else by_column[:, :1]
        return np.hstack([by_column[:, self.kept], np.repeat(shared, self.n_scores, axis=1)])

    @cached_property
    def n_undrawn(self) -> int:
        """How many of the numeric columns, from the first, are only ever read."""
        sizes = self.schema.sizes
        return sizes[: len(self.schema.inputs)].count(0) if principal_components.is_wide(sizes) else 0

    def rows(self, matrix: np.ndarray, filled: np.ndarray) -> np.ndarray:
        """Training rows (rows, columns of the view). `filled` is `matrix` with guesses for its blanks."""
        if not self.basis:
            return matrix
        mostly_blank = np.isnan(matrix[:, self.projected]).mean(1, keepdims=True) > 0.5
        own = np.where(mostly_blank, np.nan, self.basis.scores(filled[:, self.projected]))
        return np.hstack([matrix[:, self.kept], own], dtype=np.float32)

    def draw(self, inner: Draw, matrix: np.ndarray, wanted: np.ndarray, n_draws: int, source: Noise) -> np.ndarray:
        """Draws (wanted, n_draws, rows) of the table's columns, from generators that draw those of the view."""
        if not principal_components.is_wide(self.schema.sizes):
            return inner(matrix, wanted, n_draws, source)
        is_projected = np.isin(wanted, self.projected)
        is_kept = ~is_projected & ~self.schema.is_input[wanted]  # The main question needs no input drawn.
        asked = np.r_[np.searchsorted(self.kept, wanted[is_kept]), len(self.kept) + np.arange(self.n_scores)]
        query = np.pad(matrix[:, self.kept], ((0, 0), (0, self.n_scores)), constant_values=np.nan)
        draws = np.zeros((len(wanted), n_draws, len(matrix)), np.float32)
        if len(asked):
            draws[is_kept], drawn_scores = np.split(inner(query, asked, n_draws, source), [is_kept.sum()])
        if self.basis and is_projected.any():
            normals = source(int(is_projected.sum()), n_draws, len(matrix), Stream.DETAIL)
            draws[is_projected] = self.basis.expand(
                drawn_scores, np.searchsorted(self.projected, wanted[is_projected]), normals
            )
        return draws


def _numeric_outputs(schema: Schema) -> np.ndarray:
    return np.intersect1d(schema.outputs, list(schema.numbers)).astype(int)
