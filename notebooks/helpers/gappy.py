"""The usual ways to fill in a field from a few cells, as rivals, and the score that compares them.

Each takes complete training rows (rows, columns), and returns a `Filler`.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from morgan import metrics
from morgan.schema.matrix import by_pattern

# From rows (rows, columns) with NaN for each hidden cell, and a number of draws, to draws (rows, draws, columns).
Filler = Callable[[np.ndarray, int], np.ndarray]

_MOST_MODES = 64  # A mixture of wider rows is fitted to their principal components, and the rest is white noise.
_RIDGES = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)  # As shares of the mean variance of a column.
_COMPONENTS = (3, 6, 12, 24, 48)
_NEIGHBOURS = (3, 5, 10, 20, 40)


def score(draws: np.ndarray, holes: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """The energy score, and the coverage of 90% intervals, on the cells that are NaN in `holes` (rows, columns)."""
    hidden = np.isnan(holes)
    cells = np.moveaxis(draws, 1, 2)[hidden][:, :, None]
    return {
        "score": metrics.energy_score(draws * hidden[:, None], truth * hidden),
        "coverage": metrics.coverage(cells, truth[hidden]),
    }


def nearest_rows(train: np.ndarray, count: int, seed: int = 0) -> Filler:
    """Draws from the `count` training rows that best match the known cells."""

    def fill(holes: np.ndarray, n_draws: int) -> np.ndarray:
        known, rng = ~np.isnan(holes), np.random.default_rng(seed)
        nearest = np.argsort(known @ np.square(train).T - 2 * np.nan_to_num(holes) @ train.T, stable=True)[:, :count]
        return np.where(known[:, None], holes[:, None], train[nearest[:, rng.integers(count, size=n_draws)]])

    return fill


def gaussians(train: np.ndarray, n_components: int, ridge: float, seed: int = 0) -> Filler:
    """The exact conditional of a mixture of Gaussians. With one component this is gappy POD."""
    modes = PCA(min(*train.shape, _MOST_MODES if n_components > 1 else len(train)), svd_solver="covariance_eigh")
    codes, floor = modes.fit_transform(train), ridge * train.var(0).mean()
    mixture = GaussianMixture(n_components, reg_covar=floor, max_iter=30, tol=0.05, random_state=seed).fit(codes)
    means, scatter = modes.inverse_transform(mixture.means_), np.sqrt(modes.noise_variance_)
    roots = modes.components_.T @ np.linalg.cholesky(mixture.covariances_)

    def fill(holes: np.ndarray, n_draws: int) -> np.ndarray:
        rng, draws = np.random.default_rng(seed), np.empty((len(holes), n_draws, holes.shape[1]))
        for rows in by_pattern(~np.isnan(holes)):
            known = ~np.isnan(holes[rows[0]])
            covariances = roots[:, known] @ roots[:, known].mT + (scatter**2 + 1e-6 * floor) * np.eye(known.sum())
            inverses, errors = np.linalg.inv(covariances), holes[rows][:, known] - means[:, None, known]
            misfits = np.sum(errors @ inverses * errors, -1) + np.linalg.slogdet(covariances)[1][:, None]
            chances = softmax(np.log(mixture.weights_)[:, None] - misfits / 2, axis=0)
            chosen = np.array([rng.choice(n_components, n_draws, p=own) for own in chances.T])
            for component in np.unique(chosen):
                row, draw = np.nonzero(chosen == component)
                free = means[component] + rng.normal(size=(len(row), roots.shape[2])) @ roots[component].T
                free += scatter * rng.normal(size=free.shape)
                misses = (holes[rows[row]] - free)[:, known] @ inverses[component]
                draws[rows[row], draw] = free + misses @ roots[component, known] @ roots[component].T
        return np.where(np.isnan(holes)[:, None], draws, holes[:, None])

    return fill


def rivals(train: np.ndarray, hide: Callable[[np.ndarray], np.ndarray]) -> dict[str, Filler]:
    """The three rivals, each with the settings that best fill the holes which `hide` makes in part of `train`."""
    held_out, rest = np.split(train, [min(len(train) // 10, 100)])
    holes = hide(held_out)

    def best(make: Callable[..., Filler], settings: list[tuple]) -> tuple:
        return min(settings, key=lambda setting: score(make(rest, *setting)(holes, 20), holes, held_out)["score"])

    counts = [count for count in _COMPONENTS if 10 * count < len(rest)]
    _, ridge = best(gaussians, [(counts[len(counts) // 2], ridge) for ridge in _RIDGES])
    return {
        "Gaussian": gaussians(train, *best(gaussians, [(1, ridge) for ridge in _RIDGES[::2]])),
        "mixture": gaussians(train, *best(gaussians, [(count, ridge) for count in counts])),
        "nearest rows": nearest_rows(train, *best(nearest_rows, [(count,) for count in _NEIGHBOURS])),
    }
