"""TensorFlow and Keras, for our work only: on the CPU, whatever the user's own work does with them.

They take seconds to import, so only code that needs them imports this.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from morgan.training.imports import PrivateModules, variables

# Unless the user has chosen a level, TensorFlow's log is silenced: it reports a missing GPU as an error. It reads this
# once, so the level also holds for the user's own work in this process. No setting that changes results is touched.
with variables({"TF_CPP_MIN_LOG_LEVEL": "3"}, override=False):
    import tensorflow as tf

    try:
        import keras

        _keras_suits = keras.backend.backend() == "tensorflow"
    except ImportError:  # The user's settings name a backend that is not installed.
        _keras_suits = False

# An imported Keras has one backend for good. If the user's is another, they keep it, and we import a second copy.
_private = PrivateModules(None if _keras_suits else "keras")
with _private.visible(), variables({"KERAS_BACKEND": "tensorflow"}, override=True):
    import keras

_working = ContextVar("working", default=False)
# Each model traces its own functions once, which TensorFlow mistakes for one function being retraced.
tf.get_logger().addFilter(lambda record: not (_working.get() and "retracing" in record.getMessage()))


@cache
def _start() -> int:
    """Start TensorFlow's threads, and return the number of the process that has them."""
    # Otherwise merely starting would reserve all the memory of every GPU.
    with variables({"TF_FORCE_GPU_ALLOW_GROWTH": "true"}, override=False):
        tf.config.list_logical_devices()
    return os.getpid()


@contextmanager
def on_cpu() -> Iterator[None]:
    """Surrounds all our use of TensorFlow, on whichever thread. A GPU would give other results."""
    if _start() != os.getpid():
        raise RuntimeError(
            "TensorFlow cannot run in a process that was forked after it had started. "
            'Make the workers with joblib, or with multiprocessing.get_context("spawn").'
        )
    token = _working.set(True)
    try:
        with tf.device("/CPU:0"):
            yield
    finally:
        _working.reset(token)


@contextmanager
def using_keras() -> Iterator[None]:
    """Takes the place of `on_cpu` wherever Keras layers are built or called, because they import as they run."""
    with on_cpu(), _private.visible():
        yield


__all__ = ["keras", "on_cpu", "tf", "using_keras"]
