"""Condition a generator of whole rows by searching its latent space."""

from collections.abc import Callable
from typing import Any

import numpy as np

from morgan.training import optimisers
from morgan.training.backend import tf

Generator = Callable[[np.ndarray], np.ndarray]

_NUDGE = 0.1  # Slopes are measured over this distance. Over 0.01 they feel every kink, and each processor's rounding.
_MOST_STALLS = 3  # A step that gains under 3% makes the damping ten times as strong. After this many, give up.
_LEAST_DAMPING = 1e-3  # Keeps the equations solvable in single precision, however small the miss.


def compile_algorithm_1(network: Any) -> Callable[..., Any]:
    """Algorithm 1 for a batch: (starts, targets with NaN for unknown, iterations) -> latents.

    Each latent slides down its own squared mismatch under Adam at 0.01. All is in double precision.
    """
    latents, rows = (tf.TensorSpec(shape, tf.float64) for shape in (network.input_shape, network.output_shape))

    @tf.function(input_signature=[latents, rows, tf.TensorSpec((), tf.float64)], autograph=False)
    def search(starts: Any, targets: Any, iterations: Any) -> Any:
        known, goal = tf.cast(tf.math.is_finite(targets), tf.float64), tf.where(tf.math.is_finite(targets), targets, 0)

        def slide(i: Any, slot: optimisers.Slot) -> tuple[Any, optimisers.Slot]:
            with tf.GradientTape() as tape:
                tape.watch(slot.weight)
                mismatch = tf.reduce_sum(known * tf.square(network(slot.weight) - goal))
            return i + 1, optimisers.update(
                slot, tape.gradient(mismatch, slot.weight), step=i, rate=0.01, betas=(0.9, 0.999)
            )

        first = optimisers.Slot(starts, 0 * starts, 0 * starts, starts)
        return tf.while_loop(lambda i, _: i <= iterations, slide, (tf.ones_like(iterations), first))[1].weight

    return search


def mismatch(rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The root mean square gap between each row and the known cells of its target."""
    known = ~np.isnan(targets)
    return np.sqrt(np.where(known, (rows - targets) ** 2, 0).sum(1) / np.maximum(known.sum(1), 1))


def gauss_newton(
    generate: Generator, latents: np.ndarray, rows: np.ndarray, targets: np.ndarray, close: float
) -> np.ndarray:
    """Move `rows`, which `latents` generate, onto `targets` by damped Gauss-Newton steps. Returns the moved rows.

    All the targets know the same columns.
    The damping is at least the squared miss. So a step is never longer than a half, and stays on its start's branch.
    And latents that hardly affect the known columns stay still, where they would magnify rounding errors.
    """
    known, size = ~np.isnan(targets[0]), latents.shape[1]
    latents, rows, identity = latents.copy(), rows.copy(), np.eye(size, dtype=np.float32)
    gaps, stalls = mismatch(rows, targets), np.zeros(len(rows), np.float32)
    for _ in range(min(2 + known.sum(), 8)):  # The fewer the known columns, the nearer the starts.
        active = np.flatnonzero((gaps > close) & (stalls < _MOST_STALLS))
        if not len(active):
            break
        z, here = latents[active], rows[active][:, known]
        nudged = generate((z[:, None] + _NUDGE * identity).reshape(-1, size)).reshape(len(z), size, -1)[:, :, known]
        slopes, miss = (nudged - here[:, None]) / _NUDGE, targets[active][:, known] - here
        damping = 10 ** stalls[active] * np.square(miss).sum(1) + _LEAST_DAMPING
        curvature = slopes @ slopes.mT + damping[:, None, None] * identity
        move = np.linalg.solve(curvature, slopes @ miss[:, :, None])[:, :, 0]
        z = np.clip(z + move, -5, 5)  # Where the generator was trained.
        moved = generate(z)
        new_gaps = mismatch(moved, targets[active])
        better = new_gaps < gaps[active]
        stalls[active] += new_gaps >= 0.97 * gaps[active]
        latents[active[better]], rows[active[better]], gaps[active[better]] = z[better], moved[better], new_gaps[better]
    return rows
