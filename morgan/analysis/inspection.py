"""Which inputs matter, and how: permutation importance and partial dependence, both worked out from draws.

scikit-learn's versions take one estimator's point predictions. These pool the held-out rows of several models,
notice an input that changes only the spread, and give each curve its band.
"""

import numpy as np
import pandas as pd

from morgan.analysis.cross_validation import CrossValidation
from morgan.analysis.outcomes import interval
from morgan.analysis.study import Study
from morgan.masked.model import MaskedMORGAN
from morgan.schema.columns import Name

MOST_LABELS = 8  # More would not fit in a panel.
_DRAWS = 40  # Few are enough, because the queries that are compared use common random numbers.
_SHUFFLED_ROWS = 600  # Few held-out rows are shuffled several times over, to make up this many.
_LEAST_RISE = 0.01  # Of the baseline's score. A smaller effect is of no use, even if it is real.
_AVERAGED_ROWS = 60  # A curve is the average for this many rows of the table.
_GRID_POINTS = 12
_CURVES = 6  # For each target. With no target every column has curves, and so gets fewer.
_CURVES_WITHOUT_TARGET = 2


def importance(cv: CrossValidation) -> pd.DataFrame:
    """How much worse each output's held-out score is when one input takes its cells from other rows."""
    study, rng, held_out = cv.study, np.random.default_rng(cv.study.seed), cv.held_out
    cells = held_out.iloc[np.resize(rng.permutation(len(held_out)), max(_SHUFFLED_ROWS, len(held_out)))]
    # They come from the whole table, because an input may be constant within the few groups that are held out.
    donors = study.table.iloc[rng.integers(len(study.table), size=len(cells))].set_axis(cells.index)

    def losses(asked: list[Name], query: pd.DataFrame) -> dict[Name, pd.Series]:
        return {
            name: pd.Series(study.outcomes[name].losses(*drawn)).groupby(drawn.rows).mean()
            for name, drawn in cv.draw_held_out(asked, query, _DRAWS).items()
        }

    rises: dict[Name, dict[Name, pd.Series]] = {name: {} for name in cv.draws}
    for asked in study.output_sets:
        before = losses(asked, cells)
        for shuffled in study.inputs if study.targets else [name for name in study.outputs if name not in asked]:
            query = cells.copy()
            query[shuffled] = donors[shuffled]
            for name, after in losses(asked, query).items():
                rises[name][shuffled] = after - before[name]
    ranked = {name: _ranked(rises[name], cv.losses(name, "baseline").mean()) for name in rises}
    return pd.concat(ranked, names=["output", "input"])


def _ranked(rises: dict[Name, pd.Series], baseline: float) -> pd.DataFrame:
    """One output's inputs, the most important first, from the rise in each held-out row's score."""
    rows = pd.DataFrame(rises, dtype=float)
    rise, error = rows.mean(), rows.sem()
    gains = rise.clip(lower=0)
    matters = (rise > 2 * error) & (rise > _LEAST_RISE * baseline)
    table = {"importance": rise, "standard error": error, "share": gains / (gains.sum() or 1), "matters": matters}
    return pd.DataFrame(table).sort_values("importance", ascending=False, kind="stable")


def leading(ranking: pd.DataFrame, output: Name) -> list[Name]:
    """The inputs that matter to `output` according to `importance`, the most important first."""
    return [name for (own, name), matters in ranking["matters"].items() if own == output and matters]


def effects(study: Study, model: MaskedMORGAN, ranking: pd.DataFrame) -> pd.DataFrame:
    """The average prediction for some rows of the table as one input is varied, for each output's leading inputs."""
    count = _CURVES if study.targets else _CURVES_WITHOUT_TARGET
    pairs = ranking.sort_values("matters", ascending=False, kind="stable").groupby("output").head(count).index
    rows = study.table.iloc[study.some_rows(_AVERAGED_ROWS)]
    points: dict[tuple[Name, Name], list[dict]] = {pair: [] for pair in ranking.index if pair in pairs}
    for asked in study.output_sets:
        for varied in dict.fromkeys(name for output, name in points if output in asked):
            for value in _grid(study.values[varied]):
                query = rows.copy()
                query[varied] = value
                for output, draws in study.draw(model, query, asked, _DRAWS).items():
                    if (output, varied) in points:
                        place = {"output": output, "input": varied, "value": value}
                        points[output, varied] += [place | summary for summary in _summaries(study, output, draws)]
    columns = ["output", "input", "value", "label", "mean", "lower", "upper"]
    return pd.DataFrame([point for curve in points.values() for point in curve], columns=columns)


def commonest(cells: pd.Series, count: int = MOST_LABELS) -> list[str]:
    """The `count` commonest labels of a categorical column, in alphabetical order."""
    counts = cells.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    return sorted(counts.index[counts > 0][:count])


def _grid(cells: pd.Series) -> list:
    """The values at which to try an input: those that it has if they are few, or else a spread without its extremes."""
    if cells.dtype == "category":
        return commonest(cells)
    distinct = np.unique(cells.dropna())
    if len(distinct) <= _GRID_POINTS:
        return distinct.tolist()
    low, high = cells.quantile([0.02, 0.98])
    if low == high:
        low, high = distinct[0], distinct[-1]
    return np.linspace(low, high, _GRID_POINTS).tolist()


def _summaries(study: Study, output: Name, draws: np.ndarray) -> list[dict]:
    """For a number, the average of the rows' means and of their intervals. For text, the chance of each label."""
    if study.is_text(output):
        return [{"label": label, "mean": np.mean(draws == label)} for label in study.table[output].cat.categories]
    lower, upper = interval(draws).mean(1)
    return [{"mean": draws.mean(), "lower": lower, "upper": upper}]
