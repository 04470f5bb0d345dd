"""Device memory: where each allocation lies in the process, and what is bound to it."""

from __future__ import annotations

import mmap
from bisect import bisect_right, insort
from collections.abc import Iterator
from operator import attrgetter
from typing import Final, NamedTuple

import attrs

from gpasim.checks import accesses
from gpasim.native.vulkan.tracked import Tracked

_ADDRESS: Final = attrgetter("address")


class Binding(NamedTuple):
    """The bytes of an allocation that a buffer or an image has."""

    resource: Tracked
    memory: Memory
    offset: int
    size: int

    @property
    def address(self) -> int:
        """Where its first byte lies in the process."""
        return self.memory.address + self.offset

    @property
    def span(self) -> range:
        """The addresses of its bytes."""
        return range(self.address, self.address + self.size)


@attrs.define(eq=False)
class Memory:
    """A VkDeviceMemory. Of any type, it lies in the process. Its `address` is never protected."""

    tracked: Tracked
    device: int
    address: int
    size: int
    is_host_visible: bool
    is_foreign: bool = False
    """Whether the layer cannot protect its pages, as when it is imported or exported."""
    bindings: dict[Tracked, Binding] = attrs.field(factory=dict)

    def is_alone(self, binding: Binding) -> bool:
        """Tell whether a resource shares no byte with another."""
        return not any(
            each is not binding
            and each.offset < binding.offset + binding.size
            and binding.offset < each.offset + each.size
            for each in self.bindings.values()
        )

    def bound_at(self, address: int) -> list[Binding]:
        """Return the buffers and images that have a byte. They are several if they alias."""
        return [each for each in self.bindings.values() if 0 <= address - each.address < each.size]


class Described(accesses.Memory):
    """A buffer or an image as the page shows it, whose name says which."""

    __slots__ = ()

    def __str__(self) -> str:
        return self.name


class Allocations:
    """The live memory of one process."""

    def __init__(self) -> None:
        self.by_handle: dict[int, Memory] = {}
        self.bindings: dict[Tracked, Binding] = {}
        self.unaligned = 0
        """How many do not start a page, as those that an old lavapipe exports."""
        self._by_address: list[Memory] = []

    def __iter__(self) -> Iterator[Memory]:
        return iter(self.by_handle.values())

    def at(self, address: int) -> Memory | None:
        """Return the allocation that has a byte."""
        index = bisect_right(self._by_address, address, key=_ADDRESS)
        memory = self._by_address[index - 1] if index else None
        return memory if memory and address < memory.address + memory.size else None

    def add(self, handle: int, memory: Memory) -> None:
        """Take note of an allocation."""
        self.by_handle[handle] = memory
        self.unaligned += bool(memory.address % mmap.PAGESIZE)
        self.show(memory)

    def show(self, memory: Memory) -> None:
        """Let `at` find an allocation."""
        insort(self._by_address, memory, key=_ADDRESS)

    def hide(self, memory: Memory) -> None:
        """Undo `show`."""
        self._by_address.remove(memory)

    def free(self, handle: int) -> None:
        """Forget an allocation, and that anything was bound to it."""
        if memory := self.by_handle.pop(handle, None):
            self.unaligned -= bool(memory.address % mmap.PAGESIZE)
            self.hide(memory)
            for resource in memory.bindings:
                self.bindings.pop(resource, None)

    def bind(self, resource: Tracked, handle: int, offset: int, size: int) -> Binding | None:
        """Give a buffer or an image its bytes."""
        if memory := self.by_handle.get(handle):
            binding = Binding(resource, memory, offset, size)
            self.bindings[resource] = memory.bindings[resource] = binding
            resource.refers_to.append(memory.tracked)
            return binding
        return None

    def unbind(self, resource: Tracked) -> None:
        """Forget a buffer or an image that is gone."""
        if binding := self.bindings.pop(resource, None):
            del binding.memory.bindings[resource]
