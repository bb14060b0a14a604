"""`confidence`, which needs no trained network."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from threadpoolctl import threadpool_limits

from morgan.core import typicality
from morgan.core.mixture import Mixture
from morgan.masked.roles import FoldPlan
from morgan.schema.table import Schema


@pytest.fixture(autouse=True)
def one_thread():
    """As in the models."""
    with threadpool_limits(1):
        yield


def confidence_of(table, seed):
    schema, encoded = Schema.fit(table.drop(columns="y"), table.y)
    plan = FoldPlan.make(schema, encoded.matrix, None, 5, seed)
    rows, rng = encoded.matrix, np.random.default_rng(seed)
    model = typicality.fit(schema, rows, rows, plan.folds["general"], plan.replicates, rng)
    return lambda query: model.confidence(schema, schema.encode(query).matrix, plan.replicates)


@pytest.mark.parametrize(("n_rows", "n_labels"), [(100, 3), (100, 30), (400, 200), (2000, 200)])
def test_fresh_rows_are_uniform_and_outliers_are_not(n_rows, n_labels, seed):
    rng = np.random.default_rng(seed)
    codes, (a, b, error) = rng.integers(n_labels, size=n_rows + 2000), rng.normal(size=(3, n_rows + 2000))
    y = rng.normal(size=n_labels)[codes] + a + 0.3 * error
    table = pd.DataFrame({"kind": pd.Categorical(codes), "a": a, "b": b, "y": y})
    confidence, fresh = confidence_of(table[:n_rows], seed), table[n_rows:]
    fresh = fresh[fresh.kind.isin(table.kind[:n_rows])]
    for query in (fresh, fresh.drop(columns="y")):
        # Ranks among n rows stray from uniform by more than 2 / √n once in a thousand times.
        assert stats.kstest(confidence(query), "uniform").statistic < 2 / np.sqrt(min(n_rows, 250))
    assert np.median(confidence(fresh.assign(b=5))) < 0.03


def test_untested_levels_and_settings_score_below_every_tested_one(seed):
    settings = pd.DataFrame(itertools.product("abcd", [1, 5, 25], [4, 24]), columns=["agent", "dose", "hours"])
    table = pd.concat([settings[1:]] * 5, ignore_index=True).assign(y=np.random.default_rng(seed).normal(size=115))
    confidence = confidence_of(table, seed)
    untested = pd.concat([settings[:1], settings.assign(dose=12)])
    assert confidence(untested).max() < 0.01 < confidence(settings[1:]).min()


def test_eight_rows_are_not_all_perfectly_typical(seed):
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(8, 3)), columns=["a", "b", "y"])
    shares = confidence_of(table, seed)(table)
    assert shares.max() < 0.9 and len(set(shares)) > 2


def test_a_mixture_is_the_gaussian_that_it_states():
    rng = np.random.default_rng(0)
    mixture = Mixture(np.ones(1), rng.normal(size=(1, 5)), rng.normal(size=(1, 5, 2)), rng.uniform(0.1, 1, (1, 5)))
    mean, covariance = mixture.means[0], mixture.loadings[0] @ mixture.loadings[0].T + np.diag(mixture.noise[0])
    rows, known = rng.normal(size=(4, 5)), np.array([True, False, True, True, False])
    part = covariance[known][:, known]
    expected = stats.multivariate_normal(mean[known], part).logpdf(rows[:, known]) + 1.5 * np.log(2 * np.pi)
    np.testing.assert_allclose(mixture.log_densities(rows, known)[0][0], expected)
    completed = mean + (rows - mean)[:, known] @ np.linalg.solve(part, covariance[known])
    np.testing.assert_allclose(mixture.conditional_means(rows, known)[0], completed)
