"""The paper's data: six synthetic sets, the spirals, and the measured eye and silver files. Also spectra and flows.

`SYNTHETIC` maps `sine`, `heteroscedastic`, `annulus`, `lines`, `distance` and `helix` to a `Synthetic`.
"""

from morgan.datasets.flows import burgers, shear_layers
from morgan.datasets.measured import eyes, silver
from morgan.datasets.sources import MissingDataError, fetch
from morgan.datasets.synthetic import SYNTHETIC, Synthetic, continue_spirals, spectra, spirals

__all__ = [
    "SYNTHETIC",
    "MissingDataError",
    "Synthetic",
    "burgers",
    "continue_spirals",
    "eyes",
    "fetch",
    "shear_layers",
    "silver",
    "spectra",
    "spirals",
]
