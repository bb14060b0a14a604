"""Give each range in a training table a value, drawn from what the other columns say of it.

This is Tobit regression by stochastic EM. The networks then train on ordinary numbers. Whatever is drawn lies inside
the range, so the chance of passing a detection limit, and all that lies above it, are learnt from the measurements
alone; the regression shapes only what happens inside a range. It is linear, because a curve would be free to
bend any way where every cell is a range.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from morgan.core.conditioning import truncated_normal
from morgan.tables.encoded import Encoded
from morgan.tables.matrix import one_hot
from morgan.tables.schema import Schema

_ROUNDS = 30
_STEPS_IN_A_ROUND = 4  # Rounds are dear and steps are cheap, and a column that is mostly ranges settles slowly.
_MOST_ROWS = 4000  # That the regressions are fitted to.
_RIDGE = 1.0


def fill_ranges(schema: Schema, table: Encoded, rng: np.random.Generator) -> np.ndarray:
    """A copy of the table's matrix (rows, columns), with a value in place of each range."""
    matrix, ranged = table.matrix.copy(), table.is_range
    limits = {}
    for position in np.flatnonzero(ranged.any(0)).tolist():
        column = schema.numbers[position]
        limits[position] = column.encode_limits(table.limits[position])
        matrix[ranged[:, position], position] = np.clip(0, *limits[position])[ranged[:, position]]
    sample = rng.permutation(len(matrix))[:_MOST_ROWS]
    for remaining in reversed(range(_ROUNDS if limits else 0)):
        rows = sample if remaining else np.arange(len(matrix))
        for position, ends in limits.items():
            own = rows[~np.isnan(matrix[rows, position])]
            if len(own):
                matrix[own, position] = _redraw(
                    schema.sizes, matrix[own], position, ends[:, own], ranged[own, position], rng
                )
    for position in limits:
        reach = schema.numbers[position].reach
        matrix[:, position] = np.clip(matrix[:, position], *reach)
    return matrix


def _redraw(
    sizes: tuple[int, ...],
    rows: np.ndarray,
    position: int,
    ends: np.ndarray,
    ranged: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """One column (rows,) of `rows`, with its `ranged` cells drawn again within their `ends` (2, rows)."""
    values, others = rows[:, position].astype(float), (*sizes[:position], *sizes[position + 1 :])
    terms = one_hot(np.delete(rows, position, axis=1), others).astype(float)
    terms -= terms.mean(0)
    # Few rows for each term call for more shrinking, or the fit would follow its own guesses.
    gram = terms.T @ terms + (_RIDGE + terms.shape[1] ** 2 / len(rows)) * np.eye(terms.shape[1])
    factor, freedom = cho_factor(gram), max(len(rows) - terms.shape[1], len(rows) / 2)
    for _ in range(_STEPS_IN_A_ROUND):
        fitted = values.mean() + terms @ cho_solve(factor, terms.T @ values)
        spread = np.sqrt(np.sum(np.square(values - fitted)) / freedom) + 1e-3
        scores, _ = truncated_normal((ends[:, ranged] - fitted[ranged]) / spread, rng.random(ranged.sum()))
        values[ranged] = fitted[ranged] + spread * scores
    return values
