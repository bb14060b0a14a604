"""`morgan reproduce`: run chapters, compare their verdicts with the committed ones, and build the site."""

import ast
import base64
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat

from morgan.datasets import MissingDataError, fetch
from morgan.publishing import paths, runner, site
from morgan.tables import atomic


def chapters_available() -> list[str]:
    return sorted(path.stem for path in paths.NOTEBOOKS.glob("[0-9]*.ipynb"))


def parameter_names(chapter: str) -> set[str]:
    cells = nbformat.read(paths.NOTEBOOKS / f"{chapter}.ipynb", 4).cells
    source = next(cell.source for cell in cells if "parameters" in cell.metadata.get("tags", []))
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)} - {"results_dir"}


def missing_data(chapter: str) -> str | None:
    """Why a chapter cannot run, if a measured file that it needs can be neither found nor downloaded."""
    try:
        for name in nbformat.read(paths.NOTEBOOKS / f"{chapter}.ipynb", 4).metadata.get("measured_files", []):
            fetch(name)
    except MissingDataError as error:
        return str(error)
    return None


def reproduce(
    chapters: Sequence[str], parameters: dict[str, str], *, retrain: bool, quick: bool, update: bool, out: Path
) -> Path:
    """Run `chapters` (all, if none are named) and build the site under `out`. Returns its front page."""
    settings = {"retrain": retrain, "quick": quick} | {name: _parse(text) for name, text in parameters.items()}
    if update and (quick or parameters or paths.INSTALLED):
        raise ValueError("--update needs a checkout, and cannot be combined with --quick, --seed or -p.")
    runs = _plan(chapters, settings)
    for part in ("executed", "results"):
        (out / part).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch)
        site.stage(staged)
        notebooks, results = staged / "notebooks", staged / "notebooks" / "results"
        for name in list(runs):
            if not runs[name].get("data_file") and (reason := missing_data(name)):
                del runs[name]
                _note(f"{name}: not rerun, so its committed outputs are published. {reason}")
                notice = "This chapter was not rerun, because a measured file was unavailable."
                site.add_notice(notebooks / f"{name}.ipynb", f"{notice} These are its committed outputs.")
        runs = {name: own | {"results_dir": str(results)} for name, own in runs.items()}
        _note(f"Running {', '.join(runs) or 'no chapter'}.")
        runner.execute(runs, notebooks, lambda name: _note(f"{name}: done"))
        if retrain and not quick:
            _compare(results, list(runs))
        if update:
            _update(runs, notebooks, results)
        for name, own in runs.items():
            _copy(notebooks / f"{name}.ipynb", out / "executed")
            _copy(results / f"{name}.csv", out / "results")
            changed = {key: value for key, value in own.items() if key in parameters or value is True}
            if changed and not update:
                site.add_notice(notebooks / f"{name}.ipynb", f"This run changed these parameters: `{changed}`.")
        (staged / "book" / "_verdicts.md").write_text(site.claims_page(results, list(runs)), "utf-8")
        return site.build(staged, out)


def _parse(text: str) -> Any:
    try:
        return ast.literal_eval(text.capitalize() if text in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text


def _plan(chapters: Sequence[str], settings: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The settings that each chapter takes."""
    available = chapters_available()
    for name in chapters:
        if name not in available:
            raise ValueError(f"There is no chapter {name!r}. The chapters are {', '.join(available)}.")
    accepted = {name: parameter_names(name) for name in chapters or available}
    valid = set.union(*accepted.values())
    for name in settings:
        if name not in valid:
            raise ValueError(f"There is no parameter {name!r}. The parameters are {', '.join(sorted(valid))}.")
    return {name: {key: value for key, value in settings.items() if key in own} for name, own in accepted.items()}


def _compare(results: Path, chapters: list[str]) -> None:
    committed = site.verdicts(paths.RESULTS).set_index("metric").verdict
    reached = site.verdicts(results).query("chapter in @chapters").set_index("metric").verdict
    differing = reached[reached != committed.reindex(reached.index)]
    _note(f"Retraining reached {len(reached) - len(differing)} of the {len(reached)} committed verdicts.")
    for claim, verdict in differing.items():
        _note(f"  {claim} Committed: {committed.get(claim, 'none')}. Now: {verdict}.")


def _update(runs: dict[str, dict[str, Any]], notebooks: Path, results: Path) -> None:
    """Make the run's models the checkpoints, and commit outputs that were drawn from those."""
    used = {
        name: [Path(line) for line in (results / f"{name}.models").read_text("utf-8").splitlines()] for name in runs
    }
    fresh = {name: [path for path in files if path.parent != paths.CHECKPOINTS] for name, files in used.items()}
    for path in {path for files in fresh.values() for path in files}:
        _copy(path, paths.CHECKPOINTS)
    again = {name: runs[name] | {"retrain": False} for name in runs if fresh[name]}
    runner.execute(again, notebooks, lambda name: _note(f"{name}: done from its new checkpoints"))
    for name in runs:
        _copy(notebooks / f"{name}.ipynb", paths.NOTEBOOKS)
        _copy(results / f"{name}.csv", paths.RESULTS)
        for cell in nbformat.read(notebooks / f"{name}.ipynb", 4).cells:
            if "front-picture" in cell.metadata.get("tags", []):
                (picture := notebooks.parent / "book" / "idea.png").write_bytes(
                    base64.b64decode(cell.outputs[-1].data["image/png"])
                )
                _copy(picture, paths.ROOT / "book")
    (paths.ROOT / "book" / "_verdicts.md").write_text(site.claims_page(paths.RESULTS), "utf-8")
    if list(runs) == chapters_available():
        needed = {path.name for files in used.values() for path in files}
        for path in paths.CHECKPOINTS.glob("*.morgan"):
            if path.name not in needed:
                path.unlink()


def _copy(path: Path, folder: Path) -> None:
    with atomic.replacing(folder / path.name) as scratch:
        shutil.copyfile(path, scratch)


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
