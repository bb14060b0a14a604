"""How typical a row is, judged on whichever of its cells are known.

A Gaussian mixture gives the density of any subset of columns in closed form. Densities of held-out
rows turn that into a share. No training row is kept, so a saved model does not carry the table.
"""

import warnings

import numpy as np
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from morgan.tables.matrix import by_pattern, one_hot, owners
from morgan.tables.schema import Schema

Arrays = dict[str, np.ndarray]

_BLUR = 0.004  # Variance added to every component: nothing is thinner than about 0.06 standard deviations.
_HELD_OUT = 400


def fit(schema: Schema, matrix: np.ndarray, filled: np.ndarray, folds: np.ndarray, rng: np.random.Generator) -> Arrays:
    """Model the rows of `filled`, which is `matrix` with guesses in its gaps."""
    rows, owner, seed = one_hot(filled, schema.sizes).astype(float), owners(schema.sizes), int(rng.integers(2**31))
    patterns = np.stack([np.ones(len(owner), bool), schema.is_input[owner]])
    affordable = [1, *(k for k in (3, 8, 20, 32) if k * (10 + len(owner)) <= len(rows) and k * len(owner) <= 800)]
    scores: list[list[np.ndarray]] = []
    for fold in np.unique(folds):
        train, held = rows[folds != fold], (folds == fold) & ~np.isnan(matrix).any(1)
        test = rows[held if held.any() else folds == fold][:2000]
        if not scores:
            trials = [_mixture(train, k, seed) for k in affordable[-3:]]
            # The median, because a few rows far from a detailed mixture are what it is there to find.
            mixture = max(trials, key=lambda m: np.median(_log_density(m, test, patterns[0])))
        else:
            mixture = _mixture(train, len(mixture["weights"]), seed)
        scores.append([*(_log_density(mixture, test, pattern) for pattern in patterns), _radii(mixture, test)])
        if sum(len(part[0]) for part in scores) >= _HELD_OUT:
            break
    whole, asked, radii = np.sort(np.concatenate(scores, axis=1))
    mixture = _mixture(rows, len(mixture["weights"]), seed)
    stand_ins = _stand_ins(mixture, np.quantile(radii, (np.arange(200) + 0.5) / 200), rng)
    return mixture | {"patterns": patterns, "held_out": np.stack([whole, asked]), "stand_ins": stand_ins}


def confidence(model: Arrays, matrix: np.ndarray, sizes: tuple[int, ...]) -> np.ndarray:
    """For each row, the share of held-out rows whose same cells are less likely."""
    rows, known, shares = one_hot(matrix, sizes), ~np.isnan(matrix)[:, owners(sizes)], np.ones(len(matrix))
    for members in by_pattern(known):
        pattern = known[members[0]]
        if not pattern.any():
            continue
        stored = np.flatnonzero((model["patterns"] == pattern).all(1))
        others = model["stand_ins"][: 0 if len(stored) else None]
        scores = _log_density(model, np.r_[rows[members], others], pattern)
        reference = model["held_out"][stored[0]] if len(stored) else np.sort(scores[len(members) :])
        shares[members] = np.searchsorted(reference, scores[: len(members)]) / len(reference)
    return shares


def _mixture(rows: np.ndarray, components: int, seed: int) -> Arrays:
    rows = rows[np.random.default_rng(seed).permutation(len(rows))[:4000]]
    rows = np.r_[rows, rows] if len(rows) == 1 else rows
    model = GaussianMixture(
        min(components, len(rows)), reg_covar=_BLUR, max_iter=15, tol=0.01, init_params="k-means++", random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(rows)
    # A component of one or two rows would publish them, and would make an outlier look typical.
    kept = model.weights_ >= min(2.5 / len(rows), model.weights_.max())
    weights = model.weights_[kept]
    return {"weights": weights / weights.sum(), "means": model.means_[kept], "covariances": model.covariances_[kept]}


def _components(mixture: Arrays, rows: np.ndarray, pattern: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's weighted log density and squared distance under each component: two (components, rows)."""
    root = np.linalg.cholesky(mixture["covariances"][:, pattern][:, :, pattern])
    white = (rows[:, pattern] - mixture["means"][:, None, pattern]) @ np.linalg.inv(root).mT
    squares = np.einsum("krd,krd->kr", white, white)
    heights = np.log(mixture["weights"]) - np.log(np.diagonal(root, axis1=1, axis2=2)).sum(1)
    return heights[:, None] - squares / 2, squares


def _log_density(mixture: Arrays, rows: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    blocks = np.array_split(rows, 1 + len(rows) // 4000)
    return np.concatenate([logsumexp(_components(mixture, block, pattern)[0], axis=0) for block in blocks])


def _radii(mixture: Arrays, rows: np.ndarray) -> np.ndarray:
    densities, squares = _components(mixture, rows, np.ones(rows.shape[1], bool))
    return np.sqrt(squares[densities.argmax(0), np.arange(len(rows))])


def _stand_ins(mixture: Arrays, radii: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Made-up rows as far from their components as held-out rows were, for patterns with no stored scores."""
    chosen = rng.choice(len(mixture["weights"]), len(radii), p=mixture["weights"])
    directions = rng.normal(size=(len(radii), mixture["means"].shape[1], 1))
    directions *= radii[:, None, None] / np.linalg.norm(directions, axis=1, keepdims=True)
    roots = np.linalg.cholesky(mixture["covariances"])
    return np.stack([mixture["means"][k] + (roots[k] @ step)[:, 0] for k, step in zip(chosen, directions, strict=True)])
