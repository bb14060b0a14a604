"""Problems for choosing experiments: pools of real ones, and functions whose optimum is known.

This file never imports `morgan`, so that the peers' environment can use it too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

N_START, N_ROUNDS, BATCH = 10, 8, 5
TOP_SHARE = 0.05
# Name: (whether its file has a header, 1 if the last column is to be high and -1 if low).
DEVELOPMENT = {"arylation": (True, 1), "agnp": (True, -1), "pce10": (False, -1), "fullerenes": (False, 1)}
PUBLISHED = {"amination": (True, 1), "alkox": (False, 1), "hplc": (False, 1), "oer": (False, -1)}
POOLS = DEVELOPMENT | PUBLISHED


def read_pool(path: Path) -> pd.DataFrame:
    """One row for each setting, with the mean of its replicates last, as `result`."""
    table = pd.read_csv(path, header=0 if POOLS[path.stem][0] else None).rename(columns=str)
    table = table.drop(columns="entry", errors="ignore").rename(columns={table.columns[-1]: "result"})
    return table.groupby(list(table.columns[:-1]), as_index=False, sort=False).mean()


def branin(x: np.ndarray) -> np.ndarray:
    first, second = 15 * x[:, 0] - 5, 15 * x[:, 1]
    valley = second - 5.1 / (4 * np.pi**2) * first**2 + 5 / np.pi * first - 6
    return (valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(first) + 10)[:, None]


def hartmann(x: np.ndarray) -> np.ndarray:
    sharpness = [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8]]
    sharpness += [[17, 8, 0.05, 10, 0.1, 14]]
    centres = [[1312, 1696, 5569, 124, 8283, 5886], [2329, 4135, 8307, 3736, 1004, 9991]]
    centres += [[2348, 1451, 3522, 2883, 3047, 6650], [4047, 8828, 8732, 5743, 1091, 381]]
    return -np.exp(-np.sum(sharpness * np.square(x[:, None] - np.array(centres) / 1e4), 2)) @ [[1], [1.2], [3], [3.2]]


def blend(x: np.ndarray) -> np.ndarray:
    """Five shares that sum to 1. There is a narrow best blend, and a broad one that is nearly as good."""
    narrow, broad = np.square(x - [0.5, 0.3, 0.15, 0.05, 0]).sum(1), np.square(x - [0.05, 0.1, 0.2, 0.3, 0.35]).sum(1)
    return -np.maximum(np.exp(-narrow / 0.1), 0.7 * np.exp(-broad / 0.3))[:, None]


def branin_currin(x: np.ndarray) -> np.ndarray:
    ratio = np.polyval([2300, 1900, 2092, 60], x[:, 0]) / np.polyval([100, 500, 4, 20], x[:, 0])
    return np.c_[branin(x), (1 - np.exp(-1 / (2 * np.maximum(x[:, 1], 1e-12)))) * ratio]


@dataclass
class Function:
    """Outputs (rows, goals) to minimise, of inputs (rows, `n_inputs`) from 0 to 1.

    `best` is the least value or, with two goals, the greatest area that results can dominate below the `corner`.
    """

    measure: Callable[[np.ndarray], np.ndarray]
    n_inputs: int
    best: float
    is_mixture: bool = False
    corner: tuple[float, float] | None = None

    def at_random(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return rng.dirichlet(np.ones(self.n_inputs), n) if self.is_mixture else rng.random((n, self.n_inputs))

    def regret(self, x: np.ndarray) -> float:
        results = self.measure(x)
        if self.corner is None:
            return results.min() - self.best
        first, second = np.minimum(results[np.argsort(results[:, 0])], self.corner).T
        return self.best - np.diff(first, append=self.corner[0]) @ (self.corner[1] - np.minimum.accumulate(second))


FUNCTIONS = {
    "Branin": Function(branin, 2, 0.397887),
    "Hartmann": Function(hartmann, 6, -3.32237),
    "blend": Function(blend, 5, -1.0, is_mixture=True),
    "Branin and Currin": Function(branin_currin, 2, 59.3601, corner=(18, 6)),
}
