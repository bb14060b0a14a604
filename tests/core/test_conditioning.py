"""Drawing inside ranges, and summarising draws, with an exact Gaussian in the place of a trained model."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from morgan.core import conditioning, summaries
from morgan.core.answering import Answerer
from morgan.schema import ranges
from morgan.schema.columns import Number
from morgan.schema.scales import Scale
from morgan.schema.table import Schema

NAMES = ["x", "u", "v"]
COVARIANCE = np.array([[1, 0.8, 0.6], [0.8, 1, 0.48], [0.6, 0.48, 1]])
SCHEMA = Schema(NAMES, NAMES, [Number(name, Scale(0, 1), -4, 4) for name in NAMES], [], 0, False, True)
TRUTH = pd.DataFrame(np.random.default_rng(0).multivariate_normal([0] * 3, COVARIANCE, 2_000_000), columns=NAMES)


def exact_draws(matrix, wanted, n_samples, source):
    known = ~np.isnan(matrix[0])
    slopes = np.linalg.solve(COVARIANCE[known][:, known], COVARIANCE[known][:, wanted])
    root = np.linalg.cholesky(COVARIANCE[wanted][:, wanted] - COVARIANCE[wanted][:, known] @ slopes)
    return (matrix[:, known] @ slopes).T[:, None] + np.tensordot(root, source(len(wanted), n_samples, len(matrix)), 1)


@pytest.mark.parametrize(
    "cells",
    [
        {"u": ">1"},
        {"u": "0.49..0.51"},
        {"u": ">=3.3"},
        {"u": ">1", "v": "<0"},
        {"x": "0..1", "v": ">2"},
        {"x": ">0", "u": ">2.5", "v": "<1"},
    ],
)
def test_draws_match_rejection_sampling(cells):
    query, truth = SCHEMA.encode(pd.DataFrame([cells])), TRUTH
    drawn = pd.DataFrame(
        np.vstack(Answerer(exact_draws, SCHEMA, np.arange(3)).draws(query, 4000, np.random.default_rng(0))).T,
        columns=NAMES,
    )
    for name, cell in cells.items():
        truth = truth[truth[name].between(*ranges.bounds(cell, name))]
        assert drawn[name].between(*ranges.bounds(cell, name)).all() and drawn[name].nunique() > 3500
    np.testing.assert_allclose(drawn.agg(["mean", "std"]), truth.agg(["mean", "std"]), atol=0.08)


def test_single_draws_of_many_rows_are_conditioned_too():
    query = SCHEMA.encode(pd.DataFrame([{"u": ">1", "v": "<0"}] * 400))
    x = Answerer(exact_draws, SCHEMA, np.array([0])).draws(query, 1, np.random.default_rng(0))[0]
    assert x.mean() == pytest.approx(TRUTH.query("u > 1 and v < 0").x.mean(), abs=0.12)


@pytest.mark.parametrize(("low", "high"), [(-1, 2), (8, np.inf), (-np.inf, -30), (5, 5.001)])
def test_truncated_normal_matches_scipy(low, high):
    levels = np.array([[0.01], [0.5], [0.9]])
    values, log_chance = conditioning.truncated_normal(np.array([[low], [high]], float), levels)
    np.testing.assert_allclose(values, stats.truncnorm.ppf(levels, low, high), rtol=1e-7)
    np.testing.assert_allclose(stats.norm.logpdf(values) - log_chance, stats.truncnorm.logpdf(values, low, high))


def test_a_mean_that_rare_draws_carry_is_taken_from_more_of_them():
    query = SCHEMA.encode(pd.DataFrame({"x": [3.0, 1.0, 0.5]}))
    ask = Answerer(exact_draws, SCHEMA, np.array([1, 2]))
    means = ask.summaries(query, summaries.mean, combine=lambda _, draws: [1.0 * (draws[0] + draws[1] > 3)])[0]
    np.testing.assert_allclose(means, stats.norm.sf(3, 1.4 * query.matrix[:, 0], 1), rtol=0.04)
