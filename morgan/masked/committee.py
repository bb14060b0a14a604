"""One role's generators, pooled and calibrated."""

from dataclasses import dataclass, field, replace

import numpy as np

from morgan.core.noise import Even, Noise
from morgan.masked import calibration, drawing
from morgan.masked.generator import Weights
from morgan.masked.layout import Layout
from morgan.masked.view import View

_DRAWS_FOR_THE_CENTRE = 8  # From each member.


@dataclass
class Committee:
    """Draws from generators.

    Attributes:
        is_main: Whether they answer the main question, and so know no more than the inputs.
        stretch, narrowing: (shares known, numbers), from `calibration`.
        folds: The fold that each member held out. It is not saved.
    """

    view: View
    layout: Layout
    members: list[Weights]
    is_main: bool
    stretch: np.ndarray
    narrowing: np.ndarray
    folds: list[int] = field(default_factory=list)

    def draw(self, matrix: np.ndarray, wanted: np.ndarray, n_draws: int, source: Noise) -> np.ndarray:
        """Draws (wanted, n_draws, rows) given the known cells of `matrix` (rows, columns)."""
        return self.view.draw(self._draw_in_view, matrix, wanted, n_draws, source)

    def only(self, number: int) -> Committee:
        """One member by itself."""
        return replace(self, members=[self.members[number]], narrowing=np.ones_like(self.narrowing))

    def _draw_in_view(self, matrix: np.ndarray, wanted: np.ndarray, n_draws: int, source: Noise) -> np.ndarray:
        layout, members = self.layout, self.members
        knowable = len(self.view.schema.inputs) if self.is_main else max(matrix.shape[1] - 1, 1)
        share = np.sum(~np.isnan(matrix), axis=1) / knowable
        stretch = calibration.at_share(self.stretch, share)
        draws = drawing.pooled(layout, members, matrix, wanted, n_draws, source, stretch)
        narrowed = np.isin(wanted, layout.drawn[(self.narrowing < 1).any(0)])
        if narrowed.any():
            columns, n_even = wanted[narrowed], _DRAWS_FOR_THE_CENTRE * len(members)
            centre = drawing.pooled(layout, members, matrix, columns, n_even, Even(), 0.0).mean(1, keepdims=True)
            factors = calibration.at_share(self.narrowing, share)[np.isin(layout.drawn, columns), None]
            draws[narrowed] = centre + factors * (draws[narrowed] - centre)
        return draws
