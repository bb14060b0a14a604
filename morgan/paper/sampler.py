"""Draw rows from a trained generator: at random, or constrained to known cells."""

from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from morgan.paper import search
from morgan.paper.networks import Architecture
from morgan.tables.matrix import by_pattern
from morgan.training.backend import tf

ATTEMPTS = 4


class Sampler:
    """Works on the networks' scale. Targets are (draws, columns) with NaN for unknown."""

    def __init__(self, architecture: Architecture, weights: list[np.ndarray]) -> None:
        self.architecture, self.network = architecture, architecture.generator()
        self.network.set_weights(weights)
        forward = tf.function(self.network, autograph=False, jit_compile=not architecture.convolutional)
        self._forward = cache(lambda size: forward.get_concrete_function(tf.TensorSpec((size, architecture.n_latents))))
        self._cells = lru_cache(16)(self._sort_bank)

    def generate(self, latents: np.ndarray) -> np.ndarray:
        """G(α), in blocks of three fixed sizes, so that no query compiles it again."""
        blocks, start = [], 0
        while start < len(latents):
            size = next(size for size in (4096, 1024, 128) if len(latents) - start > size // 2 or size == 128)
            block, rows = np.zeros((size, latents.shape[1]), np.float32), latents[start : start + size]
            block[: len(rows)] = rows
            blocks.append(self._forward(size)(tf.constant(block)).numpy()[: len(rows)])
            start += size
        return np.concatenate(blocks)

    @cached_property
    def algorithm_1(self) -> Callable[..., Any]:
        return search.compile_algorithm_1(self.network)

    @cached_property
    def _bank(self) -> tuple[np.ndarray, np.ndarray]:
        size = 2**15 if self.architecture.convolutional else 2**18
        latents = np.random.default_rng(0).standard_normal((size, self.architecture.n_latents), np.float32)
        return latents, self.generate(latents)

    def _sort_bank(self, columns: tuple[int, ...]) -> search.Cells:
        latents, rows = self._bank
        return search.Cells(latents, rows[:, columns])

    def constrain(
        self, targets: np.ndarray, z: np.ndarray, tolerance: float, method: str, iterations: int
    ) -> np.ndarray:
        """A row for each target, or NaN if the search `method` finds none.

        Each row of `z` is a latent, and then a standard normal for each attempt at the bank.
        """
        rows, (latents, normals) = targets.copy(), np.split(z, [self.architecture.n_latents], axis=1)
        for group in by_pattern(~np.isnan(targets)):
            columns = np.flatnonzero(~np.isnan(targets[group[0]]))
            if len(columns) == targets.shape[1]:
                continue
            if not len(columns):
                rows[group] = self.generate(latents[group])
            elif method == "algorithm-1":
                found = self.algorithm_1(latents[group], targets[group], np.float32(iterations))
                rows[group] = self.generate(found.numpy())
            else:
                rows[group] = self._from_bank(targets[group], columns, normals[group], tolerance)
        return np.where(search.mismatch(rows, targets)[:, None] > tolerance, np.nan, rows)

    def _from_bank(self, targets: np.ndarray, columns: np.ndarray, normals: np.ndarray, tolerance: float) -> np.ndarray:
        """Start near each target and refine. Draws that miss try all their other starts in one batch."""

        def refine(goals: np.ndarray, normal: np.ndarray) -> np.ndarray:
            starts = self._cells(tuple(columns)).pick(goals[:, columns], normal)
            return search.gauss_newton(self.generate, starts, goals, min(tolerance, 0.03))

        rows = refine(targets, normals[:, 0])
        missed = np.flatnonzero(search.mismatch(rows, targets) > tolerance)
        if len(missed):
            goals = np.repeat(targets[missed], ATTEMPTS - 1, axis=0)
            again = refine(goals, normals[missed, 1:].ravel())
            first = (search.mismatch(again, goals) <= tolerance).reshape(len(missed), -1).argmax(1)
            rows[missed] = again[np.arange(len(missed)) * (ATTEMPTS - 1) + first]
        return rows
