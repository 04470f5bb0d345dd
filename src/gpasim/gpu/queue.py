"""Queues: each a task that runs its submissions in order."""

from __future__ import annotations

import asyncio
import enum
from collections import deque
from collections.abc import Iterable
from sys import _getframe
from threading import get_ident
from types import CodeType
from typing import TYPE_CHECKING, Any, Final, Literal, TypeAlias

from gpasim.errors import InputError, UsageError
from gpasim.gpu.commands import CommandList, CommandListState
from gpasim.gpu.engine import Execution
from gpasim.gpu.fence import Fence, FenceValue
from gpasim.gpu.playback import play
from gpasim.gpu.program import Program
from gpasim.gpu.submission import Submission, SubmissionState
from gpasim.kernel.source import users_frame
from gpasim.kernel.tasks import running_task
from gpasim.kernel.waits import Reason
from gpasim.timeline.entries import State, Subject
from gpasim.timeline.journey import Journey, Link
from gpasim.timeline.stateful import Job, resolve

if TYPE_CHECKING:
    from gpasim.gpu.device import Gpu

QueueKind: TypeAlias = Literal["graphics", "compute", "copy"]
Signal: TypeAlias = Fence | FenceValue
Wait: TypeAlias = Fence | FenceValue | Submission


class QueueState(State):
    """What a queue is doing."""

    IDLE = enum.auto()
    WAITING = enum.auto()
    """It has work, which has not got through the driver or is held by a fence."""
    RUNNING = enum.auto()
    STALLED = enum.auto()
    """A fault holds it."""


_IDLE, _WAITING, _RUNNING, _STALLED = QueueState
_PENDING, _COMPLETE = CommandListState.PENDING, CommandListState.COMPLETE
_QUEUED = SubmissionState.QUEUED
_NOTHING: Final = ()
_WAIT_RULE: Final = "wait= takes fences and submissions"
_SIGNAL_RULE: Final = "signal= takes fences"


