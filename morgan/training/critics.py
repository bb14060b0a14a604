"""What both GANs' critics share: the gradient penalty, and the activation function of their Fourier features."""

from collections.abc import Callable

import numpy as np

from morgan.training.backend import tf
from morgan.training.driver import Tensor


def gradient_penalty(
    critic: Callable[[Tensor], Tensor], points: Tensor, *, one_sided: bool = False, axis: int = -1
) -> Tensor:
    """The mean of (|∇D| - 1)² at `points`, whose features lie along `axis`: the last term of equation 5."""
    with tf.GradientTape() as tape:
        tape.watch(points)
        scores = critic(points)
    excess = tf.sqrt(tf.reduce_sum(tf.square(tape.gradient(scores, points)), axis) + 1e-12) - 1
    return tf.reduce_mean(tf.square(tf.nn.relu(excess) if one_sided else excess))


def wave(x: Tensor) -> Tensor:
    """Approximate sin x by two parabolas, because XLA's sine is not vectorised.

    As the activation of a first layer it gives Fourier features, with which a small critic resolves fine detail.
    """
    turns = x / (2 * np.pi)
    turns -= tf.stop_gradient(tf.floor(turns + 0.5))
    return 8 * turns * (1 - 2 * tf.abs(turns))
