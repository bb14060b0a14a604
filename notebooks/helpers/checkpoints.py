"""Trained models kept by data, settings and seed: committed with the book, or in the user's cache."""

import hashlib
import json
import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from morgan import load
from morgan.core.estimator import Model
from morgan.datasets.sources import CACHE
from morgan.publishing import paths

_COARSE_ENOUGH = ("loadings", "directions", "anchors", "stand_ins")  # Beside the networks' weights.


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
        # Six digits hide the last-place differences between one processor's sine and another's.
        data = [pd.DataFrame(part).to_csv(index=False, float_format="%.6g", lineterminator="\n") for part in self[1:]]
        digest = hashlib.sha256(json.dumps([settings, data], sort_keys=True).encode()).hexdigest()
        return f"{type(self.model).__name__}-{digest[:16]}.morgan"


@cache
def _code_key() -> str:
    sources = sorted(path for path in paths.PACKAGE.rglob("*.py") if path.parent.name != "publishing")
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


def _halved(model: Model) -> Model:
    """Put the large arrays in half precision, which halves the checkpoints at no visible cost."""
    for part, arrays in model.state_.items():
        is_network = part in ("generator", "critic", "main", "general", "repeat")
        for name, array in arrays.items():
            suits = name not in ("edges", "slopes") if is_network else name in _COARSE_ENOUGH
            if suits and array.ndim > 1 and array.size > 1000:
                arrays[name] = array.astype(np.float16)
    return model


def obtain(job: Job, *, retrain: bool) -> tuple[Model, Path, str]:
    """The fitted model, its file, and where it came from: "checkpoint", "cache" or "trained"."""
    name = job.file_name
    committed = Path(os.environ.get("MORGAN_CHECKPOINTS", paths.CHECKPOINTS), name)
    cached = Path(os.environ.get("MORGAN_CACHE", CACHE), "models", _code_key(), name)
    for path, source in ((committed, "checkpoint"), (cached, "cache")):
        if path.exists() and not retrain:
            return load(path), path, source
    cached.parent.mkdir(parents=True, exist_ok=True)
    _halved(job.train()).save(cached)
    return load(cached), cached, "trained"
