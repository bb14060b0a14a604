"""At the edges of the data: beyond it, in its gaps, with replicates, and among its rare values."""

import numpy as np
import pandas as pd
import pytest

import morgan
from morgan import MaskedMORGAN, metrics

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the training range")


def fit(X, y, seed, **settings):
    return MaskedMORGAN(**{"n_members": 3, "random_state": seed} | settings).fit(X, y)


def widths(model, X):
    return np.diff(model.predict_quantiles(X, [0.05, 0.95])[..., 0]).ravel()


def test_far_past_a_skewed_input_the_interval_widens_and_holds(seed):
    rng = np.random.default_rng(seed)
    x = np.exp(2.5 + rng.normal(size=300))
    model = fit(pd.DataFrame({"x": x}), 2 * x + 3 * rng.normal(size=300), seed)
    query = pd.DataFrame({"x": [np.median(x), *(x.max() * np.array([1.5, 3, 5, 100]))]})
    with pytest.warns(UserWarning, match="4 of 5 rows lie outside"):
        answer = model.summarise(query)
    assert (np.diff(answer.y_upper - answer.y_lower) > 0).all()
    assert ((answer.y_lower < answer.y_mean) & (answer.y_mean < answer.y_upper)).all()
    assert ((answer.y_lower < 2 * query.x) & (2 * query.x < answer.y_upper))[:3].all()


def test_between_two_clusters_the_interval_widens_however_many_other_inputs_matter(seed):
    rng = np.random.default_rng(seed)

    def measure(x):
        others = rng.uniform(-1, 1, (len(x), 4))
        return np.c_[x, others], np.sin(x) + others.sum(1) + 0.1 * rng.normal(size=len(x))

    model = fit(*measure(np.r_[rng.uniform(-3, -2, 150), rng.uniform(2, 3, 150)]), seed)
    inside, between = widths(model, [[2.5, 0, 0, 0, 0], [0, 0, 0, 0, 0]])
    X, y = measure(np.linspace(-1.5, 1.5, 200))
    assert inside < 0.8 and between > 3 * inside and metrics.coverage(model.sample(X, 199, random_state=0), y) > 0.8


def test_off_a_line_that_two_inputs_follow_the_interval_widens(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (300, 1)) + 0.05 * rng.normal(size=(300, 2))
    model = fit(X, X.sum(1) + 0.05 * rng.normal(size=300), seed)
    on, off = widths(model, [[0.5, 0.5], [0.5, -0.5]])
    assert off > 5 * on


def specimens(rng, n, replicates):
    X = pd.DataFrame(rng.normal(size=(n, 4)).round(3), columns=list("abcd"))
    truth = X.a + np.sin(2 * X.b) + 0.5 * rng.normal(size=n)
    return X.loc[X.index.repeat(replicates)].reset_index(drop=True), np.repeat(truth, replicates).to_numpy()


def test_intervals_hold_at_tested_settings_and_at_new_ones(seed):
    held = []
    for table, replicates in enumerate([3, 3, 5]):
        rng = np.random.default_rng([seed, table])
        (X, truth), (new, new_truth) = specimens(rng, 40, replicates), specimens(rng, 500, 1)
        model = MaskedMORGAN(random_state=seed).fit(X, truth + 0.15 * rng.normal(size=len(X)))
        again = X.loc[X.index.repeat(5)], np.repeat(truth, 5)
        held.append(
            [
                metrics.coverage(model.sample(query, 199, random_state=0), mean + 0.15 * rng.normal(size=len(mean)))
                for query, mean in (again, (new, new_truth))
            ]
        )
    # Forty specimens fix a table's own coverage to about 0.05, so the mean of three is good to 0.03.
    np.testing.assert_allclose(np.mean(held, axis=0), 0.9, atol=0.085)


def labelled(rng, n):
    X = pd.DataFrame({"x": rng.uniform(0, 4, n), "kind": rng.choice(["a", "b", "c"], n)})
    return X, (X.x + 0.3 * rng.normal(size=n)).rename("y")


