"""What takes training, kept by data, settings and seed: committed with the book, or in the user's cache."""

import hashlib
import json
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from morgan import atomic, load, suggest
from morgan.core.estimator import Model
from morgan.datasets.sources import CACHE
from morgan.publishing import paths

_COARSE_ENOUGH = ("loadings", "directions", "anchors", "stand_ins")  # Beside the networks' weights.
_BITS = 8  # Significant ones, as in the bfloat16 that networks often run in.


class Job(NamedTuple):
    """A model and the arguments of its `fit`."""

    model: Model
    X: pd.DataFrame
    y: Any = None
    groups: Any = None

    def train(self) -> Model:
        return self.model.fit(self.X, self.y, groups=self.groups)

    @property
    def file_name(self) -> str:
        settings = {name: value for name, value in self.model.get_params().items() if value is not None}
        return f"{type(self.model).__name__}-{_digest(settings, self[1:])}.morgan"

    def write(self, path: Path) -> None:
        _shrunk(self.train()).save(path)

    def read(self, path: Path) -> Model:
        return load(path)


class Request(NamedTuple):
    """The arguments of a call to `suggest`. That trains a model and keeps none, so its answer is the checkpoint."""

    table: pd.DataFrame
    options: dict[str, Any]

    @property
    def file_name(self) -> str:
        return f"suggest-{_digest(self.options, [self.table])}.csv"

    def write(self, path: Path) -> None:
        with atomic.replacing(path) as scratch:
            suggest(self.table, **self.options).to_csv(scratch, index=False, float_format="%.10g")

    def read(self, path: Path) -> pd.DataFrame:
        return pd.read_csv(path)


def _digest(settings: dict[str, Any], tables: Iterable[Any]) -> str:
    # Six digits hide the last-place differences between one processor's sine and another's.
    data = [pd.DataFrame(part).to_csv(index=False, float_format="%.6g", lineterminator="\n") for part in tables]
    return hashlib.sha256(json.dumps([settings, data], sort_keys=True).encode()).hexdigest()[:16]


@cache
def _code_key() -> str:
    sources = sorted(path for path in paths.PACKAGE.rglob("*.py") if path.parent.name != "publishing")
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


def _rounded(array: np.ndarray) -> np.ndarray:
    fraction, exponent = np.frexp(array)
    return np.ldexp(np.round(fraction * 2**_BITS), exponent - _BITS).astype(np.float16)


def _shrunk(model: Model) -> Model:
    """Round the large arrays to a few bits, which more than halves the checkpoints at no visible cost."""
    if snapshots := model.state_.get("snapshots"):
        # The book pictures only those of two columns.
        model.state_["snapshots"] = {step: _rounded(rows) for step, rows in snapshots.items() if rows.shape[1] == 2}
    for part, arrays in model.state_.items():
        if "_process" in part:  # Its weights are huge and nearly cancel, so they need every bit.
            continue
        is_network = part in ("generator", "critic") or part.endswith("_generators")
        for name, array in arrays.items():
            suits = name not in ("edges", "slopes") if is_network else name in _COARSE_ENOUGH
            if suits and array.ndim > 1 and array.size > 1000:
                arrays[name] = _rounded(array)
            elif array.dtype == np.float64 and array.size > 100:
                arrays[name] = array.astype(np.float32)
    return model


def obtain(job: Job | Request, *, retrain: bool) -> tuple[Any, Path, str]:
    """The fitted model or the answer, its file, and where it came from: "checkpoint", "cache" or "trained"."""
    name = job.file_name
    committed = Path(os.environ.get("MORGAN_CHECKPOINTS", paths.CHECKPOINTS), name)
    cached = Path(os.environ.get("MORGAN_CACHE", CACHE), "models", _code_key(), name)
    for path, source in ((committed, "checkpoint"), (cached, "cache")):
        if path.exists() and not retrain:
            return job.read(path), path, source
    cached.parent.mkdir(parents=True, exist_ok=True)
    job.write(cached)
    return job.read(cached), cached, "trained"
