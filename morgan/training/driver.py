"""The one training driver.

A step is a pure function (state, batch) -> (state, two losses). Batches and noise are drawn in NumPy,
so that the compiled loop is all arithmetic, and threads can share it.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from morgan.training.backend import on_cpu, tf

Tensor = Any
Batch = dict[str, Any]
CHUNK = 50


class Driver:
    """Runs a step many times in one compiled call. It is traced once, however many runs share it."""

    def __init__(self, step: Callable[[Any, Batch], tuple[Any, Tensor]], *, xla: bool = True) -> None:
        def chunk(state: Any, batches: Batch, count: Tensor) -> tuple[Any, Tensor]:
            def body(i: Tensor, state: Any, total: Tensor) -> tuple[Tensor, Any, Tensor]:
                state, losses = step(state, {name: values[i] for name, values in batches.items()})
                return i + 1, state, total + losses

            _, state, total = tf.while_loop(lambda i, *_: i < count, body, (0, state, tf.zeros(2)))
            return state, total

        self._chunk = tf.function(chunk, jit_compile=xla, autograph=False)

    def run(
        self, state: Any, draw: Callable[[np.ndarray], Batch], n_steps: int
    ) -> Iterator[tuple[int, Any, np.ndarray]]:
        """Yield (steps done, state, mean losses) after each chunk. `draw` makes batches for given step numbers."""
        with on_cpu():
            state = tf.nest.map_structure(tf.constant, state)
        for start in range(0, n_steps, CHUNK):
            count = min(CHUNK, n_steps - start)
            numbers = np.arange(start + 1, start + CHUNK + 1, dtype=np.float32)
            with on_cpu():  # Not around the yield, where it would govern the caller's own work.
                batches = {name: tf.constant(np.asarray(values, np.float32)) for name, values in draw(numbers).items()}
                state, total = self._chunk(state, batches, tf.constant(count))
            if not np.isfinite(total).all():
                raise FloatingPointError("Training diverged. Try a lower learning rate.")
            yield start + count, state, total.numpy() / count
