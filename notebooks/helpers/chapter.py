"""One run of one notebook: its models, its figures of merit and its verdicts."""

import json
from collections import Counter
from collections.abc import Hashable
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import HTML, display
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from helpers import checkpoints, plots
from helpers.checkpoints import Job, Request
from morgan import MORGAN, MaskedMORGAN, __version__, atomic
from morgan.analysis.report import RESULT_COLUMNS
from morgan.datasets import SYNTHETIC
from morgan.files.writing import mark_as_utf_8
from morgan.publishing import paths
from morgan.publishing.parameters import check, defaults

_SOURCES = {"checkpoint": "loaded from checkpoints", "cache": "loaded from the cache", "trained": "trained here"}


def say(text: str) -> None:
    """Show a paragraph of plain text."""
    display(HTML(f'<p class="mathjax_ignore tex2jax_ignore">{escape(text)}</p>'))


def show(table: pd.DataFrame, digits: int | None = None, formats: dict[str, str] | None = None) -> None:
    """Show a table with `digits` decimals, or else four significant figures. Its labels and cells stay text."""
    html = table.to_html(
        float_format=("{:.4g}" if digits is None else f"{{:.{digits}f}}").format,
        formatters={column: form.format for column, form in (formats or {}).items()},
        classes="numbers" if table.select_dtypes(exclude="number").empty else None,
        na_rep="–",
        border=0,
        index_names=False,
    )
    display(HTML(f'<div class="scroll mathjax_ignore tex2jax_ignore">{html}</div>'))


def _joined(label: Hashable) -> str:
    return "/".join(map(str, label)) if isinstance(label, tuple) else str(label)


class Chapter:
    """Made in a notebook's first cell, from its name and its parameters."""

    def __init__(self, name: str, *, retrain: bool, quick: bool, results_dir: str, **parameters: Any) -> None:
        self.name, self.retrain, self.quick, self.results_dir = name, retrain, quick, Path(results_dir)
        self.parameters = parameters | {"quick": quick}
        # papermill's own command passes any value at all: `-p quick false` is text, which would count as true.
        expected = defaults(name) if (paths.NOTEBOOKS / f"{name}.ipynb").exists() else {}
        for key, value in (self.parameters | {"retrain": retrain}).items():
            check(key, value, expected.get(key))
        self._rows: list[dict[str, Any]] = []
        self._files: set[Path] = set()
        self._sources: set[str] = set()
        plots.use_style()

    def _shorten(self, job: Job) -> Job:
        """In a quick run, cut the job's training short."""
        if self.quick and isinstance(job.model, MORGAN):
            job.model.set_params(n_steps=10, n_iterations=10, tolerance=100.0, widen=False)
        if self.quick and isinstance(job.model, MaskedMORGAN):
            job.model.set_params(n_steps=20, n_members=1)
        return job

    def fit[Key: Hashable](self, jobs: dict[Key, Job], *, keep: bool = True) -> dict[Key, Any]:
        """Load each job's checkpoint, or train it if there is none, and say which happened.

        Without `keep`, as for a user's own table, the models are trained and nothing is cached.
        """
        jobs = {key: self._shorten(job) for key, job in jobs.items()}
        if not keep:
            self._sources.add("trained")
            return {key: job.train() for key, job in jobs.items()}
        with threadpool_limits(1):
            work = (delayed(checkpoints.obtain)(job, retrain=self.retrain) for job in jobs.values())
            results = Parallel(-1, prefer="threads")(work)
        counts = Counter(source for *_, source in results)
        self._files |= {path for _, path, _ in results}
        self._sources |= set(counts)
        print("Models:", ", ".join(f"{count} {_SOURCES[source]}" for source, count in counts.items()))
        return {key: model for key, (model, *_) in zip(jobs, results, strict=True)}

    def suggest(self, table: pd.DataFrame, **options: Any) -> pd.DataFrame:
        """`morgan.suggest`, or its answer's checkpoint if there is one."""
        answer, path, source = checkpoints.obtain(Request(table, options), retrain=self.retrain)
        self._files.add(path)
        self._sources.add(source)
        return answer

    def record(self, metric: str, value: float, form: str = ".2f") -> str:
        """Put a figure in the results table, and glue it for the prose. Returns it as text."""
        from myst_nb import glue

        self._rows.append({"metric": metric, "value": float(value)})
        glue(metric, format(value, form), display=False)
        return format(value, form)

    def table(
        self, metric: str, table: pd.DataFrame, digits: int | None = 3, formats: dict[str, str] | None = None
    ) -> None:
        """Show a table, and put its numbers in the results table."""
        for column, cells in table.select_dtypes("number").items():
            self._rows += [
                {"metric": f"{metric}/{_joined(row)}/{column}", "value": value} for row, value in cells.items()
            ]
        show(table, digits, formats)

    def verdict(
        self,
        claim: str,
        *,
        section: str,
        evidence: str,
        as_published: bool | None,
        with_changes: bool | None,
        measured: str,
        basis: str,
    ) -> None:
        """Judge a claim of the paper's `section` twice. None is "not tested". `evidence` is a heading's anchor."""
        if self.quick:
            say(f"{claim} No verdict: this was a quick run.")
            return
        first, second = (
            "not tested" if seen is None else "holds" if seen else "does not hold"
            for seen in (as_published, with_changes)
        )
        self._rows.append(
            {"metric": claim, "as_published": first, "verdict": second, "section": section, "evidence": evidence}
            | {"measured": measured, "basis": basis}
        )
        both = f"As published: <strong>{first}</strong>. With our changes: <strong>{second}</strong>."
        words = f"<p>{escape(claim)}<br>{both}</p><p>{escape(f'{measured} {basis}')}</p>"
        shade = "holds" if as_published else "changed" if with_changes else "does-not-hold"
        display(HTML(f'<div class="verdict {shade}">{words}</div>'))

    def _parameters_of(self, metric: str) -> str:
        """The parameters as JSON. A figure of a set without noise is not labelled with the chapter's noise level."""
        noise_free = any(not SYNTHETIC[part].most_noise for part in metric.split("/") if part in SYNTHETIC)
        return json.dumps({key: value for key, value in self.parameters.items() if key != "noise" or not noise_free})

    def finish(self) -> None:
        """Write the tidy results table, and the list of model files that the run used."""
        source = " and ".join(sorted(self._sources)) or "computed"
        shared = {"chapter": self.name, "version": __version__, "source": source}
        rows = [row | shared | {"parameters": self._parameters_of(row["metric"])} for row in self._rows]
        results = pd.DataFrame(rows, columns=RESULT_COLUMNS)
        self.results_dir.mkdir(parents=True, exist_ok=True)
        with atomic.replacing(self.results_dir / f"{self.name}.csv") as scratch:
            results.to_csv(scratch, index=False, float_format="%.5g")
            mark_as_utf_8(scratch)
        with atomic.replacing(self.results_dir / f"{self.name}.models") as scratch:
            scratch.write_text("".join(f"{path}\n" for path in self._files), "utf-8")
