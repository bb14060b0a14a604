"""Two small spectral solvers on periodic domains of length 2π, and the tables of flows that they make."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import fft

from morgan.datasets.synthetic import Seed

_KEPT_WAVES = 1 / 3  # Of the number of grid points. Products of shorter waves would alias.
_BURGERS_VISCOSITY, _BURGERS_MODES = 0.08, 3  # The fronts are then about two of 128 points wide.
_DECIMALS = 6  # The last digits of a solution differ between processors.
_LAYER_VISCOSITY = 0.012  # The least at which 32 points resolve the braids between the vortices.


def solve_burgers(start: np.ndarray, duration: float | np.ndarray, viscosity: float, n_steps: int = 100) -> np.ndarray:
    """The velocity (rows, points) under u_t + u u_x = viscosity u_xx, a `duration` (rows,) after `start`."""
    n_points = start.shape[-1]
    waves = fft.rfftfreq(n_points, 1 / n_points).astype(start.dtype)
    derivative = 1j * waves * (waves < _KEPT_WAVES * n_points)

    def advection(spectrum: np.ndarray) -> np.ndarray:
        return -derivative * fft.rfft(np.square(fft.irfft(spectrum, n_points)) / 2)

    step = np.reshape(duration, (-1, 1)).astype(start.dtype) / n_steps
    return fft.irfft(_integrate(fft.rfft(start), advection, viscosity * waves**2, step, n_steps), n_points)


def solve_vorticity(start: np.ndarray, duration: float | np.ndarray, viscosity: float, n_steps: int = 40) -> np.ndarray:
    """The vorticity (rows, y, x) under the Navier-Stokes equations, a `duration` (rows,) after `start`."""
    side = start.shape[-1]
    along_x, along_y = fft.rfftfreq(side, 1 / side).astype(start.dtype), fft.fftfreq(side, 1 / side).astype(start.dtype)
    along_y = along_y[:, None]
    squares, kept = along_x**2 + along_y**2, np.maximum(along_x, np.abs(along_y)) < _KEPT_WAVES * side

    def advection(spectrum: np.ndarray) -> np.ndarray:
        stream = spectrum / np.maximum(squares, 1)
        u, v = fft.irfft2(1j * along_y * stream), fft.irfft2(-1j * along_x * stream)
        # Basdevant's form of the term needs four transforms, where the plain one needs five.
        return kept * ((along_x**2 - along_y**2) * fft.rfft2(u * v) + along_x * along_y * fft.rfft2(v * v - u * u))

    step = np.reshape(duration, (-1, 1, 1)).astype(start.dtype) / n_steps
    return fft.irfft2(_integrate(fft.rfft2(start), advection, viscosity * squares, step, n_steps))


def _integrate(
    spectrum: np.ndarray,
    advection: Callable[[np.ndarray], np.ndarray],
    damping: np.ndarray,
    step: np.ndarray,
    n_steps: int,
) -> np.ndarray:
    """Heun's third-order method for the advection, with the `damping` of each wave applied exactly."""
    decay = np.exp(-damping * step / 3)
    for _ in range(n_steps):
        first = step * advection(spectrum)
        second = step * advection(decay * (spectrum + first / 3))
        third = step * advection(decay * (decay * spectrum + 2 * second / 3))
        spectrum = decay * (decay**2 * (spectrum + first / 4) + 3 * third / 4)
    return spectrum


def burgers(n: int = 1000, *, n_points: int = 128, random_state: Seed = None) -> pd.DataFrame:
    """Random waves that have steepened into fronts: one velocity profile a row, in the columns u0, u1, and so on."""
    rng, modes = np.random.default_rng(random_state), np.arange(1, _BURGERS_MODES + 1)[:, None]
    x = np.linspace(0, 2 * np.pi, n_points, endpoint=False)
    start = rng.normal(size=(n, 2 * _BURGERS_MODES)) @ np.r_[np.sin(modes * x) / modes, np.cos(modes * x) / modes] / 2
    velocity = solve_burgers(start, rng.uniform(0.5, 1.5, n), _BURGERS_VISCOSITY, n_points)
    return pd.DataFrame(velocity).add_prefix("u")


def shear_layers(n: int = 1000, *, side: int = 32, random_state: Seed = None) -> pd.DataFrame:
    """A jet whose edges roll up into vortices: one vorticity field a row, `side` by `side`, as w0, w1, and so on.

    The jet's width, the waves that disturb it, and the time for which it has flowed are random.
    """
    rng, x = np.random.default_rng(random_state), np.linspace(0, 2 * np.pi, side, endpoint=False)

    def uniform(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, (n, 1, 1))

    half_width, thickness = uniform(1.0, 1.6), 0.35
    meander = uniform(0.1, 0.4) * np.sin(x + uniform(0, 2 * np.pi))
    bulge = uniform(0, 0.25) * np.sin(2 * x + uniform(0, 2 * np.pi))
    across = x[:, None] - np.pi - meander
    start = sum(sign / np.cosh((across - sign * (half_width + bulge)) / thickness) ** 2 for sign in (1, -1)) / thickness
    vorticity = solve_vorticity(np.asarray(start), rng.uniform(2, 5, n), _LAYER_VISCOSITY, 2 * side)
    return pd.DataFrame(vorticity.reshape(n, -1).round(_DECIMALS)).add_prefix("w")
