"""Run notebooks through papermill, side by side, leaving no kernel behind."""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import nbformat
import psutil

from morgan.publishing import paths

# papermill's own command would read the parameters as YAML, in which JSON's 1e-05 is text.
# With no folders to search for kernels, Jupyter starts this environment's Python, and not a user's kernel of that name.
_PAPERMILL = """
import json, sys, papermill
from jupyter_client import AsyncKernelManager, kernelspec

class ThisPython(AsyncKernelManager):
    def _kernel_spec_manager_default(self):
        return kernelspec.KernelSpecManager(kernel_dirs=[])

source, target, parameters = sys.argv[1:]
papermill.execute_notebook(source, target, json.loads(parameters), progress_bar=False, kernel_manager_class=ThisPython)
"""
_VARIABLES = {
    "PYTHONSAFEPATH": "1",  # A user's own random.py or pandas.py must not be imported.
    "CUDA_VISIBLE_DEVICES": "-1",  # Chapters train on the CPU, so they need not take any of a GPU's memory.
}


class ChapterError(RuntimeError):
    """A notebook's cell failed."""


def is_timed(chapter: str) -> bool:
    return "timing" in chapter


def execute(runs: dict[str, dict[str, Any]], folder: Path, on_done: Callable[[str], None] = lambda _: None) -> None:
    """Run each chapter with its parameters, into `folder`. Stops at the first failure."""
    # Timings are only worth having from an otherwise idle machine, so that chapter runs last and alone.
    waiting = sorted(runs, key=is_timed)
    running: dict[str, psutil.Popen] = {}
    try:
        while waiting or running:
            if waiting and len(running) < (1 if is_timed(waiting[0]) else min(os.process_cpu_count() or 1, 4)):
                name = waiting.pop(0)
                running[name] = _start(name, runs[name], folder)
                continue
            time.sleep(0.1)
            for name in [name for name, process in running.items() if process.poll() is not None]:
                if running.pop(name).returncode:
                    raise _failure(name, folder)
                _tidy(folder / f"{name}.ipynb")
                on_done(name)
    finally:
        for process in running.values():
            with suppress(psutil.NoSuchProcess):
                for member in [process, *process.children(recursive=True)]:
                    member.kill()
            process.wait()


def _start(name: str, parameters: dict[str, Any], folder: Path) -> psutil.Popen:
    files = [paths.NOTEBOOKS / f"{name}.ipynb", folder / f"{name}.ipynb"]
    command, environment = [sys.executable, "-c", _PAPERMILL, *files, json.dumps(parameters)], os.environ | _VARIABLES
    with (folder / f"{name}.log").open("wb") as log:
        return psutil.Popen(command, env=environment, stdin=DEVNULL, stdout=log, stderr=log, start_new_session=True)


def _failure(name: str, folder: Path) -> ChapterError:
    path = folder / f"{name}.ipynb"
    for cell in nbformat.read(path, 4).cells if path.exists() else []:
        for output in cell.get("outputs", []):
            if output.output_type == "error":
                where = f"{name} failed in cell [{cell.execution_count}] ({cell.source.splitlines()[0]})"
                return ChapterError(f"{where}: {output.ename}: {output.evalue}")
    last = (folder / f"{name}.log").read_text("utf-8", "replace").strip().rpartition("\n")[2]
    return ChapterError(f"{name} failed: {last}")


def _tidy(path: Path) -> None:
    """Remove times, paths and start-up chatter, so that equal runs give equal files."""
    notebook = nbformat.read(path, 4)
    notebook.metadata.pop("papermill", None)
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3", "file_extension": ".py"}
    notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", [])]
    for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), 1):
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        for holder in [cell, *(output for output in cell.outputs if "execution_count" in output)]:
            holder.execution_count = count
    for cell in notebook.cells:
        cell.metadata = {key: value for key, value in cell.metadata.items() if value and key in ("tags", "mystnb")}
    nbformat.write(notebook, path)
