"""Suggestions can be made, differ from each other, and lead where the truth says that they should."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import norm

import morgan
from morgan.cli import main
from morgan.experiments.front import Front


def hill(table):
    return 100 - 150 * ((table.a - 0.7) ** 2 + (table.b - 0.3) ** 2)


@pytest.fixture
def plane():
    return pd.DataFrame(np.random.default_rng(0).random((30, 2)).round(2), columns=["a", "b"])


def test_a_batch_climbs_and_is_varied(plane, seed):
    batch = morgan.suggest(plane.assign(y=hill(plane)), maximise="y", random_state=seed)
    assert list(batch) == ["a", "b", "y_mean", "y_lower", "y_upper", "confidence"]
    assert hill(batch)[0] > 98.5 and hill(batch).min() > 85
    assert pdist(batch[["a", "b"]]).min() > 0.07
    pd.testing.assert_frame_equal(batch, morgan.suggest(plane.assign(y=hill(plane)), maximise="y", random_state=seed))


def test_a_peak_that_is_known_is_left_for_where_nothing_is(seed):
    rng = np.random.default_rng(0)
    places = np.r_[rng.uniform(0, 0.5, (30, 2)), rng.normal(0.25, 0.04, (15, 2))]
    table = pd.DataFrame(places, columns=["a", "b"])
    table["y"] = 60 * np.exp(-np.square(places - 0.25).sum(1) / 0.08) + rng.normal(0, 2, len(table))
    batch = morgan.suggest(table, maximise="y", allow={"a": (0, 1), "b": (0, 1)}, random_state=seed)[["a", "b"]]
    assert np.abs(batch.iloc[0] - 0.25).max() < 0.1 and (batch.max(axis=1) > 0.6).sum() >= 2


def test_experiments_under_way_are_left_alone(plane, seed):
    table = pd.concat([plane.assign(y=hill(plane)), pd.DataFrame({"a": [0.7], "b": [0.3]})], ignore_index=True)
    batch = morgan.suggest(table, 3, maximise="y", random_state=seed)
    assert np.hypot(batch.a - 0.7, batch.b - 0.3).min() > 0.07


def test_five_experiments_are_enough_and_only_what_is_left_is_offered(seed):
    table = pd.DataFrame({"turns": [1, 2, 3, 6, 7], "y": [1.0, 4, 8, 9, 5]})
    with pytest.warns(UserWarning, match="Only 2 of the allowed experiments"):
        batch = morgan.suggest(table, maximise="y", random_state=seed)
    assert sorted(batch.turns) == [4, 5] and batch.turns.dtype.kind == "i"


def test_a_mixture_keeps_its_sum_its_whole_numbers_and_its_limits(seed):
    rng = np.random.default_rng(0)
    table = pd.DataFrame([rng.multinomial(100, share) for share in rng.dirichlet([1] * 3, 25)], columns=list("abc"))
    table["y"] = np.minimum(1.3 * table.a + 0.5 * table.b, 100)
    options = {"allow": {"a": "10..60", "c": ">=5"}, "bounds": {"y": (0, 100)}}
    batch = morgan.suggest(table, 8, maximise="y", **options, random_state=seed)
    shares = batch[list("abc")]
    assert (shares.sum(axis=1) == 100).all() and (shares % 1 == 0).all(axis=None) and len(shares) == 8
    assert batch.a.between(10, 60).all() and (batch.c >= 5).all() and (batch.b >= 0).all()
    assert batch.y_upper.max() <= 100 and batch.a[0] >= 50


def test_candidates_keep_their_index_and_may_hold_untried_labels(seed):
    pool = pd.MultiIndex.from_product([list("ABCD"), range(10)], names=["ligand", "heat"]).to_frame(index=False)
    pool.index = [f"well {number}" for number in pool.index]
    tried = pool[(pool.ligand != "D") & (pool.heat % 2 == 0)]
    table = pd.concat([tried] * 2)  # In duplicate.
    table["y"] = 20.0 * (table.ligand == "B") + table.heat + np.random.default_rng(0).normal(0, 0.3, len(table))
    batch = morgan.suggest(table, 25, maximise="y", candidates=pool, random_state=seed)
    assert sorted(batch.index) == sorted(pool.index.difference(tried.index))
    pd.testing.assert_frame_equal(batch[["ligand", "heat"]], pool.loc[batch.index])
    assert (batch.ligand[:3] == "B").sum() >= 2
    widths = (batch.y_upper - batch.y_lower).groupby(batch.ligand == "D").median()
    assert widths[True] > 2 * widths[False]


def test_the_cheapest_designs_meet_the_requirement_as_often_as_they_say(seed):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((120, 3)).round(2), columns=list("abc"))
    truth, prices = pd.Series({"a": 10, "b": 6, "c": 1}), pd.Series({"a": 3, "b": 1, "c": 2})
    table = table.assign(cost=table @ prices, y=table @ truth + rng.normal(0, 0.5, len(table)))
    designs = morgan.suggest(table, 10, minimise="cost", require={"y": ">10"}, targets="y", random_state=seed)
    true_chance = norm.sf(10, designs[truth.index] @ truth, 0.5)
    assert true_chance.mean() > max(designs.chance.mean() - 0.15, 0.75)
    np.testing.assert_allclose(designs.cost, designs[prices.index] @ prices, atol=1e-6)
    assert designs.cost.mean() < 0.85 * table.cost[table.y > 10].median()


def test_what_is_out_of_reach_gives_the_nearest_and_says_so(plane, seed):
    with pytest.warns(UserWarning, match="Nothing is likely to meet the requirements"):
        batch = morgan.suggest(plane.assign(y=hill(plane)), 2, require={"y": ">150"}, random_state=seed)
    assert batch.chance.max() < 0.05 and hill(batch).min() > 90


def test_two_goals_are_spread_along_their_trade_off(plane, seed):
    table = plane.assign(speed=plane.a - plane.b, wear=plane.a**2 + plane.b)
    batch = morgan.suggest(table, 6, maximise="speed", minimise="wear", random_state=seed)
    assert batch.b.median() < 0.1 and np.ptp(batch.a) > 0.4


def test_with_no_goal_the_gap_is_filled(seed):
    table = morgan.datasets.SYNTHETIC["sine"].generate(120, random_state=0).query("abs(x) > 2")
    batch = morgan.suggest(table, 3, targets="y", random_state=seed)
    assert (batch.x.abs() < 2).sum() >= 2 and abs(batch.x[0]) < 1.5


def test_gains_are_in_proportion_to_the_area_that_a_result_adds():
    front = Front.of(np.array([[0.0, 1], [1, 0]]), np.array([True, True]))
    quarter, whole, behind = front.gain(np.array([[0.5, 1, -0.1], [0.5, 1, 0.5]]))
    assert whole / quarter == pytest.approx(4, rel=0.1) and behind < 0


def test_the_command_reads_a_laboratory_sheet(tmp_path, capsys, monkeypatch, seed):
    solvents = ["1,4-dioxane", "water", "THF"]
    rows = [
        f"{number};{solvents[number % 3]};{20 + 5 * number};{number + 30 * (number % 3 == 0)},5" for number in range(12)
    ]
    (tmp_path / "log.csv").write_text("\n".join(["id;solvent;heat;yield", *rows, "12;THF;50;"]))
    monkeypatch.chdir(tmp_path)
    options = f"--maximise yield --allow solvent=1,4-dioxane,THF --allow heat=30..90 --require yield>20 --seed {seed}"
    assert main(f"suggest log.csv -n 3 {options}".split()) == 0
    batch = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(batch) == ["solvent", "heat", "yield_mean", "yield_lower", "yield_upper", "confidence", "chance"]
    assert batch.solvent[0] == "1,4-dioxane" and batch.solvent.isin(["1,4-dioxane", "THF"]).all()
    assert batch.heat.between(30, 90).all() and batch.heat.dtype.kind == "i"

    before = (tmp_path / "log.csv").read_text()
    for mistake, message in {"--out log.csv": "would overwrite", "--ignore yield": "cannot be ignored"}.items():
        assert main(f"suggest log.csv --maximise yield {mistake}".split()) == 1
        error = capsys.readouterr().err
        assert message in error and error.count("\n") == 1
    assert (tmp_path / "log.csv").read_text() == before
