"""Write any file so that a failure leaves the old one intact."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Refuse an existing file that cannot be replaced. On Windows, only opening it shows that it is locked."""
    target = Path(path)
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is not a file.")
    try:
        target.open("r+b").close()
    except FileNotFoundError:
        return
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error.strerror}. If another program has it open, close it.") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` only if the block succeeds.

    An unwritable `path` fails on entry, before any work is done.
    """
    target, mark = Path(path).resolve(), uuid.uuid4().hex[:8]
    scratch = target.with_name(f".{target.name[:50]}.{mark}.partial")
    check_writable(path)
    try:
        try:
            scratch.touch(target.stat().st_mode if target.exists() else 0o666)
        except OSError as error:
            raise OSError(f"Cannot write {path}: {error.strerror}.") from error
        yield scratch
        try:
            scratch.replace(target)
        except PermissionError as error:  # It was opened during the work, which must not be lost.
            kept = scratch.rename(target.with_stem(f"{target.stem[:50]}-{mark}"))
            raise OSError(f"Cannot write {path}: {error.strerror}. The result is in {kept} instead.") from error
    finally:
        with suppress(OSError):  # It is gone if all went well, and was never made if the folder is unwritable.
            scratch.unlink()
