"""Time a fit of a small table beside the same fit by an earlier release. Run it on an otherwise idle machine.

EARLIER is a folder that holds that release's source. Each size gets a new process, whose first fit includes every
import and any compiling. Its second fit, of other rows, is the warm one.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import click
import pandas as pd
import store
from interfaces import make_table

SCRIPT = """
import sys, time
start = time.perf_counter()
import morgan, pandas
tables = pandas.read_pickle(sys.argv[1])
print(morgan.__version__)
for table in tables:
    morgan.MaskedMORGAN(random_state=0).fit(table.drop(columns="y"), table.y)
    print(-start + (start := time.perf_counter()))
"""
COLUMNS = ["x0", "x1", "x2", "x3", "x4", "x5", "site", "y"]


@click.command(help=__doc__)
@click.argument("earlier", type=click.Path(exists=True, file_okay=False))
def main(earlier: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for rows in (30, 100, 250, 500):
            table, path = make_table(2 * rows)[COLUMNS], Path(folder, "tables.pickle")
            pd.to_pickle([table[:rows], table[rows:]], path)
            for source in (earlier, Path(__file__).parents[2]):
                done = subprocess.run([sys.executable, "-c", SCRIPT, path], cwd=source, capture_output=True, check=True)
                release, first, warm = done.stdout.decode().split()
                store.append("fit_time", rows=rows, first_s=float(first), warm_s=float(warm), version=release)


if __name__ == "__main__":
    main()
