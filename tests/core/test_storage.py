import os
import pickle

import numpy as np
import pytest

import morgan
from morgan.core import storage


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "gpr.morgan"
    x = np.linspace(0, 1, 10)[:, None]
    morgan.GPR().fit(x, 2 * x[:, 0]).save(path)
    return path


def test_gpr_round_trip(saved):
    assert morgan.load(saved).predict([[0.25]]) == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize(
    "spoil", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b"a,b\n", lambda b: b[:200] + b[300:]]
)
def test_damaged_and_foreign_files(saved, tmp_path, spoil):
    (tmp_path / "m").write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(ValueError, match="not a morgan model file, or it is truncated"):
        morgan.load(tmp_path / "m")


def test_newer_file(saved, tmp_path):
    header, arrays = storage.read(saved)
    storage.write(tmp_path / "m", header | {"version": storage.FORMAT_VERSION + 1}, arrays)
    with pytest.raises(ValueError, match="newer morgan"):
        morgan.load(tmp_path / "m")


def test_loading_never_unpickles(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    (tmp_path / "a").write_bytes(pickle.dumps(Trap()))
    np.savez(tmp_path / "b.npz", header=np.array([Trap()]))
    for name in ("a", "b.npz"):
        with pytest.raises(ValueError, match="not a morgan model"):
            morgan.load(tmp_path / name)
    assert not (tmp_path / "sprung").exists()
