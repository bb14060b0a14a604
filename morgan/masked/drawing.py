"""Draw from trained generators, in NumPy: a saved model answers without importing TensorFlow."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from morgan.core.noise import Noise
from morgan.masked.generator import Heads, Layout, Weights, draw_numbers, trunk


def pooled(
    layout: Layout,
    members: list[Weights],
    matrix: np.ndarray,
    wanted: np.ndarray,
    n_draws: int,
    source: Noise,
    stretch: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Draws (wanted, n_draws, rows), shared evenly among the members.

    `stretch` (numbers, rows) widens each member's draws about their centre.
    """
    stretch = np.broadcast_to(np.float32(stretch), (layout.n_numbers, len(matrix)))
    choices = 2 + len(layout.sizes) - layout.n_numbers  # A member, a head and each label.
    z = source(choices + layout.latents + int(np.isin(wanted, layout.numeric).sum()), n_draws, len(matrix))
    result = np.empty((len(wanted), n_draws, len(matrix)), np.float32)
    count, shared = len(members), n_draws - n_draws % len(members)
    for i, weights in enumerate(members):
        if shared:
            result[:, i:shared:count] = _from_member(layout, weights, matrix, wanted, z[1:, i:shared:count], stretch)
        for draw in range(shared, n_draws):  # The draws left over go to members at random.
            own = np.broadcast_to(z[:, [draw]], (len(z), 1, len(matrix)))
            rows = np.flatnonzero((ndtr(own[0, 0]) * count).astype(int) % count == i)
            if len(rows):
                drawn = _from_member(layout, weights, matrix[rows], wanted, own[1:, :, rows], stretch[:, rows])
                result[:, draw, rows] = drawn[:, 0]
    return result


def _from_member(
    layout: Layout, w: Weights, matrix: np.ndarray, wanted: np.ndarray, z: np.ndarray, stretch: np.ndarray
) -> np.ndarray:
    # With shared noise a row's answer must not depend on its company, as single-precision products do.
    values, known = layout.spread_out(matrix.astype(float) if z.shape[2] == 1 else matrix)
    heads = Heads(*(part.astype(np.float32, copy=False) for part in trunk(np, layout, w, values, known)))
    n, rows, text = layout.n_numbers, np.arange(len(matrix)), np.flatnonzero(layout.sizes)
    weights, chances = np.exp(heads.log_weights), np.exp(heads.log_labels)
    chances *= (known[n:] == 0) & np.isin(layout.owner[n:], wanted)[:, None]
    head = _choose(weights[:, None], z[0])
    drawn = {}
    labels = np.zeros((layout.n_labels, *head.shape), np.float32)
    for column, normal in zip(text, z[1 : 1 + len(text)], strict=True):
        if column in wanted:
            own = np.flatnonzero(layout.owner[n:] == column)
            drawn[column] = _choose(chances[:, own].swapaxes(0, 1)[:, head, rows], normal)
            labels[own] = (drawn[column] == np.arange(len(own))[:, None, None]) & np.isnan(matrix[:, column])
    picked = np.flatnonzero(np.isin(layout.numeric, wanted))
    if len(picked):
        deviation = w["deviation"].reshape(layout.heads, n, -1)[:, picked].reshape(-1, layout.noise_width)
        # A square factor with the same covariance needs noise only for the wanted columns.
        w = w | {"deviation": deviation, "mixing": np.transpose(np.linalg.qr(w["mixing"][picked].T, "r"))}
        heads = heads._replace(location=heads.location[:, picked], spread=heads.spread[:, picked])
        z = z[1 + len(text) :]
        expected = (weights[:, None] * chances).sum(0)[:, None]
        quiet = draw_numbers(np, layout, w, heads, expected, np.zeros((len(z), 1, 1), np.float32))
        centre, factor = (weights[:, None, None] * quiet).sum(0), stretch[picked, None]
        heads = heads._replace(location=centre + factor * (heads.location - centre), spread=factor * heads.spread)
        every = draw_numbers(np, layout, w, heads, labels, z)
        chosen: Any = sum(every[k] * (head == k) for k in range(layout.heads))
        drawn |= zip(layout.numeric[picked], chosen, strict=True)
    return np.array([drawn[column] for column in wanted], np.float32).reshape(-1, *head.shape)


def _choose(chances: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """The option, along the first axis of `chances`, on which each standard normal falls."""
    return (np.cumsum(chances, axis=0)[:-1] < ndtr(normal)).sum(0, dtype=np.int16)
