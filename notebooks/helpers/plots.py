"""One style and one colour-blind-safe colour for each model, and the few plots that chapters share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

COLOURS = {
    "data": "#555555",
    "MORGAN": "#0072B2",
    "MaskedMORGAN": "#009E73",
    "GPR": "#D55E00",
    "as published": "#CC79A7",
    "other": "#E69F00",
}


def use_style() -> None:
    plt.style.use(Path(__file__).with_name("style.mplstyle"))


def colour(name: str) -> str:
    """The colour of the model that a label such as "MORGAN, 3 latents" begins with."""
    return COLOURS.get(name.split(",")[0], COLOURS["other"])


def scatter(ax: Any, table: pd.DataFrame, title: str, model: str | None = None) -> None:
    """Two or three columns as points, on labelled axes."""
    ax.scatter(*table.to_numpy(float).T, s=3, color=colour(model or title), linewidths=0, alpha=0.8)
    ax.set(title=title, **{f"{axis}label": name for axis, name in zip("xyz", table, strict=False)})
    if table.shape[1] == 3:
        ax.view_init(elev=14)
        ax.set_box_aspect((1, 1, 0.95), zoom=0.88)
        ax.tick_params(labelsize=8, pad=-3)
        ax.locator_params(nbins=2, integer=True)
        ax.grid(False)
        for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
            axis.labelpad = -7


def side_by_side(rows: Sequence[Mapping[str, pd.DataFrame]], *, height: float = 2.3, model: str | None = None) -> Any:
    """A grid of scatter plots, from a {title: table} for each row. A row shares its axes."""
    solid = next(iter(rows[0].values())).shape[1] == 3
    shared: dict[str, Any] = {"subplot_kw": {"projection": "3d"}} if solid else {"sharex": "row", "sharey": "row"}
    _, axes = plt.subplots(len(rows), len(rows[0]), figsize=(7.2, height * len(rows)), squeeze=False, **shared)
    for row, panels in zip(axes, rows, strict=True):
        for ax, (title, table) in zip(row, panels.items(), strict=True):
            scatter(ax, table, title, title if title in COLOURS else model)
        low, high = np.nanquantile(np.vstack(list(panels.values())), [0.002, 0.998], axis=0)
        margin = (high - low) / 15
        for ax in row:
            ax.set(**dict(zip(("xlim", "ylim", "zlim"), np.c_[low - margin, high + margin], strict=False)))
    return axes


def spirals(ax: Any, true: np.ndarray, draws: np.ndarray, model: str) -> None:
    """A true spiral (40,) with its 10 known points, and completions (draws, 40) of it, on 3-D axes."""
    z = np.linspace(0, 4, 20)
    ax.plot(true[::2], true[1::2], z, color=COLOURS["data"], linewidth=1)
    ax.plot(true[:20:2], true[1:20:2], z[:10], "o", color=COLOURS["data"], markersize=2.5)
    for draw in draws:
        ax.plot(draw[18::2], draw[19::2], z[9:], color=colour(model), linewidth=1, alpha=0.7)
    ax.set(xticks=[-1, 1], yticks=[-1, 1], zticks=[0, 4])
    for axis, name in zip((ax.xaxis, ax.yaxis, ax.zaxis), "xyz", strict=True):
        axis.set_label_text(name)
        axis.labelpad = -11
    ax.tick_params(labelsize=7, pad=-3)
    ax.set_box_aspect(None, zoom=0.9)


def assays(axes: Sequence[Any], table: pd.DataFrame, response: str) -> None:
    """The silver data: a panel for each time, with a bar for each condition's mean and a dot for each replicate."""
    for ax, (hours, block) in zip(axes, table.groupby("hours"), strict=False):
        conditions = block.groupby(["agent", "dose"])[response]
        names = [f"{agent}, {dose:g} µg/mL" for agent, dose in conditions.mean().index]
        ax.barh(names, conditions.mean(), color=["#e6e6e6", "#c4c4c4"])
        ax.plot(block[response], conditions.ngroup() - 0.17, ".", color=COLOURS["data"])
        ax.set(title=f"{hours:g} h", xlabel=f"{response} (%)", ylim=(len(names) - 0.4, -0.6))


def dots(ax: Any, table: pd.DataFrame, label: str, *, log: bool = False) -> None:
    """One line for each row of `table`, and one marker for each column."""
    for (name, values), marker in zip(table.items(), "osx^+D", strict=False):
        shade, layer = COLOURS.get(name.split(",")[0], "#777777"), 3 if "MORGAN" in name else 2
        ax.plot(values, range(len(table)), marker, color=shade, label=name, markersize=5, zorder=layer)
    ax.figure.legend(loc="outside upper center", ncols=table.shape[1], columnspacing=1, handletextpad=0)
    ax.set(yticks=range(len(table)), yticklabels=table.index, xlabel=label, xscale="log" if log else "linear")
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.grid(axis="y", color="#e5e5e5")
    if log:
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter("")


def picture(ax: Any, cells: np.ndarray, colours: Any, limits: tuple[float, float], title: str = "") -> Any:
    """A square image from its `cells` (side × side,), with no ticks."""
    ax.set(xticks=[], yticks=[], title=title)
    ax.spines[:].set_visible(True)
    return ax.imshow(cells.reshape(round(len(cells) ** 0.5), -1), colours, vmin=limits[0], vmax=limits[1])
