"""A submission's whole way, from `submit` to its signals, through the task of its queue."""

from __future__ import annotations

import asyncio
import enum
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Final, Literal, Protocol, TypeAlias

from gpasim._words import listing
from gpasim.checks.accesses import Contents
from gpasim.errors import UsageError
from gpasim.gpu.execution.commands import CommandListImpl
from gpasim.gpu.execution.compiled import CompiledList
from gpasim.gpu.execution.device import Device
from gpasim.gpu.execution.engine import Execution
from gpasim.gpu.execution.fence import FenceLevel
from gpasim.kernel.decisions import Delay
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.source import Site
from gpasim.kernel.subjects import Actor, State
from gpasim.kernel.units import format_ticks
from gpasim.kernel.waitable import awaitable
from gpasim.kernel.waits import resolve
from gpasim.timeline.records import Link, SubmissionRecord
from gpasim.world.entity import JobImpl, Witness

QueueKind: TypeAlias = Literal["graphics", "compute", "copy"]

SUBMIT_LATENCY: Final = Delay("submit latency")


class QueueState(State):
    """What a queue is doing."""

    IDLE = enum.auto()
    WAITING = enum.auto()
    """It has work, which has not got through the driver or is held by a fence."""
    RUNNING = enum.auto()
    STALLED = enum.auto()
    """A fault holds it."""


class SubmissionState(State):
    """How far a submission has got."""

    QUEUED = enum.auto()
    WAITING = enum.auto()
    """First in its queue, and held by something in its `wait`."""
    RUNNING = enum.auto()
    COMPLETE = enum.auto()
    ABORTED = enum.auto()
    """The device was lost, or the run ended, first."""


class SubmissionListener(Protocol):
    """Does the real work that a submission stands for."""

    def list_starts(self, commands: CommandListImpl) -> CompiledList | None:
        """Return what a list runs this time, if that is not what it has recorded."""

    def submission_ends(self, submission: SubmissionImpl) -> None:
        """Act before it completes and signals."""


class SubmissionImpl(JobImpl[SubmissionState]):
    """Lists on their way through a queue."""

    __slots__ = ("after", "listener", "lists", "not_before", "queue", "signals")

    BUSY = (SubmissionState.RUNNING,)
    DONE = SubmissionState.COMPLETE
    RAN = (SubmissionState.COMPLETE,)
    FRESH = SubmissionState.QUEUED
    FINAL = (SubmissionState.COMPLETE, SubmissionState.ABORTED)

    subject: SubmissionRecord

    def __init__(
        self,
        queue: QueueImpl,
        record: SubmissionRecord,
        lists: Sequence[CommandListImpl],
        after: Sequence[Dependency],
        signals: Sequence[FenceLevel],
        not_before: int,
    ) -> None:
        self.queue = queue
        self.lists = lists
        self.after = after
        self.signals = signals
        self.listener: SubmissionListener | None = None
        self.not_before = not_before
        """When it has got through the driver."""
        JobImpl.__init__(self, queue.world, record, SubmissionState.QUEUED)

    def end(self, state: SubmissionState) -> None:
        """Enter a final state."""
        self.lists = self.after = ()  # or each frame would keep all before it alive
        self.listener = None
        self.enter(state)

    def link(self) -> Link:
        return self.subject, 0

    def is_met(self) -> bool:
        return self.state is SubmissionState.COMPLETE

    def causes(self) -> Sequence[Witness]:
        return (self,)

    def contents(self) -> Contents:
        """Return what it does to buffers, and what orders that."""
        lists = [commands.contents() for commands in self.lists]
        return Contents(self.subject, lists, self.after, self.queue.device.ordered_submissions)

    def is_over(self) -> bool:
        return self.state in self.FINAL

    def error(self) -> Exception | None:
        return (
            self.queue.device.abort_error(self) if self.state is SubmissionState.ABORTED else None
        )

    def waiting_for(self) -> Reason | None:
        if self.is_over():
            return None
        return self.queue.obstacle_of(self)._replace(site=self.subject.site)


Dependency: TypeAlias = FenceLevel | SubmissionImpl


async def until_met(dependency: Dependency) -> bool:
    """Wait on the device for `dependency`. False: it was aborted."""
    if isinstance(dependency, FenceLevel):
        await awaitable(dependency.join())
        return True
    await dependency.wait_until(dependency.is_over, dependency.why_unfinished)
    dependency.observe()
    return dependency.is_met()


