"""Where the public data files live, and how they reach this computer."""

import os
import tomllib
import warnings
from pathlib import Path

with warnings.catch_warnings(action="ignore"):  # In a notebook, pooch complains that it has no progress widget.
    import pooch

CACHE = pooch.os_cache("morgan")
SOURCES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


class MissingDataError(FileNotFoundError):
    """A public data file is neither on this computer nor downloadable."""


def fetch(name: str) -> Path:
    """The path of a public file: from the folder named by `MORGAN_DATA`, the cache, or a download."""
    if name not in SOURCES:
        raise ValueError(f"There is no public file {name!r}. The files are {', '.join(SOURCES)}.")
    url, sha256 = SOURCES[name]["url"], SOURCES[name]["sha256"]
    folder = os.environ.get("MORGAN_DATA")
    if folder and (path := Path(folder, name)).exists():
        if pooch.file_hash(str(path)) != sha256:
            raise ValueError(f"{path} differs from the published file; download it again from {url}")
        return path
    cache = CACHE / "data"
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", fname=name, path=cache))
    except OSError as error:
        raise MissingDataError(
            f"{name} was not found and could not be downloaded. Save {url} as {cache / name}, "
            "or in a folder named by the MORGAN_DATA environment variable."
        ) from error
