"""The generator G(z, x·m, m).

A *trunk* reads the known cells once for each row. It gives several *heads* a probability, label probabilities,
a location and a spread. A small network then turns noise into a deviation for each head, so a further
draw costs little. Arrays keep rows last, which lets element-wise work vectorise however few the columns.

`xp` is NumPy for drawing and TensorFlow's equivalents for training, so that this is written once.
"""

from typing import Any, NamedTuple

import numpy as np

from morgan.masked.generators.layout import Layout

Array = Any
Weights = dict[str, Array]

_LARGEST_INPUT = 8.0  # In standard deviations. The trunk sees anything further out as this.
_LARGEST_LOGIT = 12.0  # Labels' logits level off here, so that their exponentials cannot overflow.
_FIRST_LOG_SPREAD = -0.7  # An untrained head has a spread of about half a standard deviation,
_LARGEST_LOG_SPREAD = 1.5  # and no head has more than about four and a half.


class Heads(NamedTuple):
    """What the trunk makes of each row. The axes of length 1 are for draws."""

    log_chances: Array  # (heads, rows): the log probability of each head.
    log_labels: Array  # (heads, labels, rows): the log probability of each label, within its column.
    location: Array  # (heads, numbers, 1, rows)
    spread: Array  # (heads, numbers, 1, rows)
    context: Array  # (noise_width, 1, rows): what the noise's layer is told about the row.


def hidden_layers(layout: Layout) -> list[str]:
    """The names of the trunk's residual layers, in order."""
    return [f"hidden{number}" for number in range(1, layout.depth)]


def _head_sizes(layout: Layout) -> list[int]:
    """How many of the trunk's outputs go to each field of `Heads`."""
    numbers = layout.heads * len(layout.drawn)
    return [layout.heads, layout.heads * layout.n_labels, numbers, numbers, layout.noise_width]


def initial_weights(layout: Layout, mixing: np.ndarray, rng: np.random.Generator) -> Weights:
    """Untrained weights, given the first `mixing`. Each matrix is (outputs, inputs), and each bias (outputs, 1)."""

    def matrix(outputs: int, inputs: int, gain: float) -> np.ndarray:
        return gain * rng.normal(size=(outputs, inputs)) / np.sqrt(max(inputs, 1))

    width, n_numbers, n_drawn = layout.width, layout.n_numbers, len(layout.drawn)
    weights = {
        "in": matrix(width, layout.n_features + n_numbers, gain=1),
        # The bins and the straight line start switched off, and the heads start nearly blind to the row.
        "bins": matrix(width, n_numbers * layout.bins, gain=0),
        "line": matrix(n_drawn, layout.n_features, gain=0),
        **{name: matrix(width, width, gain=1) for name in hidden_layers(layout)},
        "out": matrix(sum(_head_sizes(layout)), width, gain=0.1),
        "noise": matrix(layout.noise_width, layout.latents + layout.n_labels, gain=1),
        "deviation": matrix(layout.heads * n_drawn, layout.noise_width, gain=0.3),
    }
    weights |= {f"{name}_bias": np.zeros((len(weights[name]), 1)) for name in ("in", *hidden_layers(layout), "out")}
    weights["in_bias"] += 0.5 * rng.normal(size=(width, 1))  # So that the units bend in different places.
    # Heads that start with the same labels and locations would never part.
    labels_and_locations = weights["out_bias"][layout.heads : layout.heads * (1 + layout.n_labels + n_drawn)]
    labels_and_locations += 0.15 * rng.normal(size=labels_and_locations.shape)
    # Correlation through `deviation` alone starts at a saddle point, and small tables stop before leaving it.
    weights["mixing"] = mixing
    for by_head in (weights["deviation"], labels_and_locations[layout.heads * layout.n_labels :]):
        by_head[:] = np.kron(np.eye(layout.heads), mixing) @ by_head  # Or else they would dilute it.
    # Weight decay closes the gate of a column that does not help, before the trunk can overfit to it.
    weights["gate"] = np.full((layout.n_features, 1), 0.5)
    return {name: array.astype(np.float32) for name, array in weights.items()}


def first_mixing(layout: Layout, rows: np.ndarray, inputs: np.ndarray | None) -> np.ndarray:
    """A root (numbers, numbers) of the correlations among the outputs of `rows`, once straight lines are removed.

    The energy score is slow to learn a correlation, and a small table stops training before it has.
    """
    mixing = np.eye(len(layout.drawn))
    if inputs is not None and len(own := np.flatnonzero(~inputs[layout.drawn])) > 1:
        features = layout.features(rows)[0].T.astype(float)
        features -= features.mean(0)
        given, outputs = features[:, inputs[layout.owner]], features[:, layout.n_undrawn + own]
        if given.shape[1] < len(rows) // 2:
            errors = outputs - given @ np.linalg.lstsq(given, outputs)[0]
            errors /= np.linalg.norm(errors, axis=0) + 1e-9
            trust = len(rows) / (len(rows) + (len(own) - 1) / 2)
            mixing[np.ix_(own, own)] = np.linalg.cholesky(trust * errors.T @ errors + (1 - trust) * np.eye(len(own)))
    return mixing


