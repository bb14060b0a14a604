"""Train the members side by side. Two pilots race, and the winner sets the style and the budget of the rest."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, count

import numpy as np
from tqdm import tqdm

from morgan.masked import recipe
from morgan.masked.member import Member, Trainer
from morgan.masked.questions import Questions
from morgan.masked.recipe import Recipe


@dataclass
class Workshop:
    """Threads that train ensembles. Each method returns its members as they finish, so that ensembles overlap."""

    trainer: Trainer
    pool: ThreadPoolExecutor

    def raced(self, questions: Questions, folds: np.ndarray, seeds: list[int], first: int) -> Iterator[Member]:
        """A member for each seed, numbered from `first`: the winner of the pilots' race, and others like it."""
        train, policy = partial(self.trainer.train, questions, folds), self.trainer.recipe
        smooth, sharp = self.pool.map(
            lambda sharpness: train(first, policy.pilot_steps, sharpness, seeds[0]), (recipe.SMOOTH, recipe.SHARP)
        )
        gains = smooth.scores - sharp.scores
        lead = gains.mean() * np.sqrt(len(gains)) / (gains.std() + 1e-12)
        winner, styles = sharp if lead > 0 else smooth, recipe.sharpness_after_race(lead)
        n_steps = policy.member_steps(winner.step)
        others = self.pool.map(
            lambda number: train(first + number, n_steps, styles[number % len(styles)], seeds[number]),
            range(1, len(seeds)),
        )
        return chain([winner], others)

    def unraced(self, questions: Questions, folds: np.ndarray, seeds: list[int], first: int) -> Iterator[Member]:
        """A member for each seed, smooth and sharp in turn, numbered from `first`."""
        train, n_steps = partial(self.trainer.train, questions, folds), self.trainer.recipe.pilot_steps
        styles = (recipe.SMOOTH, recipe.SHARP)
        return self.pool.map(lambda number, seed: train(number, n_steps, styles[number % 2], seed), count(first), seeds)


@contextmanager
def workshop(policy: Recipe, verbose: bool) -> Iterator[Workshop]:
    progress = tqdm(desc="Training", unit=" steps", total=0, disable=not verbose, leave=False)
    trainer = Trainer(policy, progress)
    with progress, ThreadPoolExecutor(os.process_cpu_count()) as pool:
        try:
            yield Workshop(trainer, pool)
        finally:
            trainer.cancelled.set()  # After Ctrl-C, the other threads stop at their next chunk of steps.
