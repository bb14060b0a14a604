"""Train one generator, and keep the weights that its held-out rows prefer."""

import threading
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from morgan.masked import generator, recipe, scoring, step
from morgan.masked.generator import Weights
from morgan.masked.questions import Questions
from morgan.masked.recipe import Recipe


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
    held_out: np.ndarray  # The numbers of the rows that it did not train on,
    scores: np.ndarray  # and its score on each.
    history: list[Check]


class Validation:
    """Fixed questions on a member's held-out rows, so that one check can be compared with the next."""

    def __init__(self, questions: Questions, rows: np.ndarray, rng: np.random.Generator) -> None:
        self.layout, self.repeats = questions.layout, max(1, recipe.LEAST_QUESTIONS // len(rows))
        batches = questions.make(np.repeat(rows, self.repeats)[None], rng, held_out=True)
        self.batch = {name: values[0] for name, values in batches.items()}

    def scores(self, weights: Weights) -> np.ndarray:
        """The mean score (rows,) of each row's questions."""
        scores = self.batch["weight"] * scoring.score(np, self.layout, weights, self.batch).scores
        return scores.reshape(-1, self.repeats).mean(1)


@dataclass
class Trainer:
    """Trains members by one recipe. Several threads may use it at once, and share its progress bar."""

    recipe: Recipe
    progress: tqdm
    cancelled: threading.Event = field(default_factory=threading.Event)

    def train(
        self, questions: Questions, folds: np.ndarray, number: int, n_steps: int, sharpness: float, seed: int
    ) -> Member:
        """Train member `number` for at most `n_steps`, on all the `folds` (rows,) but its own."""
        layout, rng = questions.layout, np.random.default_rng(seed)
        training, held_out = _split(folds, number, rng)
        validation = Validation(questions, held_out, rng)
        state = step.State.initial(layout, _bins(questions, training, rng), rng)
        driver = step.driver(layout, self.recipe.score_weight, bool(self.recipe.critic_weight and layout.n_numbers))

        def batches(steps: np.ndarray) -> dict[str, np.ndarray]:
            rows = rng.choice(training, (len(steps), self.recipe.capacity.batch_size))
            return questions.make(rows, rng) | self.recipe.schedules(steps, n_steps, sharpness)

        self.progress.total += n_steps
        history: list[Check] = []
        reported = 0
        for done, trained, (score, distance) in driver.run(state, batches, n_steps):
            self.progress.update(done - reported)
            reported, cancelled = done, self.cancelled.is_set()
            if not (recipe.is_time_to_check(done) or done == n_steps or cancelled):
                continue
            weights = trained.averaged_weights()
            scores = validation.scores(weights)
            history.append(Check(number, done, score, distance, scores.mean()))
            latest, best = history[-1].held_out, min(check.held_out for check in history)
            if recipe.is_as_good(latest, best):
                kept = Member(weights, done, held_out, scores, history)
            if cancelled or recipe.has_overfitted(done, latest, kept.step, best):
                break
        self.progress.total -= n_steps - reported
        return kept


def _split(folds: np.ndarray, number: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the rows that a member trains on, and of those that check it."""
    own = folds == number % (folds.max() + 1)
    return np.flatnonzero(~own), rng.permutation(np.flatnonzero(own))[: recipe.MOST_HELD_OUT]


def _bins(questions: Questions, training: np.ndarray, rng: np.random.Generator) -> Weights:
    if len(training) > recipe.MOST_ROWS_FOR_BINS:
        training = rng.choice(training, recipe.MOST_ROWS_FOR_BINS)
    return generator.quantile_bins(questions.layout, questions.matrix[training])
