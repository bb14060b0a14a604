"""A table with no noise is answered by a surface, closely and honestly, and the generators keep all other questions."""

import numpy as np
import pandas as pd
import pytest

import morgan
from morgan import metrics

INPUTS, OUTPUTS = ["a", "b", "kind"], ["wave", "echo"]


def simulate(n, seed, noise=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"a": rng.random(n), "b": rng.random(n), "kind": rng.choice(["p", "q"], n)})
    wave = np.sin(5 * table.a) * table.b + 0.3 * (table.kind == "q") + noise * rng.normal(size=n)
    return table.assign(wave=wave, echo=wave + np.square(table.b))


def fit(table, seed):
    return morgan.MaskedMORGAN(n_steps=400, random_state=seed).fit(table[INPUTS], table[OUTPUTS])


@pytest.fixture(scope="module")
def model(seed):
    return fit(simulate(300, seed), seed)


def test_a_simulator_is_followed_to_a_thousandth_and_its_intervals_hold(model):
    fresh = simulate(1000, 100)
    draws = model.sample(fresh[INPUTS], 100, random_state=0)
    assert model.drawn_by_["main"] == "surface and generators"
    assert np.median(np.abs(draws.mean(1) - fresh[OUTPUTS])) < 1e-3 * fresh.wave.std()
    assert 0.75 < metrics.coverage(draws, fresh[OUTPUTS]) < 0.995


@pytest.mark.filterwarnings("ignore:.*outside the training range")
def test_a_blank_input_or_a_far_one_still_gets_a_wide_interval(model):
    query = pd.DataFrame({"a": [0.5, np.nan, 2.5], "b": 0.8, "kind": "p"})
    inside, blank, far = np.ptp(model.predict_quantiles(query, [0.05, 0.95])[..., 0], axis=1)
    assert inside < 0.01 and blank > 0.8 and far > 0.8


def test_it_is_saved_whole_and_holds_no_row(model, seed, tmp_path):
    model.save(tmp_path / "model")
    query = simulate(20, 100)[INPUTS]
    np.testing.assert_array_equal(morgan.load(tmp_path / "model").predict(query), model.predict(query))
    rows = model.schema_.encode(simulate(300, seed)).matrix[:, :2]
    assert np.abs(rows[:, None] - model.state_["main_surface"]["centres"][:, :2]).max(2).min() > 1e-5


def test_a_noisy_table_gets_none(seed):
    assert fit(simulate(300, seed, noise=0.2), seed).drawn_by_["main"] == "generators"
