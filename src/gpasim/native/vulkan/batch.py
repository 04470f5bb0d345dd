"""One VkSubmitInfo on its way through a simulated queue. executor.py runs it in lavapipe."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from gpasim._faces import impl_of
from gpasim.checks.hazards import Step as HazardStep, step_of
from gpasim.gpu.execution.commands import CommandListImpl
from gpasim.gpu.execution.compiled import CompiledList, compiled_list
from gpasim.gpu.execution.fence import FenceLevel
from gpasim.gpu.execution.queue import QueueImpl, SubmissionImpl, SubmissionState
from gpasim.gpu.model.cost import Cost
from gpasim.kernel.source import caller_site
from gpasim.native.vulkan.commands import CommandBuffer, Recording
from gpasim.native.vulkan.constants import Order
from gpasim.native.vulkan.places import Place, Submitted
from gpasim.native.vulkan.queries import QueryPool
from gpasim.native.vulkan.steps import EventChange, EventWait, QueryEnd, QueryReset, StampCopy, Step
from gpasim.native.vulkan.sync import Signal
from gpasim.native.vulkan.tracked import Tracked

_HELD = (SubmissionState.QUEUED, SubmissionState.WAITING)


class Queued(Protocol):
    """What a batch needs of its queue."""

    simulated: QueueImpl
    last: Batch | None

    def started(self, batch: Batch) -> None:
        """Take note that the simulated queue has begun a batch."""

    def ended(self, batch: Batch) -> None:
        """Take note that it has finished one."""


class Runner(Protocol):
    """What those who hold a batch need of its device's executor."""

    unrun: dict[Batch, None]

    def run(self, batch: Batch, through: int | None = None) -> None:
        """Have lavapipe run it."""

    def ask(self, order: Order, *words: int) -> tuple[int, int]:
        """Give the layer an order."""


class ListRun:
    """One run of a command buffer: how far the simulation has got in it, and how far lavapipe."""

    def __init__(self, buffer: CommandBuffer) -> None:
        self.handle = buffer.handle
        self.commands = impl_of(buffer.list)
        self.recording: Recording = buffer.recording
        self.costs: list[Cost] = self.commands.costs
        """With the counts of indirect work, once those have been read."""
        self.taken = 0
        """How many of its steps the simulation has taken."""
        self.taken_ahead = 0
        """How many of those its list has yet to get to."""
        self.gates: dict[int, SubmissionImpl] = {}
        """For each step that waits for the host, the submission that is held for it."""
        self.really_taken: int | None = None
        """The step before which lavapipe has stopped, if it has run only a part."""
        self.stamps: dict[int, int] = {}
        """By step, the timestamps that had to be told before the simulation got to them."""
        self.copied: dict[int, list[int | None]] = {}
        """By step, what each copy of timestamps found."""
        self.last_seen: tuple[int, int] | None = None
        """A time, and how many of its commands had run by then."""

    def closed_gate(self) -> int | None:
        """Return the first step that still waits for the host."""
        return next((index for index, held in self.gates.items() if held.state in _HELD), None)

    def stamps_for(self, index: int) -> list[int | None]:
        """Return what a copy of timestamps finds. Those yet to come are fixed as of now."""
        if index in self.copied:
            return self.copied[index]
        device, pools = self.commands.device, dict[QueryPool, ChainMap[int, int]]()
        offsets = compiled_list(self.costs).offsets_at(device.engine.clocks)
        now = device.kernel.ticks
        then, done = self.last_seen or (now, 0)
        gone: set[tuple[QueryPool, int]] = set()
        for at, (place, step) in enumerate(self.recording.steps[self.taken : index], self.taken):
            if isinstance(step, QueryReset):
                gone.update((step.pool, query) for query in step.queries)
            elif isinstance(step, QueryEnd):
                ticks = max(now, then + offsets[place] - offsets[done])
                stamp = self.stamps.setdefault(at, device.timer.timestamp(ticks))
                stamps = pools.setdefault(step.pool, ChainMap({}, step.pool.stamps))
                stamps.update(dict.fromkeys(step.queries, stamp))
                gone.difference_update((step.pool, query) for query in step.queries)
        copy = self.recording.steps[index].step
        assert isinstance(copy, StampCopy)
        found = zip(copy.queries, copy.results(pools.get(copy.pool, copy.pool.stamps)), strict=True)
        return [None if (copy.pool, query) in gone else stamp for query, stamp in found]


