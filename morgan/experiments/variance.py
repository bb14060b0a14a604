"""How much the result of one experiment would tell of another, by the kernel of the model's Gaussian process."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from morgan.masked.gaussian_process.kernel import Kernel

_JITTER = 1e-9  # Of the prior variance, since two experiments may nearly coincide.


class PosteriorVariance:
    """The variance of one standardised result at some `points` (rows, features), as more of them are planned.

    It does not depend on what the experiments will show, so it needs no results.
    """

    def __init__(self, kernel: Kernel, noise: float, tried: np.ndarray, points: np.ndarray) -> None:
        covariance = kernel(tried, tried)
        self._kernel, self._points, self.noise = kernel, points, noise + _JITTER * covariance.max()
        self._root = cholesky(covariance + self.noise * np.eye(len(tried)), lower=True)
        self._explained = solve_triangular(self._root, kernel(tried, points), lower=True)
        self.variance = np.maximum(kernel.diagonal(points) - np.square(self._explained).sum(0), 0)

    @property
    def left_out_error(self) -> float:
        """The RMS error that the kernel expects for a tried experiment, when it is predicted from all the others."""
        inverse = solve_triangular(self._root, np.eye(len(self._root)), lower=True)
        return float(np.sqrt(np.mean(1 / np.square(inverse).sum(0))))

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        """Of the response at `rows` with that at every point: (rows, points)."""
        return self._kernel(self._points[rows], self._points) - self._explained[:, rows].T @ self._explained

    def plan(self, row: int) -> None:
        """Count one point as measured."""
        learnt = self.covariance(np.array([row])) / np.sqrt(self.variance[row] + self.noise)
        self._explained = np.vstack([self._explained, learnt])
        self.variance = np.maximum(self.variance - np.square(learnt[0]), 0)
