"""Stretch the members' draws, or narrow the pool's, until their intervals hold for rows that they did not train on."""

from typing import NamedTuple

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
# Narrowing rests on an estimate, so it is done only where it is clearly needed.
_CLEARLY_TOO_WIDE, _MOST_NARROWING, _FEWEST_TO_NARROW = 0.85, 0.15, 100
_SHARE_OF_EXCESS = 0.75  # That is removed, on a logarithmic scale. Too narrow is the worse fault.
_LEAST_SHARED_ERROR = 0.4  # Of a member's squared error, however much the members disagree.
FEWEST_CELLS = 10  # With fewer held-out cells than this, a column is left alone.
_N_QUESTIONS = 300  # For each member.
N_DRAWS, _TAIL = 59, 3  # The third of 59 draws from either end bounds exactly 90%.


class Factors(NamedTuple):
    """Both are (shares known, numbers)."""

    stretch: np.ndarray  # Of each member's draws about its own centre, from 1 up.
    narrowing: np.ndarray  # Of the pooled draws about theirs, up to 1.


def fit(
    layout: Layout,
    members: list[tuple[Weights, np.ndarray]],
    shown: np.ndarray,
    wanted: np.ndarray,
    rng: np.random.Generator,
) -> Factors:
    """Calibrate an ensemble.

    Args:
        layout: The members' layout.
        members: Each member's weights, and its held-out rows (rows, columns).
        shown: How often each column (columns,) is shown, when as much is known as can be.
        wanted: The numeric columns to calibrate. The others keep factors of 1.
        rng: The source of the questions.
    """
    made_up = _SHARE_OF_SHORTFALL if len(members) > 1 else 1.0
    factors = Factors(*np.ones((2, len(_SHARES_KNOWN), len(layout.drawn)), np.float32))
    weights, own = [member for member, _ in members], np.isin(layout.drawn, wanted)
    rows = np.array([held_out[np.arange(_N_QUESTIONS) % len(held_out)] for _, held_out in members])
    for position, share in list(enumerate(_SHARES_KNOWN))[1 : None if len(wanted) else 0]:
        is_shown = rng.random(rows.shape) < share * shown
        questions, truth = np.where(is_shown, rows, np.nan), np.where(is_shown, np.nan, rows)[..., wanted]
        draws = [
            drawing.pooled(layout, [member], asked, wanted, N_DRAWS, noise.Fresh(rng))
            for member, asked in zip(weights, questions, strict=True)
        ]
        needed = stretch_needed(np.concatenate(draws, axis=2), np.concatenate(truth).T)
        factors.stretch[position, own] = [_stretch(stretches, made_up) for stretches in needed]
        if sum(len(held_out) for _, held_out in members) >= _FEWEST_TO_NARROW:
            stretch = factors.stretch[position, :, None]
            factors.narrowing[position, own] = _narrowing(layout, weights, questions, truth, wanted, stretch)
    return factors


def stretch_needed(draws: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The stretch that would just bring each cell of `truth` (columns, rows) inside the interval of its draws.

    `draws` is (columns, `N_DRAWS`, rows).
    """
    ordered, centre = np.sort(draws, axis=1), draws.mean(1)
    reach = np.where(truth > centre, ordered[:, -_TAIL] - centre, centre - ordered[:, _TAIL - 1])
    return np.abs(truth - centre) / np.maximum(reach, 1e-6)


def _stretch(needed: np.ndarray, made_up: float) -> float:
    needed = needed[np.isfinite(needed)]
    if len(needed) < FEWEST_CELLS:
        return 1.0
    coverage = max(made_up * _LEVEL + (1 - made_up) * np.mean(needed <= 1), _LEAST_COVERAGE)
    return float(np.clip(np.quantile(needed, coverage), 1, _MOST_STRETCH))


def _narrowing(
    layout: Layout,
    members: list[Weights],
    questions: np.ndarray,
    truth: np.ndarray,
    wanted: np.ndarray,
    stretch: np.ndarray,
) -> np.ndarray:
    """Factors (wanted,) for the pooled draws. `questions` and `truth` are (members, questions, columns or wanted).

    With little noise, much of a member's error is its own. Pooling removes that part from the centre, yet adds it to
    the spread. No row was held out from every member, so the pool's error is taken to be that of the one member
    which did not see the row, less the variance among the others.
    """
    n_members, each = len(members), -(-(N_DRAWS + 1) // len(members))
    holder, asked = np.repeat(np.arange(n_members), questions.shape[1]), np.concatenate(questions)
    draws = np.array([drawing.pooled(layout, [own], asked, wanted, each, noise.Even(), stretch) for own in members])
    centres, pool = draws.mean(2), np.concatenate(draws, axis=1)
    misses, spreads = np.concatenate(truth).T - centres[holder, :, np.arange(len(holder))].T, pool.std(1) + 1e-6
    others = np.ma.array(
        centres, mask=np.broadcast_to((np.arange(n_members)[:, None] == holder)[:, None], centres.shape)
    )
    disagreement = others.var(0, ddof=1).filled(0) * (1 - 1 / n_members)
    factors = np.ones(len(wanted))
    for index, known in enumerate(np.isfinite(misses)):
        if known.sum() >= _FEWEST_TO_NARROW:
            miss, spread = misses[index, known], spreads[index, known]
            own_part = np.mean(np.sqrt(disagreement[index, known]) / spread) / np.mean(np.abs(miss) / spread + 1e-9)
            shared = np.sqrt(max(1 - own_part**2 * 2 / np.pi, _LEAST_SHARED_ERROR))
            own = pool[index][:, known]
            reach = np.abs(np.quantile(own, [0.05, 0.95], axis=0, method="hazen") - own.mean(0))
            factors[index] = np.quantile(shared * np.abs(miss) / (np.where(miss < 0, *reach) + 1e-6), _LEVEL)
    return np.where(factors < _CLEARLY_TOO_WIDE, np.maximum(factors, _MOST_NARROWING) ** _SHARE_OF_EXCESS, 1)


def at_share(factors: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The factors (numbers, rows) for rows that each know a `share` (rows,) of the columns that they could."""
    blend = np.stack([np.interp(share, _SHARES_KNOWN, corner) for corner in np.eye(len(_SHARES_KNOWN))])
    return (factors.T @ blend).astype(np.float32)
