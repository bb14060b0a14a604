import itertools

import numpy as np
import pandas as pd
import pytest

RULES = {"y": lambda x, noise: 5.0 * x["dose"] + 0.1 * x["hours"] + noise}


def experiment(counts=range(1, 6)):
    plan = itertools.product(["a", "b"], [1, 2, 3], [4, 24, 72], counts)
    table = pd.DataFrame(plan, columns=["agent", "dose", "hours", "count"])
    return table.assign(y=RULES["y"](table, np.random.default_rng(0).normal(size=len(table))))


@pytest.mark.parametrize(
    ("name", "counts", "targets"),
    [
        ("replicate", range(1, 6), True),
        ("Rep_no", [11, 12, 14], True),
        ("well", list("ABCD"), True),
        (None, range(5), True),
        ("重复", range(5), False),
    ],
)
def test_a_design_is_found_whatever_counts_its_repeats(name, counts, targets, assess_with, words):
    table = experiment(counts)
    found = assess_with(
        table.rename(columns={"count": name}) if name else table.drop(columns="count"), RULES, None, targets
    )
    assert found.design.factors == ["agent", "dose", "hours"] and found.design.counters == [name] * bool(name)
    assert found.new_settings.scores.rows["y"].iloc[0] == len(table)
    assert not found.design.is_shared(found.new_settings.splits)
    assert "18 distinct settings" in words(found) and "dose was tested only at 1, 2 and 3." in words(found)


def test_a_dose_of_one_two_three_is_no_replicate(assess_with):
    table = pd.DataFrame(itertools.product([1, 2, 3], [4, 8, 24, 48, 72, 96, 120, 144]), columns=["dose", "hours"])
    assert assess_with(table.assign(y=RULES["y"](table, 0)), RULES).design is None


@pytest.mark.parametrize(
    "batch_of", [lambda table: table["count"], lambda table: table.index // 15], ids=["crossed", "nested"]
)
def test_settings_left_out_share_neither_setting_nor_group_with_training(batch_of, assess_with):
    table = experiment()
    groups = np.asarray(batch_of(table))
    found = assess_with(table.drop(columns="count"), RULES, groups)
    splits = (found.new_settings or found.cross_validation).splits
    assert not found.design.is_shared(splits)
    assert all(not set(groups[train]) & set(groups[test]) for train, test in splits)
    assert len({found.design.settings[row] for _, test in splits for row in test}) == 18


def test_a_trial_of_labels_is_not_warned_about_doses(assess_with, words):
    table = experiment().astype({"dose": "category", "hours": "category"}).drop(columns="count")
    text = words(assess_with(table, {"y": lambda x, noise: 10 + 5 * noise}))
    assert "18 distinct settings" in text and "untested levels" not in text
