"""Draw from the patches, given any known cells: choose a patch by how well it explains them, then draw within it."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import ndtr, ndtri

from morgan.core.mixture import Mixture
from morgan.core.noise import Noise
from morgan.masked.codes import Basis
from morgan.masked.patches import Patches, Smoothing
from morgan.schema.matrix import by_pattern, owners

_DRAWS_FOR_THE_CENTRE = 24
_CELLS_AT_ONCE = 2**20
_NO_INFORMATION = 1e-6  # A direction in which the known cells are this much less precise than a unit is ignored.


@dataclass
class Patchwork:
    """The patches of every size, as one ensemble uses them.

    Attributes:
        is_continuous: (columns,), those that may be stretched.
        stretch: (2, knots): numbers of known cells, and by how much the draws of such a row are widened or narrowed.
    """

    basis: Basis
    sizes: list[Patches]
    smoothing: Smoothing
    is_continuous: np.ndarray
    stretch: np.ndarray = field(default_factory=lambda: np.ones((2, 1)))

    @cached_property
    def _roots(self) -> list[np.ndarray]:
        return [patches.shared_root(self.smoothing) for patches in self.sizes]

    def draw(self, matrix: np.ndarray, wanted: np.ndarray, n_draws: int, source: Noise) -> np.ndarray:
        """Draws (wanted, n_draws, rows) given the known cells of `matrix` (rows, columns)."""
        basis, known = self.basis, ~np.isnan(matrix)
        n_codes, rank = basis.directions.shape[1], max(patches.loadings.shape[2] for patches in self.sizes)
        normals = source(1 + rank + n_codes + basis.n_features(wanted), n_draws, len(matrix))
        for_codes, for_detail = np.split(normals, [1 + rank + n_codes])
        for_codes = np.broadcast_to(for_codes, (len(for_codes), n_draws, len(matrix)))
        features, owner = basis.features(matrix), owners(tuple(basis.sizes.tolist()))
        codes, centres = np.empty((n_codes, n_draws, len(matrix))), np.zeros((n_codes, 1, len(matrix)))
        factors = np.interp(np.log1p(known.sum(1)), np.log1p(self.stretch[0]), self.stretch[1])
        rows_at_once = 1 + _CELLS_AT_ONCE // (rank * sum(len(patches.means) for patches in self.sizes))
        for rows in by_pattern(known):
            reading, sensors = self._sensors(shown := known[rows[0], owner])
            sizes = [_Conditional(*size, sensors) for size in zip(self.sizes, self._roots, strict=True)]
            for start in range(0, len(rows), rows_at_once):
                block = rows[start : start + rows_at_once]
                posterior = _Posterior(sizes, features[block][:, shown] @ reading)
                codes[:, :, block] = posterior.draw(for_codes[..., block])
                if factors[rows[0]] != 1:
                    centres[:, :, block] = posterior.centre(len(for_codes))
        draws = basis.expand(codes, wanted, for_detail, self.smoothing.floor)
        if (factors != 1).any():
            extra = ((factors - 1) * self.is_continuous[wanted, None, None]).astype(np.float32)
            draws += extra * (draws - basis.expand(centres, wanted, np.zeros(1)))
        return draws

    def _sensors(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sum up any number of `known` features in no more readings than there are codes.

        Returns `reading` (known, readings) and `sensors` (readings, codes), such that a row's known features times
        the first are the second times its codes, plus standard normal noise.
        """
        precisions = 1 / np.sqrt(self.basis.noise[known] + self.smoothing.floor)
        sensors = self.basis.directions[known] * precisions[:, None]
        if len(sensors) <= sensors.shape[1]:
            return np.diag(precisions), sensors
        strengths, axes = np.linalg.eigh(sensors.T @ sensors)
        strengths, axes = np.sqrt(strengths[strengths > _NO_INFORMATION]), axes[:, strengths > _NO_INFORMATION]
        return precisions[:, None] * (sensors @ (axes / strengths)), (axes * strengths).T


