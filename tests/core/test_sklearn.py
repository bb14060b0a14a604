"""The estimators among scikit-learn's tools."""

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from morgan import GPR, MORGAN, MaskedMORGAN

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ESTIMATORS = [
    GPR(),
    MaskedMORGAN(n_steps=50, n_members=1, critic_weight=0.0),
    MORGAN(n_steps=20, n_critic=1, tolerance=np.inf, search="algorithm-1", n_iterations=2, width=8),
]


def exceptions(estimator):
    reasons = {"check_dtype_object": "A cell that is not a number is a ValueError naming the cell, not a TypeError."}
    if isinstance(estimator, MORGAN):
        reasons["check_regressors_train"] = "Twenty steps do not learn; test_contract.py checks that MORGAN does."
        reasons["check_estimators_nan_inf"] = "MORGAN refuses NaN in training, but in a query NaN means unknown."
    return reasons


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=exceptions)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipeline_in_parallel_cross_validation():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2))
    pipeline = make_pipeline(StandardScaler(), MaskedMORGAN(n_steps=100, n_members=1, random_state=0))
    assert cross_val_score(pipeline, x, x[:, 0] + 0.1 * rng.normal(size=200), cv=2, n_jobs=2).min() > 0.9
