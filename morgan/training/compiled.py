"""Keep TensorFlow's compiled steps between commands. Compiling one takes longer than training a small table.

The setting acts on a whole process, so only the commands use it, and a user's own program is left alone.
TensorFlow stops at a damaged file or a full disk, so it works in a scratch folder, which is filled from the cache.
"""

import hashlib
import json
import os
import platform
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from morgan.training.imports import variables

_MOST_KEPT = 20  # Of about 2 MB each.


@contextmanager
def kept_between_runs() -> Iterator[None]:
    """Surrounds a process's whole use of TensorFlow. A file in the cache ends in the digest of its contents."""
    cache = Path(os.environ.get("MORGAN_CACHE", user_cache_path("morgan")), "compiled")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        with suppress(OSError):
            for path in cache.glob("xla_*"):
                if path.suffix == _digest(code := path.read_bytes()):
                    Path(scratch, path.stem).write_bytes(code)
        restored = set(Path(scratch).iterdir())
        flag = f"--tf_xla_persistent_cache_directory={json.dumps(scratch, ensure_ascii=False)}"
        with variables({"TF_XLA_FLAGS": flag}, override=False):
            yield
        with suppress(OSError):
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            for path in set(Path(scratch).glob("*.pb")) - restored:
                code = path.read_bytes()
                (cache / f"{path.name}{_digest(code)}").write_bytes(code)
            for path in sorted(cache.glob("xla_*"), key=os.path.getmtime)[:-_MOST_KEPT]:
                path.unlink()


def _digest(code: bytes) -> str:
    """A suffix for `code` on this computer. Others may share the home folder, and their machine code could crash it."""
    maker = [platform.node(), np.show_config("dicts")["SIMD Extensions"], os.getenv("XLA_FLAGS"), version("tensorflow")]
    return "." + hashlib.sha256(repr(maker).encode() + code).hexdigest()[:32]
