"""Which bytes of device memory a run has changed, and which the host has written.

All memory starts zeroed. Each device has a `Tracker`, as `executor.tracker`:

    tracker.track_all()               # memory that is not host-visible too, from now on
    tracker.detail = Detail.BYTES     # or DIGESTS, or SPANS
    tracker.listeners.append(listen)  # listen(batch, changes), after each real run
    tracker.undo(changes)             # and redo; only the bytes that differ are stored
    tracker.host_writes(Watch.PLACES) # those since the last call; and go on watching like this

The executor calls `collect(batch)` after each run of a batch, or of a part. To see what a single
command has changed, call it at the stops around that. `collect(None)` is for a run that is only a
trial: no listener hears of it, and the host's accesses are not checked against it.

A write that leaves a byte as it was is not seen. Nor are writes to a swapchain's images, or through
sparse bindings. Cost follows the bytes that are written, but with `track_all`, memory that is
imported or exported is copied whole for each run. The C side is c/dirty.c and c/guards.c.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Final, NamedTuple

from gpasim.native.vulkan.batch import Batch
from gpasim.native.vulkan.constants import Detail, Order, Watch
from gpasim.native.vulkan.memory import Allocations, Memory

if TYPE_CHECKING:
    from gpasim.native.vulkan.executor import Executor

_SPAN: Final = struct.Struct("=3Q")
_WRITE: Final = struct.Struct("=5Q24Q")


class Change(NamedTuple):
    """Pages in a row that have changed, from the first such byte to the last."""

    memory: Memory
    offset: int
    size: int
    digest: int
    """Of the places and new values of the bytes that differ. It is 0 below `Detail.DIGESTS`."""
    before: bytes
    """Empty below `Detail.BYTES`, as is `after`."""
    after: bytes

    @property
    def address(self) -> int:
        """Where its first byte lies in the process."""
        return self.memory.address + self.offset


class HostWrite(NamedTuple):
    """The first write to a page. The host may have gone on to write any byte of its pages."""

    memory: Memory
    offset: int
    size: int
    submitted: int
    """The number of the last batch that was submitted before it."""
    tid: int
    """It is 0 without `Watch.PLACES`, as are the rest."""
    ticks: int
    stack: tuple[int, ...]
    """Return addresses, innermost first, for `Symbols.site_in`."""


class Tracker:
    """Its methods raise `ConnectionError` if the process has gone."""

    def __init__(self, executor: Executor, memory: Allocations) -> None:
        self.detail = Detail.NONE
        self.listeners: list[Callable[[Batch, list[Change]], None]] = []
        self.is_dirty = False
        """Whether lavapipe has written tracked memory since the last `collect`."""
        self._executor = executor
        self._memory = memory

    def track_all(self) -> None:
        """Track all memory of the process, and not only what the host can map."""
        self._executor.ask(Order.TRACK_ALL)

    def collect(self, batch: Batch | None) -> list[Change]:
        """Return what has changed since the last call, by address. It is the work of `batch`."""
        changes = []
        if self.is_dirty:
            self.is_dirty = False
            run = batch.queue.device.knowledge.races.number_for(batch) if batch else 0
            changes = list(self._changes(self._fetch(Order.COLLECT, run, self.detail)))
        if batch:
            batch.queue.device.knowledge.races.after_run(batch, changes)
            for listen in self.listeners:
                listen(batch, changes)
        return changes

    def undo(self, changes: Iterable[Change]) -> None:
        """Put back the bytes that a run has changed. It needs `Detail.BYTES`."""
        for each in changes:
            self._patch(each, each.after + each.before)

    def redo(self, changes: Iterable[Change]) -> None:
        """Store the bytes that a run has changed once more."""
        for each in changes:
            self._patch(each, each.before + each.after)

    def host_writes(self, watch: Watch) -> list[HostWrite]:
        """Return the host's first write to each page since the last call, oldest first."""
        found = _WRITE.iter_unpack(self._fetch(Order.WATCH_WRITES, watch))
        return [
            HostWrite(memory, at - memory.address, size, last, tid, ticks, (*filter(None, stack),))
            for at, size, last, tid, ticks, *stack in found
            if (memory := self._memory.at(at))
        ]

    def _patch(self, change: Change, data: bytes) -> None:
        assert len(data) == 2 * change.size
        if self._memory.at(change.address) is change.memory:
            self._executor.ask(Order.PATCH, change.address, change.size, data=data)

    def _fetch(self, order: Order, *words: int) -> bytes:
        return self._executor.receive(self._executor.ask(order, *words)[1])

    def _changes(self, data: bytes) -> Iterator[Change]:
        at = 0
        while at < len(data):
            address, size, digest = _SPAN.unpack_from(data, at)
            start, kept = at + _SPAN.size, size if self.detail is Detail.BYTES else 0
            at = start + 2 * kept
            if memory := self._memory.at(address):  # or the program has freed it
                before, after = data[start : start + kept], data[start + kept : at]
                yield Change(memory, address - memory.address, size, digest, before, after)
