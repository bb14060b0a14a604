"""The ensemble that answers for one role: its generators, the patches or both, and perhaps a surface."""

from dataclasses import asdict, dataclass

import numpy as np

from morgan.core.estimator import State
from morgan.core.noise import Noise, Stream
from morgan.masked import roles, smoothness
from morgan.masked.codes import Basis
from morgan.masked.committee import Committee
from morgan.masked.layout import Layout
from morgan.masked.patches import PATCH_ROWS, Patches, Smoothing
from morgan.masked.patchwork import Patchwork
from morgan.masked.surface import Surface
from morgan.masked.view import View
from morgan.schema.table import Schema

_LAYOUT_FIELDS = ("width", "heads", "bins")


@dataclass
class Ensemble:
    """At least one of the first two is there. A `surface` takes from the committee the rows that it can answer."""

    committee: Committee | None
    patchwork: Patchwork | None
    surface: Surface | None = None

    @property
    def name(self) -> str:
        parts = {"surface": self.surface, "generators": self.committee, "patches": self.patchwork}
        return " and ".join(name for name, part in parts.items() if part)

    def draw(self, matrix: np.ndarray, wanted: np.ndarray, n_draws: int, source: Noise) -> np.ndarray:
        """Draws (wanted, n_draws, rows) given the known cells of `matrix` (rows, columns)."""
        if self.surface and self.committee:
            return _draw_with_surface(self.surface, self.committee, matrix, wanted, n_draws, source)
        parts = [part for part in (self.committee, self.patchwork) if part]
        if len(parts) == 1:
            return parts[0].draw(matrix, wanted, n_draws, source)
        halves = np.stack([part.draw(matrix, wanted, -(-n_draws // 2), source) for part in parts], axis=2)
        # They take turns, and chance says which goes first, so that even a single draw is fair.
        turns = np.where(source(1, 1, len(matrix), Stream.SHARING) > 0, halves[:, :, ::-1], halves)
        return turns.reshape(len(wanted), -1, len(matrix))[:, :n_draws]


def _draw_with_surface(
    surface: Surface, committee: Committee, matrix: np.ndarray, wanted: np.ndarray, n_draws: int, source: Noise
) -> np.ndarray:
    """The generators still answer a row that lacks an input, or lies further out than the surface was checked."""
    schema, draws = committee.view.schema, np.zeros((len(wanted), n_draws, len(matrix)), np.float32)
    heights, spreads = surface.at(smoothness.places(schema, matrix))
    smooth = ~np.isnan(matrix[:, schema.inputs]).any(1) & (spreads <= surface.widest)
    if smooth.any():
        own = surface.draw(heights[smooth], spreads[smooth], n_draws, source.of_rows(smooth))
        draws[:, :, smooth] = own[np.maximum(wanted - len(schema.inputs), 0)]  # A wanted input is known.
    if not smooth.all():
        draws[:, :, ~smooth] = committee.draw(matrix[~smooth], wanted, n_draws, source.of_rows(~smooth))
    return draws


def to_state(ensembles: dict[str, Ensemble]) -> State:
    """Named arrays. The roles share one layout, one view and one set of patches."""
    state: State = {"calibration": {}, "narrowing": {}, "smoothing": {}, "patch_stretch": {}}
    for role, ensemble in ensembles.items():
        if committee := ensemble.committee:
            members = committee.members
            state[role] = {name: np.stack([member[name] for member in members]) for name in members[0]}
            state["calibration"][role], state["narrowing"][role] = committee.stretch, committee.narrowing
            state["layout"] = {name: np.array(getattr(committee.layout, name)) for name in _LAYOUT_FIELDS}
            state |= {"output_basis": vars(committee.view.basis)} if committee.view.basis else {}
        state |= {f"{role}_surface": asdict(ensemble.surface)} if ensemble.surface else {}
        if patchwork := ensemble.patchwork:
            state["smoothing"][role], state["patch_stretch"][role] = np.array(patchwork.smoothing), patchwork.stretch
            state["basis"] = vars(patchwork.basis)
            state |= {f"patches_{number}": vars(patches) for number, patches in enumerate(patchwork.sizes)}
    return state


def from_state(schema: Schema, state: State) -> dict[str, Ensemble]:
    """The inverse of `to_state`."""
    return {
        role: Ensemble(
            _committee(schema, state, role) if role in state["calibration"] else None,
            _patchwork(schema, state, role) if role in state["smoothing"] else None,
            Surface(**state[f"{role}_surface"]) if f"{role}_surface" in state else None,
        )
        for role in state["calibration"] | state["smoothing"]
    }


def _committee(schema: Schema, state: State, role: str) -> Committee:
    view = View(schema, Basis(**state["output_basis"]) if "output_basis" in state else None)
    layout = Layout(view.sizes, view.n_undrawn, **{name: int(size) for name, size in state["layout"].items()})
    members = [dict(zip(state[role], arrays, strict=True)) for arrays in zip(*state[role].values(), strict=True)]
    is_main = roles.answers_main_question(schema, role)
    return Committee(view, layout, members, is_main, state["calibration"][role], state["narrowing"][role])


def _patchwork(schema: Schema, state: State, role: str) -> Patchwork:
    sizes = [Patches(**state[f"patches_{number}"]) for number in range(len(PATCH_ROWS))]
    smoothing = Smoothing(*state["smoothing"][role])
    return Patchwork(Basis(**state["basis"]), sizes, smoothing, ~schema.is_discrete, state["patch_stretch"][role])
