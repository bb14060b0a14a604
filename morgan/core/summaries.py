"""Summaries of one column's decoded draws (n_samples, rows), and how many draws they need. Unreached draws are NaN."""

import numpy as np
import pandas as pd

DRAWS = 500  # Enough for the mean and the 90% interval of an ordinary distribution.
MANY_DRAWS = 4096
RAREST = 0.001  # The smallest tail that a quantile may cut off.
_DRAWS_IN_A_TAIL = 25
# A mean that few draws carry needs more. Each pair is a *lopsidedness*, and the draws for rows above it.
_MORE_DRAWS = ((1.6, MANY_DRAWS), (4.0, 16_384), (6.0, 65_536))


def draws_for_quantiles(levels: np.ndarray) -> int:
    """How many draws put enough beyond the most extreme of `levels`."""
    tail = np.minimum(levels, 1 - levels).min(initial=0.5)
    if tail < RAREST - 1e-12:
        raise ValueError(f"Quantiles hold only from {RAREST} to {1 - RAREST}, so a tail of {tail:.2g} is too rare.")
    needed = round(_DRAWS_IN_A_TAIL / tail)
    return DRAWS if needed <= DRAWS else 1 << needed.bit_length()


def draws_for_mean(draws: np.ndarray) -> np.ndarray:
    """How many draws (rows,) each row's mean needs, to be within a few percent.

    Lopsidedness is the spread over the mean or, where values cancel, over the usual distance from zero.
    It is at most 1.25 for a Gaussian, and 7 for an event of probability 2%.
    """
    needed = np.full(draws.shape[1], DRAWS)
    if draws.dtype != object:
        values = np.nan_to_num(draws)
        spread, size = values.std(0), np.abs(values).mean(0)
        for lopsidedness, count in _MORE_DRAWS:
            needed[spread > lopsidedness * size] = count
    return needed


def mean(draws: np.ndarray) -> np.ndarray:
    """The mean of each row's reached draws; NaN if most were not reached."""
    rows, reached = np.ascontiguousarray(draws.T), (~np.isnan(draws)).sum(0)
    origin = np.nan_to_num(rows[:, :1])  # Summing differences from one draw returns a constant exactly.
    means = origin[:, 0] + np.nansum(rows - origin, axis=1) / np.maximum(reached, 1)
    return np.where(2 * reached > len(draws), means, np.nan)


def quantiles(draws: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Quantiles (rows, levels) of each row's reached draws; NaN if most were not reached."""
    ordered, reached = np.sort(draws.T, axis=1), (~np.isnan(draws)).sum(0)[:, None]
    positions = np.clip((levels * reached).astype(int), 0, np.maximum(reached - 1, 0))
    return np.where(2 * reached > len(draws), np.take_along_axis(ordered, positions, axis=1), np.nan)


def likeliest(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's commonest label, and its share of the draws."""
    codes, labels = pd.factorize(draws.ravel())
    order = np.argsort(labels.astype(str))  # Ties go to the same label, whatever the other rows hold.
    counts = np.zeros((draws.shape[1], max(len(labels), 1)))
    np.add.at(counts, (np.arange(draws.shape[1]), order.argsort()[codes].reshape(draws.shape)), 1)
    return labels[order][counts.argmax(1)], counts.max(1) / len(draws)


def centre(draws: np.ndarray) -> np.ndarray:
    """The mean of numbers, or the likeliest of labels."""
    return likeliest(draws)[0] if draws.dtype == object else mean(draws)


def suffixes(draws: np.ndarray) -> tuple[str, ...]:
    """What the parts of `centre_and_range` are called."""
    return ("label", "probability") if draws.dtype == object else ("mean", "lower", "upper")


def centre_and_range(levels: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """For each row, the mean and the quantiles `levels` of numbers, or the likeliest label and its share."""
    if draws.dtype == object:
        return np.column_stack(likeliest(draws))
    return np.column_stack([mean(draws), quantiles(draws, levels)])
