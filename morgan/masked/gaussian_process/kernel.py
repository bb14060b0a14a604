"""The covariance function: a sum of simple and flexible terms, so that few rows can settle on a simple one.

*Points* are arrays (rows, features): standardised numbers first, and then an indicator for each label.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

TERMS = ("constant", "linear", "additive", "squared exponential", "Matérn 3/2")
# The additive term gives each number a curve of its own, made of bumps that overlap and span the standardised range.
_BUMP_CENTRES, _BUMP_WIDTH = np.linspace(-2, 2, 6), 0.9


class Covariances(NamedTuple):
    """The covariance between two sets of points, (some, others), with the parts that its gradient needs."""

    total: np.ndarray
    squared_exponential: np.ndarray
    matern: np.ndarray
    decay: np.ndarray  # The Matérn term's exponential factor.
    bumps: np.ndarray  # (some, bumps), the additive term's features.


@dataclass
class Kernel:
    """One setting of the covariance function.

    Attributes:
        variances: (terms,), of each of `TERMS`.
        relevance: (features,), one over each length scale. All the terms share it.
        n_curved: How many of the features, from the first, the additive term covers.
    """

    variances: np.ndarray
    relevance: np.ndarray
    n_curved: int

    def __call__(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The covariance (some, others) of the response at two sets of points."""
        return self.covariances(some, others).total

    def diagonal(self, points: np.ndarray) -> np.ndarray:
        """The prior variance (rows,) of the response."""
        constant, linear, additive, smooth, rough = self.variances
        lengths = [np.square(features).sum(1) for features in (points * self.relevance, self._bumps(points))]
        return constant + linear * lengths[0] + additive * lengths[1] + smooth + rough

    def covariances(self, some: np.ndarray, others: np.ndarray) -> Covariances:
        constant, linear, additive, smooth, rough = self.variances
        first, second, bumps = some * self.relevance, others * self.relevance, self._bumps(some)
        other_bumps = bumps if others is some else self._bumps(others)
        # New arrays of this size cost more than the arithmetic, so most steps work in place.
        squares = cdist(first, second, "sqeuclidean")
        bell = np.exp(-0.5 * squares)
        bell *= smooth
        squares *= 3
        matern = np.sqrt(squares, out=squares)
        decay = np.exp(-matern)
        decay *= rough
        matern += 1
        matern *= decay
        total = np.hstack([linear * first, additive * bumps]) @ np.hstack([second, other_bumps]).T
        for term in (bell, matern, constant):
            total += term
        return Covariances(total, bell, matern, decay, bumps)

    def gradient(self, points: np.ndarray, parts: Covariances, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A loss's gradients in the log variances after the constant (terms - 1,) and the log relevance (features,).

        `slopes` (rows, rows) is its gradient in each cell of the covariance of `points`, whose `parts` are given.
        Matrix products give these without the array (rows, rows, features) that GPy and scikit-learn build.
        """
        scaled = points * self.relevance
        lines = self.variances[1] * np.sum(slopes @ scaled * scaled, axis=0)
        curves = self.variances[2] * np.sum(slopes @ parts.bumps * parts.bumps, axis=0)
        along = 3 * parts.decay  # This becomes -2 times the gradient in each squared distance.
        along += parts.squared_exponential
        along *= slopes
        relevance = 2 * (lines + np.sum(along @ scaled * scaled, axis=0) - along.sum(1) @ np.square(scaled))
        relevance[: self.n_curved] += 2 * curves.reshape(self.n_curved, len(_BUMP_CENTRES)).sum(1)
        stationary = [np.vdot(slopes, term) for term in (parts.squared_exponential, parts.matern)]
        return np.array([lines.sum(), curves.sum(), *stationary]), relevance

    def _bumps(self, points: np.ndarray) -> np.ndarray:
        heights = np.exp(np.square(points[:, : self.n_curved, None] - _BUMP_CENTRES) / (-2 * _BUMP_WIDTH**2))
        return (heights * self.relevance[: self.n_curved, None]).reshape(len(points), -1)
