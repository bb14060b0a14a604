"""The seed of every test that trains, and small made-up files with the layout of the measured ones."""

import os
import time

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="module", params=os.environ.get("TEST_SEED", "0").split(","))
def seed(request):
    """Tests must pass whatever it is: try `TEST_SEED=1,2,3,4,5 make test`."""
    return int(request.param)


@pytest.fixture
def wait_for():
    """Wait until `ready()` is true. The test fails, and `process` is killed, if that ends first or takes too long."""

    def wait(ready, process, seconds=120):
        deadline = time.monotonic() + seconds
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                process.kill()
                pytest.fail(f"The process was not ready within {seconds} seconds. Its exit code: {process.wait()}.")
            time.sleep(0.02)

    return wait


@pytest.fixture
def eye_file(tmp_path):
    angle = np.linspace(0, 6, 60)
    np.savetxt(tmp_path / "eye.csv", np.c_[400 + 200 * np.cos(angle), 300 + 80 * np.sin(angle)], "%d", ",")
    return tmp_path / "eye.csv"


@pytest.fixture
def silver_file(tmp_path):
    rng = np.random.default_rng(0)
    agents = ["20nm citrate", "50nm citrate", "short NW", "Ag+"]
    with pd.ExcelWriter(tmp_path / "cells.xlsx") as writer:
        for sheet, times in {"MTS": (4, 24, 72), "Brd": (24, 72)}.items():
            rows = []
            for hours in times:
                headers = ["Control", *(f"{agent} {level}" for level in ("low", "High") for agent in agents)]
                values = [rng.normal(40 if name == "Ag+ High" else 100, 5, 5) for name in headers]
                if hours == 72:
                    headers.insert(4, "Long NW short")
                    values.insert(4, np.full(5, np.nan))
                rows += [[f"{sheet} {hours} Hr"], headers, *np.transpose(values).tolist(), []]
            pd.DataFrame(dict(enumerate(row)) for row in rows).to_excel(
                writer, sheet_name=sheet, header=False, index=False
            )
    return tmp_path / "cells.xlsx"
