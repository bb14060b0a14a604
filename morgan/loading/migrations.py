"""Bring the contents of an older model file up to the present format, with its answers unchanged."""

from typing import Any

import numpy as np

Header = dict[str, Any]
State = dict[str, dict[str, np.ndarray]]


def upgrade(header: Header, state: State) -> None:
    """Rewrite a file's `header` and `state` in place, one format at a time."""
    for migration in _MIGRATIONS[header["version"] - 1 :]:
        migration(header, state)


def _from_1(header: Header, state: State) -> None:
    schema = header["schema"]
    schema["columns"] = [column if "labels" in column else _number_from_1(column) for column in schema["columns"]]
    schema |= {"given_names": schema["names"], "relations": []}
    if "typical" in state:
        state["typical"] = _typicality_from_1(state["typical"])
    if header["class"] == "MORGAN":
        parameters, state["scatter"] = header["parameters"], {}
        parameters |= {"widen": False, "n_latents": parameters["n_latents"] or max(3, len(schema["columns"]) + 1)}
    if header["class"] == "MaskedMORGAN":
        header["parameters"]["bounds"] = []
        state["narrowing"] = {role: np.ones_like(factors) for role, factors in state["calibration"].items()}
        state["smoothing"], state["patch_stretch"] = {}, {}  # It had no patches.
        state["general_distance"] = _distance_from_1(schema["columns"], len(schema["columns"]))
        if schema["n_outputs"]:
            state["main_distance"] = _distance_from_1(schema["columns"], len(schema["columns"]) - schema["n_outputs"])


def _number_from_1(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 curved without end, and capped every draw. The scale now straightens where those caps were."""
    scale = {name: old.pop(name) for name in ("centre", "width", "shift", "scale")}
    if not old.pop("linear"):
        scale["bends"] = [old["floor"], old["ceiling"]]
        old["floor"] = old["floor"] if old["piles"][0] or old["floor"] == 0 else 0.0 if old["floor"] > 0 else None
        old["ceiling"] = old["ceiling"] if old["piles"][1] else None
    old["n_extreme"] = old.pop("n_wild", 0)  # The first files of this format did not count them.
    return old | {"scale": scale}


def _typicality_from_1(old: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Format 1 had one mixture, with full covariances over numbers and labels alike."""
    covariances = old.pop("covariances")
    noise = np.linalg.eigvalsh(covariances)[:, :1] / 2 + np.zeros_like(old["means"])
    return old | {
        "loadings": np.linalg.cholesky(covariances - noise[:, None] * np.eye(noise.shape[1])),
        "noise": noise,
        "label_logs": np.zeros_like(noise),
        "given_labels": np.array(False),
        "counts_itself": np.array(False),
        "fold": np.zeros(len(noise), int),
        "held_out_fold": np.zeros(old["held_out"].shape[1], int),
        "stand_in_fold": np.zeros(len(old["stand_ins"]), int),
        "level_width": np.array(np.inf),
        "new_label": np.array(0.0),
        "new_setting": np.array(1.0),
    }


def _distance_from_1(columns: list[dict[str, Any]], n_known: int) -> dict[str, np.ndarray]:
    """Format 1 kept no anchors, so its draws widen only beyond the range of one of the first `n_known` columns."""
    n_numbers = sum("labels" not in column for column in columns)
    return {
        "weights": (np.arange(len(columns)) < n_known) / n_known,
        "gaps": np.zeros((2, 0, len(columns))),
        "anchors": np.zeros((0, 0)),
        "usual": np.zeros(0),
        "loadings": np.zeros((n_numbers, 0)),
        "noise": np.ones(n_numbers),
    }


def _from_2(header: Header, state: State) -> None:
    """Format 3 only adds the surface, which a reader of format 2 would pass over in silence."""


_MIGRATIONS = [_from_1, _from_2]
