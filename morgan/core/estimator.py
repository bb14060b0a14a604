"""What the three models share: validation, encoding, summaries and saving.

A model supplies `_train` and `_draw`, which see only the encoded matrix.
"""

import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from morgan.core import noise, storage, summaries
from morgan.tables import atomic, limits
from morgan.tables.schema import Schema

Seed = int | np.random.Generator | np.random.RandomState | None
State = dict[str, dict[str, np.ndarray]]
T = TypeVar("T")

_THREADS = ThreadpoolController()


@dataclass_transform(kw_only_default=True, eq_default=False)
def settings(cls: type[T]) -> type[T]:
    """Make a model's annotated attributes its keyword-only parameters."""
    return dataclass(cls, kw_only=True, eq=False, repr=False)


@settings
class Model(RegressorMixin, BaseEstimator):
    """The base of all three models."""

    random_state: Seed = None
    verbose: bool = False
    _takes_blanks: ClassVar[bool] = False
    _blas_threads: ClassVar[int | None] = 1  # The networks' small products only fight over more.

    def _train(self, schema: Schema, matrix: np.ndarray, groups: ArrayLike | None, rng: np.random.Generator) -> State:
        """Everything that drawing needs, as named arrays."""
        raise NotImplementedError

    def _draw(self, matrix: np.ndarray, wanted: np.ndarray, n_samples: int, source: noise.Noise) -> np.ndarray:
        """Draws (wanted columns, n_samples, rows) given each row's cells that are not NaN."""
        raise NotImplementedError

    def _is_linear(self) -> bool:
        """Whether columns are only standardised, with no regard to skew, bounds or steps."""
        return False

    def fit(self, X: Any, y: Any = None, *, groups: ArrayLike | None = None) -> Self:
        """Learn a table.

        Args:
            X: array or DataFrame (rows, inputs), or the whole table if there is no `y`
            y: array, Series or DataFrame, (rows,) or (rows, outputs)
            groups: labels (rows,). Rows of one label are held out together.
        """
        for name, value in self.get_params().items():
            if name.startswith("n_") and value is not None:
                limits.check_count(name, value)
        schema, matrix = Schema.fit(X, y, linear=self._is_linear())
        self._refuse_blanks(schema, matrix)
        with _THREADS.limit(limits=self._blas_threads):
            return self._adopt(schema, self._train(schema, matrix, groups, np.random.default_rng(self.random_state)))

    def _adopt(self, schema: Schema, state: State) -> Self:
        """Become the fitted model, all at once, so that an interrupted fit changes nothing."""
        inputs = schema.input_names
        self.__dict__.pop("feature_names_in_", None)
        if schema.named and all(isinstance(name, str) for name in inputs):
            self.feature_names_in_ = np.array(inputs, object)
        self.schema_, self.state_, self.n_features_in_ = schema, state, len(inputs)
        self._cache: dict[Any, Any] = {}
        return self

    def sample(self, X: Any, n_samples: int = 100, *, random_state: Seed = None) -> np.ndarray:
        """Joint draws of `y` for each row of `X`: an array (rows, n_samples, outputs)."""
        matrix, outputs = self._ask(X), self.schema_.outputs
        limits.check_draws(len(matrix), n_samples, len(outputs))
        return np.stack(self._map(matrix, outputs, np.transpose, n_samples, np.random.default_rng(random_state)), -1)

    def predict(self, X: Any) -> Any:
        """Conditional means, or the likeliest label of a text output, shaped like `y`.

        A row's answer is repeatable, and does not depend on the other rows.
        """
        columns = self._map(self._ask(X), self.schema_.outputs, summaries.centre)
        names = self.schema_.names[-len(columns) :]
        answer = pd.DataFrame(dict(zip(names, columns, strict=True))).infer_objects()
        answer = answer.iloc[:, 0] if self.schema_.flat_output else answer
        return answer.set_axis(X.index) if isinstance(X, pd.DataFrame) else answer.to_numpy(copy=True)

    def predict_quantiles(self, X: Any, quantiles: ArrayLike = (0.05, 0.5, 0.95)) -> np.ndarray:
        """Conditional quantiles of numeric outputs: an array (rows, quantiles, outputs)."""
        matrix, levels = self._ask(X), np.atleast_1d(np.asarray(quantiles, float))
        if levels.ndim > 1 or not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"Quantiles should be a list of numbers from 0 to 1, not {quantiles!r}.")
        for i in self.schema_.outputs:
            if self.schema_.sizes[i]:
                raise ValueError(f"The output {self.schema_.columns[i].name!r} is text, so it has no quantiles.")
        return np.stack(self._map(matrix, self.schema_.outputs, lambda draws: summaries.quantiles(draws, levels)), -1)

    def describe(self) -> pd.DataFrame:
        """How each column of the training table was understood."""
        check_is_fitted(self)
        return self.schema_.describe()

    def save(self, path: atomic.PathLike) -> None:
        """Write the model to one file, which `morgan.load` reads. A failed save leaves the old file intact."""
        check_is_fitted(self)
        parameters = self.get_params()
        if not isinstance(self.random_state, Integral):
            parameters["random_state"] = None
        header = {"class": type(self).__name__, "parameters": parameters, "schema": asdict(self.schema_)}
        arrays = {f"{part}/{name}": array for part, named in self.state_.items() for name, array in named.items()}
        storage.write(path, header | {"parts": list(self.state_)}, arrays)

    def _ask(self, X: Any) -> np.ndarray:
        """The encoded matrix for the main question."""
        check_is_fitted(self)
        if not self.schema_.n_outputs:
            raise ValueError("This model was fitted without y, so it has no main question. Use complete(table).")
        matrix = self.schema_.encode(self.schema_.query(X, inputs_only=True))
        self._check_query(matrix)
        return matrix

    def _check_query(self, matrix: np.ndarray) -> None:
        self._refuse_blanks(self.schema_, matrix[:, self.schema_.inputs])

    def _refuse_blanks(self, schema: Schema, matrix: np.ndarray) -> None:
        blank = np.flatnonzero(np.isnan(matrix).any(0))
        if len(blank) and not self._takes_blanks:
            raise ValueError(
                f"Column {schema.columns[blank[0]].name!r} has missing cells (NaN), "
                f"which {type(self).__name__} cannot use here. MaskedMORGAN can."
            )

    def _map(
        self,
        matrix: np.ndarray,
        wanted: np.ndarray,
        summary: Callable[[np.ndarray], np.ndarray],
        n_samples: int = summaries.DRAWS,
        rng: np.random.Generator | None = None,
    ) -> list[np.ndarray]:
        """For each wanted column, `summary` of its decoded draws (n_samples, rows), a block of rows at a time.

        Without `rng` every row gets the same even noise.
        """

        def block(rows: np.ndarray, source: noise.Noise) -> tuple[list[np.ndarray], int]:
            draws = self._draw(rows, wanted, n_samples, source) if len(rows) else np.empty((len(wanted), n_samples, 0))
            decoded = (self.schema_.columns[i].decode(column) for i, column in zip(wanted, draws, strict=True))
            return [summary(column) for column in decoded], int(np.isnan(draws[:1]).sum())

        size = int(np.clip(2**19 // (n_samples * (8 + len(wanted))), 1, 4096))
        first, *rest = (
            (matrix[start : start + size], noise.even if rng is None else noise.fresh(rng))
            for start in range(0, max(len(matrix), 1), size)
        )
        with _THREADS.limit(limits=self._blas_threads):
            results = [block(*first)]  # Alone first, so that whatever a model caches is built once.
            results += Parallel(-1 if len(rest) > 7 else 1, prefer="threads")(delayed(block)(*job) for job in rest)
        if missed := sum(count for _, count in results):
            warnings.warn(
                f"The search did not reach the known values in {missed:,} of {len(matrix) * n_samples:,} draws, "
                "which are NaN. The query may lie off the training data.",
                stacklevel=3,
            )
        return [np.concatenate(parts) for parts in zip(*(columns for columns, _ in results), strict=True)]

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {"_cache": {}} if "_cache" in state else state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.required = False
        tags.input_tags.allow_nan = self._takes_blanks
        return tags
