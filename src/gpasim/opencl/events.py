"""Events, and the context in which they can wait for each other."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from gpasim.gpu.execution.device import Device
from gpasim.gpu.execution.queue import SubmissionImpl
from gpasim.kernel.hangs.reasons import Blocker, Reason
from gpasim.kernel.source import caller_site
from gpasim.kernel.subjects import State, Subject
from gpasim.opencl.status import ClError, ClStatus, loss_of
from gpasim.world.entity import JobImpl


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


class ContextQueue(Protocol):
    """What a context needs of its queues."""

    @property
    def unfinished(self) -> Iterable[Blocker]: ...
    def flush(self) -> bool: ...


class ContextImpl:
    """The queues that one user event can hold up."""

    def __init__(self, device: Device, name: str | None) -> None:
        self.face: Any = None
        self.device = device
        self.name = device.world.name("context", name)
        self.queues: list[ContextQueue] = []
        device.kernel.reporters.append(self._unfinished)

    def __str__(self) -> str:
        return f"OpenCL context {self.name!r}"

    def flush(self) -> None:
        """Give the device all that nothing holds back any more."""
        # A command that one queue lets go of can be what another queue waits for.
        while sum([queue.flush() for queue in self.queues]):
            pass

    def _unfinished(self) -> Iterator[Blocker]:
        for queue in self.queues:
            yield from queue.unfinished


class EventImpl(JobImpl[EventState]):
    """What commands and user events share."""

    BUSY = (EventState.RUNNING,)
    DONE = EventState.COMPLETE
    RAN = (EventState.COMPLETE,)
    FRESH = EventState.QUEUED
    FINAL = (EventState.COMPLETE, EventState.FAILED)

    def __init__(
        self, context: ContextImpl, subject: Subject, command_type: CommandType, state: EventState
    ) -> None:
        self.context = context
        self.command_type = command_type
        self.site = caller_site()
        self.problem = ""
        self.submission: SubmissionImpl | None = None
        super().__init__(context.device.world, subject, state)

    def error(self) -> Exception | None:
        if self.state is EventState.COMPLETE:
            return None
        if self.problem:
            status = ClStatus.CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
            return ClError(status, f"{self} {self.problem}.")
        if (loss := loss_of(self.context.device, self)) or self.state is not EventState.FAILED:
            return loss
        return ClError(ClStatus.CL_OUT_OF_RESOURCES, str(self.context.device.abort_error(self)))


class UserEventImpl(EventImpl):
    """An event that the host sets, once."""

    FRESH = EventState.SUBMITTED

    def __init__(self, context: ContextImpl, name: str | None) -> None:
        device = context.device
        subject = Subject("event", device.world.name("user", name), device.subject)
        super().__init__(context, subject, CommandType.USER, EventState.SUBMITTED)

    def set(self, state: EventState, problem: str = "") -> None:
        if self.state in self.FINAL:
            raise ClError(ClStatus.CL_INVALID_OPERATION, f"{self} is {self.state} already.")
        self.problem = problem
        self.enter(state)
        self.context.flush()

    def waiting_for(self) -> Reason | None:
        if self.state in self.FINAL:
            return None
        return Reason("is a user event that nothing has completed", (), self.site)
