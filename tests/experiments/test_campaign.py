"""Mistakes in what is asked get one line that names them, before anything is trained."""

import numpy as np
import pandas as pd
import pytest

import morgan
from morgan.experiments.surrogate import Surrogate

TABLE = pd.DataFrame(
    {
        "hours": [1, 2, 4, 6, 9, 12],
        "ligand": list("AABBCC"),
        "yield": [20.0, 35, 58, 62, 45, 22],
        "colour": ["red", "blue"] * 3,
    }
)
GOAL = {"maximise": "yield"}


@pytest.fixture(autouse=True)
def no_training(monkeypatch):
    monkeypatch.setattr(Surrogate, "fit", lambda *_: pytest.fail("A model was trained."))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say what is measured"),
        ({"maximise": "yeild"}, "no column 'yeild'.*'yield'"),
        (GOAL | {"minimise": "yield"}, "both maximised and minimised"),
        ({"maximise": "colour"}, "does not hold numbers"),
        (GOAL | {"allow": {"yield": ">3"}}, "is measured, so it cannot be set"),
        (GOAL | {"allow": {"hour": 3}}, "no column 'hour'.*'hours'"),
        (GOAL | {"allow": "hours=3"}, "allow should be such as"),
        (GOAL | {"allow": {"hours": "soon"}}, "holds numbers"),
        (GOAL | {"allow": {"hours": ">20"}}, "tried only from 1 to 12"),
        (GOAL | {"allow": {"hours": "9..3"}}, "9..3"),
        (GOAL | {"allow": {"ligand": "1..3"}}, "holds labels"),
        (GOAL | {"allow": {"ligand": ["a"]}}, "Did you mean 'A'"),
        (GOAL | {"allow": {"hours": "20..30"}, "bounds": {"hours": (0, 15)}}, "within its bounds"),
        (GOAL | {"allow": {"hours": 1, "ligand": "A", "colour": "red"}}, "already in the table"),
        (GOAL | {"targets": "yield", "require": {"hours": ">2"}, "allow": {"hours": "<5"}}, "both require and allow"),
        (GOAL | {"candidates": TABLE[["hours"]]}, "no column 'ligand'"),
        (GOAL | {"candidates": TABLE[:0]}, "candidates is empty"),
        (GOAL | {"candidates": TABLE.assign(hours=[3, np.nan, 3, 3, 3, 3])}, "row 1 has no value for 'hours'"),
        (GOAL | {"n": 0}, "n should"),
        (GOAL | {"n": 10**6}, "suggestions"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(ValueError, match=message) as error:
        morgan.suggest(TABLE, **options)
    assert "\n" not in str(error.value)


def test_rows_under_way_are_not_results():
    with pytest.raises(ValueError, match="4 results, and at least 5"):
        morgan.suggest(TABLE.assign(**{"yield": [1, 2, 3, 4, None, None]}), **GOAL)


def test_limits_that_no_mixture_can_keep():
    shares = pd.DataFrame(np.random.default_rng(0).multinomial(100, [1 / 3] * 3, 12), columns=list("abc"))
    with pytest.raises(ValueError, match=r"No experiment can keep within what is allowed and keep a \+ b \+ c = 100"):
        morgan.suggest(shares.assign(y=range(12)), maximise="y", allow={"a": "60..80", "b": "60..80"})
