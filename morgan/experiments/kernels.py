"""The kernel of a Gaussian process, and its likeliest settings for some rows.

*Places* are arrays (rows, features). scikit-learn's tuning holds an array (rows, rows, features), and GPy's needs a
second to import. Two matrix products give the same gradient, twenty times as fast on twenty inputs.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

_MOST_SPREADS = 4.0  # From the mean of its prior.
_MOST_ITERATIONS = 60
_JITTER = 1e-12  # Of the signal. With less, rounding can leave a thousand rows' covariance without a root.


def matern(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Matérn's 5/2 correlation and its slope, as functions of the squared distance."""
    distance = np.sqrt(5 * squares)
    decay = np.exp(-distance)
    return (1 + distance + 5 / 3 * squares) * decay, -5 / 6 * (1 + distance) * decay


class Priors(NamedTuple):
    """Each is the (mean, spread) of a setting's logarithm.

    Lengths are also multiplied by the root of the number of inputs, as in Hvarfner and others (2024).
    """

    signal: tuple[float, float]
    length: tuple[float, float]
    noise: tuple[float, float]


@dataclass
class Kernel:
    """The variances of the response (`signal`) and of a measurement's `noise`, and the `lengths` (features,)."""

    signal: float
    lengths: np.ndarray
    noise: float

    @classmethod
    def fit(cls, priors: Priors, places: np.ndarray, owner: np.ndarray, values: np.ndarray) -> Kernel:
        """For standardised `values` (rows, outputs). Features of one input, by `owner` (features,), share a length."""
        n_inputs = owner.max() + 1
        length = (priors.length[0] + np.log(n_inputs) / 2, priors.length[1])
        means, spreads = np.transpose([priors.signal, *[length] * n_inputs, priors.noise])
        source, n_outputs = np.r_[0, 1 + owner, 1 + n_inputs], values.shape[1]

        def kernel(scores: np.ndarray) -> Kernel:
            signal, *lengths, noise = np.exp(means + spreads * scores)[source]
            return cls(signal, np.array(lengths), noise)

        def loss(scores: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = kernel(scores).negative_log_likelihood(places, values)
            slopes = spreads * np.bincount(source, gradient) + scores / n_outputs
            return (value + scores @ scores / 2 / n_outputs) / len(places), slopes / len(places)

        # One limit is left open. With none open, L-BFGS-B's first step is the whole gradient, and may leap to a corner.
        limits = [(None, _MOST_SPREADS)] + [(-_MOST_SPREADS, _MOST_SPREADS)] * (len(means) - 1)
        options = {"ftol": 1e-6, "maxiter": _MOST_ITERATIONS}
        return kernel(minimize(loss, np.zeros(len(means)), jac=True, bounds=limits, options=options).x)

    def between(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The covariance (some, others) of the response at two sets of places."""
        return self.signal * matern(self._squares(some, others))[0]

    def root(self, places: np.ndarray) -> np.ndarray:
        """A lower triangular root (rows, rows) of the covariance of measurements at `places`."""
        return self._root(self.between(places, places))

    def posterior_variance(self, root: np.ndarray, between: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What is left unknown by measurements with this `root`, at places with covariance `between` (measured, rows).

        Returns the response's variance (rows,), and a root (measured, rows) of the covariance that they explain.
        """
        known = solve_triangular(root, between, lower=True, check_finite=False)
        return np.maximum(self.signal - np.square(known).sum(0), 0), known

    def negative_log_likelihood(self, places: np.ndarray, values: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the log likelihood of an average output, and its gradient in the log signal, lengths and noise."""
        correlation, slope = matern(self._squares(places, places))
        root, scaled = self._root(self.signal * correlation), places / self.lengths
        precision = _precision(root)
        weights = precision @ values
        # Its gradient in each cell of the covariance.
        pull = (precision - weights @ weights.T / values.shape[1]) / 2
        along = self.signal * pull * slope
        lengths = 4 * (np.sum(along @ scaled * scaled, axis=0) - along.sum(1) @ np.square(scaled))
        signal = self.signal * (np.sum(pull * correlation) + _JITTER * np.trace(pull))
        value = np.sum(weights * values) / values.shape[1] / 2 + np.log(np.diag(root)).sum()
        return float(value), np.r_[signal, lengths, self.noise * np.trace(pull)]

    def _squares(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        return cdist(some / self.lengths, others / self.lengths, "sqeuclidean")

    def _root(self, covariance: np.ndarray) -> np.ndarray:
        return cholesky(covariance + (self.noise + _JITTER * self.signal) * np.eye(len(covariance)), lower=True)


def left_out_errors(root: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The error (rows, outputs) in each of the `values` when its row is left out, from their covariance's `root`."""
    precision = _precision(root)
    return precision @ values / np.diag(precision)[:, None]


def _precision(root: np.ndarray) -> np.ndarray:
    lower = lapack.dpotri(root, lower=True)[0]
    return lower + np.tril(lower, -1).T
