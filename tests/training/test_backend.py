"""Our use of TensorFlow and Keras beside the user's own. Both are set up once, so each test needs a new process."""

import json
import os
import subprocess
import sys
import threading

import pytest

from morgan.training.imports import PrivateModules

USE_MORGAN = """
import numpy as np, morgan
rows = np.random.default_rng(0).normal(size=(40, 2))
model = morgan.MORGAN(n_steps=2, n_iterations=2, tolerance=100.0, random_state={seed}).fit(rows)
assert np.isfinite(model.critic_score(rows)).all()
for search in ("algorithm-1", "bank"):
    assert np.isfinite(model.set_params(search=search).complete(np.array([[0.0, np.nan]]), 3)).all()
"""


def run(script, **variables):
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_users_keras_backend_and_onednn_are_left_as_they_were(seed):
    # TensorFlow reads its settings as it is imported, so this notes what it was shown.
    run(
        """
import os, sys
before, shown = dict(os.environ), []
sys.addaudithook(lambda event, of: event == "import" and of[0] == "tensorflow" and shown.append(dict(os.environ)))
"""
        + USE_MORGAN.format(seed=seed)
        + """
assert {name: os.environ[name] for name in before} == before
assert dict(shown[0].items() - before.items()).keys() <= {"TF_CPP_MIN_LOG_LEVEL"}
assert not {"TF_CPP_MIN_LOG_LEVEL", "TF_ENABLE_ONEDNN_OPTS"} & (set(os.environ) - set(before))
assert "keras" not in sys.modules or sys.modules["keras"].backend.backend() == "torch"
""",
        KERAS_BACKEND="torch",
    )


def test_a_keras_that_is_already_on_another_backend_is_left_alone(seed):
    # No other backend is installed with morgan, so the user's Keras only claims to be on one.
    run(
        """
import sys, keras
keras.src.backend.config._BACKEND = "jax"
theirs = {name: module for name, module in sys.modules.items() if name.split(".")[0] == "keras"}
"""
        + USE_MORGAN.format(seed=seed)
        + """
assert {name: module for name, module in sys.modules.items() if name.split(".")[0] == "keras"} == theirs
assert keras.backend.backend() == "jax" and not isinstance(model.sampler_.network, keras.Model)
"""
    )


def test_we_stay_on_the_cpu_and_the_user_stays_where_they_chose(seed):
    # A second logical CPU stands in for the user's GPU.
    run(
        """
import numpy as np, tensorflow as tf, keras
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
keras.config.set_dtype_policy("mixed_float16")
tf.device("/CPU:1").__enter__()
from morgan.training.driver import Driver
driver = Driver(lambda total, batch: (total + batch["n"], batch["n"] * [1, 0]))
for _, total, _ in driver.run(np.float32(0), lambda steps: {"n": steps}, 60):
    assert total.device.endswith("CPU:0") and (tf.ones(2) + 1).device.endswith("CPU:1")
"""
        + USE_MORGAN.format(seed=seed)
        + """
assert all(weight.value.device.endswith("CPU:0") for weight in model.sampler_.network.weights)
assert (tf.ones(2) + 1).device.endswith("CPU:1") and keras.config.dtype_policy().name == "mixed_float16"
"""
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
def test_a_forked_child_is_refused_with_the_reason(seed):
    run(
        USE_MORGAN.format(seed=seed)
        + """
import multiprocessing, pytest

def child():
    for call in (morgan.MORGAN().fit, morgan.MaskedMORGAN().fit, lambda _: model.generate(5)):
        with pytest.raises(RuntimeError, match="forked.*spawn"):
            call(rows)

process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
process.start()
process.join(120)
process.kill()
assert process.exitcode == 0 and len(model.generate(5)) == 5
"""
    )


def test_a_step_is_compiled_once_under_one_key_whatever_came_before(tmp_path):
    script = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from morgan.training.driver import Driver, shared, tf

@shared
def driver():
    return Driver(lambda total, batch: (total + tf.cond(total > 9, lambda: batch["n"], lambda: 1.0), tf.zeros(2)))

def work(_):
    return driver(), [*driver().run(np.float32(0), lambda steps: {{"n": steps}}, 60)][-1][1]

earlier = [tf.constant(number) for number in range({count})]
with ThreadPoolExecutor(4) as pool:
    drivers, totals = zip(*pool.map(work, range(4)))
assert len(set(drivers)) == 1 and np.all(np.equal(totals, 10 + sum(range(11, 61))))
"""
    flag = f"--tf_xla_persistent_cache_directory={json.dumps(str(tmp_path))}"
    for count in (0, 1000):
        run(script.format(count=count), TF_XLA_FLAGS=flag)
        assert len(list(tmp_path.glob("*.pb"))) == 1


def test_a_private_copy_stays_visible_until_the_last_thread_leaves():
    import colorsys as theirs

    private = PrivateModules("colorsys")
    with private.visible():
        import colorsys as ours

        other = threading.Thread(target=private.visible()(lambda: None))
        other.start()
        other.join()
        assert sys.modules["colorsys"] is ours is not theirs
    assert sys.modules["colorsys"] is theirs
