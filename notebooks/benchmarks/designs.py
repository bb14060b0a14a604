"""Ask for the 20 best designs that meet a specification, and count those that the truth, or other models, confirm."""

import sys
import warnings
from collections.abc import Callable
from itertools import product
from pathlib import Path

import click
import numpy as np
import pandas as pd
import store

import morgan

sys.path.append(str(Path(__file__).parents[1]))
from helpers import concrete

N_DESIGNS, N_MEASURED, N_REPEATS = 20, 120, 2000
Process = Callable[[np.ndarray, np.ndarray], np.ndarray]  # From inputs (rows, 5) and noise (repeats, rows), to results.

# Name: (the process, the least result that is required). Each input has a price, and the cheapest design is wanted.
PRICES = np.array([5, 3, 2, 1, 4])
PROCESSES: dict[str, tuple[Process, float]] = {
    "saturating": (lambda x, noise: 10 * np.tanh(x @ [1, 0.6, 0.2, 0, 0.4]) + 3 * x[:, 2] * x[:, 3] + 0.5 * noise, 9),
    "Friedman": (
        lambda x, noise: (
            10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:] @ [10, 5] + noise
        ),
        18,
    ),
    "cliff": (lambda x, noise: 4 * (x[:, 0] + x[:, 1] > 0.9) + 3 * x[:, 4] + (0.2 + x[:, 3]) * noise, 5),
}


def made_up(name: str, seed: int) -> dict[str, float]:
    (process, least), rng = PROCESSES[name], np.random.default_rng(seed)
    x = rng.random((N_MEASURED, len(PRICES))).round(2)
    table = pd.DataFrame(x).add_prefix("x").assign(cost=x @ PRICES, result=process(x, rng.normal(size=len(x))))
    require = {"result": f">{least}"}
    designs = morgan.suggest(table, N_DESIGNS, minimise="cost", require=require, targets="result", random_state=seed)
    true = np.mean(process(designs.iloc[:, :5].to_numpy(), rng.normal(size=(N_REPEATS, N_DESIGNS))) > least, axis=0)
    cost = designs.cost.mean() / table.cost[table.result > least].median()
    return {"stated": designs.chance.mean(), "true": true.mean(), "confirmed": np.sum(true > 0.5), "cost": cost}


def of_concrete(seed: int) -> dict[str, float]:
    table = concrete.priced()
    designs = morgan.suggest(table, N_DESIGNS, **concrete.SPECIFICATION, random_state=seed)
    confirmed = (concrete.second_opinions(table, designs) >= concrete.LEAST_STRENGTH).sum().min()
    cost = designs.cost.mean() / concrete.meeting_it(table).cost.median()
    return {"stated": designs.chance.mean(), "true": np.nan, "confirmed": confirmed, "cost": cost}


@click.command(help=__doc__)
@click.option("--seed", "seeds", multiple=True, type=int, default=range(1, 6))
def main(seeds: list[int]) -> None:
    warnings.simplefilter("ignore")
    for name, seed in product([*PROCESSES, "concrete"], seeds):
        if not store.done("designs", task=name, seed=seed):
            result = made_up(name, seed) if name in PROCESSES else of_concrete(seed)
            store.append("designs", task=name, seed=seed, **result, version=f"morgan-regression {morgan.__version__}")


if __name__ == "__main__":
    main()
