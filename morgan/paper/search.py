"""Condition a generator of whole rows by searching its latent space."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr

from morgan.training import optimisers
from morgan.training.backend import tf

Generator = Callable[[np.ndarray], np.ndarray]


def compile_algorithm_1(network: Any) -> Callable[..., Any]:
    """Algorithm 1 for a batch: (starts, targets with NaN for unknown, iterations) -> latents.

    Each latent slides down its own squared mismatch under Adam at 0.01.
    """
    latents, rows = (tf.TensorSpec(shape) for shape in (network.input_shape, network.output_shape))

    @tf.function(input_signature=[latents, rows, tf.TensorSpec((), tf.float32)], autograph=False)
    def search(starts: Any, targets: Any, iterations: Any) -> Any:
        known, goal = tf.cast(tf.math.is_finite(targets), tf.float32), tf.where(tf.math.is_finite(targets), targets, 0)

        def slide(i: Any, slot: optimisers.Slot) -> tuple[Any, optimisers.Slot]:
            with tf.GradientTape() as tape:
                tape.watch(slot.weight)
                mismatch = tf.reduce_sum(known * tf.square(network(slot.weight) - goal))
            return i + 1, optimisers.update(
                slot, tape.gradient(mismatch, slot.weight), step=i, rate=0.01, betas=(0.9, 0.999)
            )

        first = optimisers.Slot(starts, 0 * starts, 0 * starts, starts)
        return tf.while_loop(lambda i, _: i <= iterations, slide, (1.0, first))[1].weight

    return search


class Cells:
    """A bank of random latents, sorted into equal cells by the known columns of the rows that they generate.

    A latent picked at random from the query's cell is a draw from the generator's own conditional
    distribution, up to the cell's width. So each branch gets its true weight, which Algorithm 1 does not give.
    """

    def __init__(self, latents: np.ndarray, known: np.ndarray) -> None:
        self.latents, self.splits = latents, []
        self.members = np.arange(len(known))[None]
        size = max(len(known) >> (4 + 3 * known.shape[1]), 64)
        while self.members.shape[1] > size:
            half = self.members.shape[1] // 2
            axes = known[self.members[:, :64]].std(1).argmax(1)
            values = known[self.members, axes[:, None]]
            order = np.argpartition(values, half, axis=1)
            self.splits.append((axes, np.take_along_axis(values, order[:, [half]], 1)[:, 0]))
            self.members = np.take_along_axis(self.members, order, 1).reshape(-1, half)

    def pick(self, targets: np.ndarray, normal: np.ndarray) -> np.ndarray:
        """One latent for each target (draws, known columns), chosen by a standard normal."""
        cell, size = np.zeros(len(targets), int), self.members.shape[1]
        for axes, medians in self.splits:
            cell = 2 * cell + (targets[np.arange(len(cell)), axes[cell]] >= medians[cell])
        return self.latents[self.members[cell, (ndtr(normal) * size).astype(int) % size]]


def mismatch(rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The root mean square gap between each row and the known cells of its target."""
    known = ~np.isnan(targets)
    return np.sqrt(np.where(known, (rows - targets) ** 2, 0).sum(1) / np.maximum(known.sum(1), 1))


def gauss_newton(generate: Generator, latents: np.ndarray, targets: np.ndarray, close: float) -> np.ndarray:
    """Move `latents` onto `targets`, which all know the same columns, by damped Gauss-Newton steps. Returns rows."""
    known, size = ~np.isnan(targets[0]), latents.shape[1]
    latents, rows = latents.copy(), generate(latents)
    gaps, damping = mismatch(rows, targets), np.full(len(rows), 1e-3, np.float32)
    nudges = 0.01 * np.eye(size, dtype=np.float32)
    for _ in range(min(2 + known.sum(), 8)):  # The fewer the known columns, the nearer the starts.
        active = np.flatnonzero((gaps > close) & (damping < 1))
        if not len(active):
            break
        z, here = latents[active], rows[active][:, known]
        nudged = generate((z[:, None] + nudges).reshape(-1, size)).reshape(len(z), size, -1)[:, :, known]
        slopes = (nudged - here[:, None]) / 0.01
        curvature = slopes @ slopes.mT + damping[active, None, None] * np.eye(size, dtype=np.float32)
        move = np.linalg.solve(curvature, slopes @ (targets[active][:, known] - here)[:, :, None])[:, :, 0]
        # Short steps stay on the start's branch, and bounded latents stay where the generator was trained.
        z = np.clip(z + move / np.maximum(2 * np.linalg.norm(move, axis=1, keepdims=True), 1), -5, 5)
        moved = generate(z)
        new_gaps = mismatch(moved, targets[active])
        better = new_gaps < gaps[active]
        damping[active] *= np.where(new_gaps < 0.97 * gaps[active], 0.5, 10)
        latents[active[better]], rows[active[better]], gaps[active[better]] = z[better], moved[better], new_gaps[better]
    return rows
