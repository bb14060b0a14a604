"""Where the book's sources are: inside an installed wheel, or around the package in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
INSTALLED = (PACKAGE / "_book").is_dir()
ROOT = PACKAGE / "_book" if INSTALLED else PACKAGE.parent
NOTEBOOKS = ROOT / "notebooks"
CHECKPOINTS = NOTEBOOKS / "checkpoints"
RESULTS = NOTEBOOKS / "results"
