"""The training policy: every choice that is made from the size of a table, and every rate.

The values were chosen on the development tables. One set serves all tables.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from morgan.masked.generators.layout import Layout
from morgan.masked.generators.network import hidden_layers
from morgan.masked.generators.padding import Padding

# The optimisers.
RATE = 0.02
BETAS = (0.9, 0.99)
CRITIC_RATE = 0.005
CRITIC_BETAS = (0.5, 0.99)  # Little momentum, because its target keeps moving.
_CRITIC_EVERY = 5  # Steps. Its turn takes as long as all the rest of a step, and counts for as many as it skips.
PENALTY = 1.0  # The λ of the paper's equation 5.
_AVERAGING = 0.99  # The kept weights are a mean over about the last hundred steps.
_EARLY_WARM_UP = 20  # Steps. The gates and the mixing are too few to memorise rows, so they need wait no longer.
_MAIN_MIXING = 0.25  # The mixing's share of the rate, for a main question.

# The bins' share of the rate. A smooth member ignores them, and a sharp one can follow steps in the data.
SMOOTH, SHARP = 0.0, 0.5

# Two trial runs, one smooth and one sharp, choose the style and the length of the other members' training.
_CLEAR_WIN = 1.0  # Standard errors by which the sharp trial run must lead, for every member to be sharp.
_MOST_STEPS = 8000
N_GENERAL_MEMBERS = 2  # Beside the members for a main question: one smooth and one sharp.

# Stopping.
_AS_GOOD = 0.02  # Later weights replace earlier ones if they score within this share of the best.
_CLEARLY_WORSE = 0.06
_PATIENCE = 200  # Steps, beyond twice those of the kept weights.

MOST_HELD_OUT = 2000  # Rows that a member is checked on,
LEAST_QUESTIONS = 800  # and how many questions they are made into, so that a check is not mostly noise.
MOST_CELLS_FOR_BINS = 400_000

# A table with fewer rows than this takes longer to compile than to train, so it is padded to a standard size.
_SMALL_BELOW = 600
_FEW_NUMBERS = 4  # Tables with so few are those whose branches show, and where more heads are cheap.
_STANDARD_SIZE = 16  # Of both the numbers and the labels. Larger sizes are powers of two.
_SMALL_BATCH = 64


class Capacity(NamedTuple):
    """What a table with a given number of rows can support."""

    below_rows: float
    width: int
    batch_size: int
    bins_in_all: int  # Shared among the numeric columns,
    bins_each: int  # with at most this many for one.


_CAPACITIES = (
    Capacity(below_rows=3000, width=64, batch_size=128, bins_in_all=128, bins_each=16),
    Capacity(below_rows=30_000, width=96, batch_size=256, bins_in_all=192, bins_each=48),
    Capacity(below_rows=np.inf, width=128, batch_size=512, bins_in_all=192, bins_each=48),
)


class UpdateRule(NamedTuple):
    """How one array of the generator's weights is updated."""

    schedule: str = "rate"  # Which rate of `TrainingSettings.schedules` it follows,
    speed: float = 1.0  # and by what multiple.
    weight_decay: float = 0.1
    muon: bool = False


def rule(layout: Layout, name: str) -> UpdateRule:
    """The rule for the weights called `name`. The trunk's matrices use Muon, and the rest use Adam."""
    rules = {
        **dict.fromkeys(["in", *hidden_layers(layout)], UpdateRule(muon=True)),
        "bins": UpdateRule("bin_rate", muon=True),
        "gate": UpdateRule("early_rate", speed=2, weight_decay=0.3),
        "mixing": UpdateRule("mixing_rate", speed=4, weight_decay=0),
    }
    return UpdateRule(weight_decay=0) if name.endswith("_bias") else rules.get(name, UpdateRule())


