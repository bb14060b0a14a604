"""The one calibration: scale factors that make the pool's 90% intervals cover 90% of the held-out cells."""

import numpy as np

from morgan.masked.cross_validation import N_DRAWS, Answers, CrossValidation
from morgan.masked.sampler import ScaleFactors

_LEVEL = 0.9
_TAIL = round((N_DRAWS + 1) * (1 - _LEVEL) / 2)
# A factor from few rows is mostly chance, so it is shrunk as if this many more rows had shown none to be needed.
# A column's own factor is shrunk in the same way towards that of all the columns.
_PRIOR_ROWS = 40
_FACTOR_LIMITS = (0.25, 4.0)  # Beyond these, the fault is not one of scale.


def fit(validation: CrossValidation, pooled: Answers, is_continuous: np.ndarray) -> ScaleFactors:
    """Factors for the columns that are continuous (columns,), from the pool's out-of-fold draws.

    With nothing known there is nothing to overfit, so the factor there is 1. Only targets get factors of their own.
    Other questions ask each column of different rows, and chance would then part columns that are nearly equal.
    """
    knots = np.union1d(0, validation.knots)
    logs = np.zeros((len(knots), len(is_continuous)))
    for own, n_known in zip(logs[1:], knots[1:], strict=True):
        needed: dict[int, list[np.ndarray]] = {}
        for question, draws in zip(validation.questions, pooled, strict=True):
            if question.n_known == n_known:
                for position, cells in zip(question.asked, factors_needed(draws, question.truth), strict=True):
                    if is_continuous[position] and np.isfinite(cells).any():
                        needed.setdefault(position, []).append(cells[np.isfinite(cells)])
        if needed:
            by_column = {position: np.concatenate(parts) for position, parts in needed.items()}
            own[:] = overall = _shrunk(np.concatenate(list(by_column.values())), 0.0, validation.n_units)
            for position, cells in by_column.items() if validation.is_main and len(by_column) > 1 else ():
                own[position] = _shrunk(cells, overall, min(len(cells), validation.n_units))
    return ScaleFactors(knots, np.exp(logs * is_continuous))


def factors_needed(draws: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The factor that would just bring each cell of `truth` (columns, rows) inside the interval of its draws.

    `draws` is (columns, `N_DRAWS`, rows). A cell on a point mass that ends the interval says nothing of the
    factor, and gives 1.
    """
    ordered, centre = np.sort(draws, axis=1), draws.mean(1)
    end = np.where(truth > centre, ordered[:, -_TAIL], ordered[:, _TAIL - 1])
    return np.where(np.isclose(truth, end, 0, 1e-6), 1, np.abs(truth - centre) / (np.abs(end - centre) + 1e-9))


def _shrunk(needed: np.ndarray, prior: float, n_rows: int) -> float:
    """The logarithm of the factor that covers `_LEVEL` of the cells, shrunk towards `prior`."""
    measured = np.log(np.clip(np.quantile(needed, _LEVEL), *_FACTOR_LIMITS))
    return float(prior + (measured - prior) * n_rows / (n_rows + _PRIOR_ROWS))