async def sleep_until(kernel: Kernel, ticks: int, actor: Actor) -> None:
    """Wait on the device until a later time."""
    alarm = kernel.create_future()
    timer = kernel.call_at_tick(ticks, partial(resolve, alarm), actor)
    try:
        await alarm
    finally:
        timer.cancel()


class QueueImpl(JobImpl[QueueState]):
    """Runs submissions one after another, in a task that lives for as long as there are some."""

    BUSY = (QueueState.RUNNING,)
    RESTING = (QueueState.WAITING, QueueState.STALLED)
    DONE = QueueState.IDLE
    RAN = (QueueState.IDLE,)

    def __init__(self, device: Device, kind: QueueKind, name: str) -> None:
        self.device = device
        self.kind = kind
        origin = f"{len(device.queues)}{device.suffix}"
        self.actor = Actor("queue", name, device.subject, origin=origin, on_device=True)
        self._pending: deque[SubmissionImpl] = deque()
        self._task: asyncio.Task[None] | None = None
        self._task_actor: Actor | None = None
        self._run: Execution | None = None
        self._stalled_until = 0
        device.queues.append(self)
        super().__init__(device.world, self.actor, QueueState.IDLE)

    def submit(
        self,
        lists: Sequence[CommandListImpl],
        site: Site,
        after: Sequence[Dependency] = (),
        signals: Sequence[FenceLevel] = (),
        name: str | None = None,
    ) -> SubmissionImpl:
        """Close `lists` and queue them. If this raises, nothing has changed."""
        kernel, device = self.kernel, self.device
        name = self._close(lists, name)
        record = SubmissionRecord(name, self.actor, kernel.tasks.current(), site, kernel.ticks)
        if after or signals:
            record.waits = tuple([dependency.link() for dependency in after])
            record.signals = tuple([signal.link() for signal in signals])
        not_before = kernel.ticks + device.latency
        if kernel.decisions.strategy is not None and device.latency_spread:
            not_before += kernel.decisions.delay(SUBMIT_LATENCY, self.actor, device.latency_spread)
        if self.world.hooks.submission_delays:
            not_before += self.world.hooks.submission_delay(self.actor, name)
        submission = SubmissionImpl(self, record, lists, after, signals, not_before)
        self._pending.append(submission)
        for commands in lists:
            commands.submitted_in(submission, self.actor, self.kind)
        for submitted in kernel.instruments.submitted:
            submitted(record)
        if self._task is None:
            self._start_task()
        return submission

    async def _serve(self) -> None:
        """Take a submission, wait for what it needs, run its lists, signal; and so on."""
        pending, kernel, hooks = self._pending, self.kernel, self.world.hooks
        engine, clock = self.device.engine, self.device.clock
        instruments = kernel.instruments
        while pending:
            submission = pending[0]
            if submission.after or submission.not_before > kernel.ticks or hooks.active:
                engine.settle()
                if not await self._admit(submission):
                    self._abort_next()
                    continue
            self._change_to(QueueState.RUNNING)
            submission.enter(SubmissionState.RUNNING)
            for started in instruments.started:
                started(submission.contents())

            before, listener = 0, submission.listener
            for commands in submission.lists:
                if clock.drifting:
                    clock.drift()
                compiled = commands.close()
                if listener is not None:
                    compiled = listener.list_starts(commands) or compiled
                if hooks.work_changes and (
                    change := hooks.work_change(self.actor, commands.subject)
                ):
                    compiled = compiled.stretched(change)
                self._run = run = engine.start(submission.subject, commands.subject, compiled)
                run.before, before = before, before + compiled.length
                commands.run_began()
                for place, marker in zip(commands.places, commands.markers):  # noqa: B905
                    if arrival := engine.run_to(run, place):
                        await arrival
                    marker(run)
                if arrival := engine.run_to(run, compiled.length):
                    await arrival
                engine.finish(run)
                self._run = None
                commands.run_ended(submission, run)

            if listener is not None:
                listener.submission_ends(submission)
            if instruments.released:
                submission.show_progress()
            submission.end(SubmissionState.COMPLETE)
            for fence, value in submission.signals:
                fence.signal(value)
            pending.popleft()
        if instruments.released:
            self.show_progress()
        self._go_idle()

    async def _admit(self, submission: SubmissionImpl) -> bool:
        """Wait until `submission` may start. False: something that it waits for was aborted."""
        await self._sleep_until(submission.not_before, QueueState.WAITING)
        for dependency in submission.after:
            if not dependency.is_met():
                self._change_to(QueueState.WAITING)
                if submission.state is not SubmissionState.WAITING:
                    submission.enter(SubmissionState.WAITING)
                if not await until_met(dependency):
                    return False
            elif self.kernel.instruments.acquired:
                self.acquire(dependency.causes())
        if (hold := self.world.hooks.hold) is not None:
            self._change_to(QueueState.WAITING)
            await hold(submission)
        for hook in self.world.hooks.before_submission:
            hook(submission)
        while self._stalled_until > self.kernel.ticks:
            await self._sleep_until(self._stalled_until, QueueState.STALLED)
        return True

    async def _sleep_until(self, ticks: int, state: QueueState) -> None:
        if ticks > self.kernel.ticks:
            self._change_to(state)
            await sleep_until(self.kernel, ticks, self.actor)

    def _close(self, lists: Sequence[CommandListImpl], name: str | None) -> str:
        """Check and close `lists`, and return the name of their submission."""
        if len(lists) == 1 and name is None:
            lists[0].close(lists[0].checked_for(self.kind))
            return lists[0].subject.name
        compiled_lists = [commands.checked_for(self.kind) for commands in lists]
        single = [commands for commands in lists if not commands.simultaneous]
        if len(set(single)) < len(single):
            raise UsageError("A list is in this submission twice. Submit it again once it has run.")
        if name is None and lists:
            name = f"{lists[0].name} +{len(lists) - 1}"
        name = self.world.name("submission", name)
        for commands, compiled in zip(lists, compiled_lists, strict=True):
            commands.close(compiled)
        return name

    def _change_to(self, state: QueueState) -> None:
        if self.state is not state:
            self.enter(state)

    def _start_task(self) -> None:
        if self._task_actor is None:
            name, origin = f"queue {self.name}", str(self.actor.identity)
            self._task_actor = Actor("task", name, self.actor, origin=origin, on_device=True)
        self._task = self.kernel.start_device_task(self._serve(), self._task_actor, self._cancelled)
        self.enter(QueueState.WAITING)

    def _go_idle(self) -> None:
        self.device.engine.settle()
        self._task = None
        self.enter(QueueState.IDLE)

    # Faults, and the end of the run

    def stall_until(self, ticks: int) -> None:
        self._stalled_until = max(self._stalled_until, ticks)

    def abort(self) -> None:
        for stopped in self.kernel.instruments.stopped:
            runnable = () if self.device.lost else self._pending
            stopped(self.actor, [submission.contents() for submission in runnable])
        if self._task is not None:
            self._task.cancel()
            while self._pending:
                self._abort_next()
            self._go_idle()

    def _cancelled(self, task: asyncio.Task[None]) -> None:
        if task is self._task:
            self.abort()

    def _abort_next(self) -> None:
        submission = self._pending.popleft()
        if self._run is not None:
            self.device.engine.drop(self._run)
            self._run = None
        for commands in submission.lists:
            if submission in commands.submissions:
                commands.abort()
        submission.end(SubmissionState.ABORTED)

    # Reports

    def submissions(self) -> Iterator[tuple[SubmissionImpl, SubmissionRecord]]:
        return ((submission, submission.subject) for submission in self._pending)

    def error(self) -> Exception | None:
        return self.device.loss(self)

    def waiting_for(self) -> Reason | None:
        if not self._pending:
            return None
        more = f", with {len(self._pending) - 1:,} more behind it" * (len(self._pending) > 1)
        return Reason(f"is {self.state} at {self._pending[0]}{more}", [self._pending[0]])

    def obstacle_of(self, submission: SubmissionImpl) -> Reason:
        """Say why one of its submissions has not finished."""
        engine, run = self.device.engine, self._run
        if (first := self._pending[0]) is not submission:
            return Reason(f"is behind {first} on {self}", [first])
        if submission.state is SubmissionState.WAITING:
            for dependency in submission.after:
                if not dependency.is_met():
                    return dependency.why_unfinished()
        if engine.hung:
            return Reason(f"is on {self}, and the GPU has hung")
        if self._stalled_until > self.kernel.ticks:
            return Reason(f"is on {self}, stalled until {format_ticks(self._stalled_until)}")
        if run is None:
            return Reason(f"is on its way to {self}")
        done, whole = engine.virtual() - run.record.origin, run.record.offsets[-1]
        others = [str(other.submission.parent) for other in engine.running if other is not run]
        return Reason(
            f"is still running on {self}: {run.record.commands} has done {format_ticks(done)} "
            f"of its {format_ticks(whole)} of work"
            + (f", slowed by {listing(others)}" if others else "")
        )
