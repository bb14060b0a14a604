"""Weight updates as pure functions, so that ensemble members can share one compiled step."""

from typing import Any

import numpy as np

from morgan.training.backend import tf

Tensor = Any


def slots(weights: dict[str, np.ndarray]) -> dict[str, tuple[np.ndarray, ...]]:
    """The starting state for each weight: itself, its two moments and its running average."""
    return {name: (w, np.zeros_like(w), np.zeros_like(w), w) for name, w in weights.items()}


def update(
    slot: tuple[Tensor, ...],
    gradient: Tensor,
    *,
    step: Tensor,
    rate: Tensor,
    betas: tuple[float, float],
    averaging: Tensor = 0.0,
    shrink: Tensor = 0.0,
    orthogonal: bool = False,
) -> tuple[Tensor, ...]:
    """One step of Adam or, if `orthogonal`, of Muon, with weight decay `shrink`."""
    weight, first, second, average = slot
    first = betas[0] * first + (1 - betas[0]) * gradient
    if orthogonal:
        direction = _orthogonalise(betas[0] * first + (1 - betas[0]) * gradient)
    else:
        second = betas[1] * second + (1 - betas[1]) * tf.square(gradient)
        direction = first * (tf.sqrt(1 - betas[1] ** step) / (1 - betas[0] ** step)) / (tf.sqrt(second) + 1e-8)
    weight = weight * (1 - rate * shrink) - rate * direction
    return weight, first, second, averaging * average + (1 - averaging) * weight


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Push the singular values towards 1 by Newton-Schulz steps, at about the size of an Adam step."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = tf.transpose(matrix) if tall else matrix
    x *= tf.math.rsqrt(tf.reduce_sum(tf.square(x)) + 1e-20)
    for _ in range(3):
        gram = tf.matmul(x, x, transpose_b=True)
        x = (3.4445 * tf.eye(x.shape[0]) - 4.775 * gram + 2.0315 * gram @ gram) @ x
    return 0.3 * max(matrix.shape) ** 0.5 * (tf.transpose(x) if tall else x)
