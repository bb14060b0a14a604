"""The table that `morgan predict` answers with: the query as it was written, and what the model adds."""

import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from morgan.core.joint import JointModel
from morgan.files.queries import Query
from morgan.schema import frames, limits, ranges

_BLOCK_CELLS = 1_000_000  # Drawn at a time: about 100 MB as objects.


def summaries(model: JointModel, query: Query, level: float, conditions: dict[str, Any]) -> pd.DataFrame:
    """The query with a summary of its unknown cells, and the chance of any `conditions`."""
    by_text = {str(name): name for name in model.schema_.names}
    with warnings.catch_warnings(action="ignore"):  # The summary gives the same warnings.
        named = {by_text.get(name, name): condition for name, condition in conditions.items()}
        chance = {"chance": model.chance(query.table, named)} if conditions else {}
    return _side_by_side(query, query.given, model.summarise(query.table, level).assign(**chance))


def draws(model: JointModel, query: Query, n_samples: int, seed: int) -> Iterator[pd.DataFrame]:
    """`n_samples` completions of each row of the query, in blocks, so that memory does not grow with their number."""
    table, rng = query.table.reset_index(drop=True), np.random.default_rng(seed)
    limits.check_draws(len(table), n_samples, len(model.schema_.columns))
    block_rows = max(_BLOCK_CELLS // (table.shape[1] + len(model.schema_.columns)), 1)
    step = max(block_rows // n_samples, 1)

    # The whole query is tried first, so that errors come before any output, and warnings count all its rows.
    with warnings.catch_warnings(record=True, action="always") as raised:
        model.complete(query.table, 1, random_state=seed)
    said = _warn_once(raised, set())

    for start in range(0, max(len(table), 1), step):
        for done in range(0, n_samples, block_rows):
            with warnings.catch_warnings(record=True, action="always") as raised:
                rows = model.complete(table[start : start + step], min(block_rows, n_samples - done), random_state=rng)
                confidence = model.confidence(rows)
            said = _warn_once(raised, said)
            numbering = rows.index.to_frame(index=False) + np.array([1, 1 + done])
            absent = rows[rows.columns.difference(table.columns, sort=False)].reset_index(drop=True)
            added = pd.concat([absent, numbering, pd.Series(confidence, name="confidence")], axis=1)
            yield _side_by_side(query, _filled_in(model, query, rows), added)


def _warn_once(raised: list[warnings.WarningMessage], said: set[str]) -> set[str]:
    """Give each kind of warning once, however many blocks raise it with their own counts and columns."""
    for warning in raised:
        kind = re.sub(r"\d[\d,]*|\[.*\]", "", str(warning.message))
        if kind not in said:
            warnings.warn(warning.message, stacklevel=2)
        said = said | {kind}
    return said


def _filled_in(model: JointModel, query: Query, rows: pd.DataFrame) -> pd.DataFrame:
    """The query's raw row for each completed one, with draws in place of its blanks and ranges."""
    source = rows.index.get_level_values("row").to_numpy(int)
    asked, repeats = np.unique(source, return_inverse=True)
    cells = query.given.iloc[asked].to_numpy(object)[repeats]
    modelled = {column.name for column in model.schema_.columns}
    for i, (name, plain) in enumerate(query.table.iloc[asked].items()):
        if name not in modelled:
            continue
        unknown = plain.isna()
        if name in query.notations:
            unknown |= plain.astype(str).str.fullmatch(ranges.PATTERN, na=False)
        drawn = unknown.to_numpy()[repeats]
        cells[drawn, i] = _in_notation(rows[name].to_numpy(object)[drawn], *query.notations.get(name, (".", "")))
    return pd.DataFrame(cells, dtype=object)


def _in_notation(values: np.ndarray, mark: str, unit: str) -> np.ndarray:
    """Draws written like the cells around them, so that the column can be read again."""
    if mark == "." and not unit:
        return values
    texts = [np.nan if pd.isna(value) else f"{str(value).replace('.', mark)} {unit}".strip() for value in values]
    return np.array(texts, object)


def _side_by_side(query: Query, given: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """The query's columns under their own headings, then the added ones under names that are not taken."""
    names = [*query.headings, *frames.free_names(added, [*query.headings, *query.table.columns])]
    return pd.concat([given, added.set_axis(given.index)], axis=1).set_axis(names, axis=1)
