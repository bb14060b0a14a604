"""The one training loop.

A step is a pure function (state, batch) -> (state, two losses). Batches and noise are drawn in NumPy,
so that the compiled loop is all arithmetic, and threads can share it.
"""

import hashlib
import re
import threading
from collections.abc import Callable, Iterator
from functools import lru_cache, wraps
from typing import Any

import numpy as np

from morgan.training.backend import on_cpu, tf

type Tensor = Any
type Batch = dict[str, Any]
type Step = Callable[[Any, Batch], tuple[Any, Tensor]]

CHUNK = 50  # Steps in one compiled call. More would hide little more of the call's cost, and would delay Ctrl-C.
_MOST_DRIVERS = 16  # That a process keeps, at a few megabytes each.


class Driver:
    """Runs a step many times in one compiled call. Threads share it, and it is compiled once for each shape."""

    def __init__(self, step: Step, *, xla: bool = True) -> None:
        def chunk(state: Any, batches: Batch, count: Tensor) -> tuple[Any, Tensor]:
            def body(i: Tensor, state: Any, total: Tensor) -> tuple[Tensor, Any, Tensor]:
                state, losses = step(state, {name: values[i] for name, values in batches.items()})
                return i + 1, state, total + losses

            _, state, total = tf.while_loop(lambda i, *_: i < count, body, (0, state, tf.zeros(2)))
            return state, total

        self._chunk = tf.function(chunk, jit_compile=xla, autograph=False)
        self._traced: dict[tuple[tuple[int, ...], ...], Callable[..., Any]] = {}
        self._lock = threading.Lock()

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
                state, total = self._call(state, batches, tf.constant(count))
            if not np.isfinite(total).all():
                raise FloatingPointError("Training diverged. Try a lower learning rate.")
            yield start + count, state, total.numpy() / count

    def _call(self, *arguments: Any) -> tuple[Any, Tensor]:
        tensors = tf.nest.flatten(arguments)
        shapes = tuple(tuple(tensor.shape) for tensor in tensors)
        with self._lock:
            if shapes not in self._traced:
                self._traced[shapes] = _with_stable_names(self._chunk, arguments)
        *state, total = self._traced[shapes](*tensors)
        return tf.nest.pack_sequence_as(arguments[0], state), total


def shared[**P](make: Callable[P, Driver]) -> Callable[P, Driver]:
    """Keep the drivers that `make` returns. `lru_cache` alone lets two threads that ask at once build one each."""
    cached: Callable[..., Driver] = lru_cache(_MOST_DRIVERS)(make)
    lock = threading.Lock()

    @wraps(make)
    def get(*arguments: P.args, **options: P.kwargs) -> Driver:
        with lock:
            return cached(*arguments, **options)

    return get


def _with_stable_names(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """`function`, traced for `arguments`, as a function of their flattened tensors.

    TensorFlow numbers each function that it traces from a counter of everything that the process has made, and the
    number becomes part of the key of its cache of compiled code. So the functions are renamed after their contents.
    """
    specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in tf.nest.flatten(arguments)]
    traced = tf.compat.v1.wrap_function(
        lambda *tensors: tf.nest.flatten(function(*tf.nest.pack_sequence_as(arguments, tensors))), specs
    )
    graph = traced.graph.as_graph_def()
    functions = sorted(graph.library.function, key=lambda each: int(re.findall(r"\d+", each.signature.name)[-1]))
    nodes = [*graph.node, *(node for each in functions for node in each.node_def)]
    references = [each.signature for each in functions]
    references += [value.func for node in nodes for value in node.attr.values() if value.HasField("func")]
    numbers = {each.signature.name: number for number, each in enumerate(functions)}
    for reference in references:
        reference.name = f"step_{numbers[reference.name]}"
    for argument in (argument for each in functions for argument in each.signature.input_arg):
        argument.name = re.sub(r"_\d+(?=___redundant)", "", argument.name)  # Unused ones are named after the function.
    digest = hashlib.sha256(b"".join(each.SerializeToString(deterministic=True) for each in functions)).hexdigest()
    for reference in references:
        reference.name += f"_{digest[:16]}"
    inputs, outputs = ([tensor.name for tensor in tensors] for tensors in (traced.inputs, traced.outputs))
    return tf.compat.v1.wrap_function(
        lambda *tensors: tf.graph_util.import_graph_def(graph, dict(zip(inputs, tensors, strict=True)), outputs), specs
    )
