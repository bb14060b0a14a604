"""The promises that `MaskedMORGAN` and `MORGAN` both keep on numeric tables."""

import pickle
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import polars
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.metrics import r2_score

import morgan
from morgan import MORGAN, MaskedMORGAN

SETTINGS = {MaskedMORGAN: {"n_steps": 300, "n_members": 2}, MORGAN: {"n_steps": 1200}}
INPUTS = ["a", "b"]


def make_table(n=400, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n))
    return pd.DataFrame({"a": a, "b": b, "y": a - 0.5 * b + 0.4 * rng.normal(size=n)})


TABLE = make_table()
QUERY = pd.DataFrame({"a": [0.0, 1.0, -1.0], "b": [0.5, 0.0, 0.0]})
TRUTH = np.array([-0.25, 1.0, -1.0])


@pytest.fixture(scope="module", params=SETTINGS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def fit(kind, seed):
    def fit(table, **changes):
        return kind(**SETTINGS[kind] | {"random_state": seed} | changes).fit(table[INPUTS], table["y"])

    return fit


@pytest.fixture(scope="module")
def model(fit):
    return fit(TABLE)


def test_it_learns_the_conditional(model):
    np.testing.assert_allclose(model.predict(QUERY), TRUTH, atol=0.2)
    low, high = model.predict_quantiles(QUERY, [0.05, 0.95])[..., 0].T
    np.testing.assert_allclose(high - low, 2 * 1.645 * 0.4, rtol=0.35)


def test_columns_match_by_name_and_labels_are_kept(model):
    messy = QUERY.assign(note=["p", "q", "r"])[["note", "b", "a"]].set_axis([7, 7, 2])
    before = messy.copy()
    answer = model.predict(messy)
    assert answer.index.tolist() == [7, 7, 2] and answer.name == "y"
    np.testing.assert_array_equal(answer, model.predict(QUERY))
    rows = model.complete(messy, 2, random_state=0)
    assert rows.index.tolist() == [(7, 0), (7, 1), (7, 0), (7, 1), (2, 0), (2, 1)]
    assert rows.note.tolist() == list("ppqqrr")
    np.testing.assert_array_equal(rows.y, model.complete(QUERY, 2, random_state=0).y)
    assert_frame_equal(messy, before)


def test_every_pattern_is_answered_and_known_cells_come_back_exactly(model):
    nan = np.nan
    query = pd.DataFrame([[0.0, nan, nan], [0.1, 1 / 3, 1e-9], [nan, nan, nan], [nan, 0.0, 0.7]], columns=TABLE.columns)
    rows = model.complete(query, 7, random_state=0).to_numpy().reshape(4, 7, 3)
    assert np.isfinite(rows).all()
    known = query.notna().to_numpy()
    for draw in rows.swapaxes(0, 1):
        np.testing.assert_array_equal(draw[known], query.to_numpy()[known])
    assert rows.std(1)[~known].min() > 0.05
    assert_frame_equal(model.complete(TABLE).droplevel("draw").rename_axis(None), TABLE)


def test_summarise_agrees_with_the_separate_methods(model):
    query = QUERY.set_axis([7, 7, 2])
    summary = model.summarise(query.assign(y=[np.nan, np.nan, -1.0]), level=0.8)
    assert list(summary) == ["y_mean", "y_lower", "y_upper", "confidence"] and summary.index.equals(query.index)
    expected = np.c_[model.predict(query), model.predict_quantiles(query, [0.1, 0.9])[..., 0], model.confidence(query)]
    np.testing.assert_allclose(summary[:2], expected[:2], atol=0.02)
    assert summary.iloc[2].isna().tolist() == [True, True, True, False]
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.summarise(query, 90)


def test_no_rows(model):
    assert model.sample(QUERY[:0], 5).shape == (0, 5, 1)
    assert model.predict(QUERY[:0]).shape == (0,)
    assert model.predict_quantiles(QUERY[:0], [0.5]).shape == (0, 1, 1)
    assert model.complete(QUERY[:0]).shape == (0, 3)
    assert model.generate(0).shape == (0, 3)
    assert model.confidence(QUERY[:0]).shape == (0,)


def test_a_row_alone_or_among_many(model):
    crowd = pd.concat([QUERY[:1], *[QUERY] * 3333])
    alone = model.sample(QUERY[:1], 3000, random_state=0).ravel()
    among = model.sample(crowd, 1, random_state=1)[1::3].ravel()
    assert stats.ks_2samp(alone, among).pvalue > 1e-3
    np.testing.assert_allclose(model.predict(crowd[:300]).iloc[0], model.predict(QUERY[:1]), atol=1e-5)


def test_refitting_equals_a_fresh_fit_and_leaves_global_state_alone(kind, fit, model):
    before = pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
    again = fit(make_table(50, seed=1), n_steps=5).set_params(**SETTINGS[kind]).fit(TABLE[INPUTS], TABLE["y"])
    np.testing.assert_array_equal(again.sample(QUERY, random_state=3), model.sample(QUERY, random_state=3))
    again.generate(3)
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before  # noqa: NPY002


def test_another_process_trains_and_loads_the_same_model(kind, model, tmp_path):
    model.save(tmp_path / "model")
    (tmp_path / "data").write_bytes(pickle.dumps((TABLE, QUERY)))
    script = """
import pickle, morgan, sklearn
table, query = pickle.load(open("data", "rb"))
loaded = morgan.load("model")
fresh = sklearn.clone(loaded).fit(table[["a", "b"]], table["y"])
pickle.dump([m.complete(query, 9, random_state=4) for m in (loaded, fresh)], open("out", "wb"))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    assert done.stdout == b""
    for rows in pickle.loads((tmp_path / "out").read_bytes()):
        assert_frame_equal(rows, model.complete(QUERY, 9, random_state=4), check_exact=True)


def test_units_do_not_matter(fit, model):
    rescaled = fit(TABLE.assign(y=1e6 * TABLE.y + 1e9, a=1e-6 * TABLE.a))
    answer = (rescaled.predict(QUERY.assign(a=1e-6 * QUERY.a)) - 1e9) / 1e6
    np.testing.assert_allclose(answer, model.predict(QUERY), atol=0.02)


@pytest.mark.filterwarnings("ignore:.*taken for an error")
@pytest.mark.parametrize("column", ["a", "y"])
def test_one_wild_outlier_does_not_spoil_other_rows(fit, column):
    table = TABLE.copy()
    table.loc[0, column] = 1e9
    np.testing.assert_allclose(fit(table).predict(QUERY), TRUTH, atol=0.25)


def test_constant_and_empty_columns_and_few_rows(kind, seed):
    table = TABLE[:20].assign(b=0.1, gap=np.nan)
    with pytest.warns(UserWarning, match="'gap' was left out.*empty"):
        model = kind(n_steps=100, random_state=seed).fit(table)
    rows = model.generate(50, random_state=0)
    assert (rows.b == 0.1).all() and rows.a.std() > 0.1
    with pytest.raises(ValueError, match="complete"):
        model.predict(QUERY)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (TABLE[INPUTS].replace(TABLE.a[3], np.inf), TABLE.y, "'a', row 3 is infinite"),
        (TABLE[INPUTS][:1], TABLE.y[:1], "at least 2 rows"),
        (TABLE[["a", "a"]], TABLE.y, "'a' is a duplicate"),
        (TABLE, TABLE.y, "'y' is a duplicate"),
        (TABLE[INPUTS], TABLE.y[:-1], "different lengths: 400 and 399"),
        (TABLE[INPUTS], TABLE.y[::-1], r"different orders.*y.loc\[X.index\]"),
        (TABLE[INPUTS][1:], TABLE.y[:-1].set_axis(range(2, 401)), "different indexes"),
        (np.zeros((5, 4097)), None, "limit of 4,096"),
        (np.zeros((1_000_001, 1)), None, "limit of 1,000,000"),
    ],
)
def test_bad_tables_name_the_cause(kind, X, y, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(X, y)


def test_bad_queries_name_the_cause(model):
    with pytest.raises(ValueError, match="'b' is missing. Did you mean 'B'"):
        model.predict(QUERY.rename(columns={"b": "B"}))
    with pytest.raises(ValueError, match="n_samples"):
        model.sample(QUERY, 0)
    with pytest.raises(ValueError, match="from 0 to 1"):
        model.predict_quantiles(QUERY, [5, 95])
    for call in (
        lambda: model.sample(QUERY, 10**9),
        lambda: model.complete(TABLE, 10**9),
        lambda: model.generate(10**9),
    ):
        with pytest.raises(ValueError, match="limit"):
            call()


def test_a_far_row_is_flagged(model):
    far = pd.DataFrame({"a": [0.0, 50.0], "b": [0.0, 0.0]})
    with pytest.warns(UserWarning) as caught:
        model.sample(far, 3)
    assert "1 of 2 rows lie outside the training range of ['a']" in str(caught[0].message)
    near, off = model.confidence(far)
    assert near > 0.5 and off == 0


@pytest.mark.parametrize("columns", [["a", "b", "y"], INPUTS, ["b", "y"]])
def test_confidence_is_uniform_on_fresh_rows(model, columns):
    shares = model.confidence(make_table(1000, seed=5)[columns])
    assert stats.kstest(shares, "uniform").statistic < 0.2  # Ranks among 400 rows alone can be 0.1 off.


def test_confidence_sees_a_broken_relation(model):
    assert model.confidence(pd.DataFrame({"a": [1.5], "b": [-1.0], "y": [-1.5]})) < 0.01


def test_an_interrupted_fit_or_save_loses_nothing(kind, model, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    path, expected = tmp_path / "model", model.predict(QUERY)
    model.save(path)
    monkeypatch.setattr("morgan.training.driver.Driver.run", interrupt)
    monkeypatch.setattr(np, "savez_compressed", lambda file, **_: interrupt(file.write(b"half")))
    for call in (lambda: model.fit(TABLE[["b"]], TABLE.a), lambda: model.save(path)):
        with pytest.raises(KeyboardInterrupt):
            call()
    assert list(tmp_path.iterdir()) == [path]
    for survivor in (model, morgan.load(path)):
        np.testing.assert_array_equal(survivor.predict(QUERY), expected)


def test_the_saved_model_holds_no_training_row(model):
    rows = model.schema_.encode(TABLE).matrix
    for array in (array for part in model.state_.values() for array in part.values() if array.shape[-1:] == (3,)):
        assert np.abs(array.reshape(-1, 1, 3) - rows).max(-1).min() > 1e-4


def test_other_frame_libraries_match_by_name(model):
    swapped = polars.DataFrame({"b": QUERY.b.tolist(), "note": ["p", None, "r"], "a": QUERY.a.tolist()})
    np.testing.assert_array_equal(model.predict(swapped), model.predict(QUERY))
    rows = model.complete(swapped, random_state=0)
    assert type(rows) is type(swapped)
    np.testing.assert_array_equal(np.asarray(rows["y"]), model.complete(QUERY, random_state=0).y)


def test_a_range_in_a_query_holds_its_draws(model):
    rows = model.complete(pd.DataFrame({"y": [">1.5"]}), 300, random_state=0)
    assert (rows.y > 1.5).all() and rows.a.mean() == pytest.approx(1.4, abs=0.5)
    assert model.chance(QUERY, {"y": ">0.4"}).round().tolist() == [0, 1, 0]


def test_score_passes_over_blanks(model):
    fresh = make_table(200, seed=3)
    gappy = fresh.y.where(fresh.index % 2 == 0)
    assert model.score(fresh[INPUTS], gappy) == pytest.approx(r2_score(fresh.y[::2], model.predict(fresh[::2])))
