"""One training step: the generator against the scoring rule and the critic, and the critic against the generator."""

from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from morgan.masked.generators import critic, network, scoring, settings
from morgan.masked.generators.layout import Layout
from morgan.masked.generators.network import Weights
from morgan.masked.generators.padding import Padding
from morgan.training import optimisers
from morgan.training.backend import tf
from morgan.training.driver import Batch, Driver, Tensor, shared
from morgan.training.optimisers import Slot

# TensorFlow under the NumPy names that the generator uses.
_TENSORFLOW = SimpleNamespace(
    **{name: getattr(tf, name) for name in ("tanh", "exp", "sqrt", "square", "minimum", "maximum")},
    concat=tf.concat,
    reshape=tf.reshape,
    log=tf.math.log,
    sum=tf.reduce_sum,
    max=lambda x, axis: tf.stop_gradient(tf.reduce_max(x, axis)),
    clip=tf.clip_by_value,
    split=lambda x, at: tf.split(x, np.diff([0, *at, x.shape[0]]).tolist()),
)


class State(NamedTuple):
    """Everything that one member carries from step to step."""

    generator: dict[str, Slot]
    critic: dict[str, Slot]
    fixed: Weights  # The generator's bins and constants.

    @classmethod
    def initial(cls, padding: Padding, bins: Weights, mixing: np.ndarray, rng: np.random.Generator) -> State:
        layout = padding.layout
        untrained = network.initial_weights(layout, mixing, rng), critic.initial_weights(layout, rng)
        slots = [optimisers.slots(padding.pad(weights)) for weights in untrained]
        return cls(slots[0], slots[1], padding.pad(bins | layout.constants))

    def averaged_weights(self) -> Weights:
        """The generator's trained weights, as NumPy arrays."""
        return {name: np.asarray(slot.average) for name, slot in self.generator.items()}


@shared
def driver(layout: Layout, score_weight: float, adversarial: bool) -> Driver:
    """The compiled loop for a padded layout, shared by all members and later fits. Its losses are (score, distance)."""

    def step(state: State, batch: Batch) -> tuple[State, Tensor]:
        weights = {name: slot.weight for name, slot in state.generator.items()}
        with tf.GradientTape() as tape:
            tape.watch(weights)
            answers = scoring.score(_TENSORFLOW, layout, weights | state.fixed, batch)
            score = tf.reduce_mean(answers.scores * batch["weight"])
            criticism = _Criticism(state.critic, tf.zeros(()), tf.zeros_like(answers.draws))
            if adversarial:
                with tape.stop_recording():
                    turn = partial(_critic_turn, layout, state.critic, batch, answers)
                    criticism = tf.cond(batch["critic_turn"] > 0, turn, lambda idle=criticism: idle)
            # By the chain rule, this term has the gradient of the critic's distance.
            adversarial_loss = tf.reduce_sum(tf.stop_gradient(criticism.slopes) * answers.draws)
            loss = score_weight * score + batch["critic_share"] * batch["critic_weight"] * adversarial_loss
        gradients = tape.gradient(loss, weights, unconnected_gradients="zero")
        state = State(_update_generator(layout, state.generator, gradients, batch), criticism.critic, state.fixed)
        return state, tf.stack([score, batch["critic_share"] * criticism.distance])

    return Driver(step)


class _Criticism(NamedTuple):
    critic: dict[str, Slot]  # After its update.
    distance: Tensor  # Its estimate of the Wasserstein distance,
    slopes: Tensor  # and the gradient of that for each drawn number.


def _critic_turn(layout: Layout, slots: dict[str, Slot], batch: Batch, answers: scoring.Scored) -> _Criticism:
    weights = {name: slot.weight for name, slot in slots.items()}
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([weights, answers.draws])
        distance, penalty = critic.distance_and_penalty(layout, weights, batch, answers)
        loss = settings.PENALTY * penalty - distance
    gradients = tape.gradient(loss, weights, unconnected_gradients="zero")
    options = {"step": batch["critic_turn"], "rate": settings.CRITIC_RATE, "betas": settings.CRITIC_BETAS}
    updated = {name: optimisers.update(slot, gradients[name], **options) for name, slot in slots.items()}
    return _Criticism(updated, distance, tape.gradient(distance, answers.draws))


def _update_generator(layout: Layout, slots: dict[str, Slot], gradients: Weights, batch: Batch) -> dict[str, Slot]:
    updated = {}
    for name, slot in slots.items():
        rule = settings.rule(layout, name)
        updated[name] = optimisers.update(
            slot,
            gradients[name],
            step=batch["step"],
            rate=rule.speed * batch[rule.schedule],
            betas=settings.BETAS,
            averaging=batch["averaging"],
            weight_decay=rule.weight_decay,
            muon=rule.muon,
        )
    return updated
