"""The `MaskedMORGAN` estimator."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from morgan.core import noise, typicality
from morgan.core.estimator import State, settings
from morgan.core.joint import JointModel
from morgan.masked import calibration, distance, drawing, extremes, filling, roles
from morgan.masked.distance import Distance
from morgan.masked.extremes import Extremes
from morgan.masked.generator import Weights
from morgan.masked.layout import Layout
from morgan.masked.questions import Questions
from morgan.masked.recipe import N_GENERAL_MEMBERS, Recipe
from morgan.tables import frames, ranges
from morgan.tables.encoded import Encoded
from morgan.tables.schema import Schema

if TYPE_CHECKING:
    from morgan.masked.member import Member

_SUMMARISED_ROWS = 5000  # From which confidence and distance are learnt.
_MOST_SHOWN = 0.85  # Of the cells, when general members are calibrated. They must have something left to draw.


@settings
class MaskedMORGAN(JointModel):
    """Draws any unknown columns from any known ones, in one pass of a generator that is told which are known.

    It takes missing cells, text, ranges such as ``<0.02``, and from 20 to 1,000,000 rows. Its draws keep any exact
    linear relation among the columns, and its intervals widen away from the data. The defaults need no tuning.

    Args:
        bounds: Limits on the draws of numeric columns, such as ``{"yield": (0, 100)}``. None is no limit.
        n_members: Generators to train, each with its own held-out rows. Their draws are pooled.
            With `y`, these answer the main question, and two more answer the others.
            A table with many replicates gets as many again, for the settings that it tested.
        n_steps: The most training steps for each member. By default the table and the held-out rows decide.
        score_weight: Weight of the scoring rule in the generator's loss.
        critic_weight: Weight of the WGAN-GP critic in the generator's loss.
        random_state: Seeds training.
        verbose: Show a progress bar.

    Example:
        >>> from morgan.datasets import SYNTHETIC
        >>> table = SYNTHETIC["annulus"].generate(500, random_state=0)
        >>> model = MaskedMORGAN(n_steps=200, random_state=0).fit(table[["x"]], table["y"])
        >>> model.sample([[0.0], [0.5]], n_samples=50).shape
        (2, 50, 1)
    """

    bounds: Mapping[Any, Any] | None = None
    n_members: int = 5
    n_steps: int | None = None
    score_weight: float = 1.0
    critic_weight: float = 0.1
    _counts = ("n_members", "n_steps")
    _takes_blanks = True

    @property
    def relations_(self) -> list[str]:
        """The exact linear relations that were found among the columns, as equations. Every draw keeps them."""
        check_is_fitted(self)
        return self.schema_.equations

    def _understand(self, X: Any, y: Any) -> tuple[Schema, Encoded]:
        if not isinstance(self.bounds, Mapping | None):
            raise ValueError(f"bounds should be such as {{'yield': (0, 100)}}, not {self.bounds!r}.")
        return Schema.fit(X, y, bounds=self.bounds, find_relations=True)

    def _train(self, schema: Schema, table: Encoded, groups: ArrayLike | None, rng: np.random.Generator) -> State:
        recipe = Recipe(len(table), self.n_steps, self.score_weight, self.critic_weight)
        layout = recipe.layout(schema.sizes)
        plan = roles.Plan.make(schema, table.matrix, groups, recipe.n_folds, int(rng.integers(2**31)))
        matrix = filling.fill_ranges(schema, table, rng)
        rules = extremes.fit(schema, table, matrix)
        ensembles = self._train_members(schema, recipe, Questions(layout, matrix, None), plan, rng)

        state: State = {role: _stacked(members) for role, members in ensembles.items()}
        state["layout"] = {name: np.array(getattr(layout, name)) for name in ("width", "heads", "bins")}
        state["history"] = _history(ensembles.values())
        state["calibration"] = {
            role: _calibrate(schema, layout, matrix, role, members, rng) for role, members in ensembles.items()
        }
        state |= {"extremes": vars(rules)} if rules else {}
        state |= {"replicates": vars(plan.replicates)} if plan.replicates else {}
        return state | _remember_the_data(schema, layout, matrix, plan, ensembles, rng)

    def _train_members(
        self, schema: Schema, recipe: Recipe, general: Questions, plan: roles.Plan, rng: np.random.Generator
    ) -> dict[str, list["Member"]]:
        """A main question can be learnt, and then overfitted, long before the other questions are.

        So if there is one, it has the raced members to itself, and a few more are trained for the rest.
        """
        from morgan.masked.ensemble import workshop

        training, first = {}, 0
        with workshop(recipe, self.verbose) as shop:
            for role, folds in plan.folds.items():
                is_aside = role == "general" and schema.n_outputs
                count = min(self.n_members, N_GENERAL_MEMBERS) if is_aside else self.n_members
                questions = (
                    replace(general, inputs=schema.is_input) if roles.answers_main_question(schema, role) else general
                )
                train = shop.unraced if is_aside else shop.raced
                training[role] = train(questions, folds, rng.integers(2**63, size=count).tolist(), first)
                first += count
            return {role: list(members) for role, members in training.items()}

    def _draw(self, matrix: np.ndarray, wanted: np.ndarray, n_samples: int, source: noise.Noise) -> np.ndarray:
        draws = np.zeros((len(wanted), n_samples, len(matrix)), np.float32)
        replicates = self._replicates if "repeat" in self.state_ else None
        for role, rows in roles.assign(self.schema_, matrix, wanted, replicates).items():
            if rows.all():
                draws = self._draw_as(role, matrix, wanted, n_samples, source)
            elif rows.any():
                draws[:, :, rows] = self._draw_as(role, matrix[rows], wanted, n_samples, source.of_rows(rows))
        if "extremes" in self.state_:
            Extremes(**self.state_["extremes"]).apply(draws, matrix, wanted, source)
        return draws

    def _draw_as(
        self, role: str, matrix: np.ndarray, wanted: np.ndarray, n_samples: int, source: noise.Noise
    ) -> np.ndarray:
        """One ensemble's draws: pooled, stretched by its calibration, and widened by each row's distance."""
        schema, (layout, members) = self.schema_, self._members(role)
        # To the members, a label that was never tried may be any of the others.
        shown = np.where(schema.is_untried(matrix), np.nan, matrix)
        is_main = roles.answers_main_question(schema, role)
        knowable = len(schema.inputs) if is_main else max(len(schema.columns) - 1, 1)
        stretch = calibration.stretch(self.state_["calibration"][role], (~np.isnan(shown)).sum(1) / knowable)
        draws = drawing.pooled(layout, members, shown, wanted, n_samples, source, stretch)
        data = Distance(**self.state_["main_distance" if is_main else "general_distance"])
        data.widen(schema, draws, wanted, data.measure(schema, matrix, tested=role == "repeat"), source)
        return draws

    def _members(self, role: str) -> tuple[Layout, list[Weights]]:
        if role not in self._cache:
            layout = Layout(self.schema_.sizes, **{name: int(size) for name, size in self.state_["layout"].items()})
            stacked = self.state_[role]
            members = [dict(zip(stacked, arrays, strict=True)) for arrays in zip(*stacked.values(), strict=True)]
            self._cache[role] = layout, members
        return self._cache[role]

    def _saved_parameters(self) -> dict[str, Any]:
        # As pairs, because JSON would turn a column named 3 into one named "3".
        pairs = [(frames.plain_name(name), ranges.bounds(ends, name)) for name, ends in (self.bounds or {}).items()]
        return super()._saved_parameters() | {"bounds": pairs}

    @classmethod
    def _restored(cls, parameters: dict[str, Any], schema: Schema, state: State) -> Self:
        bounds = {name: tuple(ends) for name, ends in parameters["bounds"]}
        return super()._restored(parameters | {"bounds": bounds or None}, schema, state)


def _stacked(members: list["Member"]) -> Weights:
    """Each array of weights, with the members along a new first axis."""
    return {name: np.stack([member.weights[name] for member in members]) for name in members[0].weights}


def _history(ensembles: Iterable[list["Member"]]) -> dict[str, np.ndarray]:
    checks = [check for members in ensembles for member in members for check in member.history]
    return dict(zip(checks[0]._fields, np.array(checks).T, strict=True))


def _calibrate(
    schema: Schema, layout: Layout, matrix: np.ndarray, role: str, members: list["Member"], rng: np.random.Generator
) -> np.ndarray:
    held_out = [(member.weights, matrix[member.held_out]) for member in members]
    if roles.answers_main_question(schema, role):
        shown, asked = schema.is_input, schema.outputs
    else:
        shown, asked = np.array(_MOST_SHOWN), np.arange(len(schema.columns))
    factors = calibration.fit(layout, held_out, shown, asked, rng)
    factors[:, schema.is_discrete[layout.numeric]] = 1  # Stretching would move draws to the wrong level.
    return factors


def _remember_the_data(
    schema: Schema,
    layout: Layout,
    matrix: np.ndarray,
    plan: roles.Plan,
    ensembles: dict[str, list["Member"]],
    rng: np.random.Generator,
) -> State:
    """The summaries that stand in for the training rows: for `confidence`, and for distance."""
    weights = {role: [member.weights for member in members] for role, members in ensembles.items()}
    sample, everything = rng.permutation(len(matrix))[:_SUMMARISED_ROWS], np.arange(len(schema.columns))
    rows = matrix[sample]
    guesses = drawing.pooled(layout, weights["general"], rows, everything, 1, noise.Fresh(rng))[:, 0].T
    filled = np.where(np.isnan(rows), guesses, rows)
    typical = typicality.fit(schema, rows, filled, plan.folds["general"][sample], plan.replicates, rng)
    importance = {"general": np.full(len(everything), 1 / len(everything))}
    if schema.n_outputs:
        answering = weights.get("repeat", weights["main"])[:2]

        def answer(inputs: np.ndarray) -> np.ndarray:
            return drawing.pooled(layout, answering, inputs, schema.outputs, 2 * len(answering), noise.Even())

        importance["main"] = distance.importance(answer, np.where(schema.is_input, filled, np.nan), schema.inputs, rng)
    return {"typical": vars(typical)} | {
        f"{role}_distance": vars(Distance.fit(schema.sizes, filled, own, plan.holds_out_settings, rng))
        for role, own in importance.items()
    }
