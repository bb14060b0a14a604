"""A Gaussian mixture that can be asked about any subset of its features, at a cost linear in their number."""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from morgan.tables.matrix import one_hot

FEWEST_ROWS = 3  # That a stored statistic may rest on. From fewer, a row could be read back.
_BLUR = 0.004  # Variance added to every number: nothing is thinner than about 0.06 standard deviations.
_LABEL_RIDGE = 0.3  # Each label's effect on the numbers is shrunk as if by this many rows with none.


class Mixture(NamedTuple):
    """Each component's covariance is `loadings @ loadings.T + diag(noise)`."""

    weights: np.ndarray  # (components,)
    means: np.ndarray  # (components, features)
    loadings: np.ndarray  # (components, features, rank)
    noise: np.ndarray  # (components, features)

    @classmethod
    def of_groups(cls, groups: list[np.ndarray], sizes: tuple[int, ...], rank: int) -> "Mixture":
        """A component for each group of encoded rows (rows, columns), over their one-hot features."""
        counts = np.array([len(rows) for rows in groups])
        parts = zip(*(_gaussian(_without_rarities(rows, sizes), sizes.count(0), rank) for rows in groups), strict=True)
        return cls(counts / counts.sum(), *(np.array(part, np.float32) for part in parts))

    def select(self, components: np.ndarray) -> "Mixture":
        return Mixture(*(part[components] for part in self))

    def log_densities(self, rows: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log densities, up to a constant, and squared Mahalanobis distances, both (components, rows).

        They are of the `known` (features,) cells of `rows` (rows, features), and ignore the weights.
        """
        errors, projections, root = self._project(rows, known)
        squares = np.einsum("krf,krf->kr", errors, errors) - np.einsum("krf,krf->kr", projections, projections)
        volumes = np.log(self.noise[:, known], dtype=float).sum(1) / 2 + np.log(np.einsum("kff->kf", root)).sum(1)
        return -volumes[:, None] - squares / 2, squares

    def conditional_means(self, rows: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Each component's completions (components, rows, features) of `rows`, given their `known` features."""
        _, projections, root = self._project(rows, known)
        factors = np.linalg.solve(root.mT, projections.mT)
        return np.where(known, rows, self.means[:, None] + (self.loadings @ factors).mT)

    def deviations(self, component: int, normals: np.ndarray) -> np.ndarray:
        """Draws (features, draws) about a component's mean, from standard `normals` (rank + features, draws)."""
        shared, own = np.split(normals, [self.loadings.shape[2]])
        return self.loadings[component] @ shared + np.sqrt(self.noise[component])[:, None] * own

    def _project(self, rows: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The parts of Woodbury's identity: scaled errors, their whitened projections, and the whitening root."""
        spreads = np.sqrt(self.noise[:, known], dtype=float)
        errors = (rows[:, known] - self.means[:, None, known].astype(float)) / spreads[:, None]
        loadings = self.loadings[:, known] / spreads[:, :, None]
        root = np.linalg.cholesky(np.eye(loadings.shape[2]) + loadings.mT @ loadings)
        return errors, errors @ (loadings @ np.linalg.inv(root).mT), root


def _without_rarities(rows: np.ndarray, sizes: tuple[int, ...]) -> np.ndarray:
    """One-hot features (rows, features), with each cell that sets a row or two apart replaced by the usual one.

    The covariances of such a cell with the other columns would be that row's own values.
    """
    rows = rows.astype(float)
    for cells, size in zip(rows.T, sizes, strict=True):
        if size:
            cells[np.bincount(cells.astype(int))[cells.astype(int)] < FEWEST_ROWS] = np.nan
        elif np.sum(cells != (usual := np.median(cells))) < FEWEST_ROWS <= len(cells) - FEWEST_ROWS:
            cells[:] = usual
    features, n_numbers = one_hot(rows, sizes), sizes.count(0)
    hidden = np.repeat(np.isnan(rows), sizes, axis=1)
    labels = features[:, n_numbers:]
    labels += hidden * labels.sum(0) / np.maximum((~hidden).sum(0), 1)
    return features


def _gaussian(features: np.ndarray, n_numbers: int, rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, loadings and noise of `features` (rows, features), of which the first `n_numbers` are numbers."""
    (n_rows, n_features), mean = features.shape, features.mean(0)
    centred = (features - mean) / np.sqrt(n_rows)
    if rank < min(centred.shape) // 2:
        _, strengths, directions = randomized_svd(centred, rank, random_state=0)
    else:
        _, strengths, directions = np.linalg.svd(centred, full_matrices=False)
    loadings = np.zeros((n_features, rank))
    loadings[:, : len(strengths)] = (directions.T * strengths)[:, :rank]
    variances = features.var(0)
    # Few rows make some directions look far thinner than they are.
    doubt = _BLUR + variances * min(min(n_numbers, rank) / n_rows, 1) ** 2 / 2
    doubt[n_numbers:] = _LABEL_RIDGE / n_rows
    return mean, loadings, np.maximum(variances - np.square(loadings).sum(1), 0) + doubt