class Queue(Job[QueueState]):
    """Runs submissions one after another. Awaiting it waits until it is idle.

    While it has work it is an asyncio task, named as in "queue graphics". An idle queue has none,
    so there is nothing to shut down.
    """

    __slots__ = ("_gpu", "_kind", "_number", "_pending", "_stalled_until", "_submitter", "_task")

    _BUSY = (_RUNNING,)
    _RESTING = (_WAITING, _STALLED)
    _DONE = (_IDLE,)

    def __init__(self, gpu: Gpu, kind: QueueKind, name: str, number: int) -> None:
        self._number = number
        self._gpu = gpu
        self._kind = kind
        self._pending: deque[Submission] = deque()
        self._task: asyncio.Task[None] | None = None
        self._stalled_until = 0
        self._submitter: CodeType | None = None
        super().__init__(gpu._timeline, Subject("queue", name, gpu._subject), _IDLE)

    @property
    def gpu(self) -> Gpu:
        """The GPU that it belongs to."""
        return self._gpu

    @property
    def kind(self) -> QueueKind:
        """One of "graphics", "compute" and "copy"."""
        return self._kind

    def submit(
        self,
        *lists: CommandList,
        wait: Wait | Iterable[Wait] = (),
        signal: Signal | Iterable[Signal] = (),
        name: str | None = None,
    ) -> Submission:
        """Run `lists` after all that was submitted before, and after everything in `wait`.

        Returns at once. The fences in `signal` are signalled when the last list has run. If this
        raises, nothing was submitted.
        """
        gpu, timeline = self._gpu, self._timeline
        loop = timeline._loop
        if loop._thread != get_ident() or gpu._lost:
            gpu._check_usable(self)

        # All that can be refused comes first.
        submission: Submission = Submission()
        journey: Journey = Journey()
        submission._waits = submission._signals = journey.waits = journey.signals = ()
        if wait is not _NOTHING:
            submission._waits, journey.waits = self._dependencies(wait, _WAIT_RULE)
        if signal is not _NOTHING:
            submission._signals, journey.signals = self._dependencies(signal, _SIGNAL_RULE)
        if name is None and len(lists) == 1:
            (commands,) = lists
            # A list that has run on this queue needs no second look, unless it calls others.
            known = type(commands) is CommandList and commands._ran_on is self
            if not known or commands._state is not _COMPLETE:
                program = self._checked(commands)
                commands._close(program)
            journey.name = commands._subject.name
        else:
            journey.name = self._close_and_name(lists, name)

        journey.kind = "submission"
        journey.parent = self._subject
        journey.origin = timeline._tasks.get(running_task(loop))
        journey.log = []
        submission._timeline = timeline
        submission._subject = journey
        submission._queue = self
        submission._lists = lists
        submission._sleepers = submission._waiter = None
        frame = _getframe(1)
        if (code := frame.f_code) is not self._submitter:  # else it is known to be the user's
            frame = users_frame(frame)
            code = self._submitter = frame.f_code
        submission._place = code, frame.f_lasti
        submission._submitted = now = loop.ticks
        submission._not_before = now + gpu._latency
        if loop.choices is not None and gpu._latency_spread:
            spread = loop.choices.delay("submit latency", self.name, gpu._latency_spread)
            submission._not_before += spread

        # As in `play`, `_enter` is spelled out for speed.
        cells, watchers = timeline._cells, timeline._watchers
        submission._hash = len(cells)
        submission._state = _QUEUED
        cells += (now, journey, _QUEUED)
        if watchers:
            submission._announce()
        self._pending.append(submission)
        for commands in lists:
            commands._submission = submission
            commands._state = _PENDING
            cells += (now, commands._subject, _PENDING)
            if watchers or commands._sleepers:
                commands._announce()
            if commands._callees:
                for callee, _ in commands._callees:
                    callee._call_submitted(commands)
            else:
                commands._ran_on = self
        if self._task is None:
            self._task = loop.start_device_task(self._serve(), f"queue {self.name}", self._abort)
            self._enter(_WAITING)
        return submission

    def _checked(self, commands: CommandList) -> Program:
        self._gpu._check_owns(commands, CommandList, "submit() takes command lists")
        return commands._checked_for(self._kind)

    def _close_and_name(self, lists: tuple[CommandList, ...], name: str | None) -> str:
        programs = [self._checked(commands) for commands in lists]
        if len(set(lists)) < len(lists):
            raise UsageError("A list is in this submission twice. Submit it again once it has run.")
        if name is None and lists:
            name = f"{lists[0].name} +{len(lists) - 1}"
        name = self._timeline._name("submission", name)
        for commands, program in zip(lists, programs, strict=True):
            commands._close(program)
        return name

    def _dependencies(self, given: Any, rule: str) -> tuple[tuple[Any, ...], tuple[Link, ...]]:
        """Return what `wait=` or `signal=` holds, for the submission and for its journey."""
        found: list[FenceValue | Submission] = []
        links = []
        single = type(given) in (Fence, FenceValue, Submission) or not isinstance(given, Iterable)
        for item in (given,) if single else given:
            if isinstance(item, Fence):
                item = FenceValue(item, 1)
            if isinstance(item, FenceValue):
                self._gpu._check_owns(item.fence, Fence, rule)
                links.append((item.fence._subject, item.value))
            elif isinstance(item, Submission) and rule is _WAIT_RULE:
                self._gpu._check_owns(item._queue, Queue, rule)
                links.append((item._subject, 0))
            else:
                raise InputError(f"{rule}, not {item!r}.")
            found.append(item)
        return tuple(found), tuple(links)

    async def _serve(self) -> None:
        pending, gpu, loop = self._pending, self._gpu, self._timeline._loop
        while pending:
            submission = pending[0]
            if submission._waits or submission._not_before > loop.ticks or gpu._mishaps.active:
                gpu._engine.settle()
                if not await self._admit(submission):
                    pending.popleft()._abort()
                    continue
            self._be(_RUNNING)
            run = Execution()
            run.number = self._number
            run.steps = steps = play(self, run)
            while next(steps, False):
                run.waker = loop.create_future()
                await run.waker
        gpu._engine.settle()
        self._task = None
        self._enter(_IDLE)

    async def _admit(self, submission: Submission) -> bool:
        """Wait until `submission` may start. False: something that it waits for was aborted."""
        await self._sleep_until(submission._not_before, _WAITING)
        for wait in submission._waits:
            if not wait._is_met():
                self._be(_WAITING)
                if submission._state is not SubmissionState.WAITING:
                    submission._enter(SubmissionState.WAITING)
                await wait._wait(None, is_host=False)
                if isinstance(wait, Submission) and not wait._is_met():
                    return False
        for hook in self._gpu._mishaps.before_submission:
            hook(submission)
        while self._stalled_until > self._timeline._loop.ticks:
            await self._sleep_until(self._stalled_until, _STALLED)
        return True

    async def _sleep_until(self, ticks: int, state: QueueState) -> None:
        loop = self._timeline._loop
        if ticks > loop.ticks:
            self._be(state)
            alarm = loop.create_future()
            timer = loop.call_at_tick(ticks, lambda: resolve(alarm), self.name)
            try:
                await alarm
            finally:
                timer.cancel()

    def _be(self, state: QueueState) -> None:
        if self._state is not state:
            self._enter(state)

    def _abort(self, task: asyncio.Task[None]) -> None:
        """Drop all work, because `task` was cancelled or is about to be."""
        if task is self._task:
            self._task = None
            task.cancel()
            while self._pending:
                self._pending.popleft()._abort()
            self._gpu._engine.settle()
            self._enter(_IDLE)

    def _failure(self) -> Exception | None:
        return self._gpu._loss(self)

    def _waiting_for(self) -> Reason | None:
        if not self._pending:
            return None
        more = f", with {len(self._pending) - 1:,} more behind it" * (len(self._pending) > 1)
        return Reason(f"is {self._state} at {self._pending[0]}{more}", [self._pending[0]])
