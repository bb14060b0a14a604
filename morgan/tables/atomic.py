"""Write any file so that a failure leaves the old one intact."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` only if the block succeeds.

    An unwritable `path` fails on entry, before any work is done.
    """
    target = Path(path).resolve()
    scratch = target.with_name(f".{target.name[:50]}.{uuid.uuid4().hex[:8]}.partial")
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise OSError(f"Cannot write {path}: it is not a writable file.")
    try:
        try:
            scratch.touch(target.stat().st_mode if target.exists() else 0o666)
        except OSError as error:
            raise OSError(f"Cannot write {path}: {error.strerror}.") from error
        yield scratch
        scratch.replace(target)
    finally:
        with suppress(OSError):  # It is gone if all went well, and was never made if the folder is unwritable.
            scratch.unlink()
