"""Import a library with settings of our own, and leave the user's as they were."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


@contextmanager
def variables(values: dict[str, str], *, override: bool) -> Iterator[None]:
    """Set environment variables for a while. Without `override`, those that the user has set keep their values."""
    before = {name: os.environ.get(name) for name in values if override or name not in os.environ}
    os.environ.update({name: values[name] for name in before})
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


class PrivateModules:
    """A second copy of `package`, which `import` finds only while it is `visible`. With None, nothing is private."""

    def __init__(self, package: str | None) -> None:
        self._package, self._lock, self._users = package, threading.Lock(), 0
        self._hidden: dict[str, ModuleType] = {}

    @contextmanager
    def visible(self) -> Iterator[None]:
        """Several threads may be inside at once: the first in and the last out exchange the copies."""
        self._count(1)
        try:
            yield
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        with self._lock:
            if self._package and 0 in (self._users, self._users + change):
                names = [name for name in list(sys.modules) if name.partition(".")[0] == self._package]
                shown, self._hidden = self._hidden, {name: sys.modules.pop(name) for name in names}
                sys.modules.update(shown)
            self._users += change
