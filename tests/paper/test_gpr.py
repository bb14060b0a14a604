import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from morgan import GPR
from morgan.paper import gpr


@pytest.mark.parametrize("shared", [False, True])
def test_quantiles_of_two_outputs_in_user_units(shared, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(-2, 2, 300), "side": rng.choice(["l", "r"], 300)})
    y = np.c_[X.x + (X.side == "r"), -X.x] + 0.2 * rng.normal(size=(300, 2))
    model = GPR(shared_kernel=shared).fit(X, 100 * y)
    quantiles = model.predict_quantiles(pd.DataFrame({"x": [1.0], "side": ["r"]}), [0.05, 0.5, 0.95])
    np.testing.assert_allclose(quantiles[0], [[167, -133], [200, -100], [233, -67]], atol=15)


def test_what_gpr_cannot_do():
    x = np.arange(12.0)[:, None]
    with pytest.raises(ValueError, match="numeric outputs only"):
        GPR().fit(x, list("ab") * 6)
    with pytest.raises(ValueError, match="'x0' has missing cells"):
        GPR().fit(np.where(x == 3, np.nan, x), x[:, 0])


@pytest.mark.filterwarnings("ignore:.*outside the training range")
@pytest.mark.parametrize("n_inputs", [35, 100])
def test_a_linear_response_of_many_inputs(n_inputs, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(500, n_inputs))
    y = x @ rng.choice([-1, 1], n_inputs) + 0.5 * rng.normal(size=500)  # So that no seed makes the signal weak.
    assert GPR().fit(x[:300], y[:300]).score(x[300:], y[300:]) > 0.9


def test_it_says_when_it_subsamples_or_extrapolates():
    x = np.linspace(0, 1, 30)[:, None]
    with pytest.warns(UserWarning, match="a random 20 of the 30 rows"):
        model = GPR(n_rows=20, random_state=0).fit(x, x[:, 0])
    with pytest.warns(UserWarning, match="1 of 2 rows lie outside the training range"):
        assert model.chance([[0.2], [1.3]], {"y": ">0.5"}).tolist() == [0, 1]


def test_the_optimiser_is_restarted_until_it_converges_and_says_if_it_did_not(monkeypatch):
    x = np.random.default_rng(0).normal(size=(60, 3))
    y = np.sin(2 * x[:, 0]) + 0.1 * np.random.default_rng(1).normal(size=60)
    best = GPR().fit(x, y).processes_[0].log_likelihood()
    monkeypatch.setattr(gpr, "_EVALUATIONS_IN_A_RUN", 12)
    assert GPR().fit(x, y).processes_[0].log_likelihood() == pytest.approx(best, abs=1)
    monkeypatch.setattr(gpr, "_MOST_RUNS", 1)
    with pytest.warns(ConvergenceWarning, match="still rising"):
        assert GPR().fit(x, y).processes_[0].log_likelihood() < best - 1
