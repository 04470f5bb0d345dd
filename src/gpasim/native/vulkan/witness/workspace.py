"""Device memory while trials run in it. Afterwards it is as it was."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from gpasim.native.vulkan.batch import ListRun
from gpasim.native.vulkan.changes import Change
from gpasim.native.vulkan.constants import Order
from gpasim.native.vulkan.executor import Executor
from gpasim.native.vulkan.memory import Allocations
from gpasim.native.vulkan.resources import Image
from gpasim.native.vulkan.witness.pages import PAGE, Edit, Edits, Pages

RUN_COST: Final = 16.0
STOP_COST: Final = 1.0
_PAGE_COST: Final = 1 / 16


class Workspace:
    """Moves whole pages between the process and the simulator, and counts what that costs."""

    def __init__(
        self, executor: Executor, memory: Allocations, images: Mapping[int, Image]
    ) -> None:
        self.cost = 0.0
        self._executor = executor
        self._memory = memory
        self._images = images
        self._real: Pages = {}
        """What the pages that trials have touched are to get back."""
        self._shown: Pages = {}
        """What they hold now."""
        self._real_images: Pages = {}

    def count_tracking(self) -> None:
        """Count what the layer spends on a batch that is checked, even if nothing is tried."""
        copied = sum(each.size for each in self._memory if each.is_foreign)
        self.cost += RUN_COST + 2 * copied / PAGE * _PAGE_COST

    def read(self, addresses: Iterable[int]) -> Pages:
        """Return pages as they are now. Those that the program has freed are left out."""
        rows = _rows(sorted(filter(self._memory.at, addresses)))
        pages = {
            row.start + at: data[at : at + PAGE]
            for row, data in zip(rows, self._executor.read_all(rows), strict=True)
            for at in range(0, len(row), PAGE)
        }
        self.cost += len(pages) * _PAGE_COST
        return pages

    def edits_of(self, changes: Sequence[Change]) -> Edits:
        """Return what lavapipe has just changed, in whole pages."""
        edges = []
        for each in changes:
            start, stop = each.address, each.address + each.size
            edges += [range(start - start % PAGE, start), range(stop, stop + -stop % PAGE)]
        rests, edits = iter(self._executor.read_all(edges)), {}
        for each, head, tail in zip(changes, rests, rests, strict=False):
            before, after = head + each.before + tail, head + each.after + tail
            for at in range(0, len(after), PAGE):
                edit = Edit(before[at : at + PAGE], after[at : at + PAGE])
                edits[each.address - len(head) + at] = edit
        self.cost += 2 * len(edits) * _PAGE_COST
        return edits

    def read_image(self, handle: int) -> bytes:
        """Return the texels of a swapchain's image."""
        texels = self._executor.read_image(handle, self._images[handle])
        self.cost += len(texels) / PAGE * _PAGE_COST
        return texels

    # Trials

    def real_page(self, address: int) -> bytes:
        """Return what a page holds outside the trials."""
        self.keep([address])
        return self._real.get(address) or bytes(PAGE)

    def keep(self, addresses: Iterable[int]) -> None:
        """Fetch pages that trials are going to need."""
        if missing := [each for each in addresses if each not in self._real]:
            found = self.read(missing)
            self._real |= found
            self._shown |= found

    def show(self, pages: Pages) -> None:
        """Put these pages into memory, and give all others their real contents."""
        self.keep(pages)
        wanted = ((at, pages.get(at, real)) for at, real in self._real.items())
        fresh = {at: page for at, page in wanted if page != self._shown[at]}
        self._shown |= fresh
        self._executor.write_all(
            [(row.start, b"".join(fresh[at] for at in row[::PAGE])) for row in _rows(sorted(fresh))]
        )
        self.cost += (len(fresh) + len(self._real) / 64) * _PAGE_COST

    def show_images(self, images: Pages) -> None:
        """Put texels into images of a swapchain, which a trial may then change."""
        for handle, texels in images.items():
            if handle not in self._real_images:
                self._real_images[handle] = self.read_image(handle)
            self._executor.write_image(handle, self._images[handle], texels)

    def run(self, list_run: ListRun, segment: int) -> Edits:
        """Run a command buffer up to its next stop. All its segments must be run, in order."""
        if segment:
            self._executor.ask(Order.RESUME)
        else:
            self._executor.ask(Order.RUN, list_run.handle, bool(list_run.recording.stops))
        self.cost += STOP_COST if segment else RUN_COST
        edits = self.edits_of(self._executor.tracker.collect_trial())
        for address, edit in edits.items():
            self._real.setdefault(address, edit.before)
            self._shown[address] = edit.after
        return edits

    def restore(self) -> None:
        """Undo all that the trials have done."""
        self.show({})
        self.show_images(self._real_images)
        self._real, self._shown, self._real_images = {}, {}, {}


def _rows(addresses: Iterable[int]) -> list[range]:
    """Join rising pages."""
    rows: list[range] = []
    for address in addresses:
        joins = rows and rows[-1].stop == address
        rows.append(range(rows.pop().start if joins else address, address + PAGE))
    return rows
