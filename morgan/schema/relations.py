"""Exact linear relations among numeric columns, such as shares that sum to 100: finding them, and keeping them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_MOST_ROWS = 2000  # That are searched. What is found must then hold for every row.
_SPARE_ROWS = 5  # Beyond its own coefficients, so that a relation is not a coincidence.
_LOOSEST_SUM, _LOOSEST_OTHER = 0.08, 0.01  # The scatter that rounding may explain, as a share of a column's spread.
_MOST_RELATIONS = 20  # More mean a smooth field, whose columns the model relates by itself.
# A wide table's settings lie at its ends. Only so many columns there are searched, with the sums that start among them.
_COLUMNS_AT_AN_END = 100
_MOST_DECIMALS = 9
_PRECISION = 3e-7  # Of numbers that have passed through single precision.


@dataclass
class Relation:
    """The sum of `coefficients` times `columns` is `total`, give or take the `slack` that rounding left."""

    columns: list[int]
    coefficients: list[float]
    total: float
    slack: float

    def is_broken(self, limits: np.ndarray) -> np.ndarray:
        """Which rows (rows,) cannot keep it, if their cells lie within `limits` (2, its columns, rows)."""
        terms = np.sort(np.array(self.coefficients)[:, None] * limits, axis=0)
        return (terms[0].sum(0) > self.total + 2 * self.slack) | (terms[1].sum(0) < self.total - 2 * self.slack)

    def describe(self, names: list[str]) -> str:
        """As an equation, given the names of all the table's columns."""
        sides = ["", ""]
        for column, coefficient in zip(self.columns, self.coefficients, strict=True):
            factor = "" if abs(coefficient) == 1 else f"{abs(coefficient):.6g} × "
            sides[coefficient < 0] += f" + {factor}{names[column]}"
        if self.total or not sides[1]:
            sides[self.total >= 0 or not sides[1]] += f" + {abs(self.total) if sides[1] else self.total:.6g}"
        return " = ".join(side.removeprefix(" + ") for side in sides)


