import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from morgan.cli import main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("cli"), np.random.default_rng(0)
    dose, kind = rng.uniform(0, 10, 300), rng.choice(["=1+1", "b"], 300)
    table = {"id": range(300), "dose": dose, "kind": kind, "y": dose + 5 * (kind == "b") + rng.normal(0, 0.5, 300)}
    pd.DataFrame(table).to_csv(folder / "t.csv", index=False)
    command = [sys.executable, "-m", "morgan", "fit", "t.csv", "--target", "y", "--out", "m"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    (folder / "printed").write_text(done.stdout)
    (folder / "warned").write_text(done.stderr)
    return folder


@pytest.fixture
def run(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)

    def run(command, query=""):
        (folder / "q.csv").write_text(query)
        return main(command.split()), *capsys.readouterr()

    return run


def test_fit_says_how_columns_were_understood(folder):
    lines = [line.split()[:3] for line in (folder / "printed").read_text().splitlines()]
    assert lines == [
        ["id", "left", "out"],
        ["dose", "input", "number"],
        ["kind", "input", "2"],
        ["y", "output", "number"],
    ]
    assert (
        folder / "warned"
    ).read_text() == "Warning: Column 'id' was left out: its cells are identifiers or free text.\n"


def test_predict_summarises(run):
    status, out, err = run("predict m q.csv", "id;kind;dose\n007;b;5\n8;=1+1;2.50\n")
    assert (status, err) == (0, "")
    assert out.startswith("id,kind,dose,y_mean,y_lower,y_upper,confidence\n007,b,5,") and "\n8,'=1+1,2.50," in out
    answer = pd.read_csv(io.StringIO(out))
    np.testing.assert_allclose(answer.y_mean, [10, 2.5], atol=0.3)
    np.testing.assert_allclose(answer.y_upper - answer.y_lower, 1.645, atol=0.5)
    narrow = pd.read_csv(io.StringIO(run("predict m q.csv --level 0.5", "kind,dose\nb,5\n")[1]))
    assert (narrow.y_upper - narrow.y_lower)[0] == pytest.approx(0.674, abs=0.25)


def test_asking_backwards_warns_and_samples_do_not(run):
    status, out, err = run("predict m q.csv", "y\n13\n")
    answer = pd.read_csv(io.StringIO(out))
    assert "A mean of different mixes is not a mix" in err and "--samples" in err
    assert answer.kind_label[0] == "b" and answer.kind_probability[0] > 0.85
    status, out, err = run("predict m q.csv --samples 200", "y\n13\n")
    draws = pd.read_csv(io.StringIO(out))
    assert (status, err, list(draws)) == (0, "", ["y", "dose", "kind", "row", "draw", "confidence"])
    assert draws.dose.median() == pytest.approx(8, abs=0.5) and draws.draw.tolist() == list(range(1, 201))
    assert run("predict m q.csv --samples 200", "y\n13\n")[1] == out


def test_added_columns_never_replace_given_ones(run):
    out = run("predict m q.csv", "dose,kind,y_mean,confidence\n5,b,mine,high\n")[1]
    assert out.startswith("dose,kind,y_mean,confidence,y_mean_,y_lower,y_upper,confidence_\n5,b,mine,high,")


def test_standard_output_is_utf_8_in_any_locale(folder):
    (folder / "q.csv").write_text("dose,kind,note\n5,b,µg →\n", "utf-8")
    command = [sys.executable, "-m", "morgan", "predict", "m", "q.csv"]
    done = subprocess.run(command, cwd=folder, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "5,b,µg →,".encode() in done.stdout


def test_a_far_row_is_flagged(run):
    _, out, err = run("predict m q.csv", "dose,kind\n500,b\n")
    assert "outside the training range of ['dose']" in err and out.endswith(",0.0\n")


def test_a_query_with_no_rows(run):
    assert run("predict m q.csv", "dose,kind\n")[:2] == (0, "dose,kind,confidence\n")


@pytest.mark.parametrize(
    ("command", "query", "message"),
    [
        ("fit t.csv --target Y --out m", "", "Did you mean 'y'"),
        ("fit t.csv --out nowhere/m", "", "Cannot write nowhere/m"),
        ("fit t.csv --out t.csv", "", "overwrite the input"),
        ("fit q.csv --out m", "a,b\n1,2\n2,inf\n", "line 3 is infinite"),
        ("fit absent.csv --out m", "", "does not exist"),
        ("predict t.csv q.csv", "dose\n1\n", "not a morgan model"),
        ("predict m q.csv", "kind\nc\n", "category 'c'"),
        ("predict m q.csv", "p,q\n1,2\n", "none of the model's columns"),
        ("predict m q.csv --samples 999999999", "dose\n1\n", "limit"),
        ("predict m q.csv --out a.xls", "dose,kind\n1,b\n", "Cannot write a .xls file"),
        ("predict m q.csv --out a.xlsx", "dose,kind,note\n1,b,x\vy\n", "control character"),
        ("fit q.csv --target a --out m", "a\n1\n2\n", "no input to learn from"),
        ("report t.csv --out m", "", "is a file"),
        ("report t.csv --target dos --out r", "", "Did you mean 'dose'"),
        ("reproduce 03_regresion", "", "The chapters are 01_data, 02_wgan_gp, 03_regression"),
        ("reproduce 01_data -p sed 1", "", "The parameters are noise, quick, retrain, rows, seed"),
        ("reproduce --quick --update", "", "cannot be combined"),
    ],
)
def test_errors_are_one_line_and_lose_nothing(run, folder, command, query, message):
    before = {path: path.read_bytes() for path in folder.iterdir() if path.name != "q.csv"}
    status, out, err = run(command, query)
    assert status and not out and err.count("\n") == 1 and message in err
    assert {path: path.read_bytes() for path in folder.iterdir() if path.name != "q.csv"} == before


def test_help_imports_no_heavy_library():
    script = "import sys, morgan.cli; morgan.cli.main(['--help']); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
