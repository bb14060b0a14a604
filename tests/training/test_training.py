import numpy as np
import pytest

from morgan.training import optimisers
from morgan.training.backend import keras, tf
from morgan.training.critics import gradient_penalty, wave
from morgan.training.driver import Driver


@pytest.mark.parametrize(
    ("slope", "one_sided", "expected"),
    [((3, 4), False, 16), ((3, 4), True, 16), ((0.3, 0.4), False, 0.25), ((0.3, 0.4), True, 0)],
)
def test_penalty_of_a_linear_critic(slope, one_sided, expected):
    w, points = tf.constant([slope], tf.float32), tf.constant(np.random.default_rng(0).normal(size=(2, 7)), tf.float32)
    by_row = gradient_penalty(lambda x: x @ tf.transpose(w) + 2, tf.transpose(points), one_sided=one_sided)
    by_column = gradient_penalty(lambda x: w @ x, points, one_sided=one_sided, axis=0)
    assert [float(by_row), float(by_column)] == pytest.approx([expected] * 2, abs=1e-5)


def test_driver_runs_exactly_the_steps_asked():
    driver = Driver(lambda total, batch: (total + batch["n"], batch["n"] * [1, 0]))
    chunks = list(driver.run(np.float32(0), lambda steps: {"n": steps}, 60))
    assert [(done, float(total), loss[0]) for done, total, loss in chunks] == [(50, 1275, 25.5), (60, 1830, 55.5)]
    with pytest.raises(FloatingPointError, match="diverged"):
        list(driver.run(np.float32(0), lambda steps: {"n": steps * np.nan}, 1))


def test_adam_matches_keras():
    start = np.float32([1, -2, 3])
    variable, adam, slot = (
        keras.Variable(start),
        keras.optimizers.Adam(0.1, 0.5, 0.9),
        optimisers.slots({"w": start})["w"],
    )
    for step in range(1, 6):
        adam.apply([variable**3], [variable])
        slot = optimisers.update(slot, slot.weight**3, step=float(step), rate=0.1, betas=(0.5, 0.9))
    np.testing.assert_allclose(slot.weight, variable.numpy(), rtol=1e-5)


def test_wave_is_nearly_a_sine():
    x = np.linspace(-20, 20, 999, dtype=np.float32)
    np.testing.assert_allclose(wave(tf.constant(x)), np.sin(x), atol=0.06)


def muon_direction(matrix):
    """By the singular value decomposition: each Newton-Schulz round applies one quintic to the singular values."""
    left, values, right = np.linalg.svd(matrix / np.linalg.norm(matrix), full_matrices=False)
    for _ in range(3):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    return 0.3 * np.sqrt(max(matrix.shape)) * (left * values) @ right


@pytest.mark.parametrize("shape", [(4, 9), (9, 4), (6, 6), (1, 5)])
def test_muon_matches_a_singular_value_decomposition(shape, seed):
    rng = np.random.default_rng(seed)
    weight, momentum = rng.normal(size=shape), 0
    average, slot = weight, optimisers.slots({"w": weight.astype(np.float32)})["w"]
    settings = {"rate": 0.1, "betas": (0.9, 0.99), "averaging": 0.75, "weight_decay": 0.2, "muon": True}
    for step, gradient in enumerate(rng.normal(size=(4, *shape)), 1):
        slot = optimisers.update(slot, tf.constant(gradient, tf.float32), step=float(step), **settings)
        momentum = 0.9 * momentum + 0.1 * gradient
        weight = 0.98 * weight - 0.1 * muon_direction(0.9 * momentum + 0.1 * gradient)  # Nesterov's look ahead.
        average = 0.75 * average + 0.25 * weight
    np.testing.assert_allclose([slot.weight, slot.momentum, slot.average], [weight, momentum, average], atol=1e-4)


def test_muon_evens_out_a_gradient_of_any_size():
    uneven = np.diag(np.float32([1, 0.3, 0.1, 0.03]))
    small, large, none = (optimisers.orthogonalise(tf.constant(size * uneven)).numpy() for size in (1e-4, 1e4, 0))
    np.testing.assert_allclose(small, large, atol=1e-4)
    assert np.linalg.cond(small) < 2 and not none.any()
