"""Where the bank search starts: at a random latent whose row already lies near the query."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtr

Nearest = Callable[[np.ndarray], np.ndarray]  # From queries to the numbers of their nearest points.

_FEWEST_SUBSETS = 64  # Each subset gives a query one distinct starting point.
_MOST_DIRECTIONS = 6  # A subset is too small to have near neighbours in more, and the tree slows down.
_LEAF_SIZE = 64  # Measured: scanning this many rows is quicker than descending further.
_JITTER = 0.003  # Far above rounding error, and a tenth of the gap at which the search stops.
_LIMIT = 100.0  # On the networks' scale, no row lies this far out.
_SUBSET_SPACING = 1e4  # So far beyond that limit that a query's nearest row is always in its own subset.


class Bank:
    """The rows of random latents, in equal subsets. A draw picks a subset, and takes its row nearest the query.

    That row is a draw from the generator's own conditional distribution, at a point close to the query.
    So each branch gets its true weight, which Algorithm 1 does not give.

    The answer depends on distances alone, and never on how the rows were sorted. So another processor's rounding
    moves a draw only if the two nearest rows in its subset are all but tied, and then moves no draw of another subset.

    Args:
        known: The known columns of the rows that the latents generate, (bank size, known columns).
    """

    def __init__(self, known: np.ndarray) -> None:
        (size, n_known), rng = known.shape, np.random.default_rng(0)
        # A subset has 128 rows for one known column, and eight times as many for each further one.
        self._n_subsets = max(size // (16 * 8**n_known), _FEWEST_SUBSETS)
        self._directions = np.eye(n_known)
        if n_known > _MOST_DIRECTIONS:
            self._directions = np.linalg.qr(rng.standard_normal((n_known, _MOST_DIRECTIONS))).Q
        points = self._place(known, np.arange(size) * self._n_subsets // size)
        # A saturated or collapsed generator gives many equal rows. Fixed jitter breaks their ties, so rounding cannot.
        points[:, 1:] += _JITTER * rng.standard_normal(points[:, 1:].shape)
        self._nearest = _nearest_on_line(points) if n_known == 1 else _nearest_in_tree(points)

    def pick(self, targets: np.ndarray, normal: np.ndarray) -> np.ndarray:
        """The number of a bank row for each target (draws, known columns). A standard normal picks its subset."""
        subsets = (ndtr(normal.astype(float)) * self._n_subsets).astype(int) % self._n_subsets
        return self._nearest(self._place(targets, subsets))

    def _place(self, rows: np.ndarray, subsets: np.ndarray) -> np.ndarray:
        """Points (rows, 1 + directions). The subset is the first coordinate, so that one search serves every subset."""
        return np.column_stack([subsets * _SUBSET_SPACING, np.clip(rows, -_LIMIT, _LIMIT) @ self._directions])


def _nearest_in_tree(points: np.ndarray) -> Nearest:
    tree = KDTree(points, _LEAF_SIZE, balanced_tree=False)

    def nearest(queries: np.ndarray) -> np.ndarray:
        # Many draws share a target and a subset. Sorting lets each be looked up once, and visits the subsets in turn.
        order = np.lexsort(queries.T[::-1])
        is_new = np.r_[True, np.diff(queries[order], axis=0).any(1)]
        found = np.empty(len(queries), int)
        found[order] = tree.query(queries[order[is_new]])[1][is_new.cumsum() - 1]
        return found

    return nearest


def _nearest_on_line(points: np.ndarray) -> Nearest:
    """With one known column the subsets lie end to end, and bisection gives the tree's answers in far less time."""
    order = np.argsort(points.sum(1))
    positions = points.sum(1)[order]
    midpoints = (positions[1:] + positions[:-1]) / 2

    def nearest(queries: np.ndarray) -> np.ndarray:
        wanted = queries[:, 0] + queries[:, 1]
        # Sorted queries keep the part of `midpoints` that they search in the processor's cache.
        by_position, found = np.argsort(wanted), np.empty(len(queries), int)
        found[by_position] = order[midpoints.searchsorted(wanted[by_position])]
        return found

    return nearest
