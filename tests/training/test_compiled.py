import json
import os
from pathlib import Path

import pytest

from morgan.training import compiled


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Stands in for a command: adds compiled files, and returns those that TensorFlow would have found."""
    monkeypatch.setenv("MORGAN_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("TF_XLA_FLAGS", raising=False)

    def run(*names):
        with compiled.kept_between_runs():
            scratch = Path(json.loads(os.environ["TF_XLA_FLAGS"].partition("=")[2]))
            found = {path.name: path.read_text() for path in scratch.iterdir()}
            for name in names:
                (scratch / name).write_text("code")
        return found

    return run


def test_only_whole_files_of_this_computer_come_back(run, tmp_path, monkeypatch):
    assert run("xla_a.pb", "xla_b.pb") == {}
    next(tmp_path.glob("cache/compiled/xla_b*")).write_text("co")
    assert run() == {"xla_a.pb": "code"}
    monkeypatch.setattr("platform.node", lambda: "another")
    assert run() == {}


def test_the_cache_stays_small(run):
    run(*(f"xla_{number}.pb" for number in range(30)))
    assert len(run()) == 20


def test_a_cache_that_cannot_be_written_stops_nothing(run, tmp_path):
    (tmp_path / "cache").touch()
    assert run("xla_a.pb") == run() == {}
