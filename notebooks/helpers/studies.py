"""The experiments that more than one chapter runs."""

import copy
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from helpers.checkpoints import Job
from morgan import MORGAN, metrics
from morgan.datasets import SYNTHETIC

HARD = ["heteroscedastic", "annulus", "lines"]
CONDITION = ["surface_area", "dose", "hours"]


def noise_in(name: str, noise: float) -> float:
    """A chapter's noise level as it applies to one set. The distance is the paper's example without noise."""
    return noise if SYNTHETIC[name].most_noise else 0.0


def require_one_input(name: str) -> None:
    """Refuse a `dataset` parameter that does not name a synthetic set with one input."""
    names = [key for key, data in SYNTHETIC.items() if len(data.columns) == 2]
    if name not in names:
        raise ValueError(
            f"dataset should be one of {', '.join(names)}, not {name!r}. "
            "For a table of your own, give 03_regression a data_file, or use `morgan report`."
        )


def synthetic_job(model: Any, name: str, rows: int, noise: float, seed: int) -> Job:
    """Train `model` on a synthetic set. The seed makes both the data and the model."""
    table = SYNTHETIC[name].generate(rows, noise=noise_in(name, noise), random_state=seed)
    return Job(model.set_params(random_state=seed), table.iloc[:, :-1], table.iloc[:, -1])


def fresh_rows(name: str, rows: int, noise: float) -> pd.DataFrame:
    """Rows of a synthetic set that no model trained on."""
    return SYNTHETIC[name].generate(rows, noise=noise_in(name, noise), random_state=np.random.default_rng([1, 1]))


def quietly(method: Callable[..., Any], *arguments: Any) -> Any:
    """Draw with a fixed seed and no warnings, for callers that count the unreached draws themselves."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return method(*arguments, random_state=0)


def searching(model: MORGAN, search: str) -> MORGAN:
    """The same trained generator, conditioned by another search."""
    return copy.copy(model).set_params(search=search)


def wasserstein(model: Any, job: Job, name: str, noise: float, queries: int = 100, n_draws: int = 500) -> float:
    """Conditional W1 from the truth, in training standard deviations, at each of `queries` new inputs."""
    X = fresh_rows(name, queries, noise).iloc[:, :-1]
    truth = SYNTHETIC[name].sample(X, 500, noise=noise_in(name, noise), random_state=1)
    return metrics.conditional_wasserstein(quietly(model.sample, X, n_draws), truth) / job.y.std()


def coverage(model: Any, name: str, noise: float) -> float:
    """The share of 1,000 new rows that 90% intervals hold. A row with an unreached draw counts as missed."""
    table = fresh_rows(name, 1000, noise)
    return metrics.coverage(quietly(model.sample, table.iloc[:, :-1], 39), table.iloc[:, -1])


class IgnoringInputs:
    """The baseline that any regression should beat: its draws are training outputs, whatever the inputs."""

    def __init__(self, job: Job) -> None:
        self._outputs = job.y.to_numpy()

    def sample(self, X: pd.DataFrame, n_draws: int, random_state: int) -> np.ndarray:
        return np.random.default_rng(random_state).choice(self._outputs, (len(X), n_draws, 1))


def random_input(model: Any, name: str, rows: int, noise: float) -> pd.DataFrame:
    """Whole rows as in section 2.7: a GAN makes its own inputs, and any other model is given new ones."""
    if isinstance(model, MORGAN):
        return model.generate(rows, random_state=0)
    table = fresh_rows(name, rows, noise)
    return table.assign(**{table.columns[-1]: quietly(model.sample, table.iloc[:, :-1], 1).ravel()})


def distance_to(real: pd.DataFrame, points: pd.DataFrame) -> np.ndarray:
    """Each point's distance to the nearest real row, in the real columns' standard deviations."""
    return KDTree(real / real.std()).query(points[real.columns] / real.std())[0]


def shape_distance(rows: pd.DataFrame, name: str, noise: float) -> float:
    """The mean distance from `rows` to the nearest of as many true ones, and back, which counts what is left out."""
    true = SYNTHETIC[name].generate(len(rows), noise=noise_in(name, noise), random_state=np.random.default_rng([2, 2]))
    ours, theirs = rows[true.columns] / true.std(), true / true.std()
    return float(KDTree(theirs).query(ours)[0].mean() + KDTree(ours).query(theirs)[0].mean()) / 2


def mean_p(real: pd.DataFrame, drawn: pd.DataFrame) -> float:
    """Equation 6 at the first 50 real rows. Its window is 0.01 once the real x run from -1 to 1."""
    return metrics.mean_ks_pvalue(real, drawn, real.x[:50], window=0.01 * np.ptp(real.x) / 2)


def eye_scores(real: pd.DataFrame, drawn: pd.DataFrame) -> dict[str, float]:
    """How well drawn rows keep (x2, y2) = (y1, x1), and how near they lie to the drawing, in pixels."""
    reached = drawn.dropna()
    return {
        "rotation error": float(np.hypot(reached.x2 - reached.y1, reached.y2 - reached.x1).median()),
        "distance to the drawing": float(KDTree(real[["x1", "y1"]]).query(reached[["x1", "y1"]])[0].mean()),
        "share unreached": 1 - len(reached) / len(drawn),
    }


def spiral_errors(draws: np.ndarray, true: pd.DataFrame) -> np.ndarray:
    """The root mean square distance of the last 10 points from the true ones, for draws (rows, n, 20)."""
    return np.sqrt(2 * np.mean((draws - true.to_numpy()[:, None, 20:]) ** 2, axis=-1))


def replicates(silver: pd.DataFrame) -> np.ndarray:
    """Each row's replicate number. Holding one number out leaves every condition in training."""
    return silver.groupby(CONDITION).cumcount().to_numpy()


def held_out_scores(models: list[Any], X: pd.DataFrame, y: pd.Series, folds: np.ndarray) -> dict[str, float]:
    """Score the model of each fold on the rows of that fold, leaving unreached draws out."""
    draws = np.empty((len(X), 200, 1))
    for fold, model in enumerate(models):
        draws[folds == fold] = quietly(model.sample, X[folds == fold], 200)
    rows = [(row[~np.isnan(row)][None, :, None], [value]) for row, value in zip(draws, y, strict=True)]
    rows = [(row, value) for row, value in rows if row.size > 1]
    return {
        "RMS error": float(np.sqrt(np.mean([(row.mean() - value[0]) ** 2 for row, value in rows]))),
        "CRPS": float(np.mean([metrics.energy_score(*row) for row in rows])),
        "90% coverage": float(np.mean([metrics.coverage(*row) for row in rows])),
        "share unreached": float(np.isnan(draws).mean()),
    }
