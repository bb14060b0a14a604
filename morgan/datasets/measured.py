"""The paper's two measured data sets: the digitised eye and the silver nanoparticle assays."""

import re

import pandas as pd

from morgan.atomic import PathLike
from morgan.datasets.sources import fetch

# Header prefix: (agent, Table 4's specific surface area in m²/g, low dose in µg/mL). The high dose is always 25.
_AGENTS = {
    "ag+": ("Ag+", 4.4, 0.25),
    "short nw": ("s-AgNWs", 4.6, 5.0),
    "50nm citrate": ("50 nm AgNSs", 6.0, 5.0),
    "20nm citrate": ("20 nm AgNSs", 40.4, 5.0),
}
_SHEETS = {"viability": "MTS", "proliferation": "Brd"}


def eyes(path: PathLike | None = None) -> pd.DataFrame:
    """The eye (x1, y1) and the second eye (x2, y2) = (y1, x1) of section 3.4.1.

    `path` is a CSV file of x, y points with no header; by default, the authors' file.
    """
    path = path or fetch("eyedata.csv")
    points = pd.read_csv(path, header=None)
    if points.shape[1] != 2 or points.select_dtypes("number").dropna().shape != points.shape:
        raise ValueError(f"{path} should hold two columns of numbers, with no header and no blank cell.")
    return pd.DataFrame({"x1": points[0], "y1": points[1], "x2": points[1], "y2": points[0]}, dtype=float)


def silver(assay: str = "viability", path: PathLike | None = None) -> pd.DataFrame:
    """One row for each replicate: agent, surface_area, dose, hours, and the response as a percentage of control.

    `assay` is "viability" or "proliferation". `path` is a workbook laid out like the authors' file, the default:
    each time is a block with a title such as "MTS 24 Hr" and then headers such as "Ag+ low".
    """
    if assay not in _SHEETS:
        raise ValueError(f"assay should be one of {list(_SHEETS)}, not {assay!r}.")
    path = path or fetch("celldata.xlsx")
    sheet = pd.read_excel(path, _SHEETS[assay], header=None).dropna(how="all")
    hours = sheet[0].astype(str).str.extract(r"(\d+)\s*hr", flags=re.IGNORECASE)[0].ffill()
    rows = []
    for time, block in sheet.groupby(hours, sort=False):
        for _, cells in block.iloc[1:].items():
            prefix, _, level = " ".join(str(cells.iloc[0]).lower().split()).rpartition(" ")
            if prefix in _AGENTS and level in ("low", "high"):
                agent, area, low = _AGENTS[prefix]
                dose = low if level == "low" else 25.0
                rows += [(agent, area, dose, float(time), float(value)) for value in cells.iloc[1:].dropna()]
    if not rows:
        raise ValueError(
            f"The sheet {_SHEETS[assay]!r} of {path} has no block of assays under a title such as '24 Hr'."
        )
    return pd.DataFrame(rows, columns=["agent", "surface_area", "dose", "hours", assay])
