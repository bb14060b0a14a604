"""Drawing and the score, on generators whose weights are set by hand."""

import numpy as np
import pytest

from morgan import metrics
from morgan.core import noise
from morgan.masked.generators import drawing, network, scoring
from morgan.masked.generators.layout import Layout
from morgan.masked.generators.masks import MaskedRows
from morgan.masked.generators.padding import Padding

LAYOUT = Layout((0, 0, 0), width=4, heads=2, bins=2)
MIXING = np.array([[1, 0, 0], [0, 1, 0], [0, 0.6, 0.8]], np.float32)
OUTPUTS = np.array([1, 2])


def member(chance=0.5, locations=(0, 0), spread=1.0):
    """Column 0 is an input that shifts column 1. The first head has this `chance`, and each has a location."""
    rng = np.random.default_rng(0)
    weights = {name: 0 * array for name, array in network.initial_weights(LAYOUT, MIXING, rng).items()}
    logits, log_spread = np.log([chance, 1 - chance]), np.log(spread) - network._FIRST_LOG_SPREAD
    weights["out_bias"][:14, 0] = [*logits, *np.repeat(locations, 3), *[log_spread] * 6]
    weights["line"][1, 0], weights["gate"][:], weights["mixing"] = 1, 1, MIXING
    return weights | network.quantile_bins(LAYOUT, rng.normal(size=(9, 3)))


def draw(members, x, n, source=None, scale=1.0):
    rows = np.c_[x, np.full((len(x), 2), np.nan)].astype(np.float32)
    source = source or noise.Fresh(np.random.default_rng(0))
    return drawing.from_members(LAYOUT, members, rows, OUTPUTS, n, source, scale)


def test_draws_have_the_stated_heads_shift_and_correlation():
    first, second = draw([member(0.25, (-10, 10), 0.5)], [2.0], 40_000)[:, :, 0]
    low = second < 0
    assert low.mean() == pytest.approx(0.25, abs=0.01)
    assert [first[low].mean(), second[~low].mean(), first[low].std()] == pytest.approx([-8, 10, 0.5], abs=0.02)
    assert np.corrcoef(first[low], second[low])[0, 1] == pytest.approx(0.6, abs=0.02)


def test_members_share_the_draws_equally_even_when_there_is_one_draw_a_row():
    members = [member(locations=(centre, centre), spread=0.01) for centre in (0, 1, 2)]
    assert np.bincount(draw(members, [0.0], 300)[1].round().astype(int).ravel()).tolist() == [100] * 3
    singles = draw(members, np.zeros(9000), 1)[1].round().astype(int).ravel()
    np.testing.assert_allclose(np.bincount(singles), 3000, atol=180)


@pytest.mark.parametrize("n_members", [2, 3, 5])
def test_even_noise_gives_every_member_a_fair_sample(n_members):
    members = [member(0.02, (10 * (number == 0), 0), 0.01) for number in range(n_members)]
    assert draw(members, [0.0], 32_768, noise.Even())[1].mean() == pytest.approx(0.2 / n_members, rel=0.03)


def test_scaling_keeps_the_centre():
    plain, scaled = (draw([member(0.25, (-1, 3))], [0.0], 999, noise.Even(), factor) for factor in (1.0, 2.0))
    np.testing.assert_allclose(scaled - 2, 2 * (plain - 2), atol=1e-4)


def test_a_last_bit_moves_no_more_than_a_draw_or_two():
    weights = member(0.3, (-5, 5))
    nudged = {name: np.nextafter(array, np.float32(np.inf)) for name, array in weights.items()}
    assert np.sum(np.abs(draw([weights], [1.0], 20_000) - draw([nudged], [1.0], 20_000))[0] > 1e-4) <= 2


def test_the_training_score_is_the_energy_score_of_the_draws():
    weights, rows, rng = member(0.25, (-1, 2)), 40_000, np.random.default_rng(0)
    values, known = (np.tile(np.float32(cells)[:, None], rows) for cells in ([0.5, 1, -1], [1, 0, 0]))
    batch = {"values": values, "known": known, "asked": 1 - known, "noise": rng.normal(size=(9, 2, rows))}
    expected = metrics.energy_score(draw([weights], [0.5], 4000, noise.Even()).T, [[1, -1]])
    assert scoring.score(np, LAYOUT, weights, batch).scores.mean() == pytest.approx(expected, abs=0.015)


def test_padding_changes_no_score_and_is_undone_by_cropping():
    layout, rng = Layout((0, 3, 0, 2), width=8, bins=4), np.random.default_rng(0)
    rows = np.c_[rng.normal(size=40), rng.integers(3, size=40), rng.normal(size=40), rng.integers(2, size=40)]
    rows, padding = rows.astype(np.float32), Padding.to(layout, 5, 9)
    weights = network.initial_weights(layout, np.eye(2), rng)
    weights = {name: array + np.float32(0.1 * rng.normal(size=array.shape)) for name, array in weights.items()}
    fixed = network.quantile_bins(layout, rows) | layout.constants
    batches = MaskedRows(layout, rows, None).make(np.arange(40)[None], rng)
    plain = scoring.score(np, layout, weights | fixed, {name: own[0] for name, own in batches.items()})
    batch = {name: own[0] for name, own in padding.pad_batches(batches).items()}
    padded = scoring.score(np, padding.padded, padding.pad(weights | fixed), batch)
    np.testing.assert_allclose(padded.scores, plain.scores, atol=1e-4)
    np.testing.assert_equal(padding.crop(padding.pad(weights)), weights)
