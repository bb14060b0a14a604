"""Pad a small table's generator to one of a few standard sizes, so that many tables share one compiled step.

Compiling takes longer than training such a table. The padding is all zeros, gets no gradient, and is cut off again.
"""

from dataclasses import dataclass, replace

import numpy as np

from morgan.masked.generators.layout import Layout
from morgan.masked.generators.network import Weights

# What runs along the first two axes of each array that depends on the columns. See `_blocks`.
_AXES = {
    "in": (None, "inputs"),
    "bins": (None, "bins"),
    "line": ("drawn", "features"),
    "out": ("outputs", None),
    "out_bias": ("outputs", None),
    "noise": (None, "noise_inputs"),
    "deviation": ("deviations", None),
    "mixing": ("drawn", "drawn"),
    "gate": ("features", None),
    "edges": ("numbers", None),
    "slopes": ("numbers", None),
    "same_column": ("labels", "labels"),
    "frequencies": (None, "numbers"),
    "given": (None, "features"),
}


@dataclass
class Padding:
    """Between a table's own `layout` and the `padded` one, which differs in its numbers of numbers and labels."""

    layout: Layout
    padded: Layout

    @classmethod
    def to(cls, layout: Layout, n_numbers: int, n_labels: int) -> Padding:
        """All the labels count as one column. Which belong together is among the fixed weights."""
        return cls(layout, replace(layout, sizes=(0,) * n_numbers + (n_labels,) * (n_labels > 0)))

    def pad(self, weights: Weights) -> Weights:
        """The generator's or the critic's weights, with zeros for the spare columns."""
        padded = dict(weights)
        for name in weights.keys() & _AXES.keys():
            rows, columns = (self._axis(*place) for place in zip(_AXES[name], weights[name].shape, strict=False))
            padded[name] = np.zeros((rows[1], columns[1], *weights[name].shape[2:]), np.float32)
            padded[name][np.ix_(rows[0], columns[0])] = weights[name]
        if "same_column" in weights:  # A spare label is a column by itself.
            np.fill_diagonal(padded["same_column"], 1)
        return padded

    def crop(self, weights: Weights) -> Weights:
        """The inverse of `pad`."""
        cropped = dict(weights)
        for name in weights.keys() & _AXES.keys():
            rows, columns = (self._axis(*place) for place in zip(_AXES[name], weights[name].shape, strict=False))
            cropped[name] = weights[name][np.ix_(rows[0], columns[0])]
        return cropped

    def pad_batches(self, batches: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Questions (batches, features or noise, ...), in which the spare features are known to be zero."""
        padded = dict(batches)
        for name, kind in {"values": "features", "known": "features", "asked": "features", "noise": "noise"}.items():
            places, size = self._axis(kind, 0)
            padded[name] = np.full((len(batches[name]), size, *batches[name].shape[2:]), name == "known", np.float32)
            padded[name][:, places] = batches[name]
        return padded

    def _axis(self, kind: str | None, length: int) -> tuple[np.ndarray, int]:
        """Where the real entries lie along an axis of this `kind`, and its padded length."""
        if kind is None:
            return np.arange(length), length
        real, padded = (_blocks(layout)[kind] for layout in (self.layout, self.padded))
        starts = np.cumsum([0, *padded])
        return np.concatenate([start + np.arange(size) for start, size in zip(starts, real, strict=False)]), starts[-1]


def _blocks(layout: Layout) -> dict[str, list[int]]:
    """The lengths of the blocks along each kind of axis. Each block is padded at its end."""
    numbers, drawn, labels, heads = layout.n_numbers, len(layout.drawn), layout.n_labels, layout.heads
    return {
        "numbers": [numbers],
        "drawn": [drawn],
        "labels": [labels],
        "features": [numbers, labels],
        "inputs": [numbers, labels, numbers],
        "bins": [numbers * layout.bins],
        "outputs": [heads, *[labels] * heads, *[drawn] * 2 * heads, layout.noise_width],
        "noise": [layout.latents + drawn],
        "noise_inputs": [layout.latents + labels],
        "deviations": [drawn] * heads,
    }
