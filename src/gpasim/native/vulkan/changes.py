"""Which bytes of device memory a run has changed, and which the host has written.

All memory starts zeroed. The executor calls `collect` after each run of a batch, or of a part. To
see what a single command has changed, call it at the stops around that.

A write that leaves a byte as it was is not seen. Nor are writes to a swapchain's images, or through
sparse bindings. Cost follows the bytes that are written, but with a listener, memory that is
imported or exported is copied whole for each run. The C side is c/dirty.c and c/guards.c.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from typing import Final, NamedTuple, Protocol

from gpasim.native.vulkan.batch import Batch
from gpasim.native.vulkan.constants import Order
from gpasim.native.vulkan.host_races import HostRaces
from gpasim.native.vulkan.memory import Allocations, Memory

_SPAN: Final = struct.Struct("=2Q")
_WRITE: Final = struct.Struct("=4Q24Q")


class Change(NamedTuple):
    """Pages in a row that have changed, from the first such byte to the last."""

    address: int
    size: int
    before: bytes
    """Empty unless the tracker has a listener, as is `after`."""
    after: bytes


class FirstWrite(NamedTuple):
    """The host's first write to a page. It may have gone on to write any byte of its pages."""

    memory: Memory
    address: int
    size: int
    tid: int
    ticks: int
    stack: tuple[int, ...]
    """Return addresses, innermost first, for `Symbols.site_in`."""

    @property
    def span(self) -> range:
        """The addresses of its bytes."""
        return range(self.address, self.address + self.size)


class Answering(Protocol):
    """What a tracker needs of its executor."""

    def ask(self, order: Order, *words: int) -> tuple[int, int]:
        """Give the layer an order."""

    def receive(self, size: int) -> bytes:
        """Return the bytes that follow its answer."""


class Tracker:
    """That of one device. Its methods raise `ConnectionError` if the process has gone."""

    def __init__(self, executor: Answering, memory: Allocations, races: HostRaces) -> None:
        self._races = races
        self._listener: Callable[[list[Change]], None] | None = None
        self.is_dirty = False
        """Whether lavapipe has written tracked memory since the last `collect`."""
        self._executor = executor
        self._memory = memory

    def listen(self, listener: Callable[[list[Change]], None] | None) -> None:
        """Have the bytes of each real run given to `listener`, from unmapped memory too."""
        self._listener = listener
        self._executor.ask(Order.TRACK_ALL, listener is not None)

    def collect(self, batch: Batch) -> None:
        """Take what has changed since the last call as the work of `batch`."""
        races = self._races
        changes = self._take(races.number_for(batch) if self.is_dirty else 0)
        races.after_run(batch, [(each.address, each.address + each.size) for each in changes])
        if self._listener:
            self._listener(changes)

    def collect_trial(self) -> list[Change]:
        """Return what a run that will be undone has changed, by address."""
        return self._take(0)

    def first_writes(self, *, watches_on: bool = True) -> list[FirstWrite]:
        """Return the host's first write to each page since the last call, oldest first."""
        found = _WRITE.iter_unpack(self._fetch(Order.WATCH_WRITES, watches_on))
        return [
            FirstWrite(memory, address, size, tid, ticks, (*filter(None, stack),))
            for address, size, tid, ticks, *stack in found
            if (memory := self._memory.at(address))
        ]

    def _take(self, mark: int) -> list[Change]:
        if not self.is_dirty:
            return []
        self.is_dirty, has_bytes = False, self._listener is not None
        return list(self._changes(self._fetch(Order.COLLECT, mark, has_bytes), has_bytes))

    def _fetch(self, order: Order, *words: int) -> bytes:
        return self._executor.receive(self._executor.ask(order, *words)[1])

    def _changes(self, data: bytes, has_bytes: bool) -> Iterator[Change]:
        at = 0
        while at < len(data):
            address, size = _SPAN.unpack_from(data, at)
            start, kept = at + _SPAN.size, size * has_bytes
            at = start + 2 * kept
            if self._memory.at(address):  # or the program has freed it
                yield Change(address, size, data[start : start + kept], data[start + kept : at])
