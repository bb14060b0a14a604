"""The `MaskedMORGAN` estimator."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from morgan.core import noise
from morgan.core.estimator import State, settings
from morgan.core.joint import JointModel
from morgan.masked import ensemble, fitting, roles
from morgan.masked.distance import Distance
from morgan.masked.ensemble import Ensemble
from morgan.masked.extremes import Extremes
from morgan.masked.recipe import Recipe
from morgan.schema import frames, ranges
from morgan.schema.encoded import Encoded
from morgan.schema.table import Schema


@settings
class MaskedMORGAN(JointModel):
    """Draws any unknown columns from any known ones, in one pass of a generator that is told which are known.

    It takes missing cells, text, ranges such as ``<0.02``, from 20 to 1,000,000 rows, and up to 4,096 columns.
    Its draws keep any exact linear relation among the columns, and its intervals widen away from the data. Where
    local Gaussians do better, as on spectra and fields, they draw instead, and so does a smooth surface on a table
    with almost no noise. The defaults need no tuning.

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

    @property
    def drawn_by_(self) -> dict[str, str]:
        """Whether held-out rows chose the generators to make the draws, or the patches, a surface or two of these.

        The keys are ``main`` for `y` given `X`, ``general`` for any other question, and ``repeat`` for tested settings.
        """
        check_is_fitted(self)
        return {role: own.name for role, own in self._ensembles.items()}

    def _understand(self, X: Any, y: Any) -> tuple[Schema, Encoded]:
        if not isinstance(self.bounds, Mapping | None):
            raise ValueError(f"bounds should be such as {{'yield': (0, 100)}}, not {self.bounds!r}.")
        return Schema.fit(X, y, bounds=self.bounds, find_relations=True, may_be_wide=True)

    def _train(self, schema: Schema, table: Encoded, groups: ArrayLike | None, rng: np.random.Generator) -> State:
        recipe = Recipe(len(table), self.n_members, self.n_steps, self.score_weight, self.critic_weight)
        return fitting.fit(schema, table, groups, recipe, self.verbose, rng)

    def _draw(self, matrix: np.ndarray, wanted: np.ndarray, n_samples: int, source: noise.Noise) -> np.ndarray:
        draws = np.zeros((len(wanted), n_samples, len(matrix)), np.float32)
        replicates = self._replicates if "repeat" in self._ensembles else None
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
        """One ensemble's draws, widened by each row's distance."""
        schema = self.schema_
        # To an ensemble, a label that was never tried may be any of the others.
        shown = np.where(schema.is_untried(matrix), np.nan, matrix)
        draws = self._ensembles[role].draw(shown, wanted, n_samples, source)
        data = Distance(
            **self.state_["main_distance" if roles.answers_main_question(schema, role) else "general_distance"]
        )
        data.widen(schema, draws, wanted, data.measure(schema, matrix, tested=role == "repeat"), source)
        return draws

    @property
    def _ensembles(self) -> dict[str, Ensemble]:
        if "ensembles" not in self._cache:
            self._cache["ensembles"] = ensemble.from_state(self.schema_, self.state_)
        return self._cache["ensembles"]

    def _saved_parameters(self) -> dict[str, Any]:
        # As pairs, because JSON would turn a column named 3 into one named "3".
        pairs = [(frames.plain_name(name), ranges.bounds(ends, name)) for name, ends in (self.bounds or {}).items()]
        return super()._saved_parameters() | {"bounds": pairs}

    @classmethod
    def _restored(cls, parameters: dict[str, Any], schema: Schema, state: State) -> Self:
        bounds = {name: tuple(ends) for name, ends in parameters["bounds"]}
        return super()._restored(parameters | {"bounds": bounds or None}, schema, state)