def find(columns: dict[int, np.ndarray]) -> list[Relation]:
    """The relations among `columns`, each (rows,) in its own units with NaN where it is not an exact number."""
    varying = {position: values for position, values in columns.items() if np.nanmax(values) > np.nanmin(values)}
    if len(varying) < 2:
        return []
    sample = np.column_stack([values[:: 1 + len(values) // _MOST_ROWS] for values in varying.values()])
    positions, rounding = np.array(list(varying)), _rounding(sample)
    found: list[Relation] = []
    kept = np.empty((0, len(positions)))

    def holds(guess: np.ndarray) -> bool:
        """Whether a relation near `guess` (columns,) holds. It is kept unless it follows from those found before."""
        nonlocal kept
        involved = np.flatnonzero(guess)
        values = np.column_stack([varying[position] for position in positions[involved]])
        if relation := _confirmed(positions[involved], guess[involved], values, rounding[involved]):
            guess[involved] = relation.coefficients * np.nanstd(values, axis=0)
            together = np.vstack([kept, guess / np.linalg.norm(guess)])
            if np.linalg.matrix_rank(together, tol=1e-3) > len(kept):
                found.append(relation)
                kept = together
        return relation is not None

    for guess in _constant_sums(sample, rounding):
        holds(guess)
    _try_dependent_columns(sample, holds)
    return found if len(found) <= _MOST_RELATIONS else []


def _rounding(sample: np.ndarray) -> np.ndarray:
    """How far each column's cells (columns,) may be from their true values: half of its last decimal place."""
    values, halves = np.nan_to_num(sample), np.zeros(sample.shape[1])
    for decimals in range(_MOST_DECIMALS, -1, -1):
        halves[np.isclose(values, values.round(decimals), rtol=1e-12, atol=0).all(0)] = 0.5 * 10.0**-decimals
    return halves + _PRECISION * np.abs(values).max(0)


def _near_an_end(n_columns: int) -> np.ndarray:
    return np.minimum(np.arange(n_columns), np.arange(n_columns)[::-1]) < _COLUMNS_AT_AN_END


def _constant_sums(sample: np.ndarray, rounding: np.ndarray) -> list[np.ndarray]:
    """Coefficients (columns,) for runs of neighbouring columns whose sum is constant. These need few rows to show."""
    guesses, n_columns, start = [], sample.shape[1], 0
    sample = sample[np.argsort(np.isnan(sample).sum(1), stable=True)[:100]]
    starts = np.flatnonzero(_near_an_end(n_columns))
    while start < n_columns - 1:
        start = starts[np.searchsorted(starts, start)]
        sums = np.cumsum(sample[:, start:], axis=1)
        scatter = np.fmax.reduce(sums) - np.fmin.reduce(sums)
        widest = np.maximum.accumulate(np.fmax.reduce(sample[:, start:]) - np.fmin.reduce(sample[:, start:]))
        constant = (scatter <= 2 * np.cumsum(rounding[start:])) & (scatter < 4 * _LOOSEST_SUM * widest)
        # The tightest run, since one that leaves out a trace ingredient is nearly constant too.
        length = 1 + int(np.argmin(np.where(constant, scatter, np.inf))) if constant.any() else 1
        if length > 1:
            guesses.append(np.isin(np.arange(n_columns), start + np.arange(length)).astype(float))
        start += length
    return guesses


def _try_dependent_columns(sample: np.ndarray, holds: Callable[[np.ndarray], bool]) -> None:
    """Give `holds` coefficients (columns,) for each column that earlier ones all but determine, by Gram-Schmidt."""
    usable = _near_an_end(sample.shape[1])
    while np.sum(whole := ~np.isnan(sample[:, usable]).any(1)) < usable.sum() + _SPARE_ROWS and not whole.all():
        usable[np.argmax(np.isnan(sample).sum(0) * usable)] = False  # Give up the column with the most blanks.
    rows = np.unique(sample[whole][:, usable], axis=0)
    spreads = np.where(rows.std(0) > 0, rows.std(0), np.inf)
    standard = (rows - rows.mean(0)) / spreads
    n_guesses = 0
    independent: list[int] = []
    basis = np.empty((min(rows.shape), len(rows)))
    for column in np.flatnonzero(np.isfinite(spreads)):
        if len(independent) + _SPARE_ROWS >= len(rows) or n_guesses > 2 * _MOST_RELATIONS:
            break
        known = basis[: len(independent)]
        residual = standard[:, column] - (known @ standard[:, column]) @ known
        if residual.std() < _LOOSEST_SUM:
            needed, slopes = _regress(standard[:, independent], standard[:, column])
            guess, involved = np.zeros(sample.shape[1]), np.r_[np.array(independent)[needed], column]
            guess[np.flatnonzero(usable)[involved]] = np.r_[slopes, -1] * spreads[column] / spreads[involved]
            n_guesses += 1
            if holds(guess * np.sign(guess[guess != 0][0])) or residual.std() < _PRECISION:
                continue
        basis[len(independent)] = residual / np.linalg.norm(residual)
        independent.append(int(column))


def _regress(others: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of `others` (rows, others) matter to `column` (rows,), and its slopes on those alone."""
    inverse = np.linalg.pinv(others)
    slopes = inverse @ column
    scatter = np.sqrt(np.sum((column - others @ slopes) ** 2) / (len(column) - others.shape[1] - 1))
    errors = scatter * np.linalg.norm(inverse, axis=1) + 1e-10
    needed = np.abs(slopes) > np.minimum(5 * errors, np.abs(slopes).max() / 2)
    return needed, np.linalg.lstsq(others[:, needed], column)[0]


def _confirmed(columns: np.ndarray, guess: np.ndarray, values: np.ndarray, rounding: np.ndarray) -> Relation | None:
    """The relation with the roundest coefficients near `guess` that every row of `values` (rows, columns) keeps."""
    values, counts = np.unique(values[~np.isnan(values).any(1)], axis=0, return_counts=True)
    # A design may repeat only a few mixes, such as one for each of a set of indicator columns.
    enough_for_a_sum = min(len(columns), _SPARE_ROWS) if counts.sum() > 2 * _SPARE_ROWS else _SPARE_ROWS
    for digits in (1, 2, 3, 4, 6, 15):
        coefficients = np.array([float(f"{coefficient:.{digits}g}") for coefficient in guess])
        is_sum = (np.abs(coefficients) == 1).all()
        if len(values) < (enough_for_a_sum if is_sum else _SPARE_ROWS + len(columns)):
            continue
        totals, allowed = values @ coefficients, np.abs(coefficients) @ rounding
        spread = np.sort(np.abs(coefficients) * values.std(0))[-2]
        loosest = _LOOSEST_SUM if is_sum and len(values) > 2 * _SPARE_ROWS else _LOOSEST_OTHER
        if np.ptp(totals) <= 2 * allowed and totals.std() < loosest * spread:
            noise = 1e-12 * np.abs(values * coefficients).max()
            total = _roundest(float(totals.mean()), 3 * totals.std() / np.sqrt(len(totals)) + noise)
            slack = float(np.abs(totals - total).max() + noise)
            return Relation(columns.tolist(), coefficients.tolist(), total, slack)
    return None


def _roundest(value: float, error: float) -> float:
    """The number with the fewest digits that is within `error` of `value`."""
    trials = [0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 16)), value]
    return next(trial for trial in trials if abs(trial - value) <= error)
