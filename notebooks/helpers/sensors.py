"""Read fields at a few places, and add sensors one at a time. Fields are arrays (fields, cells), NaN where unread."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from morgan import MaskedMORGAN

N_DRAWS = 40
# From draws (fields, draws, cells), to how much each cell (fields, cells) deserves the next sensor.
Choose = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def at_random(fields: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The `fields`, each read at `count` places of its own."""
    order = np.random.default_rng(seed).random(fields.shape).argsort(1)
    return np.where(order < count, fields, np.nan)


def reconstruct(model: MaskedMORGAN, readings: np.ndarray) -> np.ndarray:
    """Draws (fields, draws, cells)."""
    return model.complete(readings, N_DRAWS, random_state=0).reshape(len(readings), N_DRAWS, -1)


def most_uncertain(draws: np.ndarray, _: np.random.Generator) -> np.ndarray:
    return draws.std(1)


def anywhere(draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.random(draws[:, 0].shape)


def add(model: MaskedMORGAN, readings: np.ndarray, fields: np.ndarray, count: int, choose: Choose) -> pd.Series:
    """The mean RMS error, by the number of sensors, as `count` more are added to each field."""
    readings, rng, errors = readings.copy(), np.random.default_rng(1), {}
    for _ in range(count + 1):
        draws, is_read = reconstruct(model, readings), ~np.isnan(readings)
        errors[is_read[0].sum()] = np.sqrt(np.square(draws.mean(1) - fields).mean(1)).mean()
        places = np.arange(len(fields)), np.where(is_read, -1, choose(draws, rng)).argmax(1)
        readings[places] = fields[places]
    return pd.Series(errors)
