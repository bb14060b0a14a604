"""A smooth *surface* through a table with almost no noise, such as a simulator's.

Training by gradients leaves a generator with errors of about a hundredth of an output's spread, however clean the
table. Least squares has no such floor. The surface is a sparse Gaussian process, whose *centres* are random blends of
neighbouring rows, so that a model's file still holds no row.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import qr_multiply, solve_triangular
from scipy.spatial import KDTree

from morgan.core import kernels
from morgan.core.kernels import Kernel, Priors
from morgan.core.mixture import FEWEST_ROWS
from morgan.core.noise import Noise, Stream

# They are loose, since a clean table settles the kernel itself. Lengths are in standard deviations.
_PRIORS = Priors(signal=(1.0, 3.0), length=(0.5, 1.5), noise=(-8.0, 4.0))
_MOST_TUNED_ROWS = 800
_CENTRES_FOR_A_ROW, _MOST_CENTRES = 2, 1200  # With only one, errors are half as large again as the exact process's.
_UNEVENNESS = 0.35  # Of a blend's shares. Some are then negative, so that centres reach the edge of the data.
_ROWS_AT_ONCE = 1024
NORMAL_KNOTS = np.array([0, 0.32, 0.67, 1.15, 1.645, 2.2, 8])  # Sizes of a normal, at which errors' sizes are kept.


def fit_kernel(places: np.ndarray, owner: np.ndarray, values: np.ndarray) -> Kernel:
    """The kernel for `values` (rows, outputs) at `places` (rows, features), in random order."""
    places, values = places[:_MOST_TUNED_ROWS], values[:_MOST_TUNED_ROWS]
    return Kernel.fit(kernels.squared_exponential, _PRIORS, places, owner, values - values.mean(0))


@dataclass
class Surface:
    """Draws all the outputs, for rows that give every input.

    Attributes:
        variances, lengths: The kernel's (signal, noise) and its lengths (features,).
        centres, weights: (centres, features) and (centres, outputs).
        level: (outputs,), to which it returns far from the centres.
        sizes: (outputs, knots), each output's error in *spreads*, at each of `NORMAL_KNOTS`.
        mixing: (outputs, outputs), a root of the correlation between the errors.
        widest: The largest spread at which it answers.
    """

    variances: np.ndarray
    lengths: np.ndarray
    centres: np.ndarray
    weights: np.ndarray
    level: np.ndarray
    sizes: np.ndarray = field(default_factory=lambda: np.empty(0))
    mixing: np.ndarray = field(default_factory=lambda: np.empty(0))
    widest: np.ndarray = field(default_factory=lambda: np.array(np.inf))

    @classmethod
    def fit(cls, kernel: Kernel, places: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> Surface:
        """A surface through `values` (rows, outputs) at `places` (rows, features). It does not yet know its errors."""
        level, centres = values.mean(0), _blends(np.unique(places, axis=0), kernel.lengths, rng)
        # The prior on the weights enters as more rows. Normal equations would square a condition number of 1e8.
        equations = np.vstack([kernel.between(places, centres), np.sqrt(kernel.noise) * kernel.root(centres).T])
        turned, triangle = qr_multiply(equations, np.pad(values - level, ((0, len(centres)), (0, 0))).T)
        weights = solve_triangular(triangle, turned.T)
        return cls(np.array([kernel.signal, kernel.noise]), kernel.lengths, centres, weights, level)

    def at(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its height (rows, outputs), and the spread (rows,) that a process measured at the centres would have."""
        (kernel, root), heights, variances = self._process, [], []
        for part in np.array_split(places, 1 + len(places) // _ROWS_AT_ONCE):
            between = kernel.between(self.centres, part)
            heights.append(self.level + between.T @ self.weights)
            variances.append(kernel.doubt(root, between)[0] + kernel.noise)
        return np.concatenate(heights), np.sqrt(np.concatenate(variances))

    def draw(self, heights: np.ndarray, spreads: np.ndarray, n_draws: int, source: Noise) -> np.ndarray:
        """Draws (outputs, n_draws, rows) about the `heights` and `spreads` that `at` gave."""
        normals = np.tensordot(self.mixing, source(len(self.mixing), n_draws, len(heights), Stream.SURFACE), 1)
        errors = [
            np.sign(own) * np.interp(np.abs(own), NORMAL_KNOTS, sizes)
            for own, sizes in zip(normals, self.sizes, strict=True)
        ]
        return heights.T[:, None] + spreads * np.array(errors)

    @cached_property
    def _process(self) -> tuple[Kernel, np.ndarray]:
        kernel = Kernel(kernels.squared_exponential, self.variances[0], self.lengths, self.variances[1])
        return kernel, kernel.root(self.centres)


def _blends(places: np.ndarray, lengths: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Centres (centres, features), each among some neighbouring `places`, which are all different."""
    scaled, count = places / lengths, min(FEWEST_ROWS + 1, len(places))
    starts = np.tile(rng.permutation(scaled), (_CENTRES_FOR_A_ROW, 1))[:_MOST_CENTRES]
    neighbours = KDTree(scaled).query(starts, range(1, count + 1))[1]
    shares = _UNEVENNESS * rng.normal(size=neighbours.shape)
    shares += 1 / count - shares.mean(1, keepdims=True)
    return np.einsum("cn,cnf->cf", shares, places[neighbours]).astype(np.float32)
