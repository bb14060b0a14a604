"""The sentences and plots of the report on a user's table. Users' names and labels always stay plain text."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from helpers import plots
from helpers.assessment import HeldOut
from helpers.chapter import Chapter, say
from morgan import metrics

_MOST_PANELS = 12
_RIVALS = {"baseline": "The baseline", "GPR": "GPR"}


def judge(scores: pd.DataFrame, rows: int) -> list[tuple[str, bool]]:
    """A few sentences on each column, and whether they are a caution."""
    findings = []
    for name, block in scores.groupby(level=0, sort=False):
        block = block.droplevel(0)
        ours, others = block.loc["MaskedMORGAN"], block.score.drop("MaskedMORGAN")
        better = others[others < 0.99 * ours.score]
        gain = 1 - ours.score / others.baseline if others.baseline else 0.0
        if gain >= 0.05:
            notes = [f"The model's score is {gain:.0%} below the baseline's."]
        else:
            notes = ["The model learnt little or nothing about it from the inputs."]
        notes += [
            f"{_RIVALS[method]} is better, with a score {1 - score / ours.score:.0%} lower."
            for method, score in better.items()
        ]
        held = ours.get("90% coverage", np.nan)
        narrow = held < 0.9 - max(0.05, 0.6 / np.sqrt(rows))
        if np.isnan(held):
            notes.append(f"The model's likeliest label was right for {ours['labels right']:.0%} of the rows.")
        else:
            notes.append(f"The model's 90% intervals held {'only ' * bool(narrow)}{held:.0%} of the values.")
        findings.append((f"{name}: {' '.join(notes)}", bool(len(better) or gain < 0.05 or narrow)))
    return findings


def report_scores(chapter: Chapter, metric: str, scores: pd.DataFrame, rows: int) -> None:
    """The findings, and then the table behind them."""
    for text, caution in judge(scores, rows):
        say(text, kind="caution" if caution else "finding")
    chapter.table(metric, scores, None, dict.fromkeys(["90% coverage", "labels right"], "{:.0%}"))


def _plain(name: str) -> str:
    return (name if len(name) < 30 else name[:28] + "…").replace("$", r"\$")


def _numeric(held_out: HeldOut) -> list[str]:
    """The numeric columns that were scored, as many as a figure can show."""
    names = [name for name, draws in held_out.draws["MaskedMORGAN"].items() if draws.dtype != object]
    return [name for name in names if held_out.observed[name].count()][:_MOST_PANELS]


def _panels(names: list[str]) -> list[tuple[Any, str]]:
    if not names:
        return []
    columns = min(len(names), 3 if len(names) != 4 else 2)
    rows = -(-len(names) // columns)
    _, axes = plt.subplots(rows, columns, figsize=(min(7.2, 4 * columns), 2.7 * rows), squeeze=False)
    for ax in axes.flat[len(names) :]:
        ax.remove()
    for ax, name in zip(axes.flat, names, strict=False):
        ax.set_title(_plain(name))
    return list(zip(axes.flat, names, strict=False))


def plot_predictions(held_out: HeldOut) -> None:
    for ax, name in _panels(_numeric(held_out)):
        draws, truth = (part[:300] for part in held_out.pairs("MaskedMORGAN", name))
        ax.vlines(truth, *np.quantile(draws, [0.05, 0.95], axis=1), color=plots.colour("MaskedMORGAN"), alpha=0.15)
        ax.plot(truth, draws.mean(1), ".", color=plots.colour("MaskedMORGAN"))
        ax.axline((truth[0], truth[0]), slope=1, color=plots.colour("data"), linewidth=1)
        ax.set(xlabel="observed", ylabel="predicted")


def plot_calibration(held_out: HeldOut) -> None:
    levels = np.arange(1, 20) / 20
    for ax, name in _panels(_numeric(held_out)):
        for method, style in {"MaskedMORGAN": "-", "GPR": "--"}.items():
            if name in held_out.draws.get(method, {}):
                draws, truth = held_out.pairs(method, name)
                held = [100 * metrics.coverage(draws[..., None], truth, level=level) for level in levels]
                ax.plot(100 * levels, held, style, color=plots.colour(method), label=method)
        ax.plot([0, 100], [0, 100], color=plots.colour("data"), linewidth=1)
        ax.set(xlabel="interval (%)", ylabel="values held (%)")
        ax.legend()


def plot_joint(observed: pd.DataFrame, drawn: pd.DataFrame) -> None:
    """The first column against each of up to three others. Labels are spread out so that their counts show."""
    first, *others = observed.columns[:4]
    rng = np.random.default_rng(0)
    _, axes = plt.subplots(1, len(others), figsize=(min(7.2, 4.5 * len(others)), 3), squeeze=False)
    for ax, other in zip(axes.flat, others, strict=True):
        for rows, model, title in ((observed, "data", "observed"), (drawn, "MaskedMORGAN", "drawn")):
            places = []
            for axis, name in ((ax.xaxis, first), (ax.yaxis, other)):
                axis.set_label_text(_plain(name))
                cells = rows[name]
                if observed[name].dtype == "category":
                    labels = observed[name].cat.categories
                    axis.set_ticks(range(len(labels)), [_plain(label) for label in labels])
                    cells = cells.astype(object).map({label: i for i, label in enumerate(labels)})
                    cells = cells.astype(float) + rng.uniform(-0.25, 0.25, len(cells))
                places.append(cells)
            ax.plot(*places, ".", color=plots.colour(model), alpha=0.6, label=title)
    axes[0, 0].legend()
