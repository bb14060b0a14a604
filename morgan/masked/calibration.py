"""Stretch the members' draws until their intervals hold for rows that they did not train on."""

import numpy as np

from morgan.core import noise
from morgan.masked import drawing
from morgan.masked.generator import Weights
from morgan.masked.layout import Layout

_LEVEL = 0.9
# The shares of the other columns known at which factors are kept. With none known there is nothing to overfit.
_SHARES_KNOWN = (0.0, 0.5, 1.0)
# Stretching makes up this much of one member's shortfall. Disagreement between the members makes up the rest.
_SHARE_OF_SHORTFALL = 0.65
_LEAST_COVERAGE = 0.8  # Members that overfit badly share their errors, so each must cover this much alone.
_MOST_STRETCH = 6
_FEWEST_CELLS = 10  # With fewer held-out cells than this, a column is left alone.
N_QUESTIONS = 300  # For each member.
_N_DRAWS, _TAIL = 59, 3  # The third of 59 draws from either end bounds exactly 90%.


def fit(
    layout: Layout,
    members: list[tuple[Weights, np.ndarray]],
    shown: np.ndarray,
    wanted: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Stretch factors (shares known, numbers).

    Args:
        layout: The members' layout.
        members: Each member's weights, and its held-out rows (rows, columns).
        shown: How often each column (columns,) is shown, when as much is known as can be.
        wanted: The columns to calibrate. The others keep a factor of 1.
        rng: The source of the questions.
    """
    made_up = _SHARE_OF_SHORTFALL if len(members) > 1 else 1.0
    factors = np.ones((len(_SHARES_KNOWN), layout.n_numbers), np.float32)
    for position, share in enumerate(_SHARES_KNOWN[1:], 1):
        needed = np.hstack([_stretch_needed(layout, *member, share * shown, wanted, rng) for member in members])
        for column, stretches in zip(wanted, needed, strict=True):
            stretches = stretches[np.isfinite(stretches)]
            if len(stretches) >= _FEWEST_CELLS:
                coverage = max(made_up * _LEVEL + (1 - made_up) * np.mean(stretches <= 1), _LEAST_COVERAGE)
                factor = np.clip(np.quantile(stretches, coverage), 1, _MOST_STRETCH)
                factors[position, layout.numeric == column] = factor
    return factors


def _stretch_needed(
    layout: Layout,
    weights: Weights,
    held_out: np.ndarray,
    chance_shown: np.ndarray,
    wanted: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The stretch (wanted, questions) that would just bring each hidden cell inside its interval; NaN if shown."""
    rows = held_out[np.arange(N_QUESTIONS) % len(held_out)]
    shown = rng.random(rows.shape) < chance_shown
    draws = drawing.pooled(layout, [weights], np.where(shown, rows, np.nan), wanted, _N_DRAWS, noise.Fresh(rng))
    draws.sort(axis=1)
    centre = draws.mean(1)
    miss = np.where(shown, np.nan, rows)[:, wanted].T - centre
    reach = np.where(miss > 0, draws[:, -_TAIL] - centre, centre - draws[:, _TAIL - 1])
    return np.abs(miss) / np.maximum(reach, 1e-6)


def stretch(factors: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The factors (numbers, rows) for rows that each know a `share` (rows,) of the columns that they could."""
    blend = np.stack([np.interp(share, _SHARES_KNOWN, corner) for corner in np.eye(len(_SHARES_KNOWN))])
    return (factors.T @ blend).astype(np.float32)
