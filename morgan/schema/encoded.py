"""A table as the models see it."""

from dataclasses import dataclass, field

import numpy as np

from morgan.schema import ranges


@dataclass
class Encoded:
    """Encoded cells, with the exact values that encoding would lose.

    Attributes:
        matrix: (rows, columns) on the networks' scale, with NaN for each blank or range.
        limits: For the numeric columns whose own units matter, the lowest and highest value (2, rows) that each
            cell allows. They are those with ranges, with extreme values, or in an exact relation.
    """

    matrix: np.ndarray
    limits: dict[int, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.matrix)

    def __getitem__(self, rows: slice | np.ndarray) -> Encoded:
        return Encoded(self.matrix[rows], {column: ends[:, rows] for column, ends in self.limits.items()})

    @property
    def is_range(self) -> np.ndarray:
        """Which cells (rows, columns) are ranges."""
        mask = np.zeros(self.matrix.shape, bool)
        for column, ends in self.limits.items():
            mask[:, column] = ranges.is_range(ends)
        return mask

    def limits_of(self, column: int) -> np.ndarray:
        """`limits` (2, rows) for a column, which allow anything if none were kept."""
        return self.limits.get(column, np.broadcast_to([[-np.inf], [np.inf]], (2, len(self))))
