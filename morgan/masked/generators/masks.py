"""Training batches: rows, with some cells shown to the generator and the rest asked of it."""

from dataclasses import dataclass

import numpy as np

from morgan.masked.generators.layout import Layout

# Half the rows show a share of their cells from the first figure up to 1, and the rest from the second.
# That is below 0, so that one in eleven of those shows nothing at all.
_MOSTLY_SHOWN, _ANY_SHOWN = 0.6, -0.1
_GAPPY_EVERY = 8  # For a main question, one row in this many hides some inputs, as a user's row may.
_GAPPY_WEIGHT = 0.3  # Those rows score worse, and would otherwise drown out the rest.


@dataclass
class MaskedRows:
    """Makes batches from an encoded table (rows, columns).

    `inputs` (columns,) marks the inputs of a main question, if there is one. Then only the outputs are asked.
    """

    layout: Layout
    matrix: np.ndarray
    inputs: np.ndarray | None

    def make(self, rows: np.ndarray, rng: np.random.Generator, *, held_out: bool = False) -> dict[str, np.ndarray]:
        """Questions on the row numbers `rows` (batches, batch size), with all the noise that a step needs.

        Returns:
            values, known, asked: (batches, features, batch size). The last two are 0/1 masks.
            weight: (batches, batch size), each row's share of the loss.
            noise: (batches, latents + numbers, 2, batch size), for two draws of each row.
            gumbel, mix: with which the critic picks a head, and a point for its penalty.
        """
        layout, (n_batches, batch_size) = self.layout, rows.shape
        values, measured = (
            part.reshape(len(part), n_batches, batch_size).swapaxes(0, 1)
            for part in layout.features(self.matrix[rows.ravel()])
        )
        shown = self._random_masks(n_batches, batch_size, rng)
        weight = 1 / np.sqrt((~shown).sum(1))  # The energy score grows as the root of the cells asked.
        askable = np.ones((len(layout.sizes), 1), bool)
        if self.inputs is not None:
            whole = (np.arange(batch_size) % _GAPPY_EVERY > 0) | held_out
            askable = ~self.inputs[:, None]
            shown = (shown | whole) & ~askable
            weight = np.tile(np.where(whole, 1, _GAPPY_WEIGHT), (n_batches, 1))
        known = measured * shown[:, layout.owner]
        return {
            "values": values,
            "known": known,
            "asked": (measured - known) * askable[layout.owner],
            "weight": (weight / weight.mean()).astype(np.float32),
            "noise": rng.standard_normal((n_batches, layout.latents + len(layout.drawn), 2, batch_size), np.float32),
            "gumbel": rng.gumbel(size=(n_batches, layout.heads, batch_size)),
            "mix": rng.random((n_batches, batch_size), np.float32),
        }

    def _random_masks(self, n_batches: int, batch_size: int, rng: np.random.Generator) -> np.ndarray:
        """Which cells (batches, columns, batch size) are shown. Every row hides at least one."""
        share = rng.uniform(np.where(rng.random((n_batches, 1, batch_size)) < 0.5, _MOSTLY_SHOWN, _ANY_SHOWN), 1)
        priority = rng.random((n_batches, len(self.layout.sizes), batch_size), np.float32)
        return (priority < share) & (priority < priority.max(1, keepdims=True))
