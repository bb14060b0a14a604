"""Train the members. Held-out rows choose the recipe, the length of training and when each member stops."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from joblib import cpu_count
from tqdm import tqdm

from morgan.masked import generator, step
from morgan.masked.generator import Weights
from morgan.masked.questions import Questions
from morgan.training import optimisers

_RATE = 0.02
_SHARP = 0.5  # How fast a sharp member learns from the bins. A smooth member ignores them.
_MOST_STEPS = 8000


@dataclass
class Member:
    weights: Weights
    held: np.ndarray  # The numbers of its held-out rows.
    step: int
    scores: np.ndarray  # One for each held-out row.
    history: list[tuple[float, ...]]


@dataclass
class Trainer:
    questions: Questions
    folds: np.ndarray
    n_steps: int | None
    score_weight: float
    critic_weight: float
    verbose: bool
    cancelled: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        layout, rows = self.questions.layout, len(self.folds)
        self.batch_size = 128 if rows < 3000 else 256 if rows < 30_000 else 512
        self.budget = self.n_steps or int(np.clip(30 * np.sqrt(rows), 1200, 5000))
        # At the full rate, a small table is memorised before its held-out rows are first checked.
        self.warm_up = min(np.clip(100_000 / rows, 20, 300), self.budget / 4)
        self.driver = step.driver(layout, self.score_weight, bool(self.critic_weight and layout.n_numbers))
        self.progress = tqdm(desc="Training", unit=" steps", total=0, disable=not self.verbose, leave=False)

    def ensembles(self, n_members: int, rng: np.random.Generator) -> dict[str, list[Member]]:
        """Race a smooth and a sharp pilot on one fold, then train the other members like the winner.

        A main question can be learnt, and then overfitted, long before the other questions are.
        So if there is one, it has these members to itself, and two more are trained for the rest.
        """
        seeds = rng.integers(2**63, size=n_members + 2).tolist()
        train = partial(self.member, self.questions)
        general = partial(self.member, replace(self.questions, inputs=None))
        with self.progress, ThreadPoolExecutor(cpu_count()) as pool:
            try:
                smooth, sharp = pool.map(lambda rate: train(0, self.budget, rate, seeds[0]), (0.0, _SHARP))
                gain = smooth.scores - sharp.scores
                evidence = gain.mean() * np.sqrt(len(gain)) / (gain.std() + 1e-12)
                rates = [_SHARP] if evidence > 1 else [0.0, _SHARP] if evidence > 0 else [0.0]
                pilot = sharp if evidence > 0 else smooth
                steps = self.n_steps or min(3 * pilot.step, 7 * self.budget // 4, _MOST_STEPS)
                rest = pool.map(lambda i: train(i, steps, rates[i % len(rates)], seeds[i]), range(1, n_members))
                if self.questions.inputs is None:
                    return {"general": [pilot, *rest]}
                extra = range(n_members, n_members + min(n_members, 2))
                others = pool.map(lambda i: general(i, self.budget, _SHARP * (i % 2), seeds[i]), extra)
                return {"main": [pilot, *rest], "general": list(others)}
            finally:
                self.cancelled.set()  # After Ctrl-C, the other threads stop at their next chunk.

    def member(self, questions: Questions, number: int, n_steps: int, bin_rate: float, seed: int) -> Member:
        """Train on all folds but one, and keep the last weights that score within 2% of the best on that one."""
        layout, rng, fold = questions.layout, np.random.default_rng(seed), number % (self.folds.max() + 1)
        train, held = np.flatnonzero(self.folds != fold), rng.permutation(np.flatnonzero(self.folds == fold))[:2000]
        repeats = max(1, 800 // len(held))
        exam = questions.make(np.repeat(held, repeats)[None], rng, exam=True)
        values, known, asked, z, weight = (exam[name][0] for name in ("values", "known", "asked", "z", "weight"))
        bins = self._bins(rng.choice(train, 20_000) if len(train) > 20_000 else train)
        state = {
            "generator": optimisers.slots(generator.initial_weights(layout, rng)),
            "critic": optimisers.slots(step.initial_critic(layout, rng)),
            "bins": bins,
        }

        def draw(steps: np.ndarray) -> dict[str, np.ndarray]:
            full = _RATE * np.maximum(1 - (steps - 1) / n_steps, 0)
            rate = full * np.minimum(steps / self.warm_up, 1)
            return questions.make(rng.choice(train, (len(steps), self.batch_size)), rng) | {
                "step": steps,
                "rate": rate,
                "early_rate": full * np.minimum(steps / 20, 1),
                "bin_rate": bin_rate * rate,
                # The critic gains its say as the generator slows down, when it can keep up.
                "critic_weight": self.critic_weight * steps / n_steps,
                "averaging": np.minimum(0.99, steps / (steps + 8)),
            }

        self.progress.total += n_steps
        best, previous, history = np.inf, 0, []
        for done, trained, losses in self.driver.run(state, draw, n_steps):
            self.progress.update(done - previous)
            previous = done
            if done % (50 * (1 + done // 1000)) and done < n_steps and not self.cancelled.is_set():
                continue
            w = {name: slot.average.numpy() for name, slot in trained["generator"].items()} | bins
            heads = generator.trunk(np, layout, w, values, known)
            scores = weight * generator.score(np, layout, w, heads, values, asked, z)[0]
            level = scores.mean()
            history.append((number, done, *losses, level))
            best = min(best, level)
            if level <= best + 0.02 * abs(best):
                kept = Member(w, held, done, scores.reshape(-1, repeats).mean(1), history)
            if self.cancelled.is_set() or (done > 2 * kept.step + 200 and level > 1.06 * best):
                break
        self.progress.total -= n_steps - previous
        return kept

    def _bins(self, rows: np.ndarray) -> Weights:
        """Piecewise-linear bins at each numeric column's quantiles."""
        layout = self.questions.layout
        numbers = self.questions.matrix[rows][:, layout.numeric]
        numbers[:, np.isnan(numbers).all(0)] = 0
        edges = np.nanquantile(numbers, np.linspace(0, 1, layout.bins + 1), axis=0).reshape(layout.bins + 1, -1)
        edges = edges.T[:, :, None].astype(np.float32)
        widths = np.diff(edges, axis=1)
        return {"edges": edges[:, 1:] - widths / 2, "slopes": (widths > 1e-4) / np.maximum(widths, 1e-4)}