def test_a_label_with_two_large_values_is_learnt(seed):
    X, y = labelled(np.random.default_rng(seed), 600)
    X.loc[X.kind == "c", "kind"] = "a"
    X.loc[:1, "kind"], y[:2] = "rare", [31.5, 30.4]
    model = fit(X, y, seed)
    answer = model.predict(pd.DataFrame({"x": 2.0, "kind": ["rare", "a", "b"]}))
    np.testing.assert_allclose(answer, [31, 2, 2], rtol=0.1)
    rows = model.generate(30_000, random_state=0)
    assert (rows.y > 20).equals(rows.kind == "rare")


def test_rare_large_values_keep_their_probability_and_their_share_of_the_mean(seed):
    X, y = labelled(np.random.default_rng(seed), 1000)
    rows = X.x.sort_values().index[[100, 500, 900]]  # Spread out, so that no input explains them.
    y[rows], X.loc[rows, "kind"] = 1000.0, ["a", "b", "c"]
    model, query = fit(X, y, seed), pd.DataFrame({"x": [1.0, 3.0], "kind": "a"})
    np.testing.assert_allclose(model.chance(query, {"y": ">500"}), 0.003, rtol=0.1)
    np.testing.assert_allclose(model.predict(query), query.x + 3, atol=0.3)
    np.testing.assert_allclose(model.predict_quantiles(query, [0.5])[:, 0, 0], query.x, atol=0.15)


@pytest.mark.parametrize("others", [0, 1])
def test_one_hit_among_thirty_is_kept_where_it_happened(others, seed):
    rng = np.random.default_rng(seed)
    X, y = labelled(rng, 30)
    y *= others
    y[7] = 80.0
    model = fit(X, y, seed)
    answers = model.predict(X)
    assert answers[7] > 50 and answers.drop(7).median() < 4


@pytest.mark.parametrize("factor", [10, 1000])
def test_one_mistyped_cell_does_not_spoil_other_rows(factor, seed):
    rng = np.random.default_rng(seed)
    (X, y), (fresh, _) = labelled(rng, 300), labelled(rng, 300)
    y[X.x.idxmax()] *= factor
    with pytest.warns(UserWarning, match="taken for an error") if factor > 100 else np.errstate():
        model = fit(X, y, seed)
    assert np.quantile(np.abs(model.predict(fresh) - fresh.x), 0.95) < 0.3


def test_predict_is_the_mean_of_the_draws_for_rare_events(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=2000)})
    y = pd.DataFrame({"event": rng.random(2000) < 0.02, "amount": rng.exponential(10, 2000)}, dtype=float)
    y["amount"] *= rng.random(2000) < 0.1
    model, query = fit(X, y, seed, n_steps=600), pd.DataFrame({"x": [-1.0, 0.0, 1.0]})
    draws = model.sample(query, 1_000_000, random_state=0)
    np.testing.assert_allclose(model.predict(query), draws.mean(1), rtol=0.05)
    np.testing.assert_allclose(model.predict(query[1:2]), model.predict(query)[1:2], rtol=1e-6)
    top = model.predict_quantiles(query, [0.999])[:, 0, 1]
    # Draws may tie with a quantile, so a thousandth lies between the share above it and the share at or above it.
    assert ((draws[..., 1] > top[:, None] + 1e-3).mean(1) < 0.0014).all()
    assert ((draws[..., 1] >= top[:, None] - 1e-3).mean(1) > 0.0006).all()
    with pytest.raises(ValueError, match="from 0.001 to 0.999"):
        model.predict_quantiles(query, [0.9999])


def test_a_declared_but_untried_label_is_answered_with_caution(seed, tmp_path):
    X, y = labelled(np.random.default_rng(seed), 300)
    X["kind"] = pd.Categorical(X.kind, ["c", "b", "a", "new"], ordered=True)
    fit(X, y, seed).save(tmp_path / "model")
    model, query = morgan.load(tmp_path / "model"), pd.DataFrame({"x": 2.0, "kind": ["a", "new"]})
    tried, untried = widths(model, query)
    assert untried > 1.5 * tried and model.confidence(query).round(1).tolist()[1] == 0
    assert model.generate(5).kind.dtype == model.complete(X[:3].assign(x=np.nan)).kind.dtype == X.kind.dtype
    with pytest.raises(ValueError, match="category 'nwe'"):
        model.predict(query.assign(kind="nwe"))
