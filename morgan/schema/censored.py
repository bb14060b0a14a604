"""Choose the scale of a column some of whose cells are ranges, such as readings below a detection limit.

The scale decides what is assumed inside a range, where nothing was measured. So it is the one, straight or
logarithmic, on which the column looks more like a Gaussian that has been cut at those limits.
"""

import numpy as np
from scipy import optimize, stats

from morgan.schema.scales import Scale

_MOST_SAMPLED = 2000


def stand_ins(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """One value for each cell: the middle of a range with two ends, or else its only end."""
    return (np.where(np.isfinite(low), low, high) + np.where(np.isfinite(high), high, low)) / 2


def fit_scale(low: np.ndarray, high: np.ndarray) -> Scale:
    """The scale for cells that lie from `low` to `high` (cells,), which are equal where a cell is exact."""
    every = 1 + len(low) // _MOST_SAMPLED
    low, high = low[::every], high[::every]
    values = stand_ins(low, high)
    if values.min() < 0:
        trials = [Scale.fit(np.sort(values))]
    else:
        widths = 10 * values.max(), values[values > 0].min() / 100  # An asinh is straight, or a logarithm.
        trials = [Scale.curved(values, 0.0, float(width)) for width in widths]
    return max((_standardised(trial, low, high) for trial in trials), key=lambda fitted: fitted[0])[1]


def _standardised(scale: Scale, low: np.ndarray, high: np.ndarray) -> tuple[float, Scale]:
    """The log likelihood of the best Gaussian on `scale`, and the scale on which that Gaussian is standard."""
    exact = low == high
    lower, upper = scale.encode(low), scale.encode(high)
    log_jacobian = np.log(scale.slope(low[exact])).sum()

    def loss(parameters: np.ndarray) -> float:
        gaussian = parameters[0], np.exp(parameters[1])
        masses = stats.norm.cdf(upper[~exact], *gaussian) - stats.norm.cdf(lower[~exact], *gaussian)
        return log_jacobian - stats.norm.logpdf(lower[exact], *gaussian).sum() - np.log(masses + 1e-300).sum()

    best = optimize.minimize(loss, [0.0, 0.0], bounds=[(-5, 5), (-1, 2)])
    shift, spread = scale.shift + scale.scale * best.x[0], scale.scale * np.exp(best.x[1])
    return -best.fun, Scale(scale.centre, scale.width, float(shift), float(spread), scale.bends)
