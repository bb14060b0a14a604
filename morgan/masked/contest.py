"""Let held-out rows settle how a role uses the patches: their smoothing, stretch and share of the draws."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from morgan.core.conditioning import Draw
from morgan.core.noise import Fresh
from morgan.masked import calibration, codes
from morgan.masked.patches import SMOOTHINGS, Patches, Smoothing
from morgan.masked.patchwork import Patchwork
from morgan.schema.matrix import one_hot, owners
from morgan.schema.table import Schema

ENOUGH_ROWS = 160  # Folds are added until they hold this many.
_MOST_ROWS = 300  # Of one fold.
_MOST_ASKED = 96  # Columns in one question.
_MOST_KNOTS = 7  # Numbers of known cells at which general questions are asked.
_PATTERNS = 4  # Of known cells, for each knot, shared among the folds.
_DRAWS_FOR_A_SCORE = 12
# The draws are stretched only as far as brings their coverage into this band, a little below 90% at its middle
# because the final patches see more rows.
_COVERAGES = (0.87, 0.915)
_STRETCHES = (0.4, 3.0)
# The patches' score over one generator's, below which they make half of the draws, and below which they make all.
_HALF_BELOW, _ALL_BELOW = 0.97, 0.9


@dataclass
class Fold:
    """Some held-out rows, and what was fitted without them."""

    measured: np.ndarray  # (rows, columns)
    filled: np.ndarray  # The same, with guesses for the blanks.
    basis: codes.Basis
    sizes: list[Patches]
    generator: Draw | None


class Verdict(NamedTuple):
    smoothing: Smoothing
    stretch: np.ndarray  # As in `Patchwork`.
    share: float  # Of the role's draws: 0, a half or 1.


class _Question(NamedTuple):
    fold: int
    n_known: int
    shown: np.ndarray  # (rows, columns)
    asked: np.ndarray  # (asked,)
    truth: np.ndarray  # (asked, rows)


def hold(schema: Schema, folds: list[Fold], is_main: bool, rng: np.random.Generator) -> Verdict:
    """Judge the patches on the main question, or else on questions that know any number of cells."""
    questions = _questions(schema, folds, is_main, rng)
    judge = _Judge(schema, *codes.scaling(schema), questions, int(rng.integers(2**63)))

    def patchworks(smoothing: Smoothing) -> list[Draw]:
        return [Patchwork(fold.basis, fold.sizes, smoothing, ~schema.is_discrete).draw for fold in folds]

    best, smoothing = np.inf, SMOOTHINGS[0]
    for trial in SMOOTHINGS:  # Scores fall and then rise along the list, if they change at all.
        score = judge.log_score(patchworks(trial))
        if score > best + 0.02:
            break
        best, smoothing = min((best, smoothing), (score, trial))
    generators = [fold.generator for fold in folds if fold.generator]
    ratio = np.exp(best - judge.log_score(generators)) if generators else 0
    share = 1.0 if ratio < _ALL_BELOW else 0.5 if ratio < _HALF_BELOW else 0.0
    return Verdict(smoothing, judge.stretch(patchworks(smoothing)) if share else np.ones((2, 1)), share)


def _questions(schema: Schema, folds: list[Fold], is_main: bool, rng: np.random.Generator) -> list[_Question]:
    n_columns, questions = len(schema.columns), []
    knots = np.unique(
        np.geomspace(1, max(n_columns - 1, 1), np.clip(np.log2(n_columns), 2, _MOST_KNOTS).astype(int)).round()
    )
    for number, fold in enumerate(folds):
        rows = np.arange(min(len(fold.measured), _MOST_ROWS))
        patterns = [(schema.is_input, rows)] if is_main else []
        for count in np.minimum(knots, n_columns - 1)[: 0 if is_main else None]:
            for own in np.array_split(rng.permutation(rows), min(-(-_PATTERNS // len(folds)), len(rows))):
                patterns.append((rng.permutation(n_columns) < count, own))
        for known, own in patterns:
            asked = np.sort(rng.permutation(np.flatnonzero(~known))[:_MOST_ASKED])
            shown = np.where(known, fold.filled[own], np.nan)
            questions.append(_Question(number, int(known.sum()), shown, asked, fold.measured[own][:, asked].T))
    return questions


@dataclass
class _Judge:
    """Puts the same questions, with the same noise, to each contestant: a way to draw for each fold."""

    schema: Schema
    limits: np.ndarray
    scales: np.ndarray
    questions: list[_Question]
    seed: int

    def log_score(self, contestant: list[Draw]) -> float:
        """The mean logarithm of the energy score at each number of known cells, so that each counts alike."""
        totals = dict.fromkeys((question.n_known for question in self.questions), 1e-12)
        for question, draws, truth in self._answers(contestant, _DRAWS_FOR_A_SCORE):
            sizes = tuple(self.schema.sizes[position] for position in question.asked)
            weights = (self.scales[question.asked] * ~np.isnan(truth.T))[:, None, owners(sizes)]
            drawn, real = one_hot(draws.T, sizes) * weights, one_hot(truth.T[:, None], sizes) * weights
            apart = [np.linalg.norm(drawn - np.roll(drawn, shift, 1), axis=2).mean(1) for shift in (1, 2, 3)]
            totals[question.n_known] += np.sum(np.linalg.norm(drawn - real, axis=2).mean(1) - np.mean(apart, 0) / 2)
        return float(np.log(np.maximum(list(totals.values()), 1e-12)).mean())

    def stretch(self, contestant: list[Draw]) -> np.ndarray:
        """`Patchwork.stretch` (2, knots)."""
        needed: dict[int, list[np.ndarray]] = {}
        for question, draws, truth in self._answers(contestant, calibration.N_DRAWS):
            own = calibration.stretch_needed(draws, truth)[~self.schema.is_discrete[question.asked]]
            needed.setdefault(question.n_known, []).append(own[np.isfinite(own)])
        factors = {0: 1.0}  # With nothing known there is nothing to overfit.
        for n_known, parts in needed.items():
            if n_known and len(stretches := np.concatenate(parts)) >= calibration.FEWEST_CELLS:
                factors[n_known] = np.clip(np.clip(1, *np.quantile(stretches, _COVERAGES)), *_STRETCHES)
        return np.array(sorted(factors.items())).T

    def _answers(self, contestant: list[Draw], n_draws: int) -> list[tuple[_Question, np.ndarray, np.ndarray]]:
        """Each question, with its draws (asked, draws, rows) and truth (asked, rows), both with piles put back."""
        source, answers = Fresh(np.random.default_rng(self.seed)), []
        for question in self.questions:
            draws = contestant[question.fold](question.shown, question.asked, n_draws, source)
            limits = self.limits[:, question.asked, None]
            answers.append((question, np.clip(draws, *limits[..., None]), np.clip(question.truth, *limits)))
        return answers
