"""Scores for drawn distributions: the paper's two p-values, and sharper ones.

Draws are arrays (rows, n_samples, outputs). Scores are in the units given, so standardise first.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from scipy.spatial.distance import pdist


def mean_ks_pvalue(real: ArrayLike, generated: ArrayLike, at: ArrayLike, *, window: float = 0.01) -> float:
    """Equation 6: the mean Kolmogorov-Smirnov p-value of y in a window around each x of `at`.

    `real` and `generated` are (rows, 2). Windows that either leaves empty are passed over.
    A small value says that the two samples differ.
    """
    points = [np.asarray(real, float), np.asarray(generated, float)]
    windows = [[p[np.abs(p[:, 0] - x) < window, 1] for p in points] for x in np.ravel(at)]
    values = [stats.ks_2samp(a, b).pvalue for a, b in windows if len(a) and len(b)]
    return float(np.mean(values)) if values else np.nan


def mean_mannwhitney_pvalue(real: pd.DataFrame, generated: pd.DataFrame, *, by: list[str], response: str) -> float:
    """Equation 7: the mean Mann-Whitney p-value of `response` over the conditions in `by`."""
    drawn = dict(iter(generated.dropna().groupby(by)[response]))
    values = [stats.mannwhitneyu(y, drawn[key]).pvalue for key, y in real.groupby(by)[response] if key in drawn]
    return float(np.mean(values)) if values else np.nan


def conditional_wasserstein(draws: ArrayLike, true_draws: ArrayLike) -> float:
    """The Wasserstein-1 distance between drawn and true values of one output, averaged over rows.

    NaN draws (unreached queries) are left out, and so are rows with no other.
    """
    pairs = zip(np.asarray(draws, float), np.asarray(true_draws, float), strict=True)
    values = [stats.wasserstein_distance(a[~np.isnan(a)], b.ravel()) for a, b in pairs if not np.isnan(a).all()]
    return float(np.mean(values)) if values else np.nan


def energy_score(draws: ArrayLike, observed: ArrayLike) -> float:
    """The unbiased energy score of `observed` (rows, outputs), averaged over rows; CRPS for one output."""
    samples = np.asarray(draws, float)
    miss = np.linalg.norm(samples - np.reshape(observed, (len(samples), 1, -1)), axis=-1).mean()
    return float(miss - np.mean([pdist(row).mean() for row in samples]) / 2)


def coverage(draws: ArrayLike, observed: ArrayLike, *, level: float = 0.9) -> float:
    """The share of `observed` values (rows, outputs) inside the draws' central `level` intervals.

    There must be enough draws for their range to hold that much: 19 for 90%, and 199 for 99%.
    """
    samples = np.asarray(draws, float)
    if not 0 < level < 1:
        raise ValueError(f"level should be a share between 0 and 1, not {level!r}.")
    if samples.shape[1] < (needed := int(np.ceil(2 / (1 - level) - 1 - 1e-9))):
        raise ValueError(f"An interval of level {level:g} needs at least {needed:,} draws, not {samples.shape[1]}.")
    # Weibull positions give exactly `level` for true draws.
    low, high = np.quantile(samples, [(1 - level) / 2, (1 + level) / 2], axis=1, method="weibull")
    values = np.reshape(observed, low.shape)
    return float(np.mean((low <= values) & (values <= high)))
