"""Summaries of one column's decoded draws (n_samples, rows). Unreached draws are NaN."""

import numpy as np
import pandas as pd

DRAWS = 500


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


def brief(level: float, draws: np.ndarray) -> np.ndarray:
    """For each row, the mean and central `level` interval of numbers, or the likeliest label and its share."""
    if draws.dtype == object:
        return np.column_stack(likeliest(draws))
    return np.column_stack([mean(draws), quantiles(draws, np.array([1 - level, 1 + level]) / 2)])
