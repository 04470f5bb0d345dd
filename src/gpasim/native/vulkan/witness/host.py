"""What the host changes in mapped memory. The layer tells which pages, so their bytes are kept."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from operator import attrgetter
from typing import Final

from gpasim.native.vulkan.batch import Batch
from gpasim.native.vulkan.changes import FirstWrite, Tracker
from gpasim.native.vulkan.memory import Allocations, Binding
from gpasim.native.vulkan.witness.pages import PAGE, Edit, Edits, Pages, pages_of
from gpasim.native.vulkan.witness.workspace import Workspace

_USED_BYTES: Final = 32 << 20
"""Of what a batch is certain to use."""
_OTHER_BYTES: Final = 4 << 20
"""Of all else, which it may reach by address or by index."""
_BINDING_COST: Final = 1 / 16
_WRITTEN_PAGES: Final = (32 << 20) // PAGE


class HostCopy:
    """Copies of the smallest mapped resources, and of the pages that the host wrote lately."""

    def __init__(self, tracker: Tracker, memory: Allocations, workspace: Workspace) -> None:
        self.has_missed = False
        """Whether the host has written a page whose former bytes were not known."""
        self._tracker = tracker
        self._memory = memory
        self._workspace = workspace
        self._pages: Pages = {}
        self._written: dict[int, None] = {}
        self._covered: set[Binding] = set()
        self._has_left_out = False

    def start(self) -> None:
        """Watch the host from now on."""
        self._tracker.first_writes()
        self._written = dict.fromkeys(islice(reversed(self._written), _WRITTEN_PAGES))
        self._pages = self._workspace.read(self._written)

    def stop(self) -> None:
        """Let the host write at full speed."""
        self._tracker.first_writes(watches_on=False)
        self._pages, self._covered = {}, set()

    def cover(self, batch: Batch) -> None:
        """Copy what a batch may read."""
        bindings = self._memory.bindings
        uses = {each: None for run in batch.runs for each in run.recording.uses}
        self._cover((bindings[each] for each in uses if each in bindings), _USED_BYTES)
        self._cover(bindings.values(), _OTHER_BYTES)
        mapped = (each for each in bindings.values() if each.memory.is_host_visible)
        self._has_left_out = not self._covered.issuperset(mapped)
        self._workspace.cost += len(bindings) * _BINDING_COST

    def _cover(self, bindings: Iterable[Binding], room: int) -> None:
        wanted: list[int] = []
        mapped = (each for each in bindings if each.memory.is_host_visible)
        for each in sorted(mapped, key=attrgetter("size")):
            if (room := room - max(each.size, PAGE)) < 0:
                break
            if each not in self._covered:
                self._covered.add(each)
                wanted += pages_of(each.span)
        self._pages |= self._workspace.read(dict.fromkeys(wanted))

    def follow(self, edits: Edits) -> None:
        """Take over what work has changed."""
        self._pages.update((at, edit.after) for at, edit in edits.items() if at in self._pages)

    def collect(self) -> tuple[Edits, list[FirstWrite]]:
        """Return what the host has changed since the last call, and its first write to a page."""
        firsts = self._tracker.first_writes()
        written = {address: None for each in firsts for address in pages_of(each.span)}
        self.has_missed |= self._has_left_out and not written.keys() <= self._pages.keys()
        fresh = list(islice((at for at in written if at not in self._pages), _WRITTEN_PAGES))
        now = self._workspace.read([*fresh, *(at for at in written if at in self._pages)])
        edits = {at: Edit(self._pages.get(at, page), page) for at, page in now.items()}
        self._pages |= now
        self._written |= dict.fromkeys(now)
        return {at: edit for at, edit in edits.items() if edit.before != edit.after}, firsts
