"""Widen the members' draws until their intervals hold for rows that they did not train on."""

import numpy as np

from morgan.core import noise
from morgan.masked import drawing
from morgan.masked.generator import Layout, Weights
from morgan.tables.schema import Schema

# The shares of the other columns known at which factors are kept. With none known there is nothing to overfit.
_SHARES = (0.0, 0.5, 1.0)
# Stretching closes this much of one member's shortfall from 90%. Disagreement between members closes the rest.
_CLOSED = 0.65
_LEAST = 0.8  # Members that overfit badly share their errors, so each must cover this much alone.


def fit(
    schema: Schema, layout: Layout, members: list[tuple[Weights, np.ndarray]], main: bool, rng: np.random.Generator
) -> np.ndarray:
    """Factors (shares, numbers), from each member's weights and held-out rows.

    Members that answer only the `main` question are shown only inputs.
    """
    closed = _CLOSED if len(members) > 1 else 1.0
    factors = np.ones((len(_SHARES), layout.n_numbers), np.float32)
    wanted = schema.outputs if main else np.arange(len(layout.sizes))
    # How often each column is shown, at most. The general members must have something left to draw.
    offered = schema.is_input if main else np.array(0.85)
    for question, share in enumerate(_SHARES[1:], 1):
        needed = np.hstack([_needed(layout, *member, share * offered, wanted, rng) for member in members])
        for column, ratios in zip(wanted, needed, strict=True):
            ratios = ratios[np.isfinite(ratios)]
            # Stretching a column of a few levels would move its draws to the wrong level.
            if column in layout.numeric and not getattr(schema.columns[column], "levels", None) and len(ratios) >= 10:
                target = max(closed * 0.9 + (1 - closed) * np.mean(ratios <= 1), _LEAST)
                factors[question, layout.numeric == column] = np.clip(np.quantile(ratios, target), 1, 6)
    return factors


def _needed(
    layout: Layout, w: Weights, held: np.ndarray, chance: np.ndarray, wanted: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The stretch (wanted, rows) that would just bring each hidden cell inside its 90% interval."""
    rows = held[np.arange(300) % len(held)]
    shown = rng.random(rows.shape) < chance
    draws = drawing.pooled(layout, [w], np.where(shown, rows, np.nan), wanted, 59, noise.fresh(rng))
    draws.sort(axis=1)
    centre = draws.mean(1)
    miss = np.where(shown, np.nan, rows)[:, wanted].T - centre
    reach = np.where(miss > 0, draws[:, -3] - centre, centre - draws[:, 2])  # The 5% and 95% points of 59 draws.
    return np.abs(miss) / np.maximum(reach, 1e-6)


def stretch(factors: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The factors (numbers, rows) for rows that each know a `share` of the columns that they could."""
    blend = np.stack([np.interp(share, _SHARES, corner) for corner in np.eye(len(_SHARES))])
    return (factors.T @ blend).astype(np.float32)