def quantile_bins(layout: Layout, rows: np.ndarray) -> Weights:
    """The untrained part of the weights: bins between the quantiles of `rows` (rows, columns).

    `edges` holds the middle of each bin and `slopes` one over its width, both (numbers, bins, 1).
    """
    narrowest = 1e-4  # A bin between tied values has no width, and is switched off.
    numbers = rows[:, layout.numeric]
    numbers[:, np.isnan(numbers).all(0)] = 0
    edges = np.nanquantile(numbers, np.linspace(0, 1, layout.bins + 1), axis=0).reshape(layout.bins + 1, -1)
    edges = edges.T[:, :, None].astype(np.float32)
    widths = np.diff(edges, axis=1)
    return {"edges": edges[:, 1:] - widths / 2, "slopes": (widths > narrowest) / np.maximum(widths, narrowest)}


def log_sum_exp(xp: Any, logs: Array) -> Array:
    """The logarithm of the sum of exponentials, over the first axis."""
    top = xp.max(logs, axis=0)
    return top + xp.log(xp.sum(xp.exp(logs - top), axis=0))


def _silu(xp: Any, values: Array) -> Array:
    half = 0.5 * values
    return half * (1 + xp.tanh(half))


def trunk(xp: Any, layout: Layout, weights: Weights, values: Array, known: Array) -> Heads:
    """Read the known cells. `values` and its 0/1 mask `known` are (features, rows)."""
    weights = layout.constants | weights
    given, ramps = _gated_inputs(xp, layout, weights, values, known)
    unknown_numbers = known[: layout.n_numbers] - 1
    hidden = weights["in"] @ xp.concat([given, unknown_numbers], axis=0) + weights["bins"] @ ramps
    hidden = _silu(xp, hidden + weights["in_bias"])
    for name in hidden_layers(layout):
        hidden = hidden + _silu(xp, weights[name] @ hidden + weights[f"{name}_bias"])
    outputs = weights["out"] @ hidden + weights["out_bias"]
    return _heads(xp, layout, outputs, weights["line"] @ given, weights["same_column"])


def _gated_inputs(xp: Any, layout: Layout, weights: Weights, values: Array, known: Array) -> tuple[Array, Array]:
    """The known values (features, rows) and how far each has climbed each bin (numbers × bins, rows), both gated."""
    n_numbers = layout.n_numbers
    given = xp.clip(values, -_LARGEST_INPUT, _LARGEST_INPUT) * known
    ramps = (given[:n_numbers, None] - weights["edges"]) * weights["slopes"]
    ramps = xp.clip(ramps, -0.5, 0.5) * known[:n_numbers, None]
    gate = weights["gate"] * weights["gate_norm"] / xp.sqrt(xp.sum(xp.square(weights["gate"])))
    return given * gate, xp.reshape(ramps * gate[:n_numbers, None], (n_numbers * layout.bins, values.shape[1]))


def _heads(xp: Any, layout: Layout, outputs: Array, line: Array, same_column: Array) -> Heads:
    """Share out the trunk's `outputs`. `line` (numbers, rows) is the straight-line part of every head's location."""
    n_rows = outputs.shape[1]
    logits, labels, location, log_spread, context = xp.split(outputs, np.cumsum(_head_sizes(layout)[:-1]))
    labels = xp.reshape(labels, (layout.heads, layout.n_labels, n_rows))
    if layout.n_labels:
        labels = _LARGEST_LOGIT * xp.tanh(labels / (_LARGEST_LOGIT / 2))
        labels -= xp.log(same_column @ xp.exp(labels))
    shape = (layout.heads, len(layout.drawn), 1, n_rows)
    return Heads(
        log_chances=logits - log_sum_exp(xp, logits),
        log_labels=labels,
        location=xp.reshape(location, shape) + line[:, None],
        spread=xp.exp(xp.minimum(xp.reshape(log_spread, shape) + _FIRST_LOG_SPREAD, _LARGEST_LOG_SPREAD)),
        context=context[:, None],
    )


def draw_numbers(xp: Any, layout: Layout, weights: Weights, heads: Heads, labels: Array, noise: Array) -> Array:
    """Every head's draws (heads, numbers, draws, rows).

    `labels` (labels, draws, rows) marks the labels that were drawn. `noise` is (latents + numbers, draws, rows):
    first the latents, which a layer bends into any shape, and then Gaussian noise, which `mixing` correlates.
    """

    def times(matrix: Array, block: Array) -> Array:
        inputs, n_draws, n_rows = block.shape
        return xp.reshape(matrix @ xp.reshape(block, (inputs, n_draws * n_rows)), (matrix.shape[0], n_draws, n_rows))

    latents, gaussian = noise[: layout.latents], noise[layout.latents :]
    hidden = heads.context + times(weights["noise"][:, : layout.latents], latents)
    if layout.n_labels:
        hidden += times(weights["noise"][:, layout.latents :], labels)
    deviation = times(weights["deviation"], xp.maximum(hidden, 0.0))
    deviation = xp.reshape(deviation, (layout.heads, gaussian.shape[0], *deviation.shape[1:]))
    return heads.location + heads.spread * (deviation + times(weights["mixing"], gaussian))
