"""Where the bank search starts: at a random latent whose row already lies near the query."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtr

Nearest = Callable[[np.ndarray], np.ndarray]  # From queries to the numbers of their nearest points.

_FEWEST_SHELVES = 64  # The shelves are a query's distinct starts.
_MOST_DIRECTIONS = 6  # A shelf is too small to have near neighbours in more, and the tree slows down.
_LEAF_SIZE = 64  # Measured: scanning this many rows is quicker than descending further.
_BLUR = 0.003  # Far above rounding error, and a tenth of the gap at which the search stops.
_REACH = 100.0  # On the networks' scale, no row lies this far out.
_SHELF_SPACING = 1e4  # So far beyond the reach that a query's nearest row is always on its own shelf.


class Bank:
    """The rows of random latents, on equal shelves. A draw picks a shelf, and takes its nearest row to the query.

    That row is a draw from the generator's own conditional distribution, at a point close to the query.
    So each branch gets its true weight, which Algorithm 1 does not give.

    The answer depends on distances alone, and never on how the rows were sorted. So another processor's rounding
    moves a draw only if the two nearest rows on its shelf are all but tied, and then moves no draw of another shelf.

    Args:
        known: The known columns of the rows that the latents generate, (bank size, known columns).
    """

    def __init__(self, known: np.ndarray) -> None:
        (size, n_known), rng = known.shape, np.random.default_rng(0)
        # A shelf has 128 rows for one known column, and eight times as many for each further one.
        self._n_shelves = max(size // (16 * 8**n_known), _FEWEST_SHELVES)
        self._directions = np.eye(n_known)
        if n_known > _MOST_DIRECTIONS:
            self._directions = np.linalg.qr(rng.standard_normal((n_known, _MOST_DIRECTIONS))).Q
        points = self._place(known, np.arange(size) * self._n_shelves // size)
        # A saturated or collapsed generator gives many equal rows. A fixed blur breaks their ties, so rounding cannot.
        points[:, 1:] += _BLUR * rng.standard_normal(points[:, 1:].shape)
        self._nearest = _nearest_on_line(points) if n_known == 1 else _nearest_in_tree(points)

    def pick(self, targets: np.ndarray, normal: np.ndarray) -> np.ndarray:
        """The number of a bank row for each target (draws, known columns). A standard normal picks its shelf."""
        shelves = (ndtr(normal.astype(float)) * self._n_shelves).astype(int) % self._n_shelves
        return self._nearest(self._place(targets, shelves))

    def _place(self, rows: np.ndarray, shelves: np.ndarray) -> np.ndarray:
        """Points (rows, 1 + directions). The shelf is the first coordinate, so that one search serves every shelf."""
        return np.column_stack([shelves * _SHELF_SPACING, np.clip(rows, -_REACH, _REACH) @ self._directions])


def _nearest_in_tree(points: np.ndarray) -> Nearest:
    tree = KDTree(points, _LEAF_SIZE, balanced_tree=False)

    def nearest(queries: np.ndarray) -> np.ndarray:
        # Many draws share a target and a shelf. Sorting lets each be looked up once, and visits the shelves in turn.
        order = np.lexsort(queries.T[::-1])
        is_new = np.r_[True, np.diff(queries[order], axis=0).any(1)]
        found = np.empty(len(queries), int)
        found[order] = tree.query(queries[order[is_new]])[1][is_new.cumsum() - 1]
        return found

    return nearest


def _nearest_on_line(points: np.ndarray) -> Nearest:
    """With one known column the shelves lie end to end, and bisection gives the tree's answers in far less time."""
    order = np.argsort(points.sum(1))
    positions = points.sum(1)[order]
    borders = (positions[1:] + positions[:-1]) / 2

    def nearest(queries: np.ndarray) -> np.ndarray:
        wanted = queries[:, 0] + queries[:, 1]
        turns, found = np.argsort(wanted), np.empty(len(queries), int)  # In turn, they stay in the processor's cache.
        found[turns] = order[borders.searchsorted(wanted[turns])]
        return found

    return nearest
