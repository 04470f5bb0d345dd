"""The private workings of `multiprocessing`, on POSIX. Checked on CPython 3.11 to 3.14."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from gpasim.compat.patches import Patch
from gpasim.compat.versions import require


def watched_semaphores(
    made: Callable[[object], None],
    wait: Callable[[object, Callable[[], bool], float | None], bool | None],
) -> list[Patch]:
    """Have each new lock, event or semaphore of `multiprocessing` call these.

    `wait(semaphore, is_free, timeout)` tells whether it became free, or None to really wait.
    """
    try:
        base: Any = (module := importlib.import_module("_multiprocessing")).SemLock
    except (ImportError, AttributeError):  # this system has none
        return []

    class SemLock(base):  # type: ignore[misc]
        def __init__(self, *args: object, **options: object) -> None:
            made(self)

        def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
            if (is_taken := bool(super().acquire(False))) or not block:
                return is_taken
            require(base, "_is_zero")
            is_free = wait(self, lambda: not self._is_zero(), timeout)
            return is_free is not False and bool(super().acquire(True, timeout))

        def __enter__(self) -> bool:
            return self.acquire()

    return [Patch(module, "SemLock", lambda _: SemLock)]


def connections_using(read: Callable[..., bytes], write: Callable[..., int]) -> list[Patch]:
    """Have connections call these in place of `os.read` and `os.write`, which they have bound."""
    from multiprocessing.connection import Connection

    require(Connection, "_recv.read _send.write")
    return [
        Patch(Connection, "_recv", lambda real: lambda end, size: real(end, size, read)),
        Patch(Connection, "_send", lambda real: lambda end, data: real(end, data, write)),
    ]
