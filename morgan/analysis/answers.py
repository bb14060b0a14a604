"""The table that `morgan predict` answers with."""

import pandas as pd

from morgan.core.joint import JointModel


def answer(model: JointModel, table: pd.DataFrame, n_samples: int | None, level: float, seed: int) -> pd.DataFrame:
    """The table with a summary of its unknown cells or, given `n_samples`, that many completions of each row."""
    if n_samples:
        rows = model.complete(table.reset_index(drop=True), n_samples, random_state=seed)
        table = rows[[*table.columns, *rows.columns.difference(table.columns, sort=False)]]
        added = (rows.index.to_frame() + 1).assign(confidence=model.confidence(rows))
    else:
        added = model.summarise(table, level)
    names = list(table)
    for name in added:
        while name in names:
            name += "_"
        names.append(name)
    return pd.concat([table, added], axis=1).set_axis(names, axis=1)
