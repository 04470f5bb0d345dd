"""OpenCL contexts with their queues and events, as users hold them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

from gpasim._faces import Face, face_of, impl_of
from gpasim.gpu.device import Gpu, Queue
from gpasim.gpu.work import Barrier, Copy, Dispatch
from gpasim.kernel.source import caller_site
from gpasim.opencl.buffers import Buffer, BufferImpl
from gpasim.opencl.events import CommandType, ContextImpl, EventImpl, EventState, UserEventImpl
from gpasim.opencl.kernels import Kernel, Size, dispatch_of
from gpasim.opencl.queues import CommandEvent, CommandQueueImpl
from gpasim.opencl.status import (
    ClError,
    ClStatus,
    Counted,
    check_usable,
    checked_device,
    checked_number,
)
from gpasim.world.stateful import Job

_TYPES = {
    Dispatch: CommandType.NDRANGE_KERNEL,
    Copy: CommandType.COPY_BUFFER,
    Barrier: CommandType.BARRIER,
}


class Context(Face[ContextImpl]):
    """Makes queues, buffers and user events on one GPU. It needs no closing."""

    def __init__(self, gpu: Gpu, *, name: str | None = None) -> None:
        super().__init__(ContextImpl(checked_device(gpu), name))
        self._impl.face = self

    @property
    def gpu(self) -> Gpu:
        """Its device."""
        return face_of(Gpu, self._impl.device)

    def create_queue(self, *, on_device: bool = False, name: str | None = None) -> CommandQueue:
        """Return an in-order queue, which shares the card with every other queue of the GPU."""
        device = self._impl.device
        check_usable(device, self)
        queue = self.gpu.create_queue("compute", name=device.world.name("opencl", name))
        return CommandQueue(CommandQueueImpl(self._impl, impl_of(queue), bool(on_device)))

    def create_buffer(
        self, size: int, *, allocatable: bool = True, name: str | None = None
    ) -> Buffer:
        """Return a buffer of `size` bytes. If not `allocatable`, its first use finds no memory."""
        size = checked_number("size", size, 1, 2**64 - 1, ClStatus.CL_INVALID_BUFFER_SIZE)
        name = self._impl.device.world.name("buffer", name)
        return Buffer(BufferImpl(name, size, bool(allocatable)))

    def create_user_event(self, *, name: str | None = None) -> UserEvent:
        """Return an event that holds back the commands that wait for it, until the host sets it."""
        return UserEvent(UserEventImpl(self._impl, name))

    def __str__(self) -> str:
        return str(self._impl)

    def __repr__(self) -> str:
        return f"<{self}>"


class Event(Job[EventState, EventImpl]):
    """Awaiting it waits until it is complete, and raises `ClError` if it has failed."""

    @property
    def context(self) -> Context:
        """The context that it belongs to."""
        return face_of(Context, self._impl.context)

    @property
    def command_type(self) -> CommandType:
        """The kind of command."""
        return self._impl.command_type


class UserEvent(Event):
    """An event that the host sets, once. Get one from `Context.create_user_event`."""

    _impl: UserEventImpl

    def complete(self) -> None:
        """Let the commands that wait for it run."""
        self._impl.set(EventState.COMPLETE)

    def fail(self) -> None:
        """Fail it, and with it every command that waits for it."""
        self._impl.set(EventState.FAILED, f"was failed by the host at {caller_site()}")


Wait: TypeAlias = Event | Iterable[Event]


class CommandQueue(Face[CommandQueueImpl]):
    """Runs commands in order, each after its wait list. Get one from `Context.create_queue`.

    It needs no flush: a command goes to the device as soon as no user event holds it back.
    """

    @property
    def name(self) -> str:
        """What timelines and reports call it."""
        return self._impl.gpu_queue.name

    @property
    def context(self) -> Context:
        """The context that it belongs to."""
        return face_of(Context, self._impl.context)

    @property
    def on_device(self) -> bool:
        """Whether it is a queue that kernels feed, to which the host can enqueue nothing."""
        return self._impl.on_device

    @property
    def gpu_queue(self) -> Queue:
        """The GPU's queue that runs its commands, with that queue's state and history."""
        return face_of(Queue, self._impl.gpu_queue)

    def launch(
        self, kernel: Kernel, global_size: Size, local_size: Size | None = None, *, wait: Wait = ()
    ) -> Event:
        """Enqueue `kernel` over so many work-items, in groups of `local_size` (64 if None)."""
        self._impl.check_takes_commands()
        if not isinstance(kernel, Kernel):
            problem = f'launch() takes a kernel, such as Kernel("blur"), not {kernel!r}.'
            raise ClError(ClStatus.CL_INVALID_KERNEL, problem)
        return self.enqueue(dispatch_of(kernel, global_size, local_size), wait=wait)

    def enqueue(self, work: Dispatch | Copy | Barrier, *, wait: Wait = ()) -> Event:
        """Enqueue one piece of the work that a compute queue can run."""
        self._impl.check_takes_commands()
        command_type = next((t for kind, t in _TYPES.items() if isinstance(work, kind)), None)
        if command_type is None:
            problem = f"An OpenCL queue runs a Dispatch, a Copy or a Barrier, not {work!r}."
            raise ClError(ClStatus.CL_INVALID_VALUE, problem)
        waits = checked_wait_list(wait, self._impl)
        cost = self._impl.context.device.model.cost(work)  # may refuse it, so before its event
        command = CommandEvent(self._impl, work.label, command_type, waits)
        command.commands.costs.append(cost)
        return Event(self._impl.push(command))

    def marker(self, *, wait: Wait = ()) -> Event:
        """Enqueue a command that does nothing, but only after `wait` and all that came before."""
        queue = self._impl
        queue.check_takes_commands()
        command = CommandEvent(queue, "marker", CommandType.MARKER, checked_wait_list(wait, queue))
        return Event(queue.push(command))

    async def finish(self, *, timeout: float | None = None) -> None:
        """Wait until every command that has been enqueued by now is complete or has failed."""
        await self._impl.finish(timeout)

    def __str__(self) -> str:
        return str(self._impl)

    def __repr__(self) -> str:
        return f"<OpenCL {self}: {len(self._impl.unfinished):,} unfinished>"


def checked_wait_list(wait: object, queue: CommandQueueImpl) -> list[EventImpl]:
    """Make the last checks that all commands share, and return the events in `wait`."""
    context = queue.context
    invalid = ClStatus.CL_INVALID_EVENT_WAIT_LIST
    if isinstance(wait, Counted):
        items = wait.checked("the wait list", invalid)
        if (items is None) != (wait.length == 0):
            raise ClError(invalid, "A wait list needs both a count and a list, or neither.")
        wait = items
    given = () if wait is None else wait
    events: list[Any] = list(given) if isinstance(given, Iterable) else [given]
    for event in events:
        if not isinstance(event, Event):
            raise ClError(invalid, f"A wait list holds OpenCL events, not {event!r}.")
        if impl_of(event).context is not context:
            raise ClError(
                ClStatus.CL_INVALID_CONTEXT,
                f"{event} belongs to {event.context}, and the queue to {context}. "
                "Await it on the host instead.",
            )
    check_usable(context.device, queue)
    return [impl_of(event) for event in events]
