"""Adam and Muon as pure functions, so that ensemble members can share one compiled step."""

from typing import Any, NamedTuple

import numpy as np

from morgan.training.backend import tf

Tensor = Any

# The quintic of Jordan and others (2024). It has a steep slope at 0, so a few rounds lift small singular values.
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_ROUNDS = 3  # They use five. Our matrices are small, and each round costs three products.
_ADAM_STEP_SIZE = 0.3  # The usual root mean square of Adam's direction. Matching it lets one rate serve both.


class Slot(NamedTuple):
    """One array of weights, and what the optimiser remembers about it. All four have the same shape."""

    weight: Tensor
    momentum: Tensor  # The running mean of the gradient.
    variance: Tensor  # The running mean of its square.
    average: Tensor  # The running mean of the weight, which is what a trained model keeps.


def slots(weights: dict[str, np.ndarray]) -> dict[str, Slot]:
    """The starting state for each array of weights."""
    return {name: Slot(array, np.zeros_like(array), np.zeros_like(array), array) for name, array in weights.items()}


def update(
    slot: Slot,
    gradient: Tensor,
    *,
    step: Tensor,
    rate: Tensor,
    betas: tuple[float, float],
    averaging: Tensor = 0.0,
    weight_decay: Tensor = 0.0,
    muon: bool = False,
) -> Slot:
    """One step of Adam or of Muon.

    Args:
        slot: The state before the step.
        gradient: The loss's gradient at `slot.weight`.
        step: The number of this step, from 1.
        rate: The learning rate.
        betas: The memories of the momentum and of the variance.
        averaging: The memory of the weight's running mean.
        weight_decay: The share of the weight that is removed for each unit of `rate`.
        muon: Follow the orthogonalised momentum. The weight must be a matrix.
    """
    momentum, variance = betas[0] * slot.momentum + (1 - betas[0]) * gradient, slot.variance
    if muon:
        direction = orthogonalise(betas[0] * momentum + (1 - betas[0]) * gradient)
    else:
        variance = betas[1] * variance + (1 - betas[1]) * tf.square(gradient)
        unbiasing = tf.sqrt(1 - betas[1] ** step) / (1 - betas[0] ** step)
        direction = momentum * unbiasing / (tf.sqrt(variance) + 1e-8)
    weight = slot.weight * (1 - rate * weight_decay) - rate * direction
    return Slot(weight, momentum, variance, averaging * slot.average + (1 - averaging) * weight)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push the singular values towards one size, keeping the singular vectors."""
    linear, cubic, quintic = _NEWTON_SCHULZ
    tall = matrix.shape[0] > matrix.shape[1]
    wide = tf.transpose(matrix) if tall else matrix
    wide *= tf.math.rsqrt(tf.reduce_sum(tf.square(wide)) + 1e-20)
    for _ in range(_NEWTON_SCHULZ_ROUNDS):
        gram = tf.matmul(wide, wide, transpose_b=True)
        wide = (linear * tf.eye(wide.shape[0]) + cubic * gram + quintic * gram @ gram) @ wide
    return _ADAM_STEP_SIZE * max(matrix.shape) ** 0.5 * (tf.transpose(wide) if tall else wide)
