"""Cover a table's codes with *patches*: small, flat Gaussians, each fitted to a few dozen neighbouring rows.

Whatever the known cells, a Gaussian's conditional is exact, so nothing has to be learnt for each question. One
*tiling* of patches has seams, and several, started at random, hide each other's.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from morgan.core.mixture import FEWEST_ROWS, Mixture
from morgan.masked.codes import Basis

# Rows in a patch. Small ones follow a curved table, and large ones see through noise.
PATCH_ROWS = (12, 30, 80)
_ROWS_AT_FULL_DETAIL = 2000  # Larger tables get larger patches, and no more of them.
_MOST_RANK = 16
_ROUNDS_BY_DISTANCE, _ROUNDS_BY_DENSITY = 4, 2
_JITTER = 0.3  # Standard errors by which means are moved, so that two which differ by one row do not give it away.


class Smoothing(NamedTuple):
    """What is added to every patch's covariance."""

    share: float  # Of the patches' mean covariance,
    floor: float  # and this variance in every direction.


# From a solver's output to a few noisy rows. Held-out rows choose one.
SMOOTHINGS = (
    Smoothing(0.002, 1e-6),
    Smoothing(0.015, 3e-5),
    Smoothing(0.06, 1e-3),
    Smoothing(0.1, 2e-2),
    Smoothing(0.4, 5e-2),
)
_WHILE_TILING = Smoothing(0.03, 1e-3)


@dataclass
class Patches:
    """Some tilings with patches of one size. A patch's covariance is `loadings @ loadings.T + thickness * shared`.

    Attributes:
        tiling: (patches,), the tiling that each belongs to, in order.
        weights: (patches,), its share of that tiling's rows.
        means, loadings, thickness: (patches, codes), (patches, codes, rank) and (patches,).
        rest: (codes, codes), the mean covariance that the loadings leave out.
        scatter: (codes, codes), the mean covariance.
    """

    tiling: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    loadings: np.ndarray
    thickness: np.ndarray
    rest: np.ndarray
    scatter: np.ndarray

    def shared_root(self, smoothing: Smoothing) -> np.ndarray:
        """A square root (codes, codes) of the covariance that the patches share."""
        shared = self.rest + smoothing.share * self.scatter + smoothing.floor * np.eye(len(self.rest))
        return np.linalg.cholesky(shared)


def fit(basis: Basis, rows: np.ndarray, n_tilings: int, rng: np.random.Generator) -> list[Patches]:
    """Patches of each size for complete encoded `rows` (rows, columns)."""
    codes, sizes = basis.codes(rows), []
    for patch_rows in PATCH_ROWS:
        count = max(round(min(len(rows), _ROWS_AT_FULL_DETAIL) / patch_rows), 1)
        tilings = [_tile(codes, count, rng) for _ in range(n_tilings if count > 1 else 1)]
        patches = _of_groups([[basis.discreet_codes(rows[group]) for group in groups] for groups in tilings])
        normals = rng.normal(size=(len(patches.means), patches.loadings.shape[2], 1))
        patches.means += _JITTER * (patches.loadings @ normals)[..., 0] / np.sqrt(patches.weights * len(rows))[:, None]
        sizes.append(patches)
    return sizes


def _tile(codes: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The row numbers of at most `count` patches: by k-means from random rows, and then by the patches' densities."""
    centres, groups = codes[rng.permutation(len(codes))[:count]], [np.arange(len(codes))]
    for _ in range(_ROUNDS_BY_DISTANCE * (count > 1)):
        groups = _grouped(2 * centres @ codes.T - np.square(centres).sum(1, keepdims=True))
        centres = np.array([codes[group].mean(0) for group in groups])
    for _ in range(_ROUNDS_BY_DENSITY * (len(groups) > 1)):
        patches = _of_groups([[codes[group] for group in groups]])
        whiten = np.linalg.inv(patches.shared_root(_WHILE_TILING))
        noise = np.broadcast_to(patches.thickness[:, None], patches.means.shape)
        given = Mixture(patches.weights, patches.means @ whiten.T, whiten @ patches.loadings, noise).given()
        groups = _grouped(given.judge(codes @ whiten.T)[0] + np.log(patches.weights)[:, None])
    return groups


def _grouped(merits: np.ndarray) -> list[np.ndarray]:
    """The rows that prefer each patch, by `merits` (patches, rows). Patches with too few give theirs to the others."""
    counts = np.bincount(merits.argmax(0), minlength=len(merits))
    chosen = merits[(counts > FEWEST_ROWS) | (counts == counts.max())].argmax(0)
    return np.split(np.argsort(chosen, stable=True), np.cumsum(np.bincount(chosen))[:-1])


def _of_groups(tilings: list[list[np.ndarray]]) -> Patches:
    """A patch for each group of codes (rows, codes) in each tiling."""
    groups = [group for tiling in tilings for group in tiling]
    counts, n_codes = np.array([len(group) for group in groups]), groups[0].shape[1]
    means = np.array([group.mean(0) for group in groups])
    loadings = np.zeros((len(groups), n_codes, min(_MOST_RANK, n_codes, max(counts.max() // 2, 1))))
    left_out, (rest, scatter) = np.zeros(len(groups)), np.zeros((2, n_codes, n_codes))
    for index, (group, count) in enumerate(zip(groups, counts, strict=True)):
        _, strengths, directions = np.linalg.svd(group - means[index], full_matrices=False)
        # The weaker half of the directions that a few rows span are mostly chance, so they are pooled.
        axes, rank = directions.T * strengths / np.sqrt(max(count - 1, 1)), min(count // 2, loadings.shape[2])
        loadings[index, :, :rank], left_out[index] = axes[:, :rank], np.square(axes[:, rank:]).sum()
        rest += count / counts.sum() * axes[:, rank:] @ axes[:, rank:].T
        scatter += count / counts.sum() * axes @ axes.T
    tiling = np.repeat(np.arange(len(tilings)), [len(groups) for groups in tilings])
    thickness = (1 + (left_out + 1e-12) / (np.trace(rest) + 1e-12)) / 2
    weights = counts / np.bincount(tiling, counts)[tiling]
    return Patches(tiling, weights, means.astype(np.float32), loadings.astype(np.float32), thickness, rest, scatter)
