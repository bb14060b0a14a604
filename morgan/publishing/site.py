"""Build the web site from executed notebooks and their results."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jinja2
import nbformat
import pandas as pd

from morgan.publishing import paths


def stage(folder: Path) -> None:
    """Copy the book's sources, with their committed outputs and results, into `folder`."""
    shutil.copytree(paths.ROOT / "book", folder / "book")
    unneeded = shutil.ignore_patterns(".*", "_*", "checkpoints", "benchmarks", "helpers", "*.j2")
    shutil.copytree(paths.NOTEBOOKS, folder / "notebooks", ignore=unneeded)
    for name in ("_config.yml", "_toc.yml"):
        shutil.copy(paths.ROOT / name, folder)
    if address := os.environ.get("MORGAN_REPOSITORY"):
        with (folder / "_config.yml").open("a", encoding="utf-8") as config:
            config.write(f"repository: {json.dumps({'url': address})}\nhtml: {{use_repository_button: true}}\n")


def add_notice(notebook_path: Path, text: str) -> None:
    """Put a notice under a chapter's opening."""
    notebook = nbformat.read(notebook_path, 4)
    notebook.cells.insert(1, nbformat.v4.new_markdown_cell(f"```{{attention}}\n{text}\n```"))
    nbformat.write(notebook, notebook_path)


def verdicts(results: Path) -> pd.DataFrame:
    """The verdict rows of every results table in a folder."""
    tables = [pd.read_csv(path, dtype={"section": str}) for path in sorted(results.glob("*.csv"))]
    return pd.concat(tables).dropna(subset="verdict")


def claims_page(results: Path, rerun: list[str] | None = None) -> str:
    """The body of the claims page. Chapters not in `rerun`, if given, are marked as committed results."""
    claims = verdicts(results)
    claims["seed"] = [json.loads(parameters)["seed"] for parameters in claims.parameters]
    template = (paths.NOTEBOOKS / "claims.md.j2").read_text("utf-8")
    return jinja2.Template(template, trim_blocks=True).render(claims=list(claims.itertuples()), rerun=rerun)


def build(staged: Path, out: Path) -> Path:
    """Build with warnings as errors. Returns the front page."""
    command = [sys.executable, "-P", "-c", "from jupyter_book.cli.main import main; main()", "build", str(staged)]
    done = subprocess.run([*command, "-W", "-q", "--keep-going"], capture_output=True, text=True, check=False)
    if done.returncode:
        problems = [line for line in done.stderr.splitlines() if "WARNING" in line or "ERROR" in line]
        raise RuntimeError(f"The site did not build: {' '.join(problems) or done.stderr[-1000:]}")
    shutil.copytree(staged / "_build" / "html", out / "html", dirs_exist_ok=True)
    return out / "html" / "index.html"
