"""The sizes of a generator, and where each column lies among its features.

The *features* are the numeric columns followed by one indicator for each label of each text column.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morgan.schema.matrix import one_hot, owners

_OPEN_GATES = 8  # The gates are scaled as if this many were fully open, so that a wide table is no louder.


@dataclass(frozen=True)
class Layout:
    """Everything that decides the shapes of a generator's weights.

    Args:
        sizes: Each column's number of labels; 0 for a numeric column.
        n_undrawn: Numeric columns, from the first, that are read and never drawn: the inputs of a wide table.
        width: Units in each layer of the trunk.
        depth: Layers in the trunk.
        heads: Branches of the output, one of which makes each draw.
        latents: Dimensions of the noise that all the columns share.
        noise_width: Units in the layer that shapes that noise.
        bins: Piecewise-linear bins on each numeric column.
    """

    sizes: tuple[int, ...]
    n_undrawn: int = 0
    width: int = 64
    depth: int = 3
    heads: int = 4
    latents: int = 6
    noise_width: int = 32
    bins: int = 16

    @cached_property
    def numeric(self) -> np.ndarray:
        """The positions of the numeric columns."""
        return np.flatnonzero(np.equal(self.sizes, 0))

    @property
    def drawn(self) -> np.ndarray:
        """The positions of the numeric columns that can be drawn."""
        return self.numeric[self.n_undrawn :]

    @property
    def drawn_features(self) -> slice:
        return slice(self.n_undrawn, self.n_numbers)

    @cached_property
    def text(self) -> np.ndarray:
        """The positions of the text columns."""
        return np.flatnonzero(self.sizes)

    @cached_property
    def owner(self) -> np.ndarray:
        """The column (features,) behind each feature."""
        return owners(self.sizes)

    @property
    def label_owner(self) -> np.ndarray:
        """The column (labels,) behind each label."""
        return self.owner[self.n_numbers :]

    @cached_property
    def constants(self) -> dict[str, np.ndarray]:
        """What a generator is told of its columns, beside its weights, so that padding can leave it as it is.

        `same_column` (labels, labels) is 1 where two labels belong to one column. `gate_norm` is the gates' length.
        """
        same_column = self.label_owner[:, None] == self.label_owner
        gate_norm = np.sqrt(min(_OPEN_GATES, self.n_features))
        return {"same_column": same_column.astype(np.float32), "gate_norm": np.array(gate_norm, np.float32)}

    @property
    def n_numbers(self) -> int:
        return len(self.numeric)

    @property
    def n_labels(self) -> int:
        return sum(self.sizes)

    @property
    def n_features(self) -> int:
        return self.n_numbers + self.n_labels

    def features(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values of `matrix` (rows, columns) and the 0/1 mask of those that are known, each (features, rows)."""
        return one_hot(matrix, self.sizes).T, (~np.isnan(matrix[:, self.owner])).T.astype(matrix.dtype)