class _Conditional:
    """The patches of one size, ready for rows that are read by the same `sensors` (readings, codes)."""

    def __init__(self, patches: Patches, root: np.ndarray, sensors: np.ndarray) -> None:
        # The readings are turned so that the shared covariance makes them independent.
        variances, self.turn = np.linalg.eigh((seen := sensors @ root) @ seen.T)
        self.patches, self.root, self.sensors = patches, root, self.turn.T @ sensors
        self.gain = root @ seen.T @ self.turn
        self.noise = 1 + patches.thickness[:, None] * np.maximum(variances, 0)
        means, loadings = patches.means @ self.sensors.T, self.sensors @ patches.loadings
        self.given = Mixture(patches.weights, means, loadings, self.noise).given()

    def judge(self, readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each patch's chance (patches, rows), with the tilings equally likely, and the rows' projections."""
        logs, _, projections = self.given.judge(readings @ self.turn)
        tiling = self.patches.tiling
        starts = np.searchsorted(tiling, np.arange(tiling[-1] + 1))
        chances = self.patches.weights[:, None] * np.exp(logs - np.maximum.reduceat(logs, starts)[tiling])
        return chances / np.add.reduceat(chances, starts)[tiling] / len(starts), projections

    def draw(self, patch: np.ndarray, readings: np.ndarray, projections: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Codes (draws, codes). Each draw has its own `patch`, `readings`, `projections` and `normals`."""
        patches, thickness, noise = self.patches, self.patches.thickness[patch, None], self.noise[patch]
        factors = np.einsum("dfg,dg->df", self.given.spreads[patch], projections + normals[:, : projections.shape[1]])
        flat = patches.means[patch] + np.einsum("dcf,df->dc", patches.loadings[patch], factors)
        across = np.sqrt(thickness) * (normals[:, -len(self.root) :] @ self.root.T)
        # The square-root form of Kalman's update needs no noise for the readings, whose signs vary by processor.
        misses = (readings @ self.turn - flat @ self.sensors.T) / noise
        misses -= across @ self.sensors.T / (noise + np.sqrt(noise))
        return flat + across + (thickness * misses) @ self.gain.T


class _Posterior:
    """What the `readings` (rows, readings) of some rows say of their codes."""

    def __init__(self, sizes: list[_Conditional], readings: np.ndarray) -> None:
        chances, self.projections = zip(*(size.judge(readings) for size in sizes), strict=True)
        self.sizes, self.readings, self.starts = sizes, readings, np.cumsum([0, *map(len, chances)])
        self.totals = np.cumsum(np.vstack(chances)[:-1].T, axis=1) / len(sizes)

    def draw(self, normals: np.ndarray) -> np.ndarray:
        """Codes (codes, draws, rows), from `normals` (1 + rank + codes, draws, rows). The first picks the patch."""
        n_codes, (n_rows, n_totals) = len(self.sizes[0].root), self.totals.shape
        # With each row's totals raised by twice its number, one search serves all the rows.
        numbers = np.arange(n_rows)
        chosen = np.searchsorted((self.totals + 2 * numbers[:, None]).ravel(), ndtr(normals[0]) + 2.0 * numbers)
        chosen -= numbers * n_totals
        codes = np.empty((*chosen.shape, n_codes))
        for size, projections, (start, end) in zip(self.sizes, self.projections, pairwise(self.starts), strict=True):
            places = np.argwhere((start <= chosen) & (chosen < end))
            for part in np.array_split(places, 1 + len(places) * n_codes * projections.shape[1] // _CELLS_AT_ONCE):
                draws, rows = part.T
                patch, own = chosen[draws, rows] - start, normals[1:, draws, rows].T
                codes[draws, rows] = size.draw(patch, self.readings[rows], projections[patch, :, rows], own)
        return np.moveaxis(codes, 2, 0)

    def centre(self, n_normals: int) -> np.ndarray:
        """The mean codes (codes, 1, rows), nearly: those of a few patches, evenly spaced by their chances."""
        normals = np.zeros((n_normals, _DRAWS_FOR_THE_CENTRE, len(self.readings)))
        normals[0] = ndtri((np.arange(_DRAWS_FOR_THE_CENTRE)[:, None] + 0.5) / _DRAWS_FOR_THE_CENTRE)
        return self.draw(normals).mean(1, keepdims=True)
