import numpy as np
import pandas as pd
import pytest

from morgan import metrics
from morgan.analysis.outcomes import LabelOutcome, NumberOutcome

RNG = np.random.default_rng(0)
VALUES, DRAWS, ROWS = RNG.normal(size=3000), RNG.normal(size=(3000, 100)), np.arange(3000)


def test_exact_values_get_the_published_scores():
    outcome = NumberOutcome(pd.Series(VALUES))
    assert outcome.losses(DRAWS, ROWS).mean() == pytest.approx(metrics.energy_score(DRAWS[..., None], VALUES))
    assert outcome.coverage(DRAWS, ROWS) == pytest.approx(metrics.coverage(DRAWS[..., None], VALUES))


def test_values_are_clipped_to_the_limits_and_a_closed_range_counts_as_its_middle():
    outcome = NumberOutcome(pd.Series(["<2", ">=9", "3..5", pd.Interval(6, 7), "4", 1.5, None]))
    assert outcome.values == pytest.approx([2, 9, 4, 6.5, 4, 2, np.nan], nan_ok=True)


@pytest.mark.parametrize("sign", [1, -1])
def test_true_draws_score_best_when_most_cells_are_past_a_limit(sign):
    limit = "<0.25" if sign > 0 else ">-0.25"
    outcome = NumberOutcome(pd.Series(VALUES, dtype=object).mask(sign * VALUES < 0.25, limit))
    scores = {shift: outcome.losses(DRAWS + shift, ROWS).mean() for shift in (-0.4, 0, 0.4)}
    assert min(scores, key=scores.get) == 0
    assert outcome.coverage(DRAWS, ROWS) == pytest.approx(0.9, abs=0.02)
    assert outcome.coverage(DRAWS / 2, ROWS) < 0.8


def test_labels_get_the_brier_score():
    outcome, draws = (
        LabelOutcome(pd.Series(list("abc"), dtype="category")),
        np.array([["a", "a"], ["a", "b"], ["a", "a"]]),
    )
    assert outcome.losses(draws, np.arange(3)).tolist() == [0, 0.5, 2]
