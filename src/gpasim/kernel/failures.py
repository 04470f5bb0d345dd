"""The exceptions of background tasks that nobody has retrieved."""

from __future__ import annotations

import asyncio
import weakref
from collections.abc import Callable
from typing import Any, Final

from gpasim.compat.asyncio_ import has_unretrieved_error
from gpasim.kernel.units import format_ticks

_LABEL: Final = "_gpasim_failure"


class Failures:
    """Watches failed futures without keeping them, or their tracebacks, alive."""

    def __init__(self, clock: Callable[[], int]) -> None:
        self._clock = clock
        self._count = 0
        self._watched: weakref.WeakSet[asyncio.Future[Any]] = weakref.WeakSet()
        self._found: list[tuple[tuple[int, str], BaseException]] = []

    def watch(self, future: asyncio.Future[Any], name: str) -> None:
        """Note that `future` gets the exception of `name`, so that somebody must retrieve it."""
        if not hasattr(future, _LABEL):
            self._count += 1
            where = f"background {name} at {format_ticks(self._clock())}"
            setattr(future, _LABEL, (self._count, where))
            self._watched.add(future)

    def claim(self, future: object, error: BaseException | None) -> bool:
        """Keep the `error` of a future that is being freed unretrieved, if it was watched."""
        label = getattr(future, _LABEL, None)
        if label is None or error is None:
            return False
        self._found.append((label, error))
        return True

    def take(self) -> list[tuple[BaseException, str]]:
        """Return each exception that nobody has retrieved, oldest first, with where it was."""
        for future in list(self._watched) if self._watched else ():
            if has_unretrieved_error(future):
                self.claim(future, future.exception())
        found, self._found = self._found, []
        return [
            (error, where)
            for (_, where), error in sorted(found, key=lambda item: item[0])
            if not isinstance(error, KeyboardInterrupt | SystemExit)  # the loop has raised these
        ]
