"""Draw from trained generators, in NumPy: a saved model answers without importing TensorFlow."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from morgan.core.noise import Noise
from morgan.masked.generators.layout import Layout
from morgan.masked.generators.network import Heads, Weights, draw_numbers, trunk


class Normals(NamedTuple):
    """The standard normals behind some draws, by use. The last two axes are draws, and rows or 1 if shared."""

    head: np.ndarray  # (draws, rows)
    labels: np.ndarray  # (text columns, draws, rows)
    numbers: np.ndarray  # (latents + wanted numbers, draws, rows)

    @classmethod
    def split(cls, layout: Layout, normals: np.ndarray) -> Normals:
        return cls(normals[0], *np.split(normals[1:], [len(layout.text)]))


def from_members(
    layout: Layout,
    members: list[Weights],
    matrix: np.ndarray,
    wanted: np.ndarray,
    n_draws: int,
    source: Noise,
    scale: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Draws (wanted, n_draws, rows) given the known cells of `matrix` (rows, columns), shared among the members.

    `wanted` lists columns in order. `scale` (numbers, rows) widens each member's draws about their centre.
    """
    n_rows, n_members = len(matrix), len(members)
    scale = np.broadcast_to(np.float32(scale), (len(layout.drawn), n_rows))
    n_choices = 2 + len(layout.text)  # A member, a head, and a label for each text column.
    normals = source(n_choices + layout.latents + int(np.isin(wanted, layout.drawn).sum()), n_draws, n_rows)
    draws = np.empty((len(wanted), n_draws, n_rows), np.float32)
    n_dealt = n_draws - n_draws % n_members
    for number, weights in enumerate(members):
        if n_dealt:  # Draws are dealt out equally,
            turns = source.share(number, n_members, n_dealt)
            draws[:, turns] = _from_member(layout, weights, matrix, wanted, normals[1:, turns], scale)
        for draw in range(n_dealt, n_draws):  # and those left over go to members at random.
            own = np.broadcast_to(normals[:, [draw]], (len(normals), 1, n_rows))
            rows = np.flatnonzero((ndtr(own[0, 0]) * n_members).astype(int) % n_members == number)
            if len(rows):
                drawn = _from_member(layout, weights, matrix[rows], wanted, own[1:, :, rows], scale[:, rows])
                draws[:, draw, rows] = drawn[:, 0]
    return draws


def _from_member(
    layout: Layout, weights: Weights, matrix: np.ndarray, wanted: np.ndarray, noise: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    """One member's draws (wanted, draws, rows): choose a head, then its labels, then its numbers given those."""
    normals = Normals.split(layout, noise)
    # With shared noise a row's answer must not depend on its company, as single-precision products do.
    heads = _read(layout, weights, matrix.astype(float) if noise.shape[2] == 1 else matrix)
    head = _choose(np.exp(heads.log_chances)[:, None], normals.head)
    asked = np.isnan(matrix).T[layout.label_owner] & np.isin(layout.label_owner, wanted)[:, None]
    label_chances = np.exp(heads.log_labels) * asked
    drawn, indicators = _draw_labels(layout, label_chances, head, wanted, normals.labels)
    numbers = np.flatnonzero(np.isin(layout.drawn, wanted))
    if len(numbers):
        weights, heads = _keep_numbers(layout, weights, heads, numbers)
        heads = _scaled(layout, weights, heads, label_chances, scale[numbers])
        every_head = draw_numbers(np, layout, weights, heads, indicators * asked[:, None], normals.numbers)
        chosen = sum(draws * (head == number) for number, draws in enumerate(every_head))
        drawn |= zip(layout.drawn[numbers], np.asarray(chosen), strict=True)
    return np.array([drawn[column] for column in wanted], np.float32).reshape(-1, *head.shape)


def _read(layout: Layout, weights: Weights, matrix: np.ndarray) -> Heads:
    return Heads(
        *(part.astype(np.float32, copy=False) for part in trunk(np, layout, weights, *layout.features(matrix)))
    )


def _choose(chances: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """The option, along the first axis of `chances`, on which each standard normal falls."""
    return (np.cumsum(chances, axis=0)[:-1] < ndtr(normal)).sum(0, dtype=np.int16)


def _draw_labels(
    layout: Layout, chances: np.ndarray, head: np.ndarray, wanted: np.ndarray, normals: np.ndarray
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """Each wanted text column's labels (draws, rows), and all of them as indicators (labels, draws, rows).

    `chances` is (heads, labels, rows), and `head` (draws, rows) is the head of each draw.
    """
    drawn, indicators = {}, np.zeros((layout.n_labels, *head.shape), np.float32)
    for column, normal in zip(layout.text, normals, strict=True):
        if column in wanted:
            own = np.flatnonzero(layout.label_owner == column)
            drawn[column] = _choose(chances[:, own].swapaxes(0, 1)[:, head, np.arange(head.shape[1])], normal)
            indicators[own] = drawn[column] == np.arange(len(own))[:, None, None]
    return drawn, indicators


def _keep_numbers(layout: Layout, weights: Weights, heads: Heads, numbers: np.ndarray) -> tuple[Weights, Heads]:
    """The same generator with only these of its numeric outputs, so that the others cost nothing."""
    deviation = weights["deviation"].reshape(layout.heads, len(layout.drawn), -1)[:, numbers]
    # A square factor with the same covariance needs noise only for the kept columns.
    mixing = np.transpose(np.linalg.qr(weights["mixing"][numbers].T, "r"))
    return (
        weights | {"deviation": deviation.reshape(-1, layout.noise_width), "mixing": mixing},
        heads._replace(location=heads.location[:, numbers], spread=heads.spread[:, numbers]),
    )


def _scaled(layout: Layout, weights: Weights, heads: Heads, label_chances: np.ndarray, scale: np.ndarray) -> Heads:
    """Heads whose draws lie `scale` (numbers, rows) times as far from the member's answer without noise."""
    chances = np.exp(heads.log_chances)
    expected_labels = (chances[:, None] * label_chances).sum(0)[:, None]
    no_noise = np.zeros((layout.latents + len(scale), 1, 1), np.float32)
    centre = (chances[:, None, None] * draw_numbers(np, layout, weights, heads, expected_labels, no_noise)).sum(0)
    factor = scale[:, None]
    return heads._replace(location=centre + factor * (heads.location - centre), spread=factor * heads.spread)
