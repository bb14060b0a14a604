"""Fit a `MaskedMORGAN`, in order: train the generators, tile the table, hold the contests, and summarise the data."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from morgan.core import noise, typicality
from morgan.core.estimator import State
from morgan.masked import calibration, codes, contest, distance, ensemble, extremes, filling, patches, roles, smoothness
from morgan.masked.codes import Basis
from morgan.masked.committee import Committee
from morgan.masked.distance import Distance
from morgan.masked.ensemble import Ensemble
from morgan.masked.patches import Patches
from morgan.masked.patchwork import Patchwork
from morgan.masked.questions import Questions
from morgan.masked.recipe import N_GENERAL_MEMBERS, Recipe
from morgan.masked.view import View
from morgan.schema.encoded import Encoded
from morgan.schema.table import Schema

if TYPE_CHECKING:
    from morgan.masked.member import Member

_SUMMARISED_ROWS = 5000  # From which the patches, confidence and distance are learnt.
_MOST_SHOWN = 0.85  # Of the cells, when general members are calibrated. They must have something left to draw.
_TILINGS, _TILINGS_IN_A_CONTEST = 3, 2  # For each size of patch.
_MOST_COLUMNS_FOR_PILES = 32  # With more, as in an image, generators lose too much accuracy to be kept for them.
_HISTORY = ("member", "step", "score", "wasserstein", "held_out")


def fit(
    schema: Schema, table: Encoded, groups: ArrayLike | None, recipe: Recipe, verbose: bool, rng: np.random.Generator
) -> State:
    """Everything that drawing needs, as named arrays."""
    plan = roles.Plan.make(schema, table.matrix, groups, recipe.n_folds, int(rng.integers(2**31)))
    if recipe.only_main:
        plan.folds.pop("repeat", None)
    matrix = filling.fill_ranges(schema, table, rng)
    rules = extremes.fit(schema, table, matrix)
    # If there are general generators, they fill the blanks later.
    filled = None if _trains_general(schema, recipe) else codes.fill_blanks(schema.sizes, matrix, rng)
    sample = rng.permutation(len(matrix))[:_SUMMARISED_ROWS]
    view = View(schema) if filled is None else View.fit(schema, filled[sample])
    seen = matrix if filled is None else view.rows(matrix, filled)
    members = _train_members(view, seen, plan, recipe, verbose, rng)
    committees = {role: _calibrated(view, seen, role, own, recipe, rng) for role, own in members.items()}

    rows = _Rows(schema, matrix[sample], _filled(matrix[sample], committees, rng) if filled is None else filled[sample])
    ensembles = {}
    for role, folds in plan.folds.items():
        ensembles[role] = rows.ensemble(role, folds[sample], committees.get(role), rng)
    state = {"history": _history(members)}
    state |= {"extremes": vars(rules)} if rules else {}
    state |= {"replicates": vars(plan.replicates)} if plan.replicates else {}
    typical = typicality.fit(schema, rows.measured, rows.filled, plan.folds["general"][sample], plan.replicates, rng)
    state |= {"typical": vars(typical)} | _distances(schema, rows.filled, plan, ensembles, rng)
    if "main" in committees and not recipe.only_main:
        main = ensembles["main"]
        main.surface = smoothness.choose(schema, rows.measured, plan.folds["main"][sample], committees["main"], rng)
    return state | ensemble.to_state(ensembles)


def _trains_general(schema: Schema, recipe: Recipe) -> bool:
    return not (recipe.only_main or codes.is_wide(schema.sizes))


def _train_members(
    view: View, seen: np.ndarray, plan: roles.Plan, recipe: Recipe, verbose: bool, rng: np.random.Generator
) -> dict[str, list[Member]]:
    """A main question can be learnt, and then overfitted, long before the other questions are.

    So if there is one, it has the raced members to itself, and a few more are trained for the rest.
    """
    schema, training, first = view.schema, {}, 0
    trained = [r for r in plan.folds if roles.answers_main_question(schema, r) or _trains_general(schema, recipe)]
    if not trained:
        return {}
    from morgan.masked.workshop import workshop

    general = Questions(recipe.layout(view.sizes, view.n_undrawn), seen, None)
    with workshop(recipe, verbose) as shop:
        for role in trained:
            is_aside = role == "general" and schema.n_outputs
            count = min(recipe.n_members, N_GENERAL_MEMBERS) if is_aside else recipe.n_members
            questions = replace(general, inputs=view.is_input) if roles.answers_main_question(schema, role) else general
            train = shop.unraced if is_aside else shop.raced
            training[role] = train(questions, plan.folds[role], rng.integers(2**63, size=count).tolist(), first)
            first += count
        return {role: list(members) for role, members in training.items()}


def _calibrated(
    view: View, seen: np.ndarray, role: str, members: list[Member], recipe: Recipe, rng: np.random.Generator
) -> Committee:
    layout, is_main = recipe.layout(view.sizes, view.n_undrawn), roles.answers_main_question(view.schema, role)
    shown = view.is_input if is_main else np.array(_MOST_SHOWN)
    asked = np.flatnonzero(~view.is_discrete & ~(view.is_input & is_main))  # Stretching would spoil a level.
    factors = calibration.fit(
        layout, [(member.weights, seen[member.held_out]) for member in members], shown, asked, rng
    )
    folds = [member.fold for member in members]
    return Committee(view, layout, [member.weights for member in members], is_main, *factors, folds)


def _filled(rows: np.ndarray, committees: dict[str, Committee], rng: np.random.Generator) -> np.ndarray:
    guesses = committees["general"].draw(rows, np.arange(rows.shape[1]), 1, noise.Fresh(rng))[:, 0].T
    return np.where(np.isnan(rows), guesses, rows)


@dataclass
class _Rows:
    """The rows (rows, columns) that patches are fitted to, as `measured` and with their blanks `filled`."""

    schema: Schema
    measured: np.ndarray
    filled: np.ndarray
    _tiled: dict[bytes, tuple[Basis, list[Patches]]] = field(default_factory=dict)

    def ensemble(self, role: str, folds: np.ndarray, committee: Committee | None, rng: np.random.Generator) -> Ensemble:
        """The winners of a contest between a role's generators and the patches, on its `folds` (rows,)."""
        is_main = roles.answers_main_question(self.schema, role)
        if is_main and not codes.is_wide(self.schema.sizes):
            return Ensemble(committee, None)  # Generators that train on one narrow question are not beaten on it.
        rivals = {fold: committee.only(number).draw for number, fold in enumerate(committee.folds)} if committee else {}
        entries: list[contest.Fold] = []
        for fold in rivals or np.unique(folds[folds >= 0]):
            if sum(len(entry.measured) for entry in entries) < contest.ENOUGH_ROWS and (held := folds == fold).any():
                tiled = self._tile(~held, _TILINGS_IN_A_CONTEST, rng)
                entries.append(contest.Fold(self.measured[held], self.filled[held], *tiled, rivals.get(fold)))
        verdict = contest.hold(self.schema, entries, is_main, rng)
        if not verdict.share:
            return Ensemble(committee, None)
        tiled = self._tile(np.ones(len(folds), bool), _TILINGS, rng)
        patchwork = Patchwork(*tiled, verdict.smoothing, ~self.schema.is_discrete, verdict.stretch)
        # A Gaussian blurs a pile, such as exact zeros, and the contest's score hardly sees that. Generators keep it.
        has_piles = any(any(column.piles) for column in self.schema.numbers.values())
        keeps_generators = verdict.share < 1 or (has_piles and len(self.schema.columns) <= _MOST_COLUMNS_FOR_PILES)
        return Ensemble(committee if keeps_generators else None, patchwork)

    def _tile(self, kept: np.ndarray, n_tilings: int, rng: np.random.Generator) -> tuple[Basis, list[Patches]]:
        """Patches for the `kept` (rows,) rows. Roles that keep the same rows share them."""
        if (key := kept.tobytes()) not in self._tiled:
            basis = Basis.fit(self.schema, self.filled[kept], np.arange(len(self.schema.columns)))
            self._tiled[key] = basis, patches.fit(basis, self.filled[kept], n_tilings, rng)
        return self._tiled[key]


def _history(ensembles: dict[str, list[Member]]) -> dict[str, np.ndarray]:
    checks = [check for members in ensembles.values() for member in members for check in member.history]
    return dict(zip(_HISTORY, np.reshape(checks, (-1, len(_HISTORY))).T, strict=True))


def _distances(
    schema: Schema, filled: np.ndarray, plan: roles.Plan, ensembles: dict[str, Ensemble], rng: np.random.Generator
) -> State:
    """What stands in for the training rows when a query's distance from them is measured."""
    importance = {"general": np.full(len(schema.columns), 1 / len(schema.columns))}
    if schema.n_outputs:
        answering, outputs = ensembles.get("repeat", ensembles["main"]), schema.outputs
        outputs = outputs[:: 1 + len(outputs) // codes.MOST_CODES]

        def answer(inputs: np.ndarray) -> np.ndarray:
            return answering.draw(inputs, outputs, 10, noise.Even())

        importance["main"] = distance.importance(answer, np.where(schema.is_input, filled, np.nan), schema.inputs, rng)
    return {
        f"{role}_distance": vars(Distance.fit(schema.sizes, filled, own, plan.holds_out_settings, rng))
        for role, own in importance.items()
    }
