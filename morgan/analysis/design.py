"""Recognise a designed experiment: a few settings of the inputs, each run several times."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from morgan.analysis.splits import Split
from morgan.analysis.study import Study
from morgan.schema.columns import Name
from morgan.schema.folds import distinct_rows
from morgan.schema.replicates import COUNTER

_MOST_LEVELS = 12  # With no target, a column with more values than this is taken to be measured, not set.
# The coefficient of variation of the settings' counts. Observational data have a larger one than a design has.
_MOST_IMBALANCE = 0.35


@dataclass
class Design:
    """The `factors` that were set, a number for each row's setting, and the columns that only count the repeats."""

    factors: list[Name]
    settings: np.ndarray
    counters: list[Name]

    @property
    def n_settings(self) -> int:
        return int(self.settings.max()) + 1

    def measured(self, study: Study) -> list[Name]:
        """The outputs that the design does not set. With targets, that is all of them."""
        return [name for name in study.outputs if name not in [*self.factors, *self.counters]] or study.outputs

    def is_shared(self, splits: list[Split]) -> bool:
        """Whether any scored row has a setting that its model was trained on."""
        return any(np.isin(self.settings[test], self.settings[train]).any() for train, test in splits)

    def can_predict_new_settings(self, study: Study) -> bool:
        """Whether other settings say anything of a new one. With one factor of labels, or two settings, they cannot."""
        return self.n_settings > 2 and (len(self.factors) > 1 or not study.is_text(self.factors[0]))


def find_design(study: Study, influential: set[Name]) -> Design | None:
    """The design of the table, if its settings repeat once any column that counts the repeats is set aside.

    A replicate numbered 1, 2, 3 looks just like a dose of 1, 2, 3. Only its name tells them apart, or its not being
    among the `influential` inputs.
    """
    table = study.table[study.inputs]
    if not study.targets:
        table = table.loc[:, table.nunique() <= min(_MOST_LEVELS, len(table) / 2)]
        if table.shape[1] == study.table.shape[1]:
            return None  # Nothing tells what was set from what was measured.
    named = [name for name in table if COUNTER.fullmatch(str(name)) and table[name].nunique() <= len(table) / 2]
    unnamed = [name for name in table if name not in influential and _could_count(table[name])]
    for counters in [named, *([*named, name] for name in reversed(unnamed) if name not in named)]:
        factors = [name for name in table if name not in counters and table[name].nunique() > 1]
        if factors:
            settings = distinct_rows(table[factors])
            counts = np.bincount(settings)
            is_balanced = counts.std() <= _MOST_IMBALANCE * counts.mean()
            is_a_guess = counters != named or not study.targets
            if 2 <= len(counts) <= len(table) / 2 and (is_balanced or not is_a_guess):
                return Design(factors, settings, counters)
    return None


def _could_count(cells: pd.Series) -> bool:
    """Whether the cells are labels, or whole numbers that count up from 0 or 1."""
    if cells.dtype != float:
        return cells.dtype == "category"
    distinct = np.unique(cells.dropna())
    return distinct[0] in (0, 1) and bool((np.diff(distinct) == 1).all())
