"""The two sources of noise behind draws. Each gives standard normals (dimensions, n_samples, rows or 1)."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

Noise = Callable[[int, int, int], np.ndarray]


def fresh(rng: np.random.Generator) -> Noise:
    """Independent noise for every draw of every row, on a stream of its own that `rng` seeds."""
    stream = np.random.default_rng(rng.integers(2**63))
    return lambda dimensions, n_samples, rows: stream.standard_normal((dimensions, n_samples, rows), np.float32)


def even(dimensions: int, n_samples: int, rows: int) -> np.ndarray:
    """The same evenly spread noise for every row, which makes summaries accurate and repeatable."""
    return _sobol(dimensions, n_samples)


@lru_cache(16)
def _sobol(dimensions: int, n_samples: int) -> np.ndarray:
    ranks = qmc.Sobol(dimensions, seed=0).random_base2(n_samples.bit_length())[:n_samples].argsort(0).argsort(0)
    return np.ascontiguousarray(ndtri((ranks.T + 0.5) / n_samples)[:, :, None], np.float32)
