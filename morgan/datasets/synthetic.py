"""The paper's synthetic data sets, each with its exact conditional distribution."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

Seed = int | Generator | None
ETA = 0.2  # The usual noise level.


@dataclass(frozen=True)
class Synthetic:
    """A data set whose last column is the output.

    Example:
        >>> table = SYNTHETIC["annulus"].generate(500, random_state=0)
        >>> SYNTHETIC["annulus"].sample(table[["x"]], 20).shape
        (500, 20, 1)
    """

    columns: tuple[str, ...]
    draw_inputs: Callable[[Generator, int, float], np.ndarray]
    draw_output: Callable[[Generator, np.ndarray, float], np.ndarray]
    most_noise: float = np.inf

    def generate(self, n: int = 500, *, noise: float = ETA, random_state: Seed = None) -> pd.DataFrame:
        """Draw `n` rows.

        `noise` is the η of equation 8. Each set's scatter is in proportion to it, and so is the annulus's width.
        The distance has no noise, and refuses any other level.
        """
        self._check(noise)
        rng = np.random.default_rng(random_state)
        x = self.draw_inputs(rng, n, noise).reshape(n, -1)
        return pd.DataFrame(np.c_[x, self.draw_output(rng, x, noise)], columns=list(self.columns))

    def sample(
        self, X: pd.DataFrame | np.ndarray, n_samples: int = 100, *, noise: float = ETA, random_state: Seed = None
    ) -> np.ndarray:
        """True draws of the output at inputs (rows, inputs), as an array (rows, n_samples, 1)."""
        self._check(noise)
        x = np.repeat(np.asarray(X, float), n_samples, axis=0)
        return self.draw_output(np.random.default_rng(random_state), x, noise).reshape(-1, n_samples, 1)

    def _check(self, noise: float) -> None:
        if noise == ETA or 0 <= noise <= self.most_noise:
            return
        if not self.most_noise:
            raise ValueError(f"This data set has no noise, so it cannot be given noise={noise}.")
        raise ValueError(f"noise should be from 0 to {self.most_noise} for this data set, not {noise}.")


def _sine(rng: Generator, x: np.ndarray, noise: float) -> np.ndarray:
    return np.sin(x[:, 0]) + noise * rng.normal(size=len(x))


def _hetero_x(t: np.ndarray) -> np.ndarray:
    return np.exp(t) * np.tan(0.1 * t)


def _hetero(rng: Generator, x: np.ndarray, noise: float) -> np.ndarray:
    grid = np.linspace(0, 2, 4001)
    t = np.interp(x[:, 0], _hetero_x(grid), grid)
    return np.exp(t) * np.sin(0.1 * t) + (0.001 + 0.5 * x[:, 0]) * (1 + noise / ETA * rng.normal(size=len(x)))


def _hole_radius(noise: float) -> float:
    return 1 - 2 * noise


def _annulus_x(rng: Generator, n: int, noise: float) -> np.ndarray:
    return np.sqrt(rng.uniform(_hole_radius(noise) ** 2, 1, n)) * np.cos(rng.uniform(0, 2 * np.pi, n))


def _annulus(rng: Generator, x: np.ndarray, noise: float) -> np.ndarray:
    inner, outer = np.sqrt(np.maximum(_hole_radius(noise) ** 2 - x[:, 0] ** 2, 0)), np.sqrt(1 - x[:, 0] ** 2)
    return rng.uniform(inner, outer) * rng.choice([-1, 1], len(x))


def _lines(rng: Generator, inputs: np.ndarray, noise: float) -> np.ndarray:
    x, phi = inputs[:, 0], noise / ETA * rng.normal(size=len(inputs))
    line = np.select([x < 0.4, x < 0.6], [1.2 * x + 0.2 + 0.03 * phi, 0.5 * x + 0.01 * phi], 0.5 + 0.02 * phi)
    return np.where(rng.random(len(x)) < 0.5, np.sin(10 * x) + 0.6 + 0.1 * phi, line)


def _helix_xy(rng: Generator, n: int, noise: float) -> np.ndarray:
    t = rng.uniform(0, 20, n)
    return np.c_[np.cos(t), np.sin(t) + noise * rng.normal(size=n)]


def _helix(rng: Generator, x: np.ndarray, noise: float) -> np.ndarray:
    # Every height with cos t = x has the same Jacobian, so only the fit to y weighs them.
    angle, turns = np.arccos(x[:, :1]), 2 * np.pi * np.arange(4)
    heights = np.c_[turns + angle, turns - angle]
    fit = -0.5 * ((x[:, 1:] - np.sin(heights)) / max(noise, 1e-6)) ** 2
    fit[(heights < 0) | (heights > 20)] = -np.inf
    return heights[np.arange(len(x)), np.argmax(fit + rng.gumbel(size=fit.shape), axis=1)]


SYNTHETIC = {
    "sine": Synthetic(("x", "y"), lambda rng, n, _: rng.uniform(-4, 4, n), _sine),
    "heteroscedastic": Synthetic(("x", "y"), lambda rng, n, _: _hetero_x(rng.uniform(0, 2, n)), _hetero),
    "annulus": Synthetic(("x", "y"), _annulus_x, _annulus, most_noise=0.5),
    "lines": Synthetic(("x", "y"), lambda rng, n, _: rng.uniform(0, 1, n), _lines),
    "distance": Synthetic(
        ("x", "y", "h"), lambda rng, n, _: rng.uniform(-4, 4, (n, 2)), lambda _, x, __: np.hypot(*x.T), most_noise=0
    ),
    "helix": Synthetic(("x", "y", "h"), _helix_xy, _helix),
}


def _spiral_points(radius: np.ndarray, angles: np.ndarray) -> np.ndarray:
    return (radius[:, None, None] * np.stack([np.sin(angles), np.cos(angles)], axis=-1)).reshape(-1, 40)


def spirals(n: int = 1000, *, random_state: Seed = None) -> pd.DataFrame:
    """Equations 9 to 11: one spiral a row, as the 40 columns x0, y0, ..., x19, y19."""
    rng = np.random.default_rng(random_state)
    start, end = 4 * np.pi * rng.random(n) - 2 * np.pi, 4 * np.pi * rng.random(n) + 2 * np.pi
    points = _spiral_points(rng.uniform(0.6, 1, n), np.linspace(start, end, 20, axis=1))
    return pd.DataFrame(points, columns=[f"{axis}{level}" for level in range(20) for axis in "xy"])


def continue_spirals(first: pd.DataFrame | np.ndarray) -> np.ndarray:
    """The exact spirals (rows, 40) that begin with the points in `first` (rows, 4 or more)."""
    x0, y0, x1, y1 = np.asarray(first, float)[:, :4].T
    start = np.arctan2(x0, y0)
    turn = (np.arctan2(x1, y1) - start) % (2 * np.pi)
    return _spiral_points(np.hypot(x0, y0), start[:, None] + turn[:, None] * np.arange(20))


def spectra(n: int = 1000, *, n_channels: int = 100, random_state: Seed = None) -> pd.DataFrame:
    """Made-up spectra, one a row, in the columns c0, c1, and so on: three peaks on a sloping baseline, with noise.

    Each peak has its own height. One hidden cause shifts all three, by different amounts, and another widens them.
    """
    rng, channel = np.random.default_rng(random_state), np.linspace(0, 1, n_channels)
    centres = np.array([0.25, 0.5, 0.75]) + rng.uniform(-1, 1, (n, 1)) * [0.08, -0.05, 0.1]
    widths = rng.uniform(0.8, 1.25, (n, 1)) * [0.04, 0.06, 0.03]
    peaks = np.exp(-np.square((channel - centres[:, :, None]) / widths[:, :, None]) / 2)
    clean = np.einsum("rp,rpc->rc", rng.uniform(0.4, 1.2, (n, 3)), peaks) + rng.uniform(0, 0.2, (n, 1)) * channel
    return pd.DataFrame(clean + 0.01 * rng.normal(size=clean.shape)).add_prefix("c")
