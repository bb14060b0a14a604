"""The generator's adversarial loss: a small WGAN-GP critic of completed rows, which is told what was known."""

import numpy as np

from morgan.masked.generators.layout import Layout
from morgan.masked.generators.network import Weights
from morgan.masked.generators.scoring import Scored
from morgan.training.backend import tf
from morgan.training.critics import gradient_penalty, wave
from morgan.training.driver import Batch, Tensor

_WIDTH = 48
_ROWS = 64  # It sees only the first rows of a batch, because its penalty is the dearest part of a step.
_FREQUENCIES = (0.5, 8)  # Of its first layer's Fourier features: from a column's whole range to a small part of it.


def initial_weights(layout: Layout, rng: np.random.Generator) -> Weights:
    """Untrained weights. Each matrix is (outputs, inputs)."""
    shapes = {
        "frequencies": (_WIDTH, layout.n_numbers),
        "given": (_WIDTH, layout.n_features),
        "hidden": (_WIDTH, _WIDTH),
        "out": (1, _WIDTH),
    }
    weights = {name: rng.normal(size=shape) / np.sqrt(max(shape[1], 1)) for name, shape in shapes.items()}
    weights["frequencies"] *= np.geomspace(*_FREQUENCIES, _WIDTH)[:, None]
    weights["out"] *= 0.1  # So that its first gradients are small.
    weights["phase"] = rng.uniform(0, 2 * np.pi, (_WIDTH, 1))
    return {name: array.astype(np.float32) for name, array in weights.items()}


def distance_and_penalty(layout: Layout, weights: Weights, batch: Batch, answers: Scored) -> tuple[Tensor, Tensor]:
    """The critic's estimate of the Wasserstein distance from real to completed rows, and its gradient penalty."""
    n_numbers = layout.n_numbers
    batch = {name: batch[name][..., :_ROWS] for name in ("values", "known", "asked", "weight", "gumbel", "mix")}
    head = tf.argmax(tf.math.log(answers.head_chances[..., :_ROWS] + 1e-12) + batch["gumbel"])
    drawn = tf.reduce_sum(tf.one_hot(head, layout.heads, axis=0)[:, None] * answers.draws[..., :_ROWS], 0)
    real = batch["values"][:n_numbers]
    drawn = tf.pad(drawn, [[layout.n_undrawn, 0], [0, 0]])
    completed = real + batch["asked"][:n_numbers] * (drawn - real)
    mask_and_labels = tf.concat([batch["known"][:n_numbers], batch["values"][n_numbers:]], 0)
    phases = weights["given"] @ mask_and_labels + weights["phase"]

    def critic(numbers: Tensor) -> Tensor:
        return weights["out"] @ tf.nn.relu(weights["hidden"] @ wave(weights["frequencies"] @ numbers + phases))

    between = tf.stop_gradient(real + batch["mix"] * (completed - real))
    penalty = gradient_penalty(critic, between, one_sided=True, axis=0)
    return tf.reduce_mean(batch["weight"] * (critic(real) - critic(completed))), penalty
