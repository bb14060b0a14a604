"""The main term of the generator's loss: a proper score, which only the true distribution minimises."""

from typing import Any, NamedTuple

from morgan.masked.generators import network
from morgan.masked.generators.layout import Layout
from morgan.masked.generators.network import Array, Weights

_LOG_SCORE_WEIGHT = 0.3  # Brings a text column's score to about the size of a standardised number's.


class Scored(NamedTuple):
    """The generator's answers to a batch of questions."""

    scores: Array  # (rows,). Lower is better.
    head_chances: Array  # (heads, rows), given the true labels.
    draws: Array  # (heads, numbers, rows): one draw from each head, for the critic.


def score(xp: Any, layout: Layout, weights: Weights, batch: dict[str, Array]) -> Scored:
    """Score each row on its asked cells: the labels' log score plus the numbers' energy score.

    The numbers are drawn given the true labels, so the two parts score p(labels) p(numbers | labels).
    `batch` is one batch of `MaskedRows`.
    """
    values, asked, n_numbers = batch["values"], batch["asked"], layout.n_numbers
    heads = network.trunk(xp, layout, weights, values, batch["known"])
    labels = values[n_numbers:] * asked[n_numbers:]
    log_chances, log_score = heads.log_chances, 0.0
    if layout.n_labels:
        joint = log_chances + xp.sum(heads.log_labels * labels, axis=1)
        log_score = -network.log_sum_exp(xp, joint)
        log_chances = joint + log_score
    chances = xp.exp(log_chances)
    pairs = network.draw_numbers(xp, layout, weights, heads, labels[:, None], batch["noise"])
    energy = energy_score(xp, chances, pairs, values[layout.drawn_features], asked[layout.drawn_features])
    return Scored(energy + _LOG_SCORE_WEIGHT * log_score, chances, pairs[:, :, 0])


def energy_score(xp: Any, chances: Array, pairs: Array, truth: Array, asked: Array) -> Array:
    """E|draw - truth| - E|draw - another draw| / 2 for each row, summed exactly over the choice of head.

    `chances` is (heads, rows), and `pairs` holds two independent draws, (heads, numbers, 2, rows).
    `truth` and its 0/1 mask `asked` are (numbers, rows).
    """

    def distance(one: Array, other: Array) -> Array:
        return xp.sqrt(xp.sum(xp.square(one - other) * asked, axis=-2) + 1e-8)

    first, second = pairs[:, :, 0], pairs[:, :, 1]
    two_misses = xp.sum(chances * (distance(first, truth) + distance(second, truth)), axis=0)
    apart = xp.sum(chances[:, None] * chances * distance(first[:, None], second), axis=(0, 1))
    return (two_misses - apart) / 2
