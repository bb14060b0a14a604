"""The interface that the three samplers share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from morgan.core.estimator import State
from morgan.core.noise import Noise
from morgan.schema.table import Schema

GENERATORS, LOCAL_GAUSSIANS, GAUSSIAN_PROCESS = "generators", "local Gaussians", "Gaussian process"


@dataclass
class ScaleFactors:
    """By how much the draws of each column are spread out about their centre. A factor below 1 narrows them.

    Attributes:
        n_known: (knots,), numbers of known cells in a row. Between them the factors are interpolated.
        factors: (knots, columns).
    """

    n_known: np.ndarray
    factors: np.ndarray

    @classmethod
    def ones(cls, n_columns: int) -> Self:
        return cls(np.zeros(1), np.ones((1, n_columns)))

    def at(self, matrix: np.ndarray, columns: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The factors (columns, rows) for the rows of `matrix` (rows, all columns), whose unknown cells are NaN."""
        counts = np.sum(~np.isnan(matrix), axis=1)
        shares = np.stack([np.interp(counts, self.n_known, knot) for knot in np.eye(len(self.n_known))])
        return (1 + (self.factors[:, columns] - 1).T @ shares).astype(np.float32)


class Sampler(Protocol):
    """Draws unknown cells given known ones. Each `matrix` is encoded, (rows, columns), with NaN for unknown cells."""

    def can_answer(self, matrix: np.ndarray) -> np.ndarray:
        """Which rows (rows,) it can draw for."""

    def draw(self, matrix: np.ndarray, wanted: np.ndarray, n_draws: int, source: Noise) -> np.ndarray:
        """Draws (wanted, n_draws, rows) of the columns at the positions `wanted`."""

    def calibrated(self, scale: ScaleFactors) -> Self:
        """The same sampler, with its draws spread out by these factors."""

    def state(self, role: str) -> State:
        """Named arrays, from which `restore` builds it again. None of them is a training row."""

    @classmethod
    def restore(cls, schema: Schema, state: State, role: str) -> Self:
        """The inverse of `state`."""


# One setting of a sampler. Given a fold's number, it returns the fit without that fold; given None, the final fit.
type Candidate = Callable[[int | None], Sampler]


@dataclass
class TrainingRows:
    """The rows that samplers are fitted to, and how they are cross-validated for one role.

    Attributes:
        measured: (rows, columns), encoded, with NaN for each blank.
        filled: The same, with each blank imputed.
        folds: (rows,). Fold -1 is never held out.
        units: (rows,), a number that the rows of one setting or one group share.
    """

    schema: Schema
    measured: np.ndarray
    filled: np.ndarray
    folds: np.ndarray
    units: np.ndarray

    def without(self, fold: int | None) -> np.ndarray:
        """The row numbers outside a fold, or all of them."""
        return np.arange(len(self.folds)) if fold is None else np.flatnonzero(self.folds != fold)
