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
    fold: int  # Which it did not train on,
    held_out: np.ndarray  # the numbers of the rows of it that checked it,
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
        fold, padding = int(number % (folds.max() + 1)), self.recipe.padding(layout)
        training, held_out = _split(folds == fold, rng)
        validation = Validation(questions, held_out, rng)
        examples = questions.matrix[rng.permutation(training)[: recipe.MOST_CELLS_FOR_BINS // len(layout.sizes)]]
        bins = generator.quantile_bins(layout, examples)
        state = step.State.initial(padding, bins, generator.first_mixing(layout, examples, questions.inputs), rng)
        adversarial = bool(self.recipe.critic_weight and len(layout.drawn))
        driver = step.driver(padding.padded, self.recipe.score_weight, adversarial)

        def batches(steps: np.ndarray) -> dict[str, np.ndarray]:
            rows = rng.choice(training, (len(steps), self.recipe.batch_size(layout)))
            is_main = questions.inputs is not None
            schedules = self.recipe.schedules(steps, n_steps, sharpness, len(layout.drawn), is_main=is_main)
            return padding.pad_batches(questions.make(rows, rng)) | schedules

        self.progress.total += n_steps
        history: list[Check] = []
        reported = 0
        for done, trained, (score, distance) in driver.run(state, batches, n_steps):
            self.progress.update(done - reported)
            reported, cancelled = done, self.cancelled.is_set()
            if not (recipe.is_time_to_check(done) or done == n_steps or cancelled):
                continue
            weights = padding.crop(trained.averaged_weights()) | bins
            scores = validation.scores(weights)
            history.append(Check(number, done, score, distance, scores.mean()))
            latest, best = history[-1].held_out, min(check.held_out for check in history)
            if recipe.is_as_good(latest, best):
                kept = Member(weights, done, fold, held_out, scores, history)
            if cancelled or recipe.has_overfitted(done, latest, kept.step, best):
                break
        self.progress.total -= n_steps - reported
        return kept


def _split(own: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the rows that a member trains on, and of those in its `own` (rows,) fold that check it."""
    return np.flatnonzero(~own), rng.permutation(np.flatnonzero(own))[: recipe.MOST_HELD_OUT]
