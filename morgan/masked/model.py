"""The `MaskedMORGAN` estimator."""

import numpy as np
from numpy.typing import ArrayLike

from morgan.core import noise, typicality
from morgan.core.estimator import State, settings
from morgan.core.joint import JointModel
from morgan.masked import calibration, drawing
from morgan.masked.generator import Weights
from morgan.masked.layout import Layout
from morgan.masked.questions import Questions
from morgan.masked.recipe import Recipe
from morgan.tables.folds import assign_folds
from morgan.tables.schema import Schema


@settings
class MaskedMORGAN(JointModel):
    """Draws any unknown columns from any known ones, in one pass of a generator that is told which are known.

    It takes missing cells, text, and from 20 to 1,000,000 rows. The defaults need no tuning.

    Args:
        n_members: Generators to train, each with its own held-out rows. Their draws are pooled.
            With `y`, these answer the main question, and two more answer the others.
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

    n_members: int = 5
    n_steps: int | None = None
    score_weight: float = 1.0
    critic_weight: float = 0.1
    _takes_blanks = True

    def _train(self, schema: Schema, matrix: np.ndarray, groups: ArrayLike | None, rng: np.random.Generator) -> State:
        policy = Recipe(len(matrix), self.n_steps, self.score_weight, self.critic_weight)
        folds = assign_folds(matrix, groups, int(rng.integers(2**31)), policy.n_folds)
        layout = policy.layout(schema.sizes)
        ensembles = self._train_members(schema, policy, Questions(layout, matrix, None), folds, rng)
        state: State = {"layout": {name: np.array(getattr(layout, name)) for name in ("width", "heads", "bins")}}
        state["calibration"] = {}
        for role, members in ensembles.items():
            state[role] = {name: np.stack([member.weights[name] for member in members]) for name in members[0].weights}
            held_out = [(member.weights, matrix[member.held_out]) for member in members]
            wanted = schema.outputs if role == "main" else np.arange(len(layout.sizes))
            shown = schema.is_input if role == "main" else np.array(0.85)
            factors = calibration.fit(layout, held_out, shown, wanted, rng)
            factors[:, [bool(getattr(schema.columns[i], "levels", None)) for i in layout.numeric]] = 1
            state["calibration"][role] = factors
        history = np.array([row for members in ensembles.values() for member in members for row in member.history]).T
        state["history"] = dict(zip(("member", "step", "score", "wasserstein", "held_out"), history, strict=True))

        sample = rng.permutation(len(matrix))[:5000]
        gaps, general = matrix[sample], [member.weights for member in ensembles["general"]]
        guesses = drawing.pooled(layout, general, gaps, np.arange(len(schema.sizes)), 1, noise.fresh(rng))[:, 0].T
        filled = np.where(np.isnan(gaps), guesses, gaps)
        return state | {"typical": typicality.fit(schema, gaps, filled, folds[sample], rng)}

    def _train_members(
        self, schema: Schema, policy: Recipe, questions: Questions, folds: np.ndarray, rng: np.random.Generator
    ) -> dict[str, list]:
        from morgan.masked.ensemble import workshop

        seeds = rng.integers(2**63, size=self.n_members + 2).tolist()
        with workshop(policy, self.verbose) as shop:
            if not schema.n_outputs:
                return {"general": list(shop.raced(questions, folds, seeds[: self.n_members]))}
            main = shop.raced(
                Questions(questions.layout, questions.matrix, schema.is_input), folds, seeds[: self.n_members]
            )
            general = shop.unraced(questions, folds, seeds[self.n_members :][: self.n_members], self.n_members)
            return {"main": list(main), "general": list(general)}

    def _members(self, role: str) -> tuple[Layout, list[Weights]]:
        if role not in self._cache:
            layout = Layout(self.schema_.sizes, **{name: int(size) for name, size in self.state_["layout"].items()})
            stacked = self.state_[role]
            members = [dict(zip(stacked, arrays, strict=True)) for arrays in zip(*stacked.values(), strict=True)]
            self._cache[role] = layout, members
        return self._cache[role]

    def _draw(self, matrix: np.ndarray, wanted: np.ndarray, n_samples: int, source: noise.Noise) -> np.ndarray:
        known, inputs, outputs = ~np.isnan(matrix), self.schema_.inputs, self.schema_.outputs
        # The main members answer a row that gives no output and needs no input drawn.
        main = ~known[:, outputs].any(1) & known[:, np.intersect1d(wanted, inputs)].all(1) & (len(outputs) > 0)
        shares = {"main": known.sum(1) / len(inputs), "general": known.sum(1) / max(known.shape[1] - 1, 1)}
        result = np.zeros((len(wanted), n_samples, len(matrix)), np.float32)
        for role, rows in (("main", main), ("general", ~main)):
            if rows.any():
                stretch = calibration.stretch(self.state_["calibration"][role], shares[role][rows])
                draws = drawing.pooled(*self._members(role), matrix[rows], wanted, n_samples, source, stretch)
                if rows.all():
                    return draws
                result[:, :, rows] = draws
        return result
