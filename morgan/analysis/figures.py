"""The panels of the report."""

from itertools import combinations

import numpy as np
import pandas as pd

from morgan.analysis.charts import Axis, Canvas, Panel
from morgan.analysis.cross_validation import OURS, CrossValidation
from morgan.analysis.inspection import commonest
from morgan.analysis.outcomes import NumberOutcome, interval
from morgan.analysis.study import Study
from morgan.analysis.wording import exact, listing
from morgan.core import summaries
from morgan.masked.model import MaskedMORGAN
from morgan.schema.columns import Name

_MOST_DOTS = 300
_MOST_BARS = 10
_FEW_LEVELS = 5  # An input with no more values than this gets dots, since nothing is known of the curve between them.
_COLOURS = ["blue", "orange", "green", "pink"]
_BAR, _MIDDLE = (0.15, 0.85), 0.5  # Heights within a strip.
_SOURCES = {"measured": "ink", "drawn": "green"}


def importance(output: Name, ranking: pd.DataFrame) -> Panel:
    """A bar for each input that matters, from one output's rows of `Assessment.importance`."""
    axis, strips = Axis.percent("share of all the inputs' effect"), []
    for name, share in ranking.loc[ranking["matters"], "share"].head(_MOST_BARS).items():
        strips.append(Canvas(axis, label=f"{name}: {share:.0%}"))
        strips[-1].band([0, share], *_BAR, "green solid")
    unimportant = ranking.index[~ranking["matters"]]
    return Panel(str(output), strips, note=f"No clear effect: {listing(unimportant, 4)}." if len(unimportant) else "")


def effects(study: Study, output: Name, curves: pd.DataFrame) -> list[Panel]:
    """How `output` responds to each input in some of its rows of `Assessment.effects`."""
    by_input = curves.groupby("input", sort=False)
    if study.is_text(output):
        return [_effect_on_labels(study, output, varied, curve) for varied, curve in by_input]
    axis = Axis.over(output, curves[["mean", "lower", "upper"]])  # Shared, so that a small effect looks small.
    return [_effect_on_number(study, axis, varied, curve) for varied, curve in by_input]


def _effect_on_number(study: Study, axis: Axis, varied: Name, curve: pd.DataFrame) -> Panel:
    if study.is_text(varied):
        strips = []
        for _, point in curve.iterrows():
            strips.append(Canvas(axis, label=point["value"]))
            strips[-1].band([point["lower"], point["upper"]], *_BAR, "green")
            strips[-1].dots(point["mean"], _MIDDLE, "green large")
        return Panel(f"By {varied}", strips)
    plot = Canvas(Axis.over(varied, curve["value"]), axis)
    if len(curve) <= _FEW_LEVELS:
        plot.uprights(curve["value"], curve["lower"], curve["upper"], "green thick")
        plot.dots(curve["value"], curve["mean"], "green large")
    else:
        plot.band(curve["value"], curve["lower"], curve["upper"], "green")
        plot.line(curve["value"], curve["mean"], "green")
    return Panel("", [plot])


def _effect_on_labels(study: Study, output: Name, varied: Name, curve: pd.DataFrame) -> Panel:
    legend = dict(zip(commonest(study.table[output], len(_COLOURS)), _COLOURS, strict=False))
    chances = curve.pivot(index="value", columns="label", values="mean")
    axis = Axis.percent(f"chance of each {output}")
    if study.is_text(varied):
        strips = [Canvas(axis, label=value) for value in chances.index]
        for strip in strips:
            for label, colour in legend.items():
                strip.dots(chances.at[strip.label, label], _MIDDLE, f"{colour} large")
        return Panel(f"By {varied}", strips, legend)
    plot = Canvas(Axis.over(varied, chances.index), axis)
    for label, colour in legend.items():
        if len(chances) <= _FEW_LEVELS:
            plot.dots(chances.index, chances[label], f"{colour} large")
        else:
            plot.line(chances.index, chances[label], colour)
    return Panel("", [plot], legend)


