"""The kinds of question, or *roles*, that each get a pool of samplers: which rows each holds out, and which it answers.

| Role | Answers | Exists |
|---|---|---|
| `main` | The outputs, given the inputs | If there is a `y` |
| `general` | Any other question | Always |
| `repeat` | The first of those two, at a setting that was tested | If there are many replicates |

Replicates make two different questions. A model that has seen a specimen can be sure of its next measurement, and
that says nothing of a new specimen. So `repeat` holds out single replicates, and the others hold out whole settings.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from morgan.schema import folds
from morgan.schema.replicates import Replicates, has_setting, setting_columns
from morgan.schema.table import Schema

_CONTROL_SHARE = 0.1
_FEWEST_SETTINGS = 8  # With fewer, holding some out leaves too little to learn from or to judge by.


@dataclass
class FoldPlan:
    """The `folds` (rows,) of each role, the first role being the one that matters most. Fold -1 is never held out.

    Attributes:
        units: For each role, a number (rows,) shared by rows that may have an effect in common: a setting or a group.
    """

    folds: dict[str, np.ndarray]
    units: dict[str, np.ndarray]
    replicates: Replicates | None
    holds_out_settings: bool

    @classmethod
    def make(cls, schema: Schema, matrix: np.ndarray, groups: ArrayLike | None, n_folds: int, seed: int) -> FoldPlan:
        replicates, columns = Replicates.find(schema, matrix), setting_columns(schema, matrix)
        by_row = folds.assign_folds(matrix, groups, seed, n_folds)
        settings = _settings(schema, matrix, columns)
        given = np.arange(len(matrix)) if groups is None else folds.group_numbers(groups, len(matrix))
        units = folds.join(_without_controls(settings), given)
        if (
            groups is not None and folds.join(settings, given).max() == given.max()
        ):  # The user's groups already keep each setting whole.
            replicates = None
        possible = np.prod([float(schema.sizes[position]) or np.inf for position in columns])
        enough = units.max() + 1 >= _FEWEST_SETTINGS and not (replicates and settings.max() + 1 >= possible)
        by_setting = (
            folds.assign_folds(matrix, units, seed, n_folds) if enough and units.max() < given.max() else by_row
        )
        plan = {"main": by_setting} if schema.n_outputs else {}
        plan["general"] = by_row if replicates and replicates.designed else by_setting
        if replicates and enough:
            plan["repeat"] = by_row if groups is not None else _within(settings, n_folds, seed)
        shared = {role: settings if role == "repeat" else units for role in plan}
        return cls(plan, shared, replicates, enough)


def _settings(schema: Schema, matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A number (rows,) that rows of one setting share."""
    shared = folds.distinct_rows(matrix[:, columns]) if len(columns) else 0
    return _apart(shared, ~has_setting(schema, matrix, columns))


def _without_controls(settings: np.ndarray) -> np.ndarray:
    """Part the rows of a setting far commoner than the rest, such as a control. Whole, it would fill a fold."""
    counts = np.bincount(settings)
    return _apart(settings, counts[settings] > max(_CONTROL_SHARE * len(settings), 3 * np.median(counts)))


def _apart(numbers: np.ndarray | int, rows: np.ndarray) -> np.ndarray:
    """`numbers`, with a new one for each of the masked `rows`, counted again from 0."""
    return np.unique(np.where(rows, -1 - np.arange(len(rows)), numbers), return_inverse=True)[1]


def _within(settings: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Folds (rows,) that deal out each setting's replicates, so that the setting always stays in training."""
    order = np.lexsort([np.random.default_rng(seed).random(len(settings)), settings])
    order = order[np.bincount(settings)[settings[order]] > 1]
    dealt = np.full(len(settings), -1)
    dealt[order] = np.arange(len(order)) % n_folds
    return dealt


def answers_main_question(schema: Schema, role: str) -> bool:
    return bool(schema.n_outputs) and role != "general"


def assign(
    schema: Schema, matrix: np.ndarray, wanted: np.ndarray, replicates: Replicates | None
) -> dict[str, np.ndarray]:
    """Which rows (rows,) of `matrix` each role answers. Without `replicates`, there is no `repeat` role."""
    known, nobody = ~np.isnan(matrix), np.zeros(len(matrix), bool)
    # The main question gives no output, and needs no input drawn.
    main = ~known[:, schema.outputs].any(1) & known[:, np.intersect1d(wanted, schema.inputs)].all(1)
    main = main if schema.n_outputs else nobody
    repeat = replicates.is_tested(matrix) & (main | (not schema.n_outputs)) if replicates else nobody
    return {"main": main & ~repeat, "general": ~main & ~repeat, "repeat": repeat}
