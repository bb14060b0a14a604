"""Stored benchmark results: one CSV file a study, appended a row at a time so that runs resume."""

import os
import platform
import sys
from pathlib import Path
from typing import Any

import pandas as pd

RESULTS = Path(__file__).parent / "results"


def read(study: str) -> pd.DataFrame:
    path = RESULTS / f"{study}.csv"
    return pd.read_csv(path) if path.exists() else pd.DataFrame()


def done(study: str, **key: Any) -> bool:
    """Whether the study already holds a row with these values."""
    rows = read(study)
    return not rows.empty and bool((rows[list(key)] == pd.Series(key)).all(axis=1).any())


def append(study: str, **row: Any) -> None:
    """Store a result with the command and hardware that made it."""
    print(*(f"{value:.4g}" if isinstance(value, float) else value for value in row.values()), flush=True)
    row["command"] = " ".join([Path(sys.argv[0]).name, *sys.argv[1:]])
    row["hardware"] = f"{os.process_cpu_count()} cores, {platform.machine()} {platform.system()}"
    path = RESULTS / f"{study}.csv"
    pd.DataFrame([row]).to_csv(path, mode="a", header=not path.exists(), index=False, float_format="%.5g")
