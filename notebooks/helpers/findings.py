"""The sentences and plots of the report on a user's table. Users' names and labels always stay plain text."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from helpers import plots
from helpers.assessment import HeldOut
from helpers.chapter import Chapter, say
from morgan import metrics
from morgan.core import summaries

_MOST_PANELS = 12
_MOST_LABELS = 8
_OURS = plots.colour("MaskedMORGAN")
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
            notes = [f"The model scores {gain:.0%} better than the baseline."]
        else:
            notes = ["The model learnt little or nothing about it from the inputs."]
        notes += [
            f"{_RIVALS[method]} is better than the model, by {1 - score / ours.score:.0%}."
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


def _panels(held_out: HeldOut) -> list[tuple[Any, str]]:
    """Titled axes for each column that was scored, as many as a figure can show."""
    names = [name for name in held_out.draws["MaskedMORGAN"] if held_out.observed[name].count()][:_MOST_PANELS]
    columns = min(len(names), 3 if len(names) != 4 else 2)
    rows = -(-len(names) // columns)
    _, axes = plt.subplots(rows, columns, figsize=(min(7.2, 4 * columns), 2.7 * rows), squeeze=False)
    for ax in axes.flat[len(names) :]:
        ax.remove()
    for ax, name in zip(axes.flat, names, strict=False):
        ax.set_title(_plain(name))
    return list(zip(axes.flat, names, strict=False))


def _count_labels(ax: Any, truth: np.ndarray, predicted: np.ndarray) -> None:
    """How often each of the commonest labels was predicted, for each that was observed."""
    labels = sorted(pd.Series([*truth, *predicted]).value_counts().index[:_MOST_LABELS])
    counts = pd.crosstab(predicted, truth).reindex(index=labels, columns=labels, fill_value=0).to_numpy()
    ax.imshow(counts, cmap="Greens", vmax=2 * counts.max(), origin="lower", aspect="auto")
    for (y, x), count in np.ndenumerate(counts):
        ax.text(x, y, count or "", ha="center", va="center", fontsize=8)
    ax.set_xticks(range(len(labels)), map(_plain, labels), rotation=30, ha="right")
    ax.set_yticks(range(len(labels)), map(_plain, labels))


def plot_predictions(held_out: HeldOut) -> None:
    for ax, name in _panels(held_out):
        draws, truth = held_out.pairs("MaskedMORGAN", name)
        if draws.dtype == object:
            _count_labels(ax, truth, summaries.likeliest(draws.T)[0])
        else:
            draws, truth = draws[:300], truth[:300]
            ax.vlines(truth, *np.quantile(draws, [0.05, 0.95], axis=1), color=_OURS, alpha=0.15)
            ax.plot(truth, draws.mean(1), ".", color=_OURS)
            ax.axline((truth[0], truth[0]), slope=1, color=plots.colour("data"), linewidth=1)
        ax.set(xlabel="observed", ylabel="predicted")


def plot_calibration(held_out: HeldOut) -> None:
    levels = np.arange(1, 20) / 20
    for ax, name in _panels(held_out):
        ax.plot([0, 100], [0, 100], color=plots.colour("data"), linewidth=1)
        draws, truth = held_out.pairs("MaskedMORGAN", name)
        if draws.dtype == object:
            labels, chances = summaries.likeliest(draws.T)
            rows = pd.DataFrame({"stated": chances, "right": labels == truth}).sort_values("stated")
            fifths = 100 * rows.groupby(np.arange(len(rows)) * 5 // len(rows)).mean()
            ax.plot(fifths.stated, fifths.right, "o-", color=_OURS)
            ax.set(xlabel="label's probability (%)", ylabel="labels right (%)")
            continue
        for method, style in {"MaskedMORGAN": "-", "GPR": "--"}.items():
            if name in held_out.draws.get(method, {}):
                draws, truth = held_out.pairs(method, name)
                held = [100 * metrics.coverage(draws[..., None], truth, level=level) for level in levels]
                ax.plot(100 * levels, held, style, color=plots.colour(method), label=method)
        ax.set(xlabel="interval (%)", ylabel="values held (%)")
        ax.legend(fontsize=8, handlelength=1.5)


def plot_joint(observed: pd.DataFrame, drawn: pd.DataFrame) -> None:
    """The first column against each of up to three others. Labels are spread out so that their counts show."""
    first, *others = observed.columns[:4]
    rng = np.random.default_rng(0)
    figure, axes = plt.subplots(1, len(others), figsize=(min(7.2, 4.5 * len(others)), 3), squeeze=False)
    for ax, other in zip(axes.flat, others, strict=True):
        for rows, model, title, marker in ((observed, "data", "observed", "o"), (drawn, "MaskedMORGAN", "drawn", ".")):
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
            ax.plot(*places, marker, color=plots.colour(model), fillstyle="none", alpha=0.6, label=title)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