class Batch:
    """Waits, command buffers and signals."""

    submission: SubmissionImpl
    """The last of its submissions, which are several if it waits for the host to set events."""

    def __init__(
        self,
        queue: Queued,
        executor: Runner,
        waits: Sequence[FenceLevel],
        buffers: Sequence[CommandBuffer],
        signals: Sequence[FenceLevel],
        binds: int,
    ) -> None:
        self.queue = queue
        self.executor = executor
        self.waits = waits
        self.runs = [ListRun(buffer) for buffer in buffers]
        self.signals = signals
        self.binds = binds
        """The address of the layer's copy of its sparse bindings, if it has any."""
        self.number = 0
        """Counts the batches of its device, from 1."""
        self.previous = queue.last
        """The one before it in its queue, until the host has learnt of this one."""
        self.really_run = 0
        """How many of its command buffers lavapipe has run."""
        self.has_started = self.has_ended = False
        """In simulated time."""
        self.is_learnt = False
        """See `Knowledge`."""
        self.has_raced_host = False
        """Whether the host has been seen to touch bytes that it writes."""
        self._at = -1
        """The command buffer that the simulation is in."""
        self._ahead: dict[CommandListImpl, tuple[int, int]] = {}
        """Lists that stand for the start of a command buffer, up to a step."""

    def __str__(self) -> str:
        return f"{self.submission} on {self.submission.queue}"

    def located(self) -> str:
        """Return its name and queue, and where it was submitted."""
        site = self.submission.subject.site
        return f"{self} ({site.brief()})" if site else str(self)

    def submitting(self) -> HazardStep:
        """Return its submission as a step of a hazard."""
        record = self.submission.subject
        return step_of(record, f"submitted {record.name!r} to {record.parent}")

    def predecessors(self) -> list[Batch]:
        """Return the last batch of each queue that it is ordered after."""
        return [*filter(None, [self.previous]), *batches_before(self.waits)]

    def uses(self, tracked: Tracked) -> bool:
        """Tell whether it is certain to use an object."""
        fences = (fence for fence, _ in (*self.waits, *self.signals))
        return any(tracked in run.recording.uses for run in self.runs) or any(
            isinstance(fence, Signal) and fence.tracked is tracked for fence in fences
        )

    def steps(self) -> Iterator[Step]:
        """Yield what it does to events and queries."""
        return (step for run in self.runs for _, step in run.recording.steps)

    def submit(self) -> None:
        """Give it to the simulated queue."""
        queue, waits, site = self.queue.simulated, list(self.waits), caller_site()
        lists: list[CommandListImpl] = []
        held: tuple[ListRun, int] | None = None

        def send(signals: Sequence[FenceLevel] = ()) -> SubmissionImpl:
            submission = queue.submit(lists, site, waits, signals)
            submission.listener = self
            if held is not None:
                held[0].gates[held[1]] = submission
            return submission

        for at, run in enumerate(self.runs):
            # A list cannot stop halfway. So it waits as a whole, once the steps that come before
            # the wait have been taken for it, as the host may well be waiting for those.
            start = 0
            for index, unset in _waits_for_host(run.recording):
                if index > start:
                    lists.append(CommandListImpl(queue.device, queue.world.name("steps")))
                    self._ahead[lists[-1]] = at, index
                if lists or waits:
                    send()
                lists, waits, held, start = [], unset, (run, index), index + 1
            lists.append(run.commands)
        self.submission = send(self.signals)

    # What the simulated queue tells it

    def list_starts(self, commands: CommandListImpl) -> CompiledList | None:
        if not self.has_started:
            self.has_started = True
            self.queue.started(self)
        if ahead := self._ahead.pop(commands, None):
            at, end = ahead
            run = self.runs[at]
            for _, step in run.recording.steps[run.taken : end]:
                if not isinstance(step, EventWait):
                    self._take(at)
                    run.taken_ahead += 1
            return None
        self._at += 1
        run = self.runs[self._at]
        run.last_seen = commands.kernel.ticks, 0
        if not run.recording.indirect:
            return None
        # Its recorded costs stay as they are, so the passes of a session compare alike.
        self.executor.run(self, through=self._at)
        return compiled_list(run.costs)

    def step_reached(self) -> None:
        """Take the next step of the list that is running."""
        run = self.runs[self._at]
        if run.taken_ahead:
            run.taken_ahead -= 1
        else:
            self._take(self._at)
            run.last_seen = run.commands.kernel.ticks, run.recording.steps[run.taken - 1].place

    def submission_ends(self, submission: SubmissionImpl) -> None:
        if submission is self.submission:
            self.has_started = self.has_ended = True
            self.queue.ended(self)

    def _take(self, at: int) -> None:
        run = self.runs[at]
        while isinstance(run.recording.steps[run.taken].step, EventWait):
            run.taken += 1  # a list has no marker for it
        index, run.taken = run.taken, run.taken + 1
        match step := run.recording.steps[index].step:
            case EventChange(event, is_set):
                event.change(is_set, Place(self, at))
            case QueryReset(pool, queries):
                pool.reset(queries)
            case QueryEnd(pool, queries):
                pool.end(queries, Place(self, at), run.stamps.get(index))
            case StampCopy(pool):
                run.copied[index] = step.results(pool.stamps)


def as_batch(submitted: Submitted) -> Batch:
    """Return what a fence, an event or a query has kept."""
    assert isinstance(submitted, Batch)
    return submitted


def batches_before(levels: Iterable[FenceLevel]) -> list[Batch]:
    """Return the last batches that have run when `levels` are met."""
    signals = ((fence, value) for fence, value in levels if isinstance(fence, Signal))
    return [as_batch(each) for signal, value in signals for each in signal.batches_before(value)]


def _waits_for_host(recording: Recording) -> Iterator[tuple[int, list[FenceLevel]]]:
    """Yield each step that waits for events which nothing submitted before it sets."""
    for index, (_, step) in enumerate(recording.steps):
        if isinstance(step, EventChange):
            step.event.will_be_set = step.is_set
        elif isinstance(step, EventWait):
            unset = [FenceLevel(event, 1) for event in step.events if not event.will_be_set]
            if unset:
                yield index, unset
