"""Buffers and their slices, as users hold them. They have no contents, only a history of use."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from gpasim._faces import Face, impl_of
from gpasim.checks.accesses import ImageMemory, Memory, Use
from gpasim.checks.races import RaceCheck
from gpasim.errors import InputError, UsageError, is_whole
from gpasim.gpu.execution.device import Device
from gpasim.gpu.image import Image, chain_of
from gpasim.kernel.source import caller_site


class Region(NamedTuple):
    """The bytes from `start` up to `stop` of a buffer."""

    device: Device
    memory: Memory
    start: int
    stop: int

    def use(self, verb: str) -> Use:
        """Return a use of it by the line that is running."""
        kernel = self.device.kernel
        origin = kernel.tasks.current(), kernel.ticks, caller_site(2)
        return Use(self.memory, self.start, self.stop, verb, *origin)

    def access(self, verb: str) -> None:
        """Announce that the host uses it now."""
        kernel = self.device.kernel
        if not kernel.is_current():
            raise UsageError(
                f"{self.memory} belongs to another simulation. Make it anew for each run."
            )
        for accessed in kernel.instruments.accessed:
            accessed(self.use(verb))


class BufferSlice(Face[Region]):
    """A range of a buffer's bytes, as in `buffer[:4096]`."""

    __slots__ = ()

    @property
    def name(self) -> str:
        """What reports call the buffer."""
        return self._impl.memory.name

    @property
    def size(self) -> int:
        """Its size in bytes."""
        return self._impl.stop - self._impl.start

    def read(self) -> None:
        """Say that the host reads it now."""
        self._impl.access("read")

    def write(self) -> None:
        """Say that the host writes it now."""
        self._impl.access("write")

    def __getitem__(self, bounds: slice) -> BufferSlice:
        if not isinstance(bounds, slice) or bounds.step is not None:
            raise InputError(
                f"A buffer is sliced by bytes with no step, as in buffer[0:4096], not {bounds!r}."
            )
        start, stop = self._offset(bounds.start, 0), self._offset(bounds.stop, self.size)
        if start > stop:
            raise InputError(
                f"A slice of {self} starts at byte {start:,}, after its end at {stop:,}. "
                "Give a range that wraps round as two slices."
            )
        base = self._impl.start
        return BufferSlice(self._impl._replace(start=base + start, stop=base + stop))

    def _offset(self, bound: int | None, default: int) -> int:
        if bound is None:
            return default
        if not is_whole(bound) or abs(offset := operator.index(bound)) > self.size:
            raise InputError(
                f"{self} has {self.size:,} bytes, so a slice of it cannot start or end at "
                f"{bound!r}. Use a whole number up to its size."
            )
        return offset + self.size if offset < 0 else offset

    def __str__(self) -> str:
        _, memory, start, stop = self._impl
        return str(memory) + ("" if self.size == memory.size else f"[{start}:{stop}]")

    def __repr__(self) -> str:
        return f"<{self}: {self.size:,} bytes>"


class Buffer(BufferSlice):
    """Memory that work and the host read and write. Get one from `Gpu.buffer`."""

    __slots__ = ()

    def free(self) -> None:
        """Give it up. This counts as a write, and any later use is the hazard `data-race`."""
        self._impl.access("free")


Buffers: TypeAlias = BufferSlice | Image | Iterable[BufferSlice | Image]


def new_buffer(device: Device, name: str | None, size: int) -> Buffer:
    """Return a buffer. The first one of a simulation starts the race check."""
    if not is_whole(size) or size < 1:
        raise InputError(
            f"The size of a buffer is a whole number of bytes from 1 up, not {size!r}."
        )
    device.check_usable("A new buffer")
    memory = Memory(device.world.name("buffer", name), operator.index(size))
    device.world.component(RaceCheck)
    return Buffer(Region(device, memory, 0, memory.size))


def uses_of(device: Device, given: object, verb: str) -> list[Use]:
    """Return the uses that the argument `reads=` or `writes=` stands for."""
    uses = []
    for each in given if isinstance(given, Iterable) and not isinstance(given, str) else (given,):
        if isinstance(each, BufferSlice):
            region = impl_of(each)
        elif isinstance(each, Image):
            chain = chain_of(each)
            chain.check_races()
            region = Region(chain.device, chain.images[each], 0, 1)
        else:
            raise InputError(
                f"{verb}s= takes buffers from gpu.buffer() and slices of them, or the very value "
                f"that `await chain.acquire()` gave, not {each!r}."
            )
        if region.device is not device:
            raise UsageError(
                f"{region.memory} belongs to another GPU ({region.device.name}). Make it on the "
                "one that uses it."
            )
        uses.append(region.use(verb))
    return uses


def as_draw(uses: list[Use]) -> list[Use]:
    """Return `uses` as a draw makes them: an image that it writes is its target, blended or not."""
    targets = [use.memory for use in uses if use.writes and isinstance(use.memory, ImageMemory)]
    if not targets:
        return uses
    return [use._replace(verb="draw") if use.memory in targets else use for use in uses]
