import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from morgan.tables.cells import kind_of, numbers
from morgan.tables.columns import Category, Number
from morgan.tables.folds import assign_folds


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(-(10**6), 10**6), min_size=1, max_size=60), st.sampled_from([1e-6, 0.37, 1, 1e6]))
def test_decoding_undoes_encoding(values, scale):
    cells = pd.Series(values) * scale
    column = Number.fit(cells, "x", linear=False)
    inside = cells[cells.between(column.low, column.high)]
    assert len(inside) >= len(cells) - 2
    np.testing.assert_allclose(column.decode(column.encode(inside)), inside, atol=1e-9 * np.abs(cells).max())
    assert not column.outside(column.encode(inside)).any()


def test_a_stray_draw_of_a_skewed_column_stays_near_its_range():
    cells = pd.Series(np.exp(2 * np.random.default_rng(0).normal(size=500)))
    lowest, highest = Number.fit(cells, "x", linear=False).decode(np.array([-9.0, 9.0]))
    assert lowest == 0 and cells.max() < highest < 1.5 * cells.max()


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("day", range(30), "number"),
        ("acid", range(30), "number"),
        ("Sample ID", range(30), "identifiers or free text"),
        ("code", [f"S{i}" for i in range(30)], "identifiers or free text"),
        ("when", ["2024-01-05", "5/1/2024", "05.01.2024"] * 5, "dates or times"),
        ("size", ["20nm", "50nm"] * 5, "category"),
        ("ok", [True, None, False], "category"),
        ("dose", pd.Categorical([1, 2, 3]), "category"),
        ("mass", ["1.5", "2.5", "3.o", "4"], "number"),
    ],
)
def test_kinds(name, cells, kind):
    assert kind_of(pd.Series(cells, name=name)) == kind


def test_dates_are_not_taken_for_numbers():
    with pytest.raises(ValueError, match="'mass', row 0: Timestamp.* is not a number"):
        numbers(pd.Series(pd.to_datetime(["2024-01-05", None]), name="mass"))


def test_a_wild_value_is_owned_up_to():
    cells = pd.Series([*np.linspace(0, 1, 50), 1e6])
    assert Number.fit(cells, "x", linear=False).describe().endswith("with 1 far beyond that pulled in")
    assert Number.fit(cells[:50], "x", linear=False).describe() == "number from 0 to 1"


@pytest.mark.parametrize(("cell", "message"), [("3.o", "row 2: '3.o' is not a number"), ("3,5", "decimal comma")])
def test_a_mistyped_cell_is_named(cell, message):
    with pytest.raises(ValueError, match=message):
        numbers(pd.Series(["1", "2", cell], name="mass"))


def test_labels_match_however_they_are_typed():
    column = Category.fit(pd.Series([3, True, "a"], dtype=object), "c")
    assert column.decode(column.encode(pd.Series(["3", 3.0, "TRUE", " a "]))).tolist() == [3, 3, True, "a"]
    with pytest.raises(ValueError, match="201 categories in column 'c'"):
        Category.fit(pd.Series(range(201)), "c")


def test_labels_that_look_alike():
    with pytest.warns(UserWarning, match=r"look alike.*\['MALE', 'male'\]"):
        column = Category.fit(pd.Series(["male", "MALE", "\u00e9", "e\u0301"]), "c")
    assert len(column.labels) == 3


@pytest.mark.parametrize("n", [60, 6000])
def test_folds_keep_duplicates_and_groups_together(n):
    rng = np.random.default_rng(0)
    values, groups = rng.integers(10 * n, size=n), np.arange(n) // 2
    values[-10:] = values[:10]
    folds = pd.Series(assign_folds(values[:, None], groups, 0))
    assert folds.nunique() == 5
    assert folds.groupby(values).nunique().max() == folds.groupby(groups).nunique().max() == 1
