"""Ranges in training tables and in queries, `chance`, bounds, and exact relations."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import morgan
from morgan import MaskedMORGAN

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the training range")
LIMIT = 0.02


def log_median(temp):
    return -4.3 + 0.05 * (temp - 50)


def impurities(rng, n):
    temp = rng.uniform(20, 80, n)
    impurity = np.exp(log_median(temp) + 0.3 * rng.normal(size=n))
    return temp, impurity, np.where(impurity < LIMIT, f"<{LIMIT}", impurity.astype(str))


def test_an_output_that_is_mostly_below_its_limit(seed):
    temp, impurity, cells = impurities(np.random.default_rng(seed), 400)
    model = MaskedMORGAN(n_members=3, random_state=seed).fit(pd.DataFrame({"temp": temp}), cells)
    query = pd.DataFrame({"temp": np.linspace(22, 78, 29)})
    below = stats.norm.cdf(np.log(LIMIT), log_median(query.temp), 0.3)
    ratios = model.predict(query) / np.exp(log_median(query.temp) + 0.3**2 / 2)
    assert np.mean(impurity < LIMIT) > 0.5 and "given as ranges" in model.describe().iloc[1, 1]
    assert np.abs(model.chance(query, {"y": f"<{LIMIT}"}) - below).mean() < 0.05
    assert ratios[query.temp > 62].mean() == pytest.approx(1, abs=0.12)
    assert ratios.between(1 / 3, 3).all()  # Even where no cell was a number.


def test_an_input_that_is_mostly_below_its_limit(seed):
    rng = np.random.default_rng(seed)
    _, impurity, cells = impurities(rng, 400)
    y = np.log(impurity) + 0.2 * rng.normal(size=400)
    model = MaskedMORGAN(n_members=3, random_state=seed).fit(pd.DataFrame({"impurity": cells}), y)
    draws = model.sample(pd.DataFrame({"impurity": [f"<{LIMIT}", "0.04"]}), 2000, random_state=0)[..., 0]
    np.testing.assert_allclose(draws.mean(1), [y[impurity < LIMIT].mean(), np.log(0.04)], atol=0.25)
    np.testing.assert_allclose(draws.std(1), [y[impurity < LIMIT].std(), 0.2], rtol=0.45)


def gaussians(rng, n):
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "u": 0.8 * x + 0.6 * rng.normal(size=n), "v": 0.6 * x + 0.8 * rng.normal(size=n)})


@pytest.fixture(scope="module")
def gaussian(seed):
    table = gaussians(np.random.default_rng(seed), 2000)
    return MaskedMORGAN(n_members=2, random_state=seed).fit(table[["x"]], table[["u", "v"]])


@pytest.mark.parametrize(("low", "high"), [(1, np.inf), (0.499, 0.501), (-np.inf, -2)])
def test_a_range_conditions_the_draws(gaussian, low, high):
    truth = gaussians(np.random.default_rng(1), 2_000_000).query("@low < u <= @high")
    rows = gaussian.complete(pd.DataFrame({"u": [pd.Interval(low, high)]}), 2000, random_state=0)
    assert rows.u.between(low, high).all() and rows.u.nunique() > 1000
    # The sampling itself is tested exactly elsewhere. Here the model's own error in a tail is up to a third.
    np.testing.assert_allclose(*(table[["x", "u"]].agg(["mean", "std"]) for table in (rows, truth)), atol=0.6)


def test_a_range_beyond_every_draw_is_still_met(gaussian):
    with pytest.warns(UserWarning, match=r"outside the training range of \['u'\]"):
        rows = gaussian.complete(pd.DataFrame({"x": [0.0], "u": [">9"]}), 100, random_state=0)
    assert (rows.u > 9).all() and rows.u.max() < 10 and gaussian.confidence(pd.DataFrame({"u": [">9"]})) == 0


def test_summaries_of_ranges_are_repeatable_in_any_company(gaussian):
    query = pd.DataFrame({"x": ["0..1", "0.5", "<-1"]})
    np.testing.assert_allclose(gaussian.predict(query)[:1], gaussian.predict(query[:1]), atol=1e-4)
    np.testing.assert_allclose(gaussian.predict(query).u, 0.8 * np.array([0.46, 0.5, -1.53]), atol=0.15)


def test_chance_is_calibrated_on_fresh_rows(gaussian):
    fresh = gaussians(np.random.default_rng(2), 3000)
    stated, met = gaussian.chance(fresh[["x"]], {"u": ">0", "v": (-1, 1)}), (fresh.u > 0) & fresh.v.between(-1, 1)
    fifths = pd.DataFrame({"stated": stated, "met": met}).groupby(pd.qcut(stated, 5)).mean()
    np.testing.assert_allclose(fifths.stated, fifths.met, atol=0.09)


def test_chance_of_given_cells_and_bad_conditions(gaussian):
    query = pd.DataFrame({"x": [0.0, 0.0, 0.0], "u": [1.0, -1.0, ">0.5"]})
    assert gaussian.chance(query, {"u": ">0"}).tolist() == [1, 0, 1]
    for conditions, message in [
        ({"U": ">0"}, "Did you mean 'u'"),
        ({"u": "big"}, "should be such as"),
        ({"u": "2..1"}, "runs backwards"),
        ({"u": 1}, "never exactly 1"),
        ({}, "should be such as"),
    ]:
        with pytest.raises(ValueError, match=message):
            gaussian.chance(query, conditions)


SHARES = ["a", "b", "c"]


@pytest.fixture(scope="module")
def mixes(seed, tmp_path_factory):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet([2, 1, 1], 300) * (rng.random((300, 3)) < [1, 1, 0.7])
    X = pd.DataFrame(100 * shares / shares.sum(1, keepdims=True), columns=SHARES)
    y = pd.Series(np.minimum(40 + X.a, 99) - rng.exponential(3, 300), name="yield")
    path = tmp_path_factory.mktemp("mixes") / "model"
    MaskedMORGAN(bounds={"yield": (0, 100)}, n_members=2, random_state=seed).fit(X, y).save(path)
    return morgan.load(path)


def test_every_draw_keeps_the_sum_and_the_bounds(mixes):
    assert mixes.relations_ == ["a + b + c = 100"] and "always a + b + c = 100" in mixes.describe().iloc[2, 1]
    assert mixes.bounds == {"yield": (0, 100)}
    query = pd.DataFrame({"a": [None, 99.5, 20, "<30"], "b": [None, None, 30, ">50"], "yield": [90, None, None, None]})
    for rows in (mixes.generate(2000, random_state=0), mixes.complete(query, 500, random_state=0)):
        np.testing.assert_allclose(rows[SHARES].sum(axis=1), 100, atol=1e-8)
        assert rows[SHARES].min(axis=None) >= 0 and rows["yield"].between(0, 100).all()
    assert (rows.loc[3].a < 30).all() and (rows.loc[3].b > 50).all() and (rows.loc[1].a == 99.5).all()
    assert (mixes.generate(2000, random_state=0).c == 0).mean() == pytest.approx(0.3, abs=0.12)


@pytest.mark.parametrize("cells", [{"a": 50, "b": 30, "c": 30}, {"a": 80, "b": 30}, {"a": ">60", "b": ">60"}])
def test_a_query_that_breaks_the_sum_is_flagged(mixes, cells):
    with pytest.warns(UserWarning, match=r"1 of 1 rows break the relation a \+ b \+ c = 100"):
        rows = mixes.complete(pd.DataFrame([cells]), 20, random_state=0)
    assert rows.min(axis=None) >= 0


def test_a_range_outside_the_bounds_is_refused(mixes):
    with pytest.raises(ValueError, match="'yield'.*allows no value: its draws keep from 0 to 100"):
        mixes.complete(pd.DataFrame({"yield": [">100"]}))


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ({"Y": (0, 1)}, "Did you mean 'y'"),
        ({"y": (1, 0)}, "should be such as"),
        ({"kind": (0, 1)}, "holds labels"),
        ({"y": "0..1"}, "same units"),
        ((0, 1), "should be such as"),
    ],
)
def test_bad_bounds_name_the_cause(bounds, message):
    with pytest.raises(ValueError, match=message):
        MaskedMORGAN(bounds=bounds).fit(pd.DataFrame({"kind": list("ab") * 5, "y": np.arange(10.0) * 7}))
