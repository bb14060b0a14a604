"""`morgan reproduce`: run chapters, compare their verdicts with the committed ones, and build the site."""

import base64
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat

from morgan import atomic
from morgan.datasets import MissingDataError, fetch
from morgan.publishing import claims, paths, runner, site
from morgan.publishing.parameters import defaults, parse

# The figure of a cell with one of these tags is also a file in `book/`.
_PICTURES = {"front-picture": "idea.png", "search-picture": "search.png"}


def chapters_available() -> list[str]:
    return sorted(path.stem for path in paths.NOTEBOOKS.glob("[0-9]*.ipynb"))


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
    options = {"retrain": retrain, "quick": quick}
    options |= {key: parse(key, parameters[key], False) for key in options if key in parameters}
    if update and (quick or parameters or paths.INSTALLED):
        raise ValueError("--update needs a checkout, and cannot be combined with --quick, --seed or -p.")
    runs = _plan(chapters, options, parameters)
    for part in ("executed", "results"):
        (out / part).mkdir(parents=True, exist_ok=True)
    for name in runs:
        atomic.check_writable(out / "executed" / f"{name}.ipynb")
        atomic.check_writable(out / "results" / f"{name}.csv")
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
        differs = options["retrain"] and not options["quick"] and _report_verdicts(results, list(runs))
        if update:
            _update(runs, notebooks, results)
        for name, own in runs.items():
            _copy(notebooks / f"{name}.ipynb", out / "executed")
            _copy(results / f"{name}.csv", out / "results")
            changed = {key: value for key, value in own.items() if key in parameters or value is True}
            if changed and not update:
                site.add_notice(notebooks / f"{name}.ipynb", f"This run changed these parameters: `{changed}`.")
        (staged / "book" / "_verdicts.md").write_text(site.claims_page(results, list(runs)), "utf-8")
        front = site.build(staged, out)
    # Other parameters may rightly give other verdicts, and --update has just adopted the new ones.
    if differs and not update and not parameters:
        raise RuntimeError(f"Retraining did not reach all the committed verdicts. This run's book is {front}.")
    return front


def _plan(chapters: Sequence[str], options: dict[str, bool], texts: dict[str, str]) -> dict[str, dict[str, Any]]:
    """The settings that each chapter takes. A parameter that would act on none of them is refused."""
    available = chapters_available()
    for name in chapters:
        if name not in available:
            raise ValueError(f"There is no chapter {name!r}. The chapters are {', '.join(available)}.")
    accepted = {name: defaults(name) for name in chapters or available}
    valid = {key for own in accepted.values() for key in own} - {"results_dir"}
    for key in texts:
        if key not in valid:
            raise ValueError(f"There is no parameter {key!r}. The parameters are {', '.join(sorted(valid))}.")
    if options["quick"] and "steps" in texts:
        raise ValueError("--quick sets the number of steps itself, so it cannot be combined with -p steps.")
    return {
        name: options | {key: parse(key, text, own[key]) for key, text in texts.items() if key in own}
        for name, own in accepted.items()
    }


def _report_verdicts(results: Path, chapters: list[str]) -> bool:
    """Say how the verdicts of a retrained run compare with the committed ones. Returns whether any differs."""
    differing = claims.differences(results, chapters, evidence=False)
    total = site.verdicts(paths.RESULTS).chapter.isin(chapters).sum()
    _note(f"Retraining reached {total - len(differing)} of the {total} committed verdicts.")
    for line in differing:
        _note(f"  {line}")
    return bool(differing)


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
            for tag in _PICTURES.keys() & cell.metadata.get("tags", []):
                picture = notebooks.parent / "book" / _PICTURES[tag]
                picture.write_bytes(base64.b64decode(cell.outputs[-1].data["image/png"]))
                _copy(picture, paths.ROOT / "book")
    (paths.ROOT / "book" / "_verdicts.md").write_text(site.claims_page(paths.RESULTS), "utf-8")
    if list(runs) == chapters_available():
        needed = {path.name for files in used.values() for path in files}
        for path in paths.CHECKPOINTS.iterdir():
            if path.name not in needed:
                path.unlink()


def _copy(path: Path, folder: Path) -> None:
    with atomic.replacing(folder / path.name) as scratch:
        shutil.copyfile(path, scratch)


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
