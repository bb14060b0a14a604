"""Time and peak memory of each method and command on made-up tables of 20 columns. Run it on an idle machine.

Every call has a process of its own. A Python call is timed alone, after imports; a command is timed whole.
Each command has an empty cache of compiled steps, unless it is run again.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
import store

import morgan

CALLS = {
    "fit": "morgan.MaskedMORGAN(random_state=0).fit(X, table.y).save('model')",
    "predict": "model.predict(X)",
    "predict_quantiles": "model.predict_quantiles(X, [0.05, 0.5, 0.95])",
    "summarise": "model.summarise(X)",
    "sample": "model.sample(X, 100)",
    "complete": "model.complete(holes)",
    "generate": "model.generate(len(X))",
    "confidence": "model.confidence(X)",
    "suggest": "morgan.suggest(table, maximise='y', random_state=0)",
}
COMMANDS = {
    "morgan --help": "--help",
    "morgan fit": "fit table.csv --target y --out command-model",
    "morgan predict": "predict model query.csv --out answers.csv",
    "morgan report": "report table.csv --target y --out report",
    "morgan suggest": "suggest table.csv --maximise y --out next.csv",
    "morgan suggest, again": "suggest table.csv --maximise y --out next.csv",
}
SCRIPT = """
import os, time, numpy as np, pandas as pd, morgan.loading.reader
table = pd.read_pickle("table.pickle")
X = table.drop(columns="y")
if os.path.exists("model"):
    model, holes = morgan.load("model"), table.mask(np.random.default_rng(0).random(table.shape) < 0.2)
else:
    import morgan.masked.generators.training
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""


def make_table(rows: int) -> pd.DataFrame:
    """Friedman's first function with growing noise, a text column, and columns that do not matter."""
    rng = np.random.default_rng(rows)
    x, site = rng.random((18, rows)).round(5), rng.integers(3, size=rows)
    y = (
        10 * np.sin(np.pi * x[0] * x[1])
        + 20 * (x[2] - 0.5) ** 2
        + 10 * x[3]
        + site
        + (1 + x[4]) * rng.normal(size=rows)
    )
    return pd.DataFrame({f"x{i}": column for i, column in enumerate(x)} | {"site": np.array(list("abc"))[site], "y": y})


def measure(call: str, folder: str) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the largest process."""
    arguments = ["-c", SCRIPT.format(CALLS[call])] if call in CALLS else ["-m", "morgan", *COMMANDS[call].split()]
    environment = os.environ | {"MORGAN_CACHE": str(Path(folder, call.removesuffix(", again")))}
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.PIPE)
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{call} failed")
    return float(printed) if call in CALLS else time.perf_counter() - start, usage.ru_maxrss / 1024


@click.command(help=__doc__)
@click.option("--rows", "sizes", multiple=True, type=int, default=[100, 10_000])
def main(sizes: list[int]) -> None:
    for rows in sizes:
        calls = ["fit"] if rows > 100_000 else [*CALLS, *COMMANDS]
        missing = [call for call in calls if not store.done("interfaces", call=call, rows=rows)]
        if not missing:
            continue
        with tempfile.TemporaryDirectory() as folder:
            table = make_table(rows)
            table.to_pickle(Path(folder, "table.pickle"))
            if len(calls) > 1:
                table.to_csv(Path(folder, "table.csv"), index=False)
                table.drop(columns="y").to_csv(Path(folder, "query.csv"), index=False)
            del table
            for call in dict.fromkeys(["fit", *missing]):
                seconds, peak = measure(call, folder)
                seconds = seconds if rows <= 100_000 else np.nan  # The largest table is there for its memory.
                if call in missing:
                    store.append(
                        "interfaces", call=call, rows=rows, seconds=seconds, peak_mb=peak, version=morgan.__version__
                    )


if __name__ == "__main__":
    main()
