"""Events: each enqueued command as a named task, and the ones that the host sets."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from gpasim.gpu.commands import CommandList
from gpasim.gpu.engine import Execution
from gpasim.gpu.submission import Submission
from gpasim.kernel.source import caller_site
from gpasim.kernel.waits import Reason
from gpasim.opencl.status import ClError, ClStatus, Counted, loss_of
from gpasim.timeline.entries import State, Subject
from gpasim.timeline.stateful import Job

if TYPE_CHECKING:
    from gpasim.opencl.context import Context
    from gpasim.opencl.queues import CommandQueue


class EventState(State):
    """OpenCL's execution statuses."""

    QUEUED = enum.auto()
    SUBMITTED = enum.auto()
    """The device has it. It may still wait there for its turn, or for other commands."""
    RUNNING = enum.auto()
    COMPLETE = enum.auto()
    FAILED = enum.auto()
    """An event in its wait list failed, or the device was lost."""


class CommandType(enum.IntEnum):
    """What an event stands for, with OpenCL's numbers."""

    NDRANGE_KERNEL = 0x11F0
    COPY_BUFFER = 0x11F5
    MARKER = 0x11FE
    USER = 0x1204
    BARRIER = 0x1205
    THREAD_TRACE_MEM = 0x4500
    THREAD_TRACE = 0x4501


_QUEUED, _SUBMITTED, _RUNNING, _COMPLETE, _FAILED = EventState


class Event(Job[EventState]):
    """Awaiting it waits until it is complete, and raises `ClError` if it has failed."""

    _BUSY = (_RUNNING,)
    _DONE = (_COMPLETE,)
    _FRESH = _QUEUED
    _FINAL = (_COMPLETE, _FAILED)

    def __init__(
        self, context: Context, subject: Subject, command_type: CommandType, state: EventState
    ) -> None:
        self._context = context
        self._command_type = command_type
        self._site = caller_site()
        self._problem = ""
        self._submission: Submission | None = None
        super().__init__(context.gpu._timeline, subject, state)

    @property
    def context(self) -> Context:
        """The context that it belongs to."""
        return self._context

    @property
    def command_type(self) -> CommandType:
        """The kind of command."""
        return self._command_type

    def _failure(self) -> Exception | None:
        if self._state is _COMPLETE:
            return None
        if self._problem:
            status = ClStatus.CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
            return ClError(status, f"{self} {self._problem}.")
        if (loss := loss_of(self._context.gpu, self)) or self._state is not _FAILED:
            return loss
        return ClError(ClStatus.CL_OUT_OF_RESOURCES, str(self._context.gpu._abort_error(self)))


class UserEvent(Event):
    """An event that the host sets, once. Get one from `Context.create_user_event`."""

    _FRESH = _SUBMITTED

    def complete(self) -> None:
        """Let the commands that wait for it run."""
        self._set(_COMPLETE, "")

    def fail(self) -> None:
        """Fail it, and with it every command that waits for it."""
        self._set(_FAILED, f"was failed by the host at {caller_site()}")

    def _set(self, state: EventState, problem: str) -> None:
        if self._state in self._FINAL:
            raise ClError(ClStatus.CL_INVALID_OPERATION, f"{self} is {self._state} already.")
        self._problem = problem
        self._enter(state)
        self._context._flush()

    def _waiting_for(self) -> Reason | None:
        if self._state in self._FINAL:
            return None
        return Reason("is a user event that nothing has completed", (), self._site)


class Command(Event):
    """The event of a command on a queue, which runs as a command list of its own."""

    def __init__(
        self,
        queue: CommandQueue,
        commands: CommandList,
        command_type: CommandType,
        waits: Sequence[Event],
    ) -> None:
        self._queue = queue
        self._commands = commands
        self._waits = waits
        self._on_over: Callable[[bool], None] | None = None
        """Is told whether the command ran, before anything that waits for it goes on."""
        subject = Subject("event", commands.name, queue._queue._subject)
        super().__init__(queue.context, subject, command_type, _QUEUED)
        commands._passengers.append(self)
        commands._add_marker(self._start)

    def _held_by(self) -> Event | None:
        """Return an event in the wait list of which the device knows nothing."""
        return next((e for e in self._waits if not (e._submission or e._state in e._FINAL)), None)

    def _submit(self) -> None:
        for event in self._waits:
            if event._state is _FAILED:
                # Only the first cause is kept, so that a long chain has short messages.
                cause = event._problem if isinstance(event, Command) else ""
                self._problem = cause or f"did not run, because {event} failed"
                self._finish(_FAILED)
                return
        waits = [event._submission for event in self._waits if event._submission is not None]
        self._submission = self._queue._queue.submit(self._commands, wait=waits or ())
        self._submission._place = self._site  # not the line that completed a user event
        self._enter(_SUBMITTED)

    def _start(self, _: Execution) -> None:
        self._enter(_RUNNING)

    def _list_closing(self) -> None:
        self._commands._add_marker(lambda _: self._finish(_COMPLETE))

    def _list_aborted(self) -> None:
        self._finish(_FAILED)

    def _finish(self, state: EventState) -> None:
        if self._state not in self._FINAL:
            on_over, self._on_over = self._on_over, None
            if on_over is not None:
                on_over(state is _COMPLETE)
            self._waits, self._submission = (), None  # or each would keep all earlier ones alive
            self._enter(state)
            self._queue._retire(self)

    def _waiting_for(self) -> Reason | None:
        if self._state in self._FINAL:
            return None
        for event in self._waits:
            if event._state is not _COMPLETE:
                return Reason(f"has {event} in its wait list", [event], self._site)
        ahead = next(iter(self._queue._unfinished))
        if ahead is not self or self._submission is None:
            return Reason(f"is behind {ahead} on {self._queue}", [ahead], self._site)
        return self._submission._waiting_for()


Wait: TypeAlias = Event | Iterable[Event]


def checked_wait_list(wait: object, context: Context) -> list[Event]:
    """Return the events in a `wait` argument, or raise the status of the first that is wrong."""
    invalid = ClStatus.CL_INVALID_EVENT_WAIT_LIST
    if isinstance(wait, Counted):
        items = wait.checked("the wait list", invalid)
        if (items is None) != (wait.length == 0):
            raise ClError(invalid, "A wait list needs both a count and a list, or neither.")
        wait = items
    if wait is None:
        return []
    events: list[Any] = list(wait) if isinstance(wait, Iterable) else [wait]
    for event in events:
        if not isinstance(event, Event):
            raise ClError(invalid, f"A wait list holds OpenCL events, not {event!r}.")
        if event._context is not context:
            raise ClError(
                ClStatus.CL_INVALID_CONTEXT,
                f"{event} belongs to {event._context}, and the queue to {context}. "
                "Await it on the host instead.",
            )
    return events
