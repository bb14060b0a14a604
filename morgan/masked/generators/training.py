"""Train ensembles of generators side by side. Each member keeps the weights that its held-out fold prefers."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from morgan.masked.generators import network, scoring, settings, step
from morgan.masked.generators.masks import MaskedRows
from morgan.masked.generators.network import Weights
from morgan.masked.generators.settings import TrainingSettings


class Check(NamedTuple):
    """One row of `history_`."""

    member: int
    step: int
    score: float
    wasserstein: float
    held_out: float


@dataclass
class Member:
    weights: Weights
    step: int  # At which those weights were kept.
    scores: np.ndarray  # On each of its held-out rows.
    history: list[Check]


class Validation:
    """Fixed questions on a member's held-out rows, so that one check can be compared with the next."""

    def __init__(self, questions: MaskedRows, rows: np.ndarray, rng: np.random.Generator) -> None:
        self.layout, self.repeats = questions.layout, max(1, settings.LEAST_QUESTIONS // len(rows))
        batches = questions.make(np.repeat(rows, self.repeats)[None], rng, held_out=True)
        self.batch = {name: values[0] for name, values in batches.items()}

    def scores(self, weights: Weights) -> np.ndarray:
        """The mean score (rows,) of each row's questions."""
        scores = self.batch["weight"] * scoring.score(np, self.layout, weights, self.batch).scores
        return scores.reshape(-1, self.repeats).mean(1)


@dataclass
class Trainer:
    """Trains members on several threads, which share a progress bar.

    Each method that trains an ensemble returns its members as they finish, so that ensembles overlap.
    """

    settings: TrainingSettings
    threads: ThreadPoolExecutor
    progress: tqdm
    cancelled: threading.Event = field(default_factory=threading.Event)

    def tuned(self, questions: MaskedRows, folds: np.ndarray, seeds: list[int], first: int) -> Iterator[Member]:
        """A member for each seed, numbered from `first`: the better of two trial runs, and others like it."""
        train = partial(self.train, questions, folds, first)
        smooth, sharp = self.threads.map(
            lambda sharpness: train(0, self.settings.trial_steps, sharpness, seeds[0]),
            (settings.SMOOTH, settings.SHARP),
        )
        gains = smooth.scores - sharp.scores
        lead = gains.mean() * np.sqrt(len(gains)) / (gains.std() + 1e-12)
        better, styles = sharp if lead > 0 else smooth, settings.sharpness_of_members(lead)
        n_steps = self.settings.member_steps(better.step)
        others = self.threads.map(
            lambda number: train(number, n_steps, styles[number % len(styles)], seeds[number]), range(1, len(seeds))
        )
        return chain([better], others)

    def untuned(self, questions: MaskedRows, folds: np.ndarray, seeds: list[int], first: int) -> Iterator[Member]:
        """A member for each seed, smooth and sharp in turn, numbered from `first`."""
        train, styles = partial(self.train, questions, folds, first), (settings.SMOOTH, settings.SHARP)
        n_steps = self.settings.trial_steps
        return self.threads.map(lambda number, seed: train(number, n_steps, styles[number % 2], seed), count(), seeds)

    def train(
        self,
        questions: MaskedRows,
        folds: np.ndarray,
        first: int,
        number: int,
        n_steps: int,
        sharpness: float,
        seed: int,
    ) -> Member:
        """Train an ensemble's member `number` for at most `n_steps`, on all the `folds` (rows,) but its own."""
        layout, rng = questions.layout, np.random.default_rng(seed)
        fold, padding = int(number % (folds.max() + 1)), self.settings.padding(layout)
        training, held_out = _split(folds == fold, rng)
        validation = Validation(questions, held_out, rng)
        examples = questions.matrix[rng.permutation(training)[: settings.MOST_CELLS_FOR_BINS // len(layout.sizes)]]
        bins = network.quantile_bins(layout, examples)
        state = step.State.initial(padding, bins, network.first_mixing(layout, examples, questions.inputs), rng)
        adversarial = bool(self.settings.critic_weight and len(layout.drawn))
        driver = step.driver(padding.padded, self.settings.score_weight, adversarial)

        def batches(steps: np.ndarray) -> dict[str, np.ndarray]:
            rows = rng.choice(training, (len(steps), self.settings.batch_size(layout)))
            is_main = questions.inputs is not None
            schedules = self.settings.schedules(steps, n_steps, sharpness, len(layout.drawn), is_main=is_main)
            return padding.pad_batches(questions.make(rows, rng)) | schedules

        self.progress.total += n_steps
        history: list[Check] = []
        reported = 0
        for done, trained, (score, distance) in driver.run(state, batches, n_steps):
            self.progress.update(done - reported)
            reported, cancelled = done, self.cancelled.is_set()
            if not (settings.is_time_to_check(done) or done == n_steps or cancelled):
                continue
            weights = padding.crop(trained.averaged_weights()) | bins
            scores = validation.scores(weights)
            history.append(Check(first + number, done, score, distance, scores.mean()))
            latest, best = history[-1].held_out, min(check.held_out for check in history)
            if settings.is_as_good(latest, best):
                kept = Member(weights, done, scores, history)
            if cancelled or settings.has_overfitted(done, latest, kept.step, best):
                break
        self.progress.total -= n_steps - reported
        return kept


@contextmanager
def trainer(policy: TrainingSettings, verbose: bool) -> Iterator[Trainer]:
    progress = tqdm(desc="Training", unit=" steps", total=0, disable=not verbose, leave=False)
    with progress, ThreadPoolExecutor(os.process_cpu_count()) as threads:
        own = Trainer(policy, threads, progress)
        try:
            yield own
        finally:
            own.cancelled.set()  # After Ctrl-C, the other threads stop at their next chunk of steps.


def _split(own: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the rows that a member trains on, and of those in its `own` (rows,) fold that check it."""
    return np.flatnonzero(~own), rng.permutation(np.flatnonzero(own))[: settings.MOST_HELD_OUT]
