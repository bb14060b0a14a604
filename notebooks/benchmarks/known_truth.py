"""Score methods on simulated studies, whose truth is known. See `helpers/simulated.py` for their traits."""

import sys
import warnings
from itertools import product
from pathlib import Path

import click
import methods
import numpy as np
import store
from tasks import Task

from morgan import metrics

sys.path.append(str(Path(__file__).parents[1]))
from helpers import simulated

N_STUDIES = 200


def score(method: str, seed: int) -> dict[str, object]:
    """The study's traits, the mean CRPS of its outputs, and the coverage of their 90% intervals."""
    study = simulated.simulate(seed)
    task = Task("simulated", seed, study.train, study.test, study.outputs)
    draws, _, version = methods.run(method, task)
    if method in methods.ENVIRONMENTS:  # Anyone would cut a peer's draws off at zero if no result is below it.
        never_negative = study.train[study.outputs].min().to_numpy() >= 0
        draws = np.maximum(draws, task.standardise(np.where(never_negative, 0, -np.inf)))
    observed = task.standardise(study.test[study.outputs])
    crps = np.mean([metrics.energy_score(draws[..., [i]], observed[:, [i]]) for i in range(len(study.outputs))])
    return study.traits | {"score": crps, "coverage": metrics.coverage(draws, observed), "version": version}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, required=True, type=click.Choice(methods.METHODS))
@click.option("--development", is_flag=True, help="Use the development seeds, and not the published ones.")
def main(names: list[str], development: bool) -> None:
    warnings.simplefilter("ignore", UserWarning)
    results, first = ("known_truth_development", 0) if development else ("known_truth", simulated.FIRST_PUBLISHED_SEED)
    for method, seed in product(names, range(first, first + N_STUDIES)):
        if not store.done(results, method=method, seed=seed):
            store.append(results, method=method, seed=seed, **score(method, seed))


if __name__ == "__main__":
    main()
