import json
import shutil
import signal
import subprocess
import sys

import nbformat
import pandas as pd
import pooch
import psutil
import pytest

from morgan.publishing import claims, paths, reproduce, runner, site


def test_a_missing_file_publishes_the_committed_chapter(tmp_path, monkeypatch, capsys):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setenv("MORGAN_DATA", str(tmp_path))
    monkeypatch.setenv("MORGAN_REPOSITORY", "https://github.com/example/morgan")
    monkeypatch.setattr(pooch, "retrieve", offline)
    front = reproduce.reproduce(
        ["05_eye", "10_benchmark"], {"splits": "[2]"}, retrain=False, quick=False, update=False, out=tmp_path
    )
    assert "05_eye: not rerun" in capsys.readouterr().err
    page = (front.parent / "notebooks" / "05_eye.html").read_text("utf-8")
    assert "was not rerun" in page and "rotation error" in page
    assert 'src="http' not in page and 'stylesheet" href="http' not in page
    assert 'href="https://github.com/example/morgan"' in page
    assert "_modules/morgan/masked/model.html#MaskedMORGAN" in (front.parent / "book" / "api.html").read_text("utf-8")
    assert '"splits": [2]' in pd.read_csv(tmp_path / "results" / "10_benchmark.csv").parameters[0]


def write_chapter(folder, source):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("x = 1"), nbformat.v4.new_code_cell(source)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(notebook, folder / "one.ipynb")
    (folder / "out").mkdir()


def test_a_failing_cell_is_named(tmp_path, monkeypatch):
    write_chapter(tmp_path, "x / 0")
    monkeypatch.setattr(paths, "NOTEBOOKS", tmp_path)
    with pytest.raises(runner.ChapterError, match=r"one failed in cell \[2\] \(x / 0\): ZeroDivisionError"):
        runner.execute({"one": {}}, tmp_path / "out")


def test_a_kernel_of_the_users_own_is_not_picked(tmp_path, monkeypatch):
    theirs = tmp_path / "jupyter" / "kernels" / "python3"
    theirs.mkdir(parents=True)
    spec = {"argv": [sys.executable, "-c", "exit(1)"], "display_name": "Theirs", "language": "python"}
    (theirs / "kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    write_chapter(tmp_path, "import sys; print(sys.prefix)")
    monkeypatch.setattr(paths, "NOTEBOOKS", tmp_path)
    runner.execute({"one": {}}, tmp_path / "out")
    assert nbformat.read(tmp_path / "out" / "one.ipynb", 4).cells[-1].outputs[0].text.strip() == sys.prefix


def test_parameters_arrive_with_their_types(tmp_path, monkeypatch):
    sent = {"a": 0.00001, "b": 1e22, "c": "1e-05", "d": "no", "e": [1, 2e-7], "f": None, "g": False, "h": 'µ "𝛼" \\'}
    write_chapter(tmp_path, f"print(ascii([{', '.join(sent)}]))")
    monkeypatch.setattr(paths, "NOTEBOOKS", tmp_path)
    runner.execute({"one": sent}, tmp_path / "out")
    printed = nbformat.read(tmp_path / "out" / "one.ipynb", 4).cells[-1].outputs[0].text
    assert printed.strip() == ascii(list(sent.values()))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"dataset": "x.csv"}, "dataset should be one of sine, .*not 'x.csv'.*morgan report"),
        ({"steps": "many"}, "steps should be a whole number, not 'many'"),
        ({"steps": "5", "quick": "true"}, "cannot be combined with -p steps"),
        ({"results_dir": "here"}, "There is no parameter 'results_dir'"),
    ],
)
def test_a_parameter_that_cannot_act_is_refused(parameters, message, tmp_path):
    with pytest.raises((ValueError, runner.ChapterError), match=message):
        reproduce.reproduce(["02_wgan_gp"], parameters, retrain=False, quick=False, update=False, out=tmp_path)


def altered_results(folder, chapter, column, value):
    """The committed results, but for one cell of a chapter's last claim."""
    shutil.copytree(paths.RESULTS, folder, dirs_exist_ok=True)
    table = pd.read_csv(folder / f"{chapter}.csv", dtype=str)
    table.loc[table.verdict.last_valid_index(), column] = value
    table.to_csv(folder / f"{chapter}.csv", index=False)


@pytest.mark.parametrize(
    ("chapter", "column", "value", "differs"),
    [
        ("07_silver", "measured", "Other figures.", True),
        ("07_silver", "verdict", "does not hold", True),
        ("07_silver", "verdict", None, True),
        ("08_timing", "measured", "Other timings.", False),
        ("08_timing", "as_published", "does not hold", True),
    ],
)
def test_built_claims_must_equal_the_committed_ones_apart_from_timings(chapter, column, value, differs, tmp_path):
    assert "holds no results" in claims.main(tmp_path)
    altered_results(tmp_path, chapter, column, value)
    assert bool(claims.main(tmp_path)) == differs


def test_retraining_fails_only_if_a_verdict_differs(tmp_path, monkeypatch, capsys):
    def retrain(column, value, **parameters):
        def execute(runs, folder, on_done):
            altered_results(folder / "results", "04_confidence", column, value)

        monkeypatch.setattr(runner, "execute", execute)
        reproduce.reproduce(["04_confidence"], parameters, retrain=True, quick=False, update=False, out=tmp_path)

    monkeypatch.setattr(site, "build", lambda staged, out: out)
    retrain("measured", "Other figures.")
    assert "reached 3 of the 3" in capsys.readouterr().err
    with pytest.raises(RuntimeError, match="did not reach all the committed verdicts"):
        retrain("verdict", "does not hold")
    assert "reached 2 of the 3" in capsys.readouterr().err
    retrain("verdict", "does not hold", seed="1")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process alone.")
def test_ctrl_c_leaves_no_kernel(tmp_path, wait_for):
    write_chapter(tmp_path, "import pathlib, time; pathlib.Path('started').touch(); time.sleep(100)")
    script = """
import pathlib, signal
from morgan.publishing import paths, runner
signal.signal(signal.SIGINT, signal.default_int_handler)
paths.NOTEBOOKS = pathlib.Path()
runner.execute({"one": {}}, pathlib.Path("out"))
"""
    process = psutil.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.DEVNULL)
    wait_for((tmp_path / "started").exists, process)
    family = process.children(recursive=True)
    process.send_signal(signal.SIGINT)
    process.wait(30)
    alive = psutil.wait_procs(family, 5)[1]
    assert len(family) >= 2 and all(member.status() == psutil.STATUS_ZOMBIE for member in alive)
