"""`suggest`."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from morgan.core.estimator import Seed
from morgan.experiments import batch
from morgan.experiments.campaign import Campaign
from morgan.experiments.predictions import Predictions, Predictor
from morgan.experiments.space import Space
from morgan.experiments.surrogate import Surrogate
from morgan.schema import folds, frames, limits

_FIRST_ROWS = 1000  # Made up from all over the space, and as many again around the experiments so far.
_FIRST_REACHES = (0.02, 0.4)
# The search then varies its best rows, in rounds of this many, by ever smaller shares of each input's range.
_ROWS_IN_A_ROUND = 500
_REACHES = ((0.03, 0.3), (0.02, 0.2), (0.01, 0.1), (0.005, 0.05), (0.002, 0.02))
_SHORTLIST = 3000  # Rows that a batch is picked from.
_UNLIKELY = 0.5


def suggest(
    table: Any,
    n: int = 5,
    *,
    maximise: Any = None,
    minimise: Any = None,
    require: Mapping[Any, Any] | None = None,
    allow: Mapping[Any, Any] | None = None,
    targets: Any = None,
    candidates: Any = None,
    bounds: Mapping[Any, Any] | None = None,
    groups: ArrayLike | None = None,
    random_state: Seed = None,
) -> pd.DataFrame:
    """The next `n` experiments, best first. With no goal and no requirement, those that most reduce uncertainty.

    Args:
        table: The experiments so far, at least five of them finished. A row whose measured cells are all blank is
            under way. No row is suggested again. Every column that is not measured is taken to be one that you set.
        n: How many to suggest.
        maximise, minimise: A column, or a list of them. Several goals give a spread along their trade-off.
        require: Conditions on what is measured, as for `chance`: ``{"strength": ">50"}``.
        allow: What may be set, by column: a range such as ``"100..300"`` or ``(100, 300)``, one value, or a list of
            values or labels. It may reach past what was tried, which is otherwise the limit.
        targets: The measured columns. By default, those that are maximised, minimised or required. If you give
            them, a goal may also be an input, such as a cost that is a fixed sum of the ingredients.
        candidates: A table to choose from. The answer keeps its index.
        bounds: Physical limits on any columns, as for `MaskedMORGAN`.
        groups: As for `fit`.
        random_state: Seeds training and the search.

    Returns:
        The inputs of each experiment, the columns of `summarise`, and its `chance` of meeting any requirements.

    Example:
        >>> table = pd.DataFrame({"hours": [1, 2, 4, 10, 12, 14], "yield": [20, 35, 58, 62, 45, 22]})
        >>> suggest(table, 1, maximise="yield", random_state=0).hours.between(5, 9).item()
        True
    """
    limits.check_count("n", n)
    limits.refuse_above(n, limits.SUGGESTIONS, "suggestions", "Ask again when some have been made.")
    frames.check_pairing(table, groups, "groups")
    campaign = Campaign.read(
        table,
        maximise=maximise,
        minimise=minimise,
        require=require,
        allow=allow,
        targets=targets,
        candidates=candidates,
    )
    groups = None if groups is None else folds.group_numbers(groups, len(campaign.settings))
    rng, space = np.random.default_rng(random_state), Space.of(campaign, bounds)
    offered, rows = _offered(campaign, space, rng)
    with threadpool_limits(1):
        surrogate = Surrogate.fit(campaign, space, bounds, groups, rng)
        codes = _search(Predictor(campaign, surrogate), offered, n, rng)
        summary = surrogate.summary(codes)
    if campaign.candidates is None:
        chosen = space.table(codes)
    else:
        chosen = campaign.candidates.iloc[[rows[(offered == row).all(1).argmax()] for row in codes]]
    _caution(summary, n)
    return _side_by_side(chosen, summary, table)


def _offered(campaign: Campaign, space: Space, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The allowed experiments (rows, inputs) that are not in the table, shuffled, and where each was among all."""
    if campaign.candidates is None:
        codes = np.vstack([space.anywhere(_FIRST_ROWS, rng), space.near(space.tried, _FIRST_ROWS, _FIRST_REACHES, rng)])
    else:
        codes = space.codes(campaign.candidates)
        for row, position in np.argwhere(np.isnan(codes))[:1]:
            place = f"{campaign.candidates.index.name or 'row'} {campaign.candidates.index[row]}"
            raise ValueError(f"The candidate in {place} has no value for {space.axes[position].name!r}.")
    if not (is_allowed := space.allows(codes)).any():
        kept = "" if campaign.candidates is not None else f" and keep {' and '.join(space.equations)}"
        raise ValueError(f"No experiment can keep within what is allowed{kept}. Allow more.")
    rows = rng.permutation(np.flatnonzero(is_allowed & space.is_new(codes)))
    if not len(rows):
        raise ValueError("Every experiment that is allowed is already in the table. Allow more.")
    return codes[rows], rows


def _search(predictor: Predictor, offered: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """The best batch (n, inputs): among those `offered` and, without candidates, ever closer variations on them."""
    campaign, space = predictor.campaign, predictor.surrogate.space
    waiting = space.tried[~campaign.is_finished]
    waiting = waiting[~np.isnan(waiting).any(1)]
    predicted = predictor.predict(np.vstack([waiting, offered if campaign.has_aims else offered[:_SHORTLIST]]))
    for reaches in [*(_REACHES if campaign.has_aims and campaign.candidates is None else []), None]:
        predicted = batch.shortlist(predictor, predicted, len(waiting), _SHORTLIST)
        chosen = predicted.codes.T[batch.pick(predictor, predicted, len(waiting), n)]
        if reaches:
            rows = np.vstack([predicted.codes.T, space.near(chosen, _ROWS_IN_A_ROUND, reaches, rng)])
            fresh = space.is_new(rows) & (np.arange(len(rows)) >= len(predicted.chance))
            predicted = Predictions.joined([predicted, predictor.predict(rows[fresh])]) if fresh.any() else predicted
    return chosen


def _caution(summary: pd.DataFrame, n: int) -> None:
    if len(summary) < n:
        warnings.warn(f"Only {len(summary)} of the allowed experiments are not yet in the table.", stacklevel=3)
    if "chance" in summary and (n_unlikely := int((summary.chance < _UNLIKELY).sum())):
        if n_unlikely == len(summary):
            message = f"Nothing is likely to meet the requirements: the best chance is {summary.chance.max():.0%}."
            warnings.warn(f"{message} These are the nearest.", stacklevel=3)
        else:
            message = f"{n_unlikely} of the {len(summary)} suggestions are unlikely to meet the requirements."
            warnings.warn(f"{message} They are the nearest that differ from the rest.", stacklevel=3)


def _side_by_side(chosen: pd.DataFrame, summary: pd.DataFrame, table: Any) -> pd.DataFrame:
    """The inputs under the names that the table gave them, and the summary under names that are not taken."""
    given = {frames.plain_name(name): name for name in frames.given_names(table)}
    names = [*(given.get(name, name) for name in chosen), *frames.free_names(summary, chosen)]
    whole = pd.concat([chosen.reset_index(drop=True), summary], axis=1)
    return whole.set_axis(pd.Index(names, tupleize_cols=False), axis=1).set_axis(chosen.index)
