"""`morgan report`: run the last chapter on a user's table, and write it as one self-contained page."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import jinja2
import nbformat
from markdown_it import MarkdownIt

from morgan.publishing import paths, runner
from morgan.tables import atomic
from morgan.tables.files import read_table, training_table
from morgan.tables.schema import Schema

_CHAPTER = "11_your_data"
_MARKS = {"index.html": b"<title>Report on ", "results.csv": b"chapter,parameters,metric,"}  # In an earlier report.


def write_report(table: Path, out: Path, *, seed: int, quick: bool, **roles: Any) -> Path:
    """Write `index.html`, `model.morgan` and `results.csv` in `out`. A failure leaves earlier ones intact."""
    X, y, _ = training_table(read_table(table), **roles)
    Schema.fit(X, y)  # Faults in the table are named now, not after a kernel has started.
    for name, mark in _MARKS.items():
        if (out / name).exists() and mark not in (out / name).read_bytes():
            raise ValueError(f"The report would overwrite {out / name}, which no report wrote. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        atomic.replacing(out / "index.html") as page,
        atomic.replacing(out / "model.morgan") as model,
        atomic.replacing(out / "results.csv") as results,
    ):
        parameters = {"data_file": str(table), "seed": seed, "quick": quick, "results_dir": scratch, **roles}
        try:
            runner.execute({_CHAPTER: parameters | {"model_file": str(model)}}, Path(scratch))
        except runner.ChapterError as error:
            raise RuntimeError(error.cause) from error
        cells = nbformat.read(Path(scratch, f"{_CHAPTER}.ipynb"), 4).cells
        template = jinja2.Template((paths.NOTEBOOKS / "report.html.j2").read_text("utf-8"), autoescape=True)
        page.write_text(template.render(title=table.name, cells=cells, markdown=MarkdownIt().render), "utf-8")
        shutil.copyfile(Path(scratch, f"{_CHAPTER}.csv"), results)
    return out / "index.html"
