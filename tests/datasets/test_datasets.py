import numpy as np
import pooch
import pytest
from scipy import stats

from morgan import datasets


@pytest.mark.parametrize(("noise", "hole"), [(0.2, 0.6), (0.4, 0.2)])
def test_the_annulus_is_uniform(noise, hole):
    table = datasets.SYNTHETIC["annulus"].generate(5000, noise=noise, random_state=0)
    assert stats.kstest(table.x**2 + table.y**2, stats.uniform(hole**2, 1 - hole**2).cdf).pvalue > 1e-3
    assert stats.kstest(np.arctan2(table.y, table.x), stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 1e-3


def test_the_helix_conditional_gives_back_its_definition():
    table = datasets.SYNTHETIC["helix"].generate(5000, random_state=0)
    np.testing.assert_allclose(np.cos(table.h), table.x, atol=1e-9)
    assert stats.kstest(table.h, stats.uniform(0, 20).cdf).pvalue > 1e-3
    assert stats.kstest(table.y - np.sin(table.h), stats.norm(0, 0.2).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("name", "x", "mean", "spread"),
    [
        ("sine", [1], np.sin(1), 0.2),
        ("heteroscedastic", [np.e * np.tan(0.1)], 0.4087, 0.1374),
        ("lines", [0.5], -0.0545, 0.3127),
        ("distance", [3, 4], 5, 0),
    ],
)
def test_true_conditionals(name, x, mean, spread):
    draws = datasets.SYNTHETIC[name].sample([x], 40_000, random_state=0)
    assert (draws.mean(), draws.std()) == pytest.approx((mean, spread), abs=0.005)


@pytest.mark.parametrize(("name", "x"), [("sine", 1), ("heteroscedastic", 0.5), ("annulus", 0), ("lines", 0.8)])
def test_noise_scales_each_set_s_scatter(name, x):
    data = datasets.SYNTHETIC[name]
    none, usual, double = (data.sample([[x]], 100, noise=noise, random_state=0) for noise in (0, 0.2, 0.4))
    assert np.abs(usual - none).mean() > 0.01
    np.testing.assert_allclose(double - none, 2 * (usual - none), atol=1e-9)


@pytest.mark.parametrize("name", datasets.SYNTHETIC)
def test_noise_acts_or_is_refused(name):
    data = datasets.SYNTHETIC[name]
    if name == "distance":
        with pytest.raises(ValueError, match="has no noise"):
            data.generate(noise=0.4)
    else:
        assert not data.generate(noise=0.4, random_state=0).equals(data.generate(random_state=0))
    with pytest.raises(ValueError, match="noise"):
        data.sample(np.zeros((1, len(data.columns) - 1)), noise=0.6 if name == "annulus" else -1)


def test_a_spiral_is_fixed_by_its_start():
    table = datasets.spirals(200, random_state=0)
    np.testing.assert_allclose(datasets.continue_spirals(table.iloc[:, :20]), table, atol=1e-9)


def test_silver_is_read_by_header(silver_file):
    table = datasets.silver(path=silver_file)
    assert len(table) == 120 and len(datasets.silver("proliferation", silver_file)) == 80
    ions = table.query("agent == 'Ag+' and hours == 72")
    assert ions.groupby("dose").viability.mean().to_dict() == pytest.approx({0.25: 100, 25: 40}, abs=8)


def test_the_second_eye(eye_file):
    table = datasets.eyes(eye_file)
    assert table.x2.equals(table.y1) and table.y2.equals(table.x1) and len(table) == 60


def test_a_missing_or_altered_file_is_never_substituted(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setenv("MORGAN_DATA", str(tmp_path))
    monkeypatch.setattr(pooch, "retrieve", offline)
    with pytest.raises(datasets.MissingDataError, match="Save https.*MORGAN_DATA"):
        datasets.eyes()
    (tmp_path / "eyedata.csv").write_text("1,2\n")
    with pytest.raises(ValueError, match="differs from the published file"):
        datasets.eyes()
