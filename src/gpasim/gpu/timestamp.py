"""Timestamps, as users hold them."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

from gpasim.gpu.execution.timestamp import TimestampImpl, TimestampState
from gpasim.world.stateful import Job


class Timestamp(Job[TimestampState, TimestampImpl]):
    """Awaiting it gives the GPU's tick count when a queue last passed its place in the list.

    The count has the frequency of the GPU's driver, and wraps at its queue family's
    `timestamp_bits`. Get one from `CommandList.timestamp`.
    """

    __slots__ = ()

    def __await__(self) -> Generator[Any, None, int]:  # type: ignore[override]
        yield from self._impl.join()
        return self._impl.value

    async def wait(self, *, timeout: float | None = None) -> int:  # type: ignore[override]
        """Wait until it has been written, and return the tick count."""
        await super().wait(timeout=timeout)
        return self._impl.value

    def result(self) -> int:  # type: ignore[override]
        """Return the tick count, or raise its error. `InvalidStateError` until it is done."""
        super().result()
        return self._impl.value
