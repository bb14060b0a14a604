import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import morgan
from helpers import findings
from helpers.assessment import HeldOut
from morgan.cli import main


def test_report_on_a_designed_experiment_with_awkward_labels(tmp_path, monkeypatch):
    monkeypatch.setenv("MORGAN_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    for shadow in ("random.py", "pandas.py", "helpers.py"):
        (tmp_path / shadow).write_text("raise SystemExit('a script beside the table was imported')")
    rng = np.random.default_rng(0)
    table = pd.DataFrame(list(itertools.product(["<b>", "=1+1", r"$\x$"], [1, 2, 4])) * 5, columns=["<i>", "dose"])
    table[r"$\y$"] = table.dose + rng.normal(0, 0.1, 45)
    table.loc[7, r"$\y$"] = 40
    table.to_excel(tmp_path / "t.xlsx", index=False)
    assert main(["report", str(tmp_path / "t.xlsx"), "--target", r"$\y$", "--quick", "--out", str(tmp_path / "r")]) == 0
    page = (tmp_path / "r" / "index.html").read_text("utf-8")
    assert "9 distinct settings" in page and "untested doses" in page and page.count("<img") == 3
    assert "This was a quick run" in page
    assert "&lt;b&gt;" in page and "<b>" not in page and "<i>" not in page
    assert "line\N{NO-BREAK SPACE}9" in page.partition("least typical rows")[2]
    assert morgan.load(tmp_path / "r" / "model.morgan").schema_.names == list(table)
    assert sorted(path.name for path in (tmp_path / "r").iterdir()) == ["index.html", "model.morgan", "results.csv"]
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("name", ["results.csv", "index.html"])
def test_a_report_replaces_only_the_files_of_a_report(name, tmp_path, capsys):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n2,5\n3,4\n")
    (tmp_path / name).write_text("my own work")
    assert main(["report", str(tmp_path / "t.csv"), "--out", str(tmp_path)]) == 1
    assert f"{name}, which no report wrote" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "my own work"


def test_a_report_never_replaces_its_own_table(tmp_path, capsys):
    table, text = tmp_path / "results.csv", "chapter,parameters,metric,value\na,b,c,1\na,b,d,2\n"
    table.write_text(text)
    assert main(["report", str(table), "--out", str(tmp_path)]) == 1
    assert "overwrite the input" in capsys.readouterr().err and table.read_text() == text


def test_a_text_column_is_plotted_by_its_counts_and_its_stated_chances():
    draws = np.array([["a"] * 4, ["a", "a", "a", "b"], [r"$\x$"] * 4], object)
    held_out = HeldOut(pd.DataFrame({"kind": ["a", "b", r"$\x$"]}), {"MaskedMORGAN": {"kind": draws}})
    findings.plot_predictions(held_out)
    plt.gcf().canvas.draw()
    assert plt.gca().images[0].get_array().tolist() == [[1, 0, 0], [0, 1, 1], [0, 0, 0]]
    findings.plot_calibration(held_out)
    assert plt.gca().lines[1].get_xydata().tolist() == [[75, 0], [100, 100], [100, 100]]
    plt.close("all")


def test_nothing_to_score_is_an_error_that_says_why():
    with pytest.raises(ValueError, match="Too few rows"):
        HeldOut(pd.DataFrame({"y": [np.nan]}), {}).scores()


def test_the_report_says_when_another_method_is_better():
    index = pd.MultiIndex.from_product([["a", "b"], ["MaskedMORGAN", "GPR", "baseline"]])
    scores = pd.DataFrame({"score": [1, 0.8, 4, 1, 2, 4], "90% coverage": [0.6, 0.9, 0.9, 0.9, 0.9, 0.9]}, index)
    assert findings.judge(scores, 200) == [
        (
            "a: The model scores 75% better than the baseline. GPR is better than the model, by 20%. "
            "The model's 90% intervals held only 60% of the values.",
            True,
        ),
        ("b: The model scores 75% better than the baseline. The model's 90% intervals held 90% of the values.", False),
    ]
