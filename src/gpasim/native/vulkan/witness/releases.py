"""Buffers and images that the host lets go of, while work may reach them by address or by index.

A trial gives their bytes other values. If a command then does something else, it uses them.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple

import attrs

from gpasim.checks.hazards import Step
from gpasim.native.vulkan.memory import Allocations, Binding, Memory
from gpasim.native.vulkan.witness.history import Flight, Write
from gpasim.native.vulkan.witness.pages import PAGE, Edit, inverted, pages_of, within
from gpasim.native.vulkan.witness.workspace import Workspace

_MOST_BYTES: Final = 32 << 20
"""In the check of one batch."""


class Release(NamedTuple):
    """The destruction of a resource, or the freeing of its memory."""

    binding: Binding
    step: Step
    time: int
    submitted: int
    """The number of the last batch that was submitted before it."""


@attrs.define(eq=False)
class Spoiling(Write):
    """A write that nobody has made, to all that was let go of while a batch was in flight."""

    releases: Sequence[Release]


class Releases:
    """Those of one device, for as long as a batch from before them waits for its check."""

    def __init__(self, memory: Allocations, workspace: Workspace) -> None:
        self.has_missed = False
        self._memory = memory
        self._workspace = workspace
        self._all: list[Release] = []
        self._freed: list[tuple[int, Memory]] = []

    def add(self, releases: Iterable[Release]) -> None:
        """Take note of resources that are gone."""
        self._all += releases

    def keep(self, memory: Memory, submitted: int) -> None:
        """Go on finding freed memory by its address. The layer keeps it for just as long."""
        self._memory.show(memory)
        self._freed.append((submitted, memory))

    def forget_before(self, number: float) -> None:
        """Forget what only concerns the batches before the one with this number."""
        self._all = [each for each in self._all if each.submitted >= number]
        for submitted, memory in self._freed:
            if submitted < number:
                self._memory.hide(memory)
        self._freed = [each for each in self._freed if each[0] >= number]

    def spoiling(self, flight: Flight) -> Spoiling:
        """Return the write for a batch. What does not fit in the limit is left out."""
        chosen, room = [], _MOST_BYTES
        for each in self._all:
            if each.submitted >= flight.batch.number and each.time > flight.since:
                if (size := max(each.binding.size, PAGE)) <= room:
                    chosen.append(each)
                    room -= size
                else:
                    self.has_missed = True
        spans = [each.binding.span for each in chosen]
        pages = self._workspace.read({at: None for span in spans for at in pages_of(span)})
        edits = {at: Edit(page, inverted(page)) for at, page in pages.items()}
        return Spoiling(within(edits, spans), chosen)
