import json

import pandas as pd
import pytest

from helpers.chapter import Chapter
from morgan.publishing.parameters import parse


@pytest.mark.parametrize(
    ("text", "default", "value"),
    [
        ("0.00001", 0.2, 1e-5),
        ("1", 0.2, 1),
        ("false", True, False),
        ("2024", "", "2024"),
        ("3,6", [3], [3, 6]),
        ("6", [3], [6]),
        ("400", [], "400"),
        ("['a, b', 'c']", [], ["a, b", "c"]),
        ("1e5", None, "1e5"),
    ],
)
def test_text_is_read_as_the_default_s_kind(text, default, value):
    assert repr(parse("name", text, default)) == repr(value)


@pytest.mark.parametrize(
    ("text", "default"), [("1.5", 1), ("True", 1), ("low", 0.2), ("no", False), ("1", False), ("[]", [3]), ("a,b", [3])]
)
def test_another_kind_is_refused(text, default):
    with pytest.raises(ValueError, match="The parameter name should be"):
        parse("name", text, default)


def test_a_chapter_checks_what_papermill_itself_passes():
    with pytest.raises(ValueError, match="quick should be true or false, not 'false'"):
        Chapter("03_regression", retrain=False, quick="false", results_dir="")


def test_only_figures_that_noise_affects_are_labelled_with_it(tmp_path):
    chapter = Chapter("03_regression", noise=0.4, retrain=False, quick=False, results_dir=tmp_path)
    chapter.table("w1", pd.DataFrame({"GPR": {"sine": 0.1, "distance": 0.2}}))
    chapter.finish()
    labels = pd.read_csv(tmp_path / "03_regression.csv").parameters
    assert [json.loads(label).get("noise") for label in labels] == [0.4, None]
