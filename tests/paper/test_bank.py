import numpy as np
import pytest

from morgan.paper import search
from morgan.paper.bank import Bank


def test_the_bank_gives_each_branch_its_true_weight(seed):
    # Two branches reach every x: the steep one is 1/4 as dense, though half of all starts lie on it.
    def generate(z):
        return np.c_[np.where(z[:, 1] > 0, 4, 1) * z[:, 0], z[:, 1] > 0].astype(np.float32)

    rng = np.random.default_rng(seed)
    latents = rng.standard_normal((2**18, 2), np.float32)
    targets = np.tile(np.float32([0, np.nan]), (4000, 1))
    starts = latents[Bank(generate(latents)[:, :1]).pick(targets[:, :1], rng.normal(size=4000))]
    rows = search.gauss_newton(generate, starts, generate(starts), targets, 0.005)
    assert np.mean(np.abs(rows[:, 0]) <= 0.005) > 0.95  # A start near the edge of a branch may stall.
    assert rows[:, 1].mean() == pytest.approx(0.2, abs=0.05)  # 2,048 subsets and 4,000 draws: an error of 0.011.


@pytest.mark.parametrize("n_known", [1, 2, 3])
def test_a_draw_takes_the_nearest_row_of_its_subset(n_known, seed):
    rng = np.random.default_rng(seed)
    known, targets = rng.normal(size=(64 * 100, n_known)), rng.normal(size=(50, n_known)).repeat(20, axis=0)
    targets[:20] = 99
    picked = Bank(known).pick(targets, rng.normal(size=len(targets)))
    distances = np.linalg.norm(known.reshape(64, 100, n_known)[picked // 100] - targets[:, None], axis=-1)
    assert (distances[np.arange(len(targets)), picked % 100] < distances.min(1) + 0.03).all()  # But for the jitter.
    assert len(set(picked[:20] // 100)) > 10


SHAPES = {
    "smooth": lambda values: values,
    "saturated": lambda values: np.tanh(20 * values),
    "equal columns": lambda values: values[:, [0] * values.shape[1]],
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_known", [1, 3, 20])
def test_last_bits_move_hardly_any_draws(shape, n_known, seed):
    rng = np.random.default_rng(seed)
    known, targets = (SHAPES[shape](rng.standard_normal((size, n_known), np.float32)) for size in (2**15, 2000))
    rounded = np.nextafter(known, rng.choice(np.float32([-9, 9]), known.shape))
    normal = rng.normal(size=len(targets))
    assert (Bank(known).pick(targets, normal) != Bank(rounded).pick(targets, normal)).sum() <= 5


@pytest.mark.parametrize("n_known", [1, 3])
def test_a_row_that_moves_away_changes_only_its_own_draws(n_known, seed):
    rng = np.random.default_rng(seed)
    known, targets, normal = rng.normal(size=(2**15, n_known)), np.zeros((2000, n_known)), rng.normal(size=2000)
    before = Bank(known).pick(targets, normal)
    known[before[0]] += 3
    np.testing.assert_array_equal(Bank(known).pick(targets, normal) != before, before == before[0])
