"""Choose the rows to hold out. Every split costs a fit, so there are no more of them than honest scores need."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from morgan.analysis.study import Study
from morgan.schema import ranges
from morgan.schema.folds import assign_folds, distinct_rows, join

_ENOUGH_VALUES = 150  # Of each output. They measure a coverage of 90% to within 2.5 points.
_ENOUGH_UNITS = 12  # Groups or settings. However many rows they have, fewer say little about the next one.
_MOST_VALUES = 1000  # Of each output in one split. More would take longer, and change no verdict.


class Split(NamedTuple):
    """The positions of the rows that a model learns from, and of those on which it is scored."""

    train: np.ndarray
    test: np.ndarray


def at_random(study: Study) -> list[Split]:
    """Hold out a fifth of the rows at a time, keeping duplicates and groups together."""
    folds = assign_folds(study.table, study.groups, study.seed)
    return _as_many_as_needed(study, [(folds != fold, folds == fold) for fold in np.unique(folds)], study.units)


def by_setting(study: Study, settings: np.ndarray) -> list[Split]:
    """Hold out a fifth of the `settings` (rows,) at a time. No scored row shares a group with a training row."""
    linked = join(settings, study.units)
    if study.groups is None or np.bincount(linked).max() <= len(linked) / 2:
        folds = assign_folds(study.table, linked, study.seed)
        return _as_many_as_needed(study, [(folds != fold, folds == fold) for fold in np.unique(folds)], settings)
    # Groups cut across the settings, as when every batch runs them all. So some settings and some groups are
    # set aside: rows that have both are scored, and rows that have neither are learnt from.
    folds = assign_folds(study.table, settings, study.seed)
    group_folds = assign_folds(study.table, study.groups, study.seed)
    masks = []
    for fold in np.unique(folds):
        in_settings = folds == fold
        choices = np.unique(group_folds[in_settings])
        in_groups = group_folds == choices[fold % len(choices)]
        masks.append((~in_settings & ~in_groups, in_settings & in_groups))
    return _as_many_as_needed(study, masks, settings)


def _as_many_as_needed(study: Study, masks: list[tuple[np.ndarray, np.ndarray]], units: np.ndarray) -> list[Split]:
    """The first usable (train, test) masks that between them score enough values and enough `units`."""
    measured = study.table[study.outputs].notna().to_numpy()
    rng = np.random.default_rng(study.seed)
    splits, scored = [], np.zeros(len(measured), bool)
    for train, held in masks:
        shuffled = rng.permutation(np.flatnonzero(held))
        wanted = measured[shuffled] & (measured[shuffled].cumsum(0) <= _MOST_VALUES)
        test = np.sort(shuffled[wanted.any(1)])
        if len(test) and _can_train(study, study.table[train]):
            splits.append(Split(np.flatnonzero(train), test))
            scored[test] = True
        if measured[scored].sum(0).min() >= _ENOUGH_VALUES and len(np.unique(units[scored])) >= _ENOUGH_UNITS:
            break
    return splits


def _can_train(study: Study, rows: pd.DataFrame) -> bool:
    """Whether a model can be fitted to `rows`, and will read their columns as it reads those of the whole table."""
    has_cells = rows.notna().any()
    if not (has_cells[study.targets].all() and has_cells[study.inputs].any() and distinct_rows(rows).any()):
        return False
    # Ranges with no number among them would be taken for labels.
    return all(np.isfinite(ranges.exact(ranges.limits(rows[name]))).any() for name in filter(study.has_ranges, rows))
