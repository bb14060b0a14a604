import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import morgan
from morgan import MaskedMORGAN, metrics


def make_lab(n, seed):
    rng = np.random.default_rng(seed)
    kind = rng.choice(["None", "=1+1", "<b>"], n, p=[0.6, 0.3, 0.1])
    size = 5.0 * (kind == "=1+1") - 5.0 * (kind == "<b>") + rng.normal(size=n)
    return pd.DataFrame(
        {
            "size": size,
            "ash": np.maximum(rng.normal(size=n), 0),
            "count": rng.poisson(20, n),
            "titre": np.exp(2 * rng.normal(size=n)),
            "large": size > 2.5,
            "kind": kind,
        }
    )


@pytest.fixture(scope="module")
def lab(seed):
    table = make_lab(800, seed)
    table = table.mask(np.random.default_rng(1).random(table.shape) < 0.25)  # Few rows are left whole.
    table = table.assign(
        sample_id=range(800), note=[f"run {i} was fine" for i in range(800)], day=pd.date_range("2020", periods=800)
    )
    with pytest.warns(UserWarning) as caught:
        model = MaskedMORGAN(n_members=2, random_state=seed).fit(table.drop(columns="kind"), table.kind)
    assert [str(warning.message).split("'")[1] for warning in caught] == ["sample_id", "note", "day"]
    return model


def test_generated_columns_keep_their_nature(lab):
    rows = lab.generate(4000, random_state=0)
    assert rows.large.dtype == bool and (rows["count"] % 1 == 0).all()
    assert rows.ash.min() == 0 and (rows.ash == 0).mean() == pytest.approx(0.5, abs=0.1)
    assert rows.titre.min() >= 0
    np.testing.assert_allclose(np.log(rows.titre.quantile([0.25, 0.5, 0.9])), [-1.35, 0, 2.56], atol=0.5)
    np.testing.assert_allclose(
        rows.kind.value_counts(normalize=True), [0.6, 0.3, 0.1], atol=0.1
    )  # 600 labels, 2 members.
    np.testing.assert_allclose(rows.groupby("kind")["size"].mean()[["<b>", "None", "=1+1"]], [-5, 0, 5], atol=0.9)


def test_text_is_predicted_and_can_be_given(lab):
    fresh = make_lab(300, 2)
    assert (lab.predict(fresh) == fresh.kind).mean() > 0.95
    # The labels' sizes lie 5 apart, and only a third of the rows show both cells.
    sizes = lab.complete(pd.DataFrame({"kind": ["=1+1"]}), 500, random_state=0)["size"]
    assert sizes.median() == pytest.approx(5, abs=1)
    with pytest.raises(ValueError, match="'kind' is text"):
        lab.predict_quantiles(fresh, [0.5])


def test_an_unseen_category_is_named(lab):
    with pytest.raises(ValueError, match="'kind' has the category 'new'.*Leave the cell blank"):
        lab.complete(pd.DataFrame({"kind": ["new"]}))


def test_a_misspelt_column_is_pointed_out(lab):
    with pytest.warns(UserWarning, match="'titre' is absent.*Is 'Titre' misspelt"):
        lab.complete(pd.DataFrame({"Titre": [1.0]}))


def test_names_and_types_survive_saving_and_need_no_tensorflow(lab, tmp_path):
    lab.save(tmp_path / "m")
    assert_frame_equal(morgan.load(tmp_path / "m").generate(20, random_state=0), lab.generate(20, random_state=0))
    script = "import sys, morgan; morgan.load('m').generate(1); sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


def test_joint_draws_match_an_exact_gaussian_conditional(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(3000, 1))
    y = x * [1, -0.5] + rng.multivariate_normal([0, 0], [[0.25, 0.2], [0.2, 0.25]], 3000)
    model = MaskedMORGAN(random_state=seed).fit(x[:1500], y[:1500])
    draws = model.sample([[1.0]], 5000, random_state=0)[0]
    np.testing.assert_allclose(draws.mean(0), [1, -0.5], atol=0.125)  # A quarter of the noise.
    np.testing.assert_allclose(draws.std(0), 0.5, atol=0.06)
    assert np.corrcoef(draws.T)[0, 1] == pytest.approx(0.8, abs=0.08)
    assert metrics.coverage(model.sample(x[1500:], random_state=0), y[1500:]) == pytest.approx(0.9, abs=0.03)


def test_intervals_hold_when_training_rows_are_few(seed):
    held = []
    for table in range(12):
        rng = np.random.default_rng([seed, table])
        x = rng.normal(size=(530, 8))
        y = x[:, 0] + rng.normal(size=530)
        model = MaskedMORGAN(random_state=seed).fit(x[:30], y[:30])
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Thirty rows span only part of the range.
            held.append(metrics.coverage(model.sample(x[30:], random_state=0), y[30:]))
    # One table of 30 rows fixes its own coverage to about 0.05, so the mean of twelve is good to 0.015.
    assert np.mean(held) == pytest.approx(0.9, abs=0.06)


def test_a_table_of_text_alone(seed):
    first = np.random.default_rng(seed).choice(["a", "b"], 200)
    model = MaskedMORGAN(n_steps=100, n_members=1, random_state=seed).fit(
        pd.DataFrame({"p": first, "q": np.char.upper(first)})
    )
    rows = model.generate(500, random_state=0)
    assert (rows.p.str.upper() == rows.q).mean() > 0.9


def test_no_array_in_the_file_gives_back_a_row_with_a_label_of_its_own(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(80, 4)), columns=list("abcd")).assign(site=rng.choice(["A", "B"], 80))
    table.loc[0] = [1.5, -1.5, 1.5, -1.5, "Rare"]
    model = MaskedMORGAN(n_steps=50, n_members=1, random_state=seed).fit(table)
    row, typical = model.schema_.encode(table).matrix[0, :4], model.state_["typical"]
    for array in (
        array for part in model.state_.values() for array in part.values() if array.shape[-1:] in ((4,), (7,))
    ):
        assert np.abs(array[..., :4] - row).max(-1).min() > 0.1
    # A label's covariances with the numbers would hold its row, as would the sum of those of the other labels.
    covariances = typical["loadings"] @ typical["loadings"].mT
    np.testing.assert_allclose([covariances[:, 6, :4], covariances[:, 4:6, :4].sum(1)], 0, atol=1e-6)


def test_a_strong_correlation_is_learnt_from_a_hundred_rows(seed):
    found = []
    for table in range(3):
        rng = np.random.default_rng([seed, table])
        x = rng.normal(size=(100, 3))
        errors = rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 100)
        model = MaskedMORGAN(random_state=seed).fit(x, x[:, :2] * [1, -1] + errors)
        drawn = np.mean([np.corrcoef(draws.T)[0, 1] for draws in model.sample(x[:30], 500, random_state=0)])
        found.append(drawn - np.corrcoef(errors.T)[0, 1])
    assert np.mean(found) == pytest.approx(0, abs=0.07)


def test_calibration_keeps_nearly_equal_columns_together(seed):
    rng = np.random.default_rng(seed)
    x, u = rng.normal(size=(2, 100))
    table = pd.DataFrame({"x": x, "u": u, "v": u + 0.002 * rng.normal(size=100), "y": rng.normal(size=100)})
    model = MaskedMORGAN(random_state=seed).fit(table[["x", "u", "v"]], table.y)
    factors = model._pools["general"].samplers["local Gaussians"].scale.factors
    assert (factors[:, 1] == factors[:, 2]).all() and (factors != 1).any()
