"""The paper's data: six synthetic sets, the spirals, and the measured eye and silver files.

`SYNTHETIC` maps `sine`, `heteroscedastic`, `annulus`, `lines`, `distance` and `helix` to a `Synthetic`.
"""

from morgan.datasets.measured import eyes, silver
from morgan.datasets.sources import MissingDataError, fetch
from morgan.datasets.synthetic import SYNTHETIC, Synthetic, continue_spirals, spirals

__all__ = ["SYNTHETIC", "MissingDataError", "Synthetic", "continue_spirals", "eyes", "fetch", "silver", "spirals"]
