"""One training step: the generator against the scoring rule and a WGAN-GP critic, and that critic."""

from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from morgan.masked import generator
from morgan.masked.generator import Layout, Weights
from morgan.training import optimisers
from morgan.training.backend import tf
from morgan.training.critics import gradient_penalty, wave
from morgan.training.driver import Batch, Driver, Tensor

_CRITIC_WIDTH = 48
_CRITIC_ROWS = 64
_CRITIC_RATE = 0.005
_PENALTY = 1.0

# TensorFlow under the NumPy names that the generator uses.
_TF = SimpleNamespace(
    **{name: getattr(tf, name) for name in ("tanh", "exp", "sqrt", "square", "minimum", "maximum")},
    concat=tf.concat,
    reshape=tf.reshape,
    log=tf.math.log,
    sum=tf.reduce_sum,
    max=lambda x, axis: tf.stop_gradient(tf.reduce_max(x, axis)),
    clip=tf.clip_by_value,
    split=lambda x, at: tf.split(x, np.diff([0, *at, x.shape[0]]).tolist()),
)


def initial_critic(layout: Layout, rng: np.random.Generator) -> Weights:
    n, width = layout.n_numbers, _CRITIC_WIDTH
    shapes = {"waves": (width, n), "given": (width, n + layout.n_labels), "hidden": (width, width), "out": (1, width)}
    weights = {name: rng.normal(size=shape) / np.sqrt(max(shape[1], 1)) for name, shape in shapes.items()}
    weights["waves"] *= np.geomspace(0.5, 8, width)[:, None]
    weights["out"] *= 0.1
    weights["phase"] = rng.uniform(0, 2 * np.pi, (width, 1))
    return {name: array.astype(np.float32) for name, array in weights.items()}


def _adversarial(layout: Layout, w: Weights, batch: Batch, weights: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
    """The critic's Wasserstein estimate and gradient penalty, on the first rows of the batch."""
    n = layout.n_numbers
    values, known, asked, gumbel, mix, weights, draws = (
        x[..., :_CRITIC_ROWS]
        for x in (*(batch[name] for name in ("values", "known", "asked", "gumbel", "mix")), weights, draws)
    )
    chosen = tf.one_hot(tf.argmax(tf.math.log(weights + 1e-12) + gumbel), layout.heads, axis=0)
    real = values[:n]
    fake = real + asked[:n] * (tf.reduce_sum(chosen[:, None] * draws, 0) - real)
    given = w["given"] @ tf.concat([known[:n], values[n:]], 0) + w["phase"]

    def critic(numbers: Tensor) -> Tensor:
        return w["out"] @ tf.nn.relu(w["hidden"] @ wave(w["waves"] @ numbers + given))

    between = tf.stop_gradient(real + mix * (fake - real))
    penalty = gradient_penalty(critic, between, one_sided=True, axis=0)
    return tf.reduce_mean(batch["weight"][:_CRITIC_ROWS] * (critic(real) - critic(fake))), penalty


@lru_cache(8)
def driver(layout: Layout, score_weight: float, adversarial: bool) -> Driver:
    """The compiled loop for a layout, shared by all members and by later fits."""

    def step(state: dict[str, Any], batch: Batch) -> tuple[dict[str, Any], Tensor]:
        g, d = ({name: slot.weight for name, slot in state[part].items()} for part in ("generator", "critic"))
        with tf.GradientTape(persistent=True) as tape:
            tape.watch([g, d])
            w = g | state["bins"]
            heads = generator.trunk(_TF, layout, w, batch["values"], batch["known"])
            scores, *drawn = generator.score(_TF, layout, w, heads, batch["values"], batch["asked"], batch["z"])
            score, distance = tf.reduce_mean(scores * batch["weight"]), tf.zeros(())
            if adversarial:
                distance, penalty = _adversarial(layout, d, batch, *drawn)
                critic_loss = _PENALTY * penalty - distance
            loss = score_weight * score + batch["critic_weight"] * distance
        new: dict[str, Any] = state | {"generator": {}}
        # The gates and the mixing are too few to memorise rows, so they need not wait for the warm-up.
        rates = {
            "gate": 2 * batch["early_rate"],
            "bins": batch["bin_rate"],
            "mixing": batch["early_rate"] * 4 / np.sqrt(1 + layout.n_numbers),
        }
        for name, gradient in tape.gradient(loss, g, unconnected_gradients="zero").items():
            new["generator"][name] = optimisers.update(
                state["generator"][name],
                gradient,
                step=batch["step"],
                rate=rates.get(name, batch["rate"]),
                betas=(0.9, 0.99),
                averaging=batch["averaging"],
                weight_decay=0.3 if name == "gate" else 0.0 if name.endswith(("bias", "mixing")) else 0.1,
                muon=name in ("in", "bins", "hidden1", "hidden2"),
            )
        if adversarial:
            settings = {"step": batch["step"], "rate": _CRITIC_RATE, "betas": (0.5, 0.99)}
            gradients = tape.gradient(critic_loss, d, unconnected_gradients="zero")
            new["critic"] = {name: optimisers.update(state["critic"][name], gradients[name], **settings) for name in d}
        return new, tf.stack([score, distance])

    return Driver(step)