def predictions(cv: CrossValidation, output: Name) -> Panel:
    """Held-out predictions against what was measured or, for text, how often each label was recognised."""
    outcome, (draws, rows) = cv.study.outcomes[output], cv.draws[output][OURS]
    if not isinstance(outcome, NumberOutcome):
        truth, guesses = outcome.values[rows], summaries.likeliest(draws.T)[0]
        axis, strips = Axis.percent("rows given their right label"), []
        for label in commonest(cv.study.table[output].iloc[rows]):
            right = guesses[truth == label] == label
            strips.append(Canvas(axis, label=f"{label}: {right.sum():,} of {len(right):,}"))
            strips[-1].band([0, right.mean()], *_BAR, "green solid")
        return Panel(f"{output}: predictions", strips)
    step = 1 + len(rows) // _MOST_DOTS
    truth, draws = outcome.values[rows[::step]], outcome.clip(draws[::step])
    means = draws.mean(1)
    plot = Canvas(Axis.over("measured", truth, means), Axis.over("predicted", truth, means))
    lower, upper = interval(draws)
    plot.uprights(truth, lower, upper, "green")
    plot.line([plot.x.low, plot.x.high], [plot.x.low, plot.x.high], "grey thin")
    plot.dots(truth, means, "green")
    return Panel(f"{output}: predictions", [plot])


def calibration(cv: CrossValidation, output: Name) -> Panel:
    """A calibration curve: observed against nominal coverage or, for labels, accuracy against stated probability."""
    outcome, methods = cv.study.outcomes[output], cv.draws[output]
    stated, seen = ("stated chance", "labels right") if cv.study.is_text(output) else ("interval", "values held")
    plot, legend = Canvas(Axis.percent(stated), Axis.percent(seen)), {}
    plot.line([0, 1], [0, 1], "grey thin")
    if isinstance(outcome, NumberOutcome):
        levels = np.arange(1, 20) / 20
        legend = {
            method: style for method, style in {"GPR": "orange dashed", OURS: "green"}.items() if method in methods
        }
        for method, style in legend.items():
            plot.line(levels, [outcome.coverage(*methods[method], level) for level in levels], style)
    else:
        draws, rows = methods[OURS]
        guesses, chances = summaries.likeliest(draws.T)
        answers = pd.DataFrame({"stated": chances, "right": guesses == outcome.values[rows]})
        fifths = answers.sort_values("stated", kind="stable").groupby(np.arange(len(rows)) * 5 // len(rows)).mean()
        plot.line(fifths["stated"], fifths["right"], "green")
        plot.dots(fifths["stated"], fifths["right"], "green large")
    return Panel(f"{output}: stated certainty", [plot], legend)


def joint(study: Study, model: MaskedMORGAN, leading: dict[Name, list[Name]], most: int) -> list[Panel]:
    """Measured rows beside drawn ones: each output against its `leading` inputs, and the targets against each other."""
    firsts, seconds = ([(names[i], output) for output, names in leading.items() if len(names) > i] for i in (0, 1))
    pairs: dict[frozenset, tuple[Name, Name]] = {}
    for pair in [*firsts, *combinations(study.targets[:3], 2), *seconds]:
        if not all(map(study.is_text, pair)):
            pairs.setdefault(frozenset(pair), pair)
    rows = study.some_rows(_MOST_DOTS)
    measured = study.values.iloc[rows]
    asked = study.targets or study.outputs
    draws = study.draw(model, study.table.iloc[rows], asked, 1)
    drawn = measured.copy()
    for name in asked:
        drawn[name] = np.where(measured[name].isna(), np.nan, draws[name][:, 0])
        if isinstance(outcome := study.outcomes[name], NumberOutcome):  # Ranges are shown at their limits.
            drawn[name] = outcome.clip(drawn[name].to_numpy())
    return [_scatter_panel(study, {"ink": measured, "green": drawn}, *pair) for pair in list(pairs.values())[:most]]


def _scatter_panel(study: Study, tables: dict[str, pd.DataFrame], first: Name, second: Name) -> Panel:
    """Two columns of each table, in that table's colour. Text, or a number with few levels, gets a strip for each."""
    if study.is_text(second):
        first, second = second, first
    cells = study.values[first]
    axis = Axis.over(second, *(table[second] for table in tables.values()))
    if study.is_text(first):
        levels = {label: label for label in commonest(cells)}
    elif cells.nunique() <= _FEW_LEVELS and all(table[first].isin(cells).all() for table in tables.values()):
        levels = {level: exact(level) for level in np.unique(cells.dropna())}
    else:
        plot = Canvas(Axis.over(first, *(table[first] for table in tables.values())), axis)
        for colour, table in tables.items():
            plot.dots(table[first], table[second], f"{colour} faint")
        return Panel("", [plot], _SOURCES)
    strips = []
    for level, label in levels.items():
        strips.append(Canvas(axis, label=label))
        for (colour, table), height in zip(tables.items(), (0.72, 0.28), strict=True):
            strips[-1].dots(table.loc[table[first] == level, second], height, f"{colour} faint")
    return Panel(f"By {first}", strips, _SOURCES)
