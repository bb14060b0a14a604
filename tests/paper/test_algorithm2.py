"""One step of Algorithm 2, against NumPy in double precision with gradients by finite differences."""

import numpy as np
import pytest

from morgan.paper import algorithm2
from morgan.paper.networks import Architecture

SHAPE = Architecture(2, 3, width=4, kind="dense", normalise=False, dropout=0.0, bounded=False, frequency=0.0)
N_CRITIC, ROWS, RATE, PENALTY, AVERAGING, STEP = 2, 6, 0.01, 0.7, 0.6, 3


def forward(weights, x):
    """A network's output, and the slope (rows, inputs) of its first output."""
    slope = np.eye(x.shape[1])
    for layer in range(0, len(weights), 2):
        x = x @ weights[layer] + weights[layer + 1]
        gain = np.where(x > 0, 1, 0.2) if layer + 2 < len(weights) else np.ones_like(x)
        x, slope = x * gain, slope @ weights[layer] * gain[:, None]
    return x, slope[:, :, 0]


def gradient(loss, array):
    slopes = np.empty_like(array)
    for index, value in np.ndenumerate(array.copy()):
        array[index] = value + 1e-7
        above = loss()
        array[index] = value - 1e-7
        slopes[index] = (above - loss()) / 2e-7
        array[index] = value
    return slopes


class Adam:
    """Holds one network. Its moments start away from zero, so that a step depends on the gradient's size."""

    def __init__(self, network, rng):
        self.weights = [rng.normal(0, 0.7, array.shape) for array in network.get_weights()]
        self.means = [rng.normal(0, 0.1, array.shape) for array in self.weights]
        self.squares = [rng.uniform(0.01, 0.1, array.shape) for array in self.weights]
        network.set_weights(self.weights)
        self.state = algorithm2.initial_state(network)
        for (name, slot), mean, square in zip(self.state["slots"].items(), self.means, self.squares, strict=True):
            self.state["slots"][name] = slot._replace(momentum=np.float32(mean), variance=np.float32(square))

    def descend(self, loss, count):
        before, gradients = loss(), [gradient(loss, array) for array in self.weights]
        for weight, mean, square, slope in zip(self.weights, self.means, self.squares, gradients, strict=True):
            mean[:], square[:] = 0.5 * mean + 0.5 * slope, 0.9 * square + 0.1 * slope**2
            weight -= RATE * mean / (1 - 0.5**count) / np.sqrt(square / (1 - 0.9**count))
        return before


@pytest.mark.parametrize("wasserstein", [True, False])
def test_one_step(wasserstein, seed):
    rng = np.random.default_rng(seed)
    generator, critic = Adam(SHAPE.generator(), rng), Adam(SHAPE.critic(), rng)
    real, mix = rng.normal(size=(N_CRITIC, ROWS, 2)), rng.random((N_CRITIC, ROWS, 1))
    latents, start = rng.normal(size=(1 + N_CRITIC, ROWS, 3)), [array.copy() for array in generator.weights]

    def critic_loss(i):
        fake = forward(generator.weights, latents[1 + i])[0]
        on_real, on_fake = forward(critic.weights, real[i])[0], forward(critic.weights, fake)[0]
        if not wasserstein:  # Equation 1, where D is the logistic function of the score.
            return np.mean(np.logaddexp(0, -on_real) + np.logaddexp(0, on_fake))
        slope = forward(critic.weights, mix[i] * real[i] + (1 - mix[i]) * fake)[1]
        return on_fake.mean() - on_real.mean() + PENALTY * np.mean((np.linalg.norm(slope, axis=1) - 1) ** 2)

    def generator_loss():
        scores = forward(critic.weights, forward(generator.weights, latents[0])[0])[0]
        return np.mean(-scores if wasserstein else np.logaddexp(0, -scores))

    losses = [critic.descend(lambda i=i: critic_loss(i), (STEP - 1) * N_CRITIC + i + 1) for i in range(N_CRITIC)]
    losses.append(generator.descend(generator_loss, STEP))

    batch = {"real": real, "latents": latents, "mix": mix, "step": STEP, "rate": RATE}
    batch |= {"penalty": PENALTY, "averaging": AVERAGING}
    [(_, state, reported)] = algorithm2.driver(SHAPE, N_CRITIC, wasserstein).run(
        {"generator": generator.state, "critic": critic.state}, lambda _: {key: [batch[key]] for key in batch}, 1
    )
    np.testing.assert_allclose(reported, losses[-2:], rtol=1e-4, atol=1e-4)
    for name, expected in {"generator": generator, "critic": critic}.items():
        for slot, weight in zip(state[name]["slots"].values(), expected.weights, strict=True):
            np.testing.assert_allclose(slot.weight, weight, atol=RATE / 1000)
    for slot, old, new in zip(state["generator"]["slots"].values(), start, generator.weights, strict=True):
        np.testing.assert_allclose(slot.average, AVERAGING * old + (1 - AVERAGING) * new, atol=RATE / 1000)
