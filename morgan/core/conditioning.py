"""Draws given cells that are ranges, for any model that can draw given exact cells.

Each ranged cell is first drawn inside its range, and then the other columns are drawn given those values.
The model's draws of one column are matched to normal scores, so that a range can be sampled directly however
narrow or rare it is, with Gaussian tails beyond the last draw.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from morgan.core.noise import Even, Noise, Stream, Unrolled
from morgan.schema.encoded import Encoded
from morgan.schema.matrix import by_pattern
from morgan.schema.table import Schema

Draw = Callable[[np.ndarray, np.ndarray, int, Noise], np.ndarray]

_DRAWS_FOR_A_ROW = 4096  # That trace the distribution of its first ranged cell.
_DRAWS_FOR_A_CANDIDATE = 40  # And of each further one, which must be traced again for every candidate.
_FEWEST_CANDIDATES = 64
_DRAWS_AT_ONCE = 2**16


def draw(model: Draw, schema: Schema, query: Encoded, wanted: np.ndarray, n_samples: int, source: Noise) -> np.ndarray:
    """Draws (wanted, n_samples, rows) from `model`, given all the cells of `query`."""
    ranged = query.is_range
    if not ranged.any():
        return model(query.matrix, wanted, n_samples, source)
    draws = np.empty((len(wanted), n_samples, len(query)), np.float32)
    for rows in by_pattern(ranged):
        columns = np.flatnonzero(ranged[rows[0]])
        if not len(columns):
            draws[:, :, rows] = model(query.matrix[rows], wanted, n_samples, source)
            continue
        inside = _RangedRows(model, schema, query[rows], columns).draw(n_samples, source)
        own, others = np.isin(wanted, columns), np.empty((len(wanted), n_samples, len(rows)), np.float32)
        others[own] = inside[np.isin(columns, wanted)]
        if not own.all():
            given = _with_values(schema, query[rows], columns, inside)
            drawn = model(given, wanted[~own], 1, Unrolled(source, n_samples, len(rows)))
            others[~own] = drawn.reshape(-1, n_samples, len(rows))
        draws[:, :, rows] = np.where(np.isnan(inside).any(0), np.nan, others)
    return draws


class _RangedRows:
    """Rows that all have ranges in the same `columns`."""

    def __init__(self, model: Draw, schema: Schema, query: Encoded, columns: np.ndarray) -> None:
        self.model, self.schema, self.query, self.columns = model, schema, query, columns
        self.limits = [schema.numbers[column].encode_limits(query.limits[column]) for column in columns]

    def draw(self, n_samples: int, source: Noise) -> np.ndarray:
        """Joint draws (columns, n_samples, rows) inside the ranges.

        With several ranges, candidates are built a column at a time and chosen by the probability of the ranges
        that they met. Each column is then drawn again given the rest, which parts the copies of one candidate.
        """
        n_columns, n_rows = len(self.columns), len(self.query)
        n_candidates = n_samples if n_columns == 1 else max(n_samples, _FEWEST_CANDIDATES)
        normals = source(2 * n_columns + 1, n_candidates, n_rows, Stream.RANGES)
        uniforms = ndtr(np.broadcast_to(normals, (len(normals), n_candidates, n_rows)), dtype=float)
        building, refreshing, choosing = np.split(uniforms, [n_columns, 2 * n_columns])
        values = np.full((n_columns, n_candidates, n_rows), np.nan)
        values[0], _ = self._within(0, self.query.matrix, self.limits[0], building[0], _DRAWS_FOR_A_ROW)
        if n_columns == 1:
            return values
        log_weights = sum(self._redraw(index, values, building[index]) for index in range(1, n_columns))
        values = np.take_along_axis(values, _choose(np.asarray(log_weights), choosing[0, :n_samples])[None], axis=1)
        for index in range(n_columns):
            self._redraw(index, values, refreshing[index, :n_samples])
        return values

    def _redraw(self, index: int, values: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """Draw one column of `values` again, given the others. Returns its range's log probability for each."""
        values[index] = np.nan
        given, limits = (
            _with_values(self.schema, self.query, self.columns, values),
            np.tile(self.limits[index], len(uniforms)),
        )
        drawn, log_chances = self._within(index, given, limits, uniforms.reshape(1, -1), _DRAWS_FOR_A_CANDIDATE)
        values[index] = drawn.reshape(uniforms.shape)
        return log_chances.reshape(uniforms.shape)

    def _within(
        self, index: int, matrix: np.ndarray, limits: np.ndarray, uniforms: np.ndarray, n_draws: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """`truncate`, for one column of each row of `matrix`."""
        size = _DRAWS_AT_ONCE // n_draws
        parts = [
            truncate(
                self.model(matrix[rows], self.columns[[index]], n_draws, Even())[0], limits[:, rows], uniforms[:, rows]
            )
            for rows in (slice(start, start + size) for start in range(0, len(matrix), size))
        ]
        return np.hstack([values for values, _ in parts]), np.hstack([log_chances for _, log_chances in parts])


def _with_values(schema: Schema, query: Encoded, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A copy (draws × rows, all columns) of each row for each draw in `values` (columns, draws, rows)."""
    copies = np.tile(query.matrix, (values.shape[1], 1))
    for position, own in zip(columns, values, strict=True):
        column = schema.numbers[position]  # Through its own units, so that levels and point masses look as in training.
        copies[:, position] = column.encode(column.decode_within(own, query.limits[position])).ravel()
    return copies


def _choose(log_weights: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """A candidate for each of `uniforms` (draws, rows), by the weights (candidates, rows)."""
    log_weights = np.nan_to_num(log_weights, nan=-1e300)
    totals = np.cumsum(np.exp(log_weights - log_weights.max(0)), axis=0)
    return np.column_stack(
        [np.searchsorted(own[:-1] / own[-1], at) for own, at in zip(totals.T, uniforms.T, strict=True)]
    )


def truncate(draws: np.ndarray, limits: np.ndarray, uniforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The part of each row's distribution that lies within its `limits` (2, rows).

    Args:
        draws: (draws, rows), which trace the whole distribution. A NaN counts as the middle of the others.
        limits: The lowest and highest value of each row.
        uniforms: (values, rows), the quantiles of that part which are wanted.

    Returns:
        The values (values, rows), and the log probability (rows,) of the limits.
    """
    ordered, rows = np.sort(draws, axis=0).astype(float), np.arange(draws.shape[1])
    ordered = np.sort(np.where(np.isnan(ordered), ordered[(~np.isnan(ordered)).sum(0) // 2, rows], ordered), axis=0)
    scores = ndtri((np.arange(len(draws)) + 0.5) / len(draws))
    # Each tail goes on at the slope of its last standard deviation, kept near that of the middle.
    last, middle = np.searchsorted(scores, scores[0] + 1), np.searchsorted(scores, -1)
    usual = (ordered[-1 - middle] - ordered[middle]) / 2 + 1e-3
    tails = np.clip([ordered[last] - ordered[0], ordered[-1] - ordered[-1 - last]], usual / 2, 3 * usual)
    far = 1e7
    ordered = np.vstack([ordered[0] - far * tails[0], ordered, ordered[-1] + far * tails[1]])
    scores = np.r_[scores[0] - far, scores, scores[-1] + far]

    above = np.clip((ordered < limits[:, None]).sum(1), 1, len(scores) - 1)
    before, after = ordered[above - 1, rows], ordered[above, rows]
    steps = np.clip((limits - before) / np.maximum(after - before, 1e-12), 0, 1)
    drawn, log_chances = truncated_normal(scores[above - 1] + steps * np.diff(scores)[above - 1], uniforms)

    above = np.clip(np.searchsorted(scores, drawn), 1, len(scores) - 1)
    before, after = ordered[above - 1, rows], ordered[above, rows]
    values = before + (after - before) * (drawn - scores[above - 1]) / np.diff(scores)[above - 1]
    return np.clip(values, *limits), log_chances


def truncated_normal(limits: np.ndarray, uniforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standard normals within `limits` (2, rows) at the quantiles `uniforms`, and those limits' log probability."""
    low, high = limits
    flip = np.where(low > -high, -1, 1)  # The lower tail keeps its precision.
    log_low, log_high = np.sort(log_ndtr([flip * low, flip * high]), axis=0)
    share = np.maximum(-np.expm1(log_low - log_high), 1e-300)
    below_top = np.clip(np.where(flip < 0, uniforms, 1 - uniforms), 1e-9, 1 - 1e-9)
    return flip * ndtri_exp(log_high + np.log1p(-share * below_top)), log_high + np.log(share)
