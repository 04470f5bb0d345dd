"""Who wrote which bytes while some batch was being checked, and what orders those writes."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

import attrs

from gpasim.native.vulkan.batch import Batch, ListRun
from gpasim.native.vulkan.changes import FirstWrite
from gpasim.native.vulkan.ordering import Past, QueueOrder, RecordedCommand
from gpasim.native.vulkan.witness.pages import Edits, Pages


@attrs.define(eq=False)
class Flight:
    """A batch, from its submission until the host has learnt of it.

    Times count the moments at which the host's writes were collected.
    """

    batch: Batch
    since: int
    """What the host has done or learnt up to this time comes before it."""
    wait_stages: Sequence[int]
    waits: dict[tuple[Flight, int], None] = attrs.field(factory=dict)
    """The batches that signal its semaphores, each with the stages that wait."""
    learnt_at: int | None = None

    def is_known_to(self, other: Flight) -> bool:
        """Tell whether the host has put it before another batch."""
        return self.learnt_at is not None and self.learnt_at <= other.since


@attrs.define(eq=False)
class Write:
    """A change of memory. One of this class itself is by work that is not checked."""

    edits: Edits


@attrs.define(eq=False)
class HostWrite(Write):
    """All that the host wrote between two moments."""

    time: int
    firsts: Sequence[FirstWrite]
    """The first write to each page."""


@attrs.define(eq=False)
class CommandRun(Write):
    """One run of a command. Until its batch has really run, `edits` is from a trial."""

    command: RecordedCommand
    flight: Flight
    list_run: ListRun
    bit: int
    past: Past


@attrs.define(eq=False)
class CheckedList:
    """A command buffer of a batch that is checked."""

    list_run: ListRun
    commands: list[CommandRun]
    has_run: bool = False
    is_tried: bool = False
    """Whether it has been run ahead of its time."""
    images_before: Pages = attrs.field(factory=dict)
    images_after: Pages = attrs.field(factory=dict)
    """The swapchain images that it uses, by handle. Their memory is the driver's own."""


class History:
    """It lasts for as long as some batch waits for its check."""

    def __init__(self) -> None:
        self.writes: deque[Write] = deque()
        """In the order in which they were really made."""
        self.unchecked: dict[Flight, list[CheckedList]] = {}
        """The batches that wait for their check, oldest first."""
        self._queues: dict[object, QueueOrder] = defaultdict(QueueOrder)
        self._last: dict[object, Flight] = {}
        self._signalled_after: dict[Flight, int] = {}
        self._bit = 1

    def put_in_order(self, flight: Flight) -> None:
        """Work out what comes before each command of a batch, once that is known of its past."""
        queue = flight.batch.queue
        order = self._queues[queue]
        earlier = [*(each for each, _ in flight.waits), self._last.get(queue, flight)]
        flight.since = max(each.since for each in (flight, *earlier))
        if flight in self._signalled_after:
            return
        for signaller, stages in flight.waits:
            order.wait(self._signalled_after.get(signaller, 0), stages)
        lists = self.unchecked.get(flight)
        for list_run in flight.batch.runs:
            commands = []
            for each in list_run.recording.sequence:
                if not isinstance(each, RecordedCommand):
                    order.depend(each)
                elif lists is not None:
                    past = order.run(each, self._bit)
                    commands.append(CommandRun({}, each, flight, list_run, self._bit, past))
                    self._bit <<= 1
            if lists is not None and commands:
                lists.append(CheckedList(list_run, commands))
        self._last[queue], self._signalled_after[flight] = flight, order.everything

    def memory_before(self, write: Write) -> Pages:
        """Return the pages that have changed since just before a write, as they were then."""
        pages: Pages = {}
        for each in reversed(self.writes):
            pages.update((address, edit.before) for address, edit in each.edits.items())
            if each is write:
                break
        return pages

    def forget_the_past(self) -> None:
        """Let go of the writes that come before all batches which are still to be checked."""
        while self.writes and _is_past(self.writes[0], self.unchecked):
            self.writes.popleft()


def _is_past(write: Write, flights: Iterable[Flight]) -> bool:
    if isinstance(write, HostWrite):
        return all(write.time <= each.since for each in flights)
    return not isinstance(write, CommandRun) or all(map(write.flight.is_known_to, flights))
