"""Views of an encoded matrix. `sizes` is each column's number of labels, 0 for a numeric one."""

import numpy as np
import pandas as pd


def one_hot(matrix: np.ndarray, sizes: tuple[int, ...]) -> np.ndarray:
    """Numeric columns first, then an indicator for each label. Unknown cells become zeros."""
    is_number = np.array(sizes) == 0
    numeric = np.nan_to_num(matrix[..., is_number])
    indicators = [matrix[..., [i]] == np.arange(sizes[i]) for i in np.flatnonzero(~is_number)]
    return np.concatenate([numeric, *indicators], axis=-1, dtype=matrix.dtype)


def owners(sizes: tuple[int, ...]) -> np.ndarray:
    """The table column behind each column of `one_hot`."""
    return np.r_[np.flatnonzero(np.equal(sizes, 0)), np.repeat(np.arange(len(sizes)), sizes)]


def by_pattern(known: np.ndarray) -> list[np.ndarray]:
    """The row numbers that share each pattern of known cells."""
    if len(known) and (known == known[0]).all():
        return [np.arange(len(known))]
    keys = pd.util.hash_pandas_object(pd.DataFrame(np.packbits(known, axis=1)), index=False)
    return list(keys.groupby(keys).indices.values())
