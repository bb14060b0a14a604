"""A stationary Gaussian process of one result, which also says how much one experiment would tell of another."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve

from morgan.experiments import kernels
from morgan.experiments.kernels import Kernel, Priors

# Ten experiments cannot settle the kernel, so its priors are firm.
_PRIORS = Priors(signal=(0.0, 1.0), length=(np.log(0.35), 1.0), noise=(-4.0, 2.5))
_MOST_TUNED_ROWS, _MOST_ROWS = 300, 1500


@dataclass
class Process:
    """A fitted process. Its `places` are (rows, features), with each input on a scale of about 0 to 1.

    Attributes:
        root: (rows, rows), of the covariance of the measurements.
        values: (rows,), the measurements less their `centre`, over their `scale`.
    """

    kernel: Kernel
    places: np.ndarray
    root: np.ndarray
    values: np.ndarray
    centre: float
    scale: float

    @classmethod
    def fit(cls, places: np.ndarray, owner: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> Process:
        """Learn `values` (rows,). Features of one input, by `owner` (features,), share a length scale."""
        centre, scale, order = values.mean(), values.std() or 1.0, rng.permutation(len(values))[:_MOST_ROWS]
        places, values = places[order], (values[order] - centre) / scale
        kernel = Kernel.fit(_PRIORS, places[:_MOST_TUNED_ROWS], owner, values[:_MOST_TUNED_ROWS, None])
        return cls(kernel, places, kernel.root(places), values, centre, scale)

    @property
    def left_out_error(self) -> float:
        """The RMS error for each row when it is left out, as a share of the values' spread."""
        return float(np.sqrt(np.mean(np.square(kernels.left_out_errors(self.root, self.values[:, None])))))

    def draws(self, places: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Measurements (draws, rows), one for each of `normals` (draws, 1)."""
        between = self.kernel.between(self.places, places)
        mean = cho_solve((self.root, True), self.values) @ between
        variance, _ = self.kernel.posterior_variance(self.root, between)
        return self.centre + self.scale * (mean + np.sqrt(variance + self.kernel.noise) * normals)


class PosteriorVariance:
    """A process's variance of the response at some places, as more of them are planned.

    It does not depend on what the experiments will show, so it needs no results. Variances are shares of that
    of the results.
    """

    def __init__(self, process: Process, places: np.ndarray) -> None:
        self._kernel, self._places, self.noise = process.kernel, places, process.kernel.noise
        self.variance, self._known = process.kernel.posterior_variance(
            process.root, process.kernel.between(process.places, places)
        )

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        """Of the response at `rows` with that at every place: (rows, places)."""
        return self._kernel.between(self._places[rows], self._places) - self._known[:, rows].T @ self._known

    def plan(self, row: int) -> None:
        """Count one place as measured."""
        learnt = self.covariance(np.array([row])) / np.sqrt(self.variance[row] + self.noise)
        self._known = np.vstack([self._known, learnt])
        self.variance = np.maximum(self.variance - np.square(learnt[0]), 0)
