"""The estimators among scikit-learn's tools."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import GroupKFold, cross_val_score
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
    reasons = {}
    if isinstance(estimator, MORGAN):
        reasons["check_dtype_object"] = "A cell that is not a number is a ValueError naming the cell, not a TypeError."
        reasons["check_regressors_train"] = "Twenty steps do not learn; test_contract.py checks that MORGAN does."
        reasons["check_estimators_nan_inf"] = "MORGAN refuses NaN in training, but in a query NaN means unknown."
    return reasons


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=exceptions)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipeline_in_parallel_cross_validation(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 2))
    pipeline = make_pipeline(StandardScaler(), MaskedMORGAN(n_steps=100, n_members=1, random_state=seed))
    assert cross_val_score(pipeline, x, x[:, 0] + 0.1 * rng.normal(size=200), cv=2, n_jobs=2).min() > 0.9


def test_cross_validation_of_text_with_blanks_and_routed_groups(seed, monkeypatch):
    x = np.random.default_rng(seed).normal(size=(200, 1))
    y, groups, seen = (
        pd.Series(np.where(x[:, 0] > 0, "up", "down")).mask(np.arange(200) % 9 == 0),
        np.arange(200) // 4,
        [],
    )
    train = MaskedMORGAN._train
    monkeypatch.setattr(MaskedMORGAN, "_train", lambda *arguments: seen.append(arguments[3]) or train(*arguments))
    with sklearn.config_context(enable_metadata_routing=True):
        model = MaskedMORGAN(n_steps=100, n_members=1, random_state=seed).set_fit_request(groups=True)
        scores = cross_val_score(model, x, y, cv=GroupKFold(2), params={"groups": groups})
    assert scores.min() > 0.85 and [len(own) for own in seen] == [100, 100]


def test_tags_say_which_models_take_text():
    assert [sklearn.utils.get_tags(model).input_tags.string for model in ESTIMATORS] == [True, True, False]
    assert [sklearn.utils.get_tags(model).input_tags.categorical for model in ESTIMATORS] == [True, True, False]


def test_a_subclass_may_have_any_parameter():
    class Threaded(GPR):
        def __init__(self, n_jobs=-1):
            self.n_jobs = n_jobs

    x = np.linspace(0, 1, 10)[:, None]
    assert Threaded().fit(x, x[:, 0]).score(x, x[:, 0]) > 0.99