@dataclass(frozen=True)
class TrainingSettings:
    """The policy for one table, from its size and the parameters of `MaskedMORGAN`."""

    n_rows: int
    n_members: int
    n_steps: int | None
    score_weight: float
    critic_weight: float

    @property
    def capacity(self) -> Capacity:
        return next(capacity for capacity in _CAPACITIES if self.n_rows < capacity.below_rows)

    def layout(self, sizes: tuple[int, ...], n_undrawn: int = 0) -> Layout:
        """The generator for columns with these numbers of labels."""
        n_numbers, capacity = self._padded_numbers(sizes.count(0)), self.capacity
        bins = int(np.clip(capacity.bins_in_all // max(n_numbers, 1), 2, capacity.bins_each))
        return Layout(sizes, n_undrawn, width=capacity.width, heads=8 if n_numbers <= _FEW_NUMBERS else 4, bins=bins)

    def padding(self, layout: Layout) -> Padding:
        is_padded = layout.n_labels and self.n_rows < _SMALL_BELOW
        n_labels = _standard_size(layout.n_labels) if is_padded else layout.n_labels
        return Padding.to(layout, self._padded_numbers(layout.n_numbers), n_labels)

    def batch_size(self, layout: Layout) -> int:
        is_halved = self.n_rows < _SMALL_BELOW and layout.n_numbers > _FEW_NUMBERS
        return _SMALL_BATCH if is_halved else self.capacity.batch_size

    def _padded_numbers(self, n_numbers: int) -> int:
        if self.n_rows >= _SMALL_BELOW or n_numbers > 2 * _STANDARD_SIZE:
            return n_numbers
        return _FEW_NUMBERS if n_numbers <= _FEW_NUMBERS else _standard_size(n_numbers)

    @property
    def n_folds(self) -> int:
        """Each member holds out one fold: a fifth of a small table, and less of a large one."""
        return int(np.clip(np.sqrt(self.n_rows) / 4, 5, 50))

    @property
    def trial_steps(self) -> int:
        return self.n_steps or int(np.clip(30 * np.sqrt(self.n_rows), 1200, 5000))

    def member_steps(self, trial_best_step: int) -> int:
        """Three times what the better trial run needed, since a rate that decays sooner also learns more slowly."""
        return self.n_steps or min(3 * trial_best_step, 7 * self.trial_steps // 4, _MOST_STEPS)

    @property
    def warm_up(self) -> float:
        """Steps to reach the full rate, at which a small table is memorised before it is first checked."""
        return min(np.clip(100_000 / self.n_rows, 20, 300), self.trial_steps / 4)

    def schedules(
        self, steps: np.ndarray, n_steps: int, sharpness: float, n_drawn: int, *, is_main: bool
    ) -> dict[str, np.ndarray]:
        """Each setting that changes during training, at the step numbers `steps` of a run of `n_steps`."""
        decaying = RATE * np.maximum(1 - (steps - 1) / n_steps, 0)
        rate = decaying * np.minimum(steps / self.warm_up, 1)
        early_rate = decaying * np.minimum(steps / _EARLY_WARM_UP, 1)
        every = _CRITIC_EVERY if self.score_weight else 1  # As the only loss, it is updated at every step.
        return {
            "step": steps,
            "rate": rate,
            "early_rate": early_rate,
            # For a main question the mixing starts near its answer, which an untrained trunk's errors would spoil.
            "mixing_rate": (_MAIN_MIXING * rate if is_main else early_rate) / np.sqrt(1 + n_drawn),
            "bin_rate": sharpness * rate,
            # The critic's weight grows as the generator slows down, since the critic can then keep up.
            "critic_weight": self.critic_weight * steps / n_steps,
            "critic_turn": steps // every * (steps % every == 0),  # Counted from 1, with 0 between turns.
            "critic_share": np.full(len(steps), every),
            "averaging": np.minimum(_AVERAGING, steps / (steps + 8)),  # A short memory at first.
        }


def _standard_size(count: int) -> int:
    return max(_STANDARD_SIZE, 1 << (count - 1).bit_length())


def sharpness_of_members(lead: float) -> list[float]:
    """What the members are, in turn, when the sharp trial run leads by `lead` standard errors."""
    return [SHARP] if lead > _CLEAR_WIN else [SMOOTH, SHARP] if lead > 0 else [SMOOTH]


def is_time_to_check(step: int) -> bool:
    """Every 50 steps at first, and 50 further apart after each thousand."""
    return step % (50 * (1 + step // 1000)) == 0


def is_as_good(score: float, best: float) -> bool:
    return score <= best + _AS_GOOD * abs(best)


def has_overfitted(step: int, score: float, kept_step: int, best: float) -> bool:
    return step > 2 * kept_step + _PATIENCE and score > (1 + _CLEARLY_WORSE) * best
