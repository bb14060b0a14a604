"""A Gaussian process of one measured column.

It knows two things that the generators do not: how a smooth response runs between a few points, and how much the
result of one experiment would tell of another.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

# Ten experiments cannot settle the kernel, so its parameters have Gaussian priors: (mean, spread) of their logarithms.
_SIGNAL_PRIOR = (0.0, 1.0)
_LENGTH_PRIOR = (np.log(0.35), 1.0)  # Times the root of the number of inputs, as in Hvarfner and others (2024).
_NOISE_PRIOR = (-4.0, 2.5)
_MOST_SPREADS = 4.0  # From the mean of its prior.
_MOST_TUNED_ROWS, _MOST_TUNED_CELLS, _MOST_ROWS = 300, 4_000_000, 1500


@dataclass
class Process:
    """A fitted process. Its *places* are arrays (rows, features), with each input on a scale of about 0 to 1."""

    fitted: GaussianProcessRegressor
    centre: float
    scale: float

    @classmethod
    def fit(cls, places: np.ndarray, owner: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> "Process":
        """Learn `values` (rows,). Features of one input, by `owner` (features,), share a length scale."""
        centre, scale, order = values.mean(), values.std() or 1.0, rng.permutation(len(values))[:_MOST_ROWS]
        places, values = places[order], (values[order] - centre) / scale
        n_tuned = min(_MOST_TUNED_ROWS, int(np.sqrt(_MOST_TUNED_CELLS / len(owner))))
        kernel = ConstantKernel() * Matern(np.ones(len(owner)), nu=2.5) + WhiteKernel()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            tuned = GaussianProcessRegressor(kernel, optimizer=_with_priors(owner), alpha=1e-8)
            tuned.fit(places[:n_tuned], values[:n_tuned])
        return cls(tuned.set_params(kernel=tuned.kernel_, optimizer=None).fit(places, values), centre, scale)

    @property
    def noise(self) -> float:
        """The variance of a repeated measurement, as a share of that of the values."""
        return float(self.fitted.kernel_.k2.noise_level)

    @property
    def left_out_error(self) -> float:
        """The RMS error for each row when it is left out, as a share of the values' spread."""
        precisions = np.square(solve_triangular(self.fitted.L_, np.eye(len(self.fitted.L_)), lower=True)).sum(0)
        return float(np.sqrt(np.mean(np.square(self.fitted.alpha_ / precisions))))

    def draws(self, places: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Measurements (draws, rows), one for each of `normals` (draws, 1)."""
        mean, spread = self.fitted.predict(places, return_std=True)
        return self.centre + self.scale * (mean + spread * normals)


def _with_priors(owner: np.ndarray) -> Callable[..., tuple[np.ndarray, float]]:
    """An optimiser for scikit-learn, which finds the likeliest signal, length of each input, and noise."""
    n_inputs = owner.max() + 1
    length = (_LENGTH_PRIOR[0] + np.log(n_inputs) / 2, _LENGTH_PRIOR[1])
    means, spreads = np.transpose([_SIGNAL_PRIOR, *[length] * n_inputs, _NOISE_PRIOR])
    source = np.r_[0, 1 + owner, 1 + n_inputs]

    def optimiser(
        misfit: Callable[..., tuple[float, np.ndarray]], *_: object, **__: object
    ) -> tuple[np.ndarray, float]:
        def loss(scores: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = misfit((means + spreads * scores)[source])
            return value + scores @ scores / 2, spreads * np.bincount(source, gradient) + scores

        limits = [(-_MOST_SPREADS, _MOST_SPREADS)] * len(means)
        best = minimize(loss, np.zeros(len(means)), jac=True, bounds=limits, options={"ftol": 1e-6, "maxiter": 60})
        return (means + spreads * best.x)[source], best.fun

    return optimiser


class Doubt:
    """What a process does not know about the response at some places, as more of them are planned.

    How much an experiment will teach does not depend on its result, so this needs none.
    """

    def __init__(self, process: Process, places: np.ndarray) -> None:
        self._kernel, self._places, self.noise = process.fitted.kernel_.k1, places, process.noise
        self._known = solve_triangular(process.fitted.L_, self._kernel(process.fitted.X_train_, places), lower=True)
        self.variance = np.maximum(self._kernel.diag(places) - np.square(self._known).sum(0), 0)

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        """Of the response at `rows` with that at every place: (rows, places)."""
        return self._kernel(self._places[rows], self._places) - self._known[:, rows].T @ self._known

    def plan(self, row: int) -> None:
        """Count one place as measured."""
        learnt = self.covariance(np.array([row])) / np.sqrt(self.variance[row] + self.noise)
        self._known = np.vstack([self._known, learnt])
        self.variance = np.maximum(self.variance - np.square(learnt[0]), 0)
