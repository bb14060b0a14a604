import signal
import subprocess
import sys
import time

import nbformat
import pandas as pd
import pooch
import psutil
import pytest

from morgan.publishing import paths, reproduce, runner


def test_a_missing_file_publishes_the_committed_chapter(tmp_path, monkeypatch, capsys):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setenv("MORGAN_DATA", str(tmp_path))
    monkeypatch.setattr(pooch, "retrieve", offline)
    front = reproduce.reproduce(
        ["05_eye", "10_benchmark"], {"splits": "[2]"}, retrain=False, quick=False, update=False, out=tmp_path
    )
    assert "05_eye: not rerun" in capsys.readouterr().err
    page = (front.parent / "notebooks" / "05_eye.html").read_text("utf-8")
    assert "was not rerun" in page and "rotation error" in page
    assert 'src="http' not in page and 'stylesheet" href="http' not in page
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


def test_ctrl_c_leaves_no_kernel(tmp_path):
    write_chapter(tmp_path, "import pathlib, time; pathlib.Path('started').touch(); time.sleep(100)")
    script = """
import pathlib, signal
from morgan.publishing import paths, runner
signal.signal(signal.SIGINT, signal.default_int_handler)
paths.NOTEBOOKS = pathlib.Path()
runner.execute({"one": {}}, pathlib.Path("out"))
"""
    process = psutil.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.DEVNULL)
    while not (tmp_path / "started").exists():
        assert process.poll() is None
        time.sleep(0.1)
    family = process.children(recursive=True)
    process.send_signal(signal.SIGINT)
    process.wait(30)
    alive = psutil.wait_procs(family, 5)[1]
    assert len(family) >= 2 and all(member.status() == psutil.STATUS_ZOMBIE for member in alive)
