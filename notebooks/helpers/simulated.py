"""Simulated studies with a known truth. Each seed gives a random combination of the traits below.

They stand for the small tables that scientists have. Seeds below `FIRST_PUBLISHED_SEED` are for development.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

FIRST_PUBLISHED_SEED = 1000
N_QUESTIONS = 200
ROWS = (12, 150)  # Drawn evenly on a logarithmic scale.
# A value that is listed twice is twice as likely.
TRAITS: dict[str, list[Any]] = {
    "inputs": [1, 2, 3, 4, 5],
    "design": ["spread", "grid", "replicated", "log-spaced", "zoomed-in", "mixture"],
    "response": ["linear", "saturating", "peaked", "interacting", "absent"],
    "noise": [0.0, 0.03, 0.1, 0.2, 0.3],  # As a share of the response's standard deviation.
    "noise_shape": ["even", "heavy-tailed", "growing"],
    "recorded": ["in full", "rounded", "cut off at zero"],
    "labels": [0, 0, 0, 2, 4],  # The number of labels in an extra text input.
    "blanks": [0.0, 0.0, 0.0, 0.08],  # The share of training cells that are blank.
    "outputs": [1, 1, 1, 2, 3],
}
_SHARE_CUT_OFF = 0.25  # Of the response, that lies below zero when results are cut off there.
_DECADES = 3  # That a log-spaced input spans.

# From settings (rows, inputs), each between 0 and 1, to a response (rows,).
type Response = Callable[[np.ndarray], np.ndarray]


@dataclass
class SimulatedStudy:
    """A training table, and fresh measurements at new settings inside the ranges that it tried."""

    traits: dict[str, Any]
    train: pd.DataFrame
    test: pd.DataFrame
    outputs: list[str]


def simulate(seed: int, **fixed: Any) -> SimulatedStudy:
    """The study of one seed. Any of `TRAITS`, or `rows`, may be `fixed` instead of drawn."""
    rng = np.random.default_rng(seed)
    traits = {name: values[rng.integers(len(values))] for name, values in TRAITS.items()}
    traits |= {"rows": round(np.exp(rng.uniform(*np.log(ROWS))))} | fixed
    if traits["design"] == "mixture":
        traits["inputs"] = max(traits["inputs"], 3)
    if traits["response"] == "absent":
        traits["noise"] = 1.0
    tried, specimens = _design(traits["design"], traits["rows"], traits["inputs"], rng)
    settings = np.vstack([tried, _questions(traits["design"], tried, rng)])
    specimens = np.r_[specimens, specimens.max() + 1 + np.arange(N_QUESTIONS)]
    labels = rng.permutation(np.arange(specimens.max() + 1) % max(traits["labels"], 1))[specimens]

    table = _in_own_units(traits["design"], settings, rng)
    if traits["labels"]:
        table["kind"] = np.array(list("ABCD"))[labels]
    outputs = [f"y{number + 1}" for number in range(traits["outputs"])]
    for name, noise in zip(outputs, _noise(traits, specimens, rng), strict=True):
        table[name] = _measured(traits, _truth(traits["response"], settings, labels, rng), noise, rng)
    train, test = table[: len(tried)], table[len(tried) :]
    train = train.mask(rng.random(train.shape) < traits["blanks"])
    return SimulatedStudy(traits, train, test[test.kind.isin(train.kind)] if traits["labels"] else test, outputs)


def _design(kind: str, n_rows: int, n_inputs: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The settings (rows, inputs), and a number (rows,) that measurements of one specimen share."""
    settings, specimens = rng.random((n_rows, n_inputs)), np.arange(n_rows)
    if kind == "grid":  # A full factorial, repeated or thinned out at random to fit the rows.
        levels = int(np.clip(round(n_rows ** (1 / n_inputs)), 3, 8))
        cells = np.resize(rng.permutation(levels**n_inputs), n_rows)
        settings = np.transpose(np.unravel_index(cells, (levels,) * n_inputs)) / (levels - 1)
    elif kind == "replicated":
        specimens = specimens // rng.integers(2, 4)
        settings = settings[specimens]
    elif kind == "zoomed-in":  # Half of the runs crowd around one setting, as they do late in an optimisation.
        centre = rng.uniform(0.2, 0.8, n_inputs)
        settings[::2] = centre + 0.15 * (settings[::2] - 0.5)
    elif kind == "mixture":
        settings = rng.dirichlet(np.ones(n_inputs), n_rows)
    return settings, specimens


