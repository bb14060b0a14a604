"""Let held-out rows say whether a surface should answer the main question, and how large its errors are."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import erf, ndtri
from scipy.stats import rankdata

from morgan import metrics
from morgan.core.noise import Fresh
from morgan.masked import codes, surface
from morgan.masked.committee import Committee
from morgan.masked.surface import NORMAL_KNOTS, Surface
from morgan.schema.matrix import one_hot, owners
from morgan.schema.table import Schema

_FEWEST_ROWS, _MOST_FEATURES = 30, 200
# A kernel for a few rows must find less noise than this share of a generator's error, so a noisy table costs little.
_GLANCED_ROWS, _MOST_NOISE = 200, 0.8
_TOO_MANY_TO_FLATTER = 500  # A kernel that was tuned on so many rows is no better on them than on new ones.
_ENOUGH_ROWS, _MOST_ROWS = 200, 400  # Folds are added until they hold the first, and give at most the second.
_N_DRAWS = 20
# The surface's score over one generator's, below which it wins. Pooling takes about a fifth off the generator's.
_CLEAR_WIN = 0.7
_BEYOND_THE_CHECKED = 2.0  # It answers up to this many times the largest spread of a held-out row.


def places(schema: Schema, matrix: np.ndarray) -> np.ndarray:
    """The features (rows, features) of the inputs of `matrix` (rows, columns)."""
    return one_hot(matrix[:, schema.inputs], schema.sizes[: len(schema.inputs)]).astype(float)


def choose(
    schema: Schema, matrix: np.ndarray, folds: np.ndarray, committee: Committee, rng: np.random.Generator
) -> Surface | None:
    """A surface for `matrix` (rows, columns), if on its `folds` (rows,) one clearly beats the `committee`'s members."""
    is_whole = ~np.isnan(matrix).any(1)
    matrix, folds = matrix[is_whole], folds[is_whole]
    if len(matrix) < _FEWEST_ROWS or not _suits(schema):
        return None
    x, y = places(schema, matrix), matrix[:, schema.outputs].astype(float)
    held_out, rival_errors = _rival_errors(schema, matrix, folds, committee, rng)
    if len(rival_errors) < _FEWEST_ROWS:
        return None
    owner = owners(schema.sizes[: len(schema.inputs)])
    kernel = surface.fit_kernel(x[:_GLANCED_ROWS], owner, y[:_GLANCED_ROWS])
    if np.sqrt(kernel.noise) > _MOST_NOISE * rival_errors.mean(1).std(0).min():
        return None
    if len(x) > _GLANCED_ROWS:
        kernel = surface.fit_kernel(x, owner, y)
    errors, spreads = [], []
    for held in held_out:
        kept = folds != folds[held[0]]
        own = kernel if len(x) >= _TOO_MANY_TO_FLATTER else surface.fit_kernel(x[kept], owner, y[kept])
        heights, spread = Surface.fit(own, x[kept], y[kept], rng).at(x[held])
        errors.append(y[held] - heights)
        spreads.append(spread)
    trial = _Trial(np.concatenate(errors), np.concatenate(spreads), rival_errors)
    fitted = trial.calibrate(Surface.fit(kernel, x, y, rng))
    return fitted if trial.is_won_by(fitted, rng) else None


def _rival_errors(
    schema: Schema, matrix: np.ndarray, folds: np.ndarray, committee: Committee, rng: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """The row numbers of some folds, and the errors (rows, draws, outputs) on them of members that held them out."""
    held_out: list[np.ndarray] = []
    errors = [np.empty((0, _N_DRAWS, schema.n_outputs))]
    for fold, number in {fold: number for number, fold in enumerate(committee.folds)}.items():
        held = np.flatnonzero(folds == fold)[:_MOST_ROWS]
        if len(held) and np.sum(folds != fold) >= _FEWEST_ROWS / 2 and sum(map(len, held_out)) < _ENOUGH_ROWS:
            asked = np.where(schema.is_input, matrix[held], np.nan)
            draws = committee.only(number).draw(asked, schema.outputs, _N_DRAWS, Fresh(rng))
            held_out.append(held)
            errors.append(matrix[held][:, None, schema.outputs] - draws.T)
    return held_out, np.concatenate(errors)


def _suits(schema: Schema) -> bool:
    """Whether every output is a plain amount. A surface that drew only some would lose their ties to the rest."""
    if codes.is_wide(schema.sizes) or schema.is_discrete[schema.outputs].any():
        return False
    has_piles = any(any(schema.numbers[position].piles) for position in schema.outputs)
    return not has_piles and 0 < len(owners(schema.sizes[: len(schema.inputs)])) <= _MOST_FEATURES


@dataclass
class _Trial:
    """What held-out rows showed."""

    errors: np.ndarray  # (rows, outputs), of a surface that was fitted without them,
    spreads: np.ndarray  # (rows,), and its spreads.
    rival_errors: np.ndarray  # (rows, draws, outputs), of a generator's draws.

    def calibrate(self, fitted: Surface) -> Surface:
        """`fitted`, with errors like these. It has seen more rows, and its spreads are the smaller for that."""
        ratios, (n_rows, n_outputs) = self.errors / self.spreads[:, None], self.errors.shape
        sizes = np.quantile(np.abs(ratios), erf(NORMAL_KNOTS[:-1] / np.sqrt(2)), axis=0, method="weibull").T
        sizes[:, 0] = 0
        # Too few rows lie further out, so the tail goes on as it ended.
        sizes = np.c_[sizes, sizes[:, -1] * NORMAL_KNOTS[-1] / NORMAL_KNOTS[-2]]
        scores = ndtri(rankdata(ratios, axis=0) / (n_rows + 1))
        scores /= np.linalg.norm(scores, axis=0) + 1e-12
        mixing = np.linalg.cholesky(scores.T @ scores + np.eye(n_outputs) / n_rows)
        return replace(fitted, sizes=sizes, mixing=mixing, widest=np.array(_BEYOND_THE_CHECKED * self.spreads.max()))

    def is_won_by(self, fitted: Surface, rng: np.random.Generator) -> bool:
        """Whether the surface scores clearly better on average, and worse on no output."""
        own, zeros = fitted.draw(self.errors, self.spreads, _N_DRAWS, Fresh(rng)).T, np.zeros((len(self.errors), 1))
        ratios = [
            metrics.energy_score(own[..., [output]], zeros)
            / (metrics.energy_score(self.rival_errors[..., [output]], zeros) + 1e-12)
            for output in range(own.shape[2])
        ]
        return bool(np.mean(ratios) < _CLEAR_WIN and max(ratios) < 1)
