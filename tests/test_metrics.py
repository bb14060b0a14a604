import numpy as np
import pandas as pd
import pytest

from morgan import metrics

rng = np.random.default_rng(0)


def test_energy_score_by_hand():
    # The misses are 0 and 5, and the two draws are 5 apart.
    assert metrics.energy_score([[[0, 0], [3, 4]]], [[0, 0]]) == pytest.approx(0)
    assert metrics.energy_score([[[1], [2], [4]]], [0]) == pytest.approx(7 / 3 - 1)


def test_energy_score_is_the_gaussian_crps_even_with_few_draws():
    expected = (np.sqrt(2) - 1) / np.sqrt(np.pi)
    assert metrics.energy_score(rng.normal(size=(20_000, 3, 1)), np.zeros(20_000)) == pytest.approx(expected, abs=0.006)


def test_wasserstein_is_the_shift_and_skips_unreached_draws():
    truth = rng.normal(size=(2, 50, 1))
    assert metrics.conditional_wasserstein(truth + np.array([1, 2])[:, None, None], truth) == pytest.approx(1.5)
    assert metrics.conditional_wasserstein([[[2], [np.nan]], [[np.nan], [np.nan]]], np.zeros((2, 2, 1))) == 2


@pytest.mark.parametrize(("spread", "expected"), [(1, 0.9), (0.5, 0.61)])
def test_coverage(spread, expected):
    share = metrics.coverage(spread * rng.normal(size=(20_000, 39, 1)), rng.normal(size=20_000))
    assert share == pytest.approx(expected, abs=0.015)


def test_equation_6():
    # Three points wholly below three others: 2 of the 20 orderings are as extreme.
    real = [[0, 1], [0.005, 2], [0, 3], [1, 0], [5, 0]]
    generated = [[0, 4], [0, 5], [-0.005, 6], [0.02, 0], [1, 0]]
    assert metrics.mean_ks_pvalue(real, generated, [0, 1, 5]) == pytest.approx((0.1 + 1) / 2)


def test_equation_7():
    real = pd.DataFrame({"dose": [1, 1, 1, 2, 2], "r": [1, 2, 3, 1, 4]})
    generated = real.assign(r=[4, 5, 6, 2, 3])
    assert metrics.mean_mannwhitney_pvalue(real, generated, by=["dose"], response="r") == pytest.approx((0.1 + 1) / 2)


def test_coverage_refuses_too_few_draws():
    with pytest.raises(ValueError, match="level 0.99 needs at least 199 draws, not 6"):
        metrics.coverage(rng.normal(size=(50, 6, 1)), rng.normal(size=50), level=0.99)
    assert metrics.coverage(np.arange(19.0).reshape(1, 19, 1), [0.5]) == 1
