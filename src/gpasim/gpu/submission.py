"""One call of `Queue.submit`, as a task on the GPU."""

from __future__ import annotations

import asyncio
import enum
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from gpasim.gpu.commands import CommandList
from gpasim.gpu.fence import FenceValue
from gpasim.kernel.source import Place, Site, site_at
from gpasim.kernel.units import TICKS_PER_SECOND, format_ticks
from gpasim.kernel.waits import Reason, listing
from gpasim.timeline.entries import State
from gpasim.timeline.hazards import Step
from gpasim.timeline.journey import Journey
from gpasim.timeline.stateful import Job

if TYPE_CHECKING:
    from gpasim.gpu.queue import Queue


class SubmissionState(State):
    """How far a submission has got."""

    QUEUED = enum.auto()
    WAITING = enum.auto()
    """First in its queue, and held by something in its `wait`."""
    RUNNING = enum.auto()
    COMPLETE = enum.auto()
    ABORTED = enum.auto()
    """The device was lost, or the run ended, first."""


_QUEUED, _WAITING, _RUNNING, _COMPLETE, _ABORTED = SubmissionState


class Submission(Job[SubmissionState]):
    """Lists on their way through a queue. Awaiting it waits until they have all run."""

    __slots__ = (
        "_lists",
        "_not_before",
        "_place",
        "_queue",
        "_signals",
        "_submitted",
        "_waiter",
        "_waits",
    )

    __init__ = object.__init__  # `Queue.submit` fills the fields in, which is quicker

    _subject: Journey
    _queue: Queue
    _lists: tuple[CommandList, ...]
    _waits: tuple[FenceValue | Submission, ...]
    _signals: tuple[FenceValue, ...]
    _place: Place | Site
    _submitted: int
    _not_before: int
    """When it has got through the driver."""
    _waiter: asyncio.Future[None] | None

    _BUSY = (_RUNNING,)
    _DONE = (_COMPLETE,)
    _FRESH = _QUEUED
    _FINAL = (_COMPLETE, _ABORTED)

    def __await__(self) -> Generator[Any, None, None]:
        # The commonest wait of all is by one task, on the plain schedule, so it has a short cut.
        loop = self._timeline._loop
        if self._state is _QUEUED and not (self._waiter or self._sleepers or loop._perturbed):
            self._waiter = waiter = loop.create_future()
            return waiter.__await__()
        return super().__await__()

    @property
    def queue(self) -> Queue:
        """The queue that it was submitted to."""
        return self._queue

    @property
    def _site(self) -> Site:
        return self._place if isinstance(self._place, Site) else site_at(self._place)

    def _abort(self) -> None:
        engine = self._queue._gpu._engine
        for run in [run for run in engine.running if run.submission is self]:
            engine.drop(run)
        for commands in self._lists:
            if commands._submission is self:
                commands._submission = None
                commands._abort()
        self._lists = self._waits = ()
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_exception(self._queue._gpu._abort_error(self))
        self._enter(_ABORTED)

    def _bare_future(self) -> asyncio.Future[None] | None:
        return self._waiter

    def _is_met(self) -> bool:
        return self._state is _COMPLETE

    async def _wait(self, timeout: float | None, *, is_host: bool) -> None:
        await self._until(self._is_over, self._why_unfinished, timeout, is_host=is_host)

    def _failure(self) -> Exception | None:
        return self._queue._gpu._abort_error(self) if self._state is _ABORTED else None

    def _step(self, what: str) -> Step:
        """Return the call of `submit` as a step of a hazard."""
        origin = self._subject.origin
        self._timeline._refresh_names()
        task = origin.name if origin else "a callback"
        return Step(what, self._submitted / TICKS_PER_SECOND, task, self._site)

    def _waiting_for(self) -> Reason | None:
        if self._state in self._FINAL:
            return None
        return self._obstacle()._replace(site=self._site)

    def _obstacle(self) -> Reason:
        queue = self._queue
        if queue._pending[0] is not self:
            return Reason(f"is behind {queue._pending[0]} on {queue}", [queue._pending[0]])
        if self._state is _WAITING:
            for wait in self._waits:
                if not wait._is_met():
                    return wait._why_unfinished()
        engine = queue._gpu._engine
        if engine.hung:
            return Reason(f"is on {queue}, and the GPU has hung")
        if queue._stalled_until > self._timeline._loop.ticks:
            return Reason(f"is on {queue}, stalled until {format_ticks(queue._stalled_until)}")
        for run in engine.running:
            if run.submission is self:
                done, whole = engine.virtual() - run.origin, run.offsets[-1]
                others = [str(r.submission.queue) for r in engine.running if r is not run]
                return Reason(
                    f"is still running on {queue}: {run.subject} has done {format_ticks(done)} "
                    f"of its {format_ticks(whole)} of work"
                    + (f", slowed by {listing(others)}" if others else "")
                )
        return Reason(f"is on its way to {queue}")
