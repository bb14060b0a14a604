"""Move drawn numbers as little as possible, so that they keep the table's exact relations."""

import numpy as np

from morgan.schema.columns import Number
from morgan.schema.relations import Relation


def balance(
    relations: list[Relation], columns: dict[int, Number], values: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """The nearest values that keep the `relations`, lie within their `limits`, and are whole where they should be.

    Args:
        relations: Those to keep.
        columns: Every column that they involve, by position.
        values: (columns, draws), in the columns' own units.
        limits: (2, columns, draws). Equal limits mark a known cell, which never moves.
    """
    equations = np.zeros((len(relations), len(columns)))
    places = {position: index for index, position in enumerate(columns)}
    for equation, relation in zip(equations, relations, strict=True):
        equation[[places[position] for position in relation.columns]] = relation.coefficients
    values, limits = np.clip(values, *limits), limits.copy()
    totals, slack = (np.array([[getattr(each, name)] for each in relations]) for name in ("total", "slack"))
    # A cell that the others decide is only as exact as the table's own rounding.
    decided = (equations != 0).astype(float) @ (limits[0] < limits[1]) == 1
    totals = totals + decided * np.clip(equations @ values - totals, -slack, slack)
    # Each value moves in proportion to the size of its errors, which is larger where the column's scale is coarser.
    freedom = np.array([column.scale.slope(own) ** 2 for column, own in zip(columns.values(), values, strict=True)])
    # A share of exactly zero stays so, unless nothing else can move.
    values = _project(equations, totals, values, limits, freedom * (values != limits).all(0))
    values = _project(equations, totals, values, limits, freedom)
    for index, column in enumerate(columns.values()):
        rounded = np.round(values[index])
        if column.whole and (rounded != values[index]).any():
            # The columns that are not yet rounded make up the difference. The last may be left unrounded.
            others = np.delete((equations != 0)[:, :, None] & (limits[0] < limits[1]), index, axis=1).any(1)
            safe = (others | (equations[:, [index]] == 0)).all(0) | (np.abs(rounded - values[index]) < 1e-3)
            safe |= (slack[equations[:, index] != 0] > 0.4).all()
            safe &= (limits[0, index] <= rounded) & (rounded <= limits[1, index])
            limits[:, index] = np.where(safe, rounded, limits[:, index])
            values = _project(equations, totals, np.clip(values, *limits), limits, freedom)
    return values


def _project(
    equations: np.ndarray, totals: np.ndarray, values: np.ndarray, limits: np.ndarray, freedom: np.ndarray
) -> np.ndarray:
    """Share each miss among the values by their `freedom`. One that meets a limit stays there, and the rest go on."""
    values, freedom = values.copy(), freedom * (limits[0] < limits[1])
    precision = 1e-12 * np.abs(equations) @ np.abs(values)
    active = np.flatnonzero((np.abs(totals - equations @ values) > precision).any(0))
    for _ in range(len(values)):
        if not len(active):
            break
        free = freedom[:, active]
        stiffness = np.einsum("ac,bc,cd->dab", equations, equations, free, optimize=True)
        diagonal = np.einsum("daa->da", stiffness)
        diagonal += 1e-13 * diagonal + (diagonal == 0)  # Relations with nothing left to move must still solve.
        misses = (totals[:, active] - equations @ values[:, active]).T
        pulls = misses / diagonal if len(equations) == 1 else np.linalg.solve(stiffness, misses[..., None])[..., 0]
        moved = values[:, active] + free * (pulls @ equations).T
        values[:, active] = np.clip(moved, *limits[:, :, active])
        stopped = values[:, active] != moved
        freedom[:, active] = free * ~stopped
        active = active[stopped.any(0)]
    return values