def _questions(kind: str, tried: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    low, high = tried.min(0), tried.max(0)
    if kind != "mixture":
        return rng.uniform(low, high, (N_QUESTIONS, len(low)))
    shares = rng.dirichlet(np.ones(len(low)), 100 * N_QUESTIONS)
    return shares[((low <= shares) & (shares <= high)).all(1)][:N_QUESTIONS]


def _in_own_units(kind: str, settings: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    sizes = np.power(10, rng.uniform(-1, 2, settings.shape[1]))
    if kind == "mixture":
        cells = 100 * settings
    elif kind == "log-spaced":
        cells = sizes * 10 ** (_DECADES * settings)
    else:
        cells = sizes * (settings + rng.uniform(0, 2, len(sizes)))
    return pd.DataFrame(cells, columns=[f"x{number + 1}" for number in range(len(sizes))])


def _response(kind: str, n_inputs: int, rng: np.random.Generator) -> Response:
    """A random function of one kind. Inputs differ in how much they matter, and about a fifth do not matter."""
    weights = rng.uniform(0.2, 1, n_inputs) * (rng.random(n_inputs) > 0.2)
    weights[rng.integers(n_inputs)] = 1
    slopes, centres = weights * rng.choice([-1, 1], n_inputs), rng.uniform(0.2, 0.8, n_inputs)
    halves, width = rng.uniform(0.1, 0.5, n_inputs), rng.uniform(0.2, 0.45)
    pairs = np.outer(weights, weights) * rng.normal(size=(n_inputs, n_inputs))
    responses: dict[str, Response] = {
        "linear": lambda x: x @ slopes,
        "saturating": lambda x: x / (x + halves) @ weights,
        "peaked": lambda x: np.exp(-np.square((x - centres) * weights / width).sum(1) / 2),
        "interacting": lambda x: x @ slopes + 2 * np.sum(np.sin(3 * (x - centres)) @ pairs * (x - 0.5), axis=1),
        "absent": lambda x: np.zeros(len(x)),
    }
    return responses[kind]


def _truth(kind: str, settings: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A standardised response (rows,). Each label shifts it, and changes its size."""
    values = _response(kind, settings.shape[1], rng)(settings)
    if kind == "absent":
        return values
    shifts, sizes = rng.normal(0, 0.7, labels.max() + 1), rng.uniform(0.6, 1.4, labels.max() + 1)
    values = (values - values.mean()) / values.std() * sizes[labels] + shifts[labels]
    return (values - values.mean()) / values.std()


def _noise(traits: dict[str, Any], specimens: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise (outputs, rows) of variance 1. The outputs share part of it, and so do measurements of one specimen."""

    def normals() -> np.ndarray:
        own = rng.normal(size=(traits["outputs"], len(specimens)))
        return np.sqrt(1 - correlation) * own + np.sqrt(correlation) * rng.normal(size=len(specimens))

    correlation, between = rng.uniform(0, 0.8), rng.uniform(0, 0.7)
    noise = np.sqrt(1 - between) * normals() + np.sqrt(between) * normals()[:, specimens]
    if traits["noise_shape"] == "heavy-tailed":  # Student's t with 3 degrees of freedom.
        noise /= np.sqrt(rng.chisquare(3, len(specimens)))
    return noise


def _measured(traits: dict[str, Any], truth: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What is written down (rows,), in units of its own."""
    if traits["noise_shape"] == "growing":
        growth = 0.3 + truth - truth.min()
        noise = noise * growth / np.sqrt(np.mean(np.square(growth)))
    values, unit = truth + traits["noise"] * noise, 10.0 ** rng.integers(-1, 3)
    if traits["recorded"] == "cut off at zero":
        return unit * np.maximum(values - np.quantile(values, _SHARE_CUT_OFF), 0)
    values += rng.uniform(0, 8)
    return unit * (values.round(1) if traits["recorded"] == "rounded" else values)
