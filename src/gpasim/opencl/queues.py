"""In-order command queues, each on a compute queue of the GPU."""

from __future__ import annotations

from collections import OrderedDict, deque
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpasim.gpu.queue import Queue
from gpasim.gpu.work import Barrier, Copy, Dispatch
from gpasim.kernel.waits import Reason
from gpasim.opencl.events import Command, CommandType, Event, Wait, checked_wait_list
from gpasim.opencl.kernels import Kernel, Size
from gpasim.opencl.status import ClError, ClStatus, check_usable, loss_of

if TYPE_CHECKING:
    from gpasim.opencl.context import Context

_TYPES = {
    Dispatch: CommandType.NDRANGE_KERNEL,
    Copy: CommandType.COPY_BUFFER,
    Barrier: CommandType.BARRIER,
}


class CommandQueue:
    """Runs commands in order, each after its wait list. Get one from `Context.create_queue`.

    It needs no flush: a command goes to the device as soon as no user event holds it back.
    """

    def __init__(self, context: Context, queue: Queue, on_device: bool) -> None:
        self._context = context
        self._queue = queue
        self._on_device = on_device
        self._held: deque[Command] = deque()
        self._unfinished: OrderedDict[Command, int] = OrderedDict()
        """With the number of commands that were enqueued before each."""
        self._count = 0

    @property
    def name(self) -> str:
        """What timelines and reports call it."""
        return self._queue.name

    @property
    def context(self) -> Context:
        """The context that it belongs to."""
        return self._context

    @property
    def on_device(self) -> bool:
        """Whether it is a queue that kernels feed, to which the host can enqueue nothing."""
        return self._on_device

    @property
    def gpu_queue(self) -> Queue:
        """The GPU's queue that runs its commands, with that queue's state and history."""
        return self._queue

    def launch(
        self, kernel: Kernel, global_size: Size, local_size: Size | None = None, *, wait: Wait = ()
    ) -> Event:
        """Enqueue `kernel` over so many work-items, in groups of `local_size` (64 if None)."""
        self._check_takes_commands()
        if not isinstance(kernel, Kernel):
            problem = f'launch() takes a kernel, such as Kernel("blur"), not {kernel!r}.'
            raise ClError(ClStatus.CL_INVALID_KERNEL, problem)
        return self.enqueue(kernel._dispatch(global_size, local_size), wait=wait)

    def enqueue(self, work: Dispatch | Copy | Barrier, *, wait: Wait = ()) -> Event:
        """Enqueue one piece of the work that a compute queue can run."""
        self._check_takes_commands()
        command_type = next((t for kind, t in _TYPES.items() if isinstance(work, kind)), None)
        if command_type is None:
            problem = f"An OpenCL queue runs a Dispatch, a Copy or a Barrier, not {work!r}."
            raise ClError(ClStatus.CL_INVALID_VALUE, problem)
        waits = self._checked(wait)
        self._context.gpu._model.cost(work)  # work that is too long is refused before its event
        command = self._command(work.label, command_type, waits)
        command._commands.add(work)
        return self._push(command)

    def marker(self, *, wait: Wait = ()) -> Event:
        """Enqueue a command that does nothing, but only after `wait` and all that came before."""
        self._check_takes_commands()
        return self._push(self._command("marker", CommandType.MARKER, self._checked(wait)))

    async def finish(self, *, timeout: float | None = None) -> None:
        """Wait until every command that has been enqueued by now is complete or has failed."""
        self._check_takes_commands()
        gpu, count = self._context.gpu, self._count

        def ready() -> bool:
            return bool(gpu._lost) or next(iter(self._unfinished.values()), count) >= count

        def why() -> Reason:
            return Reason(f"waits for {self} to finish", list(self._unfinished)[:1])

        await self._queue._until(ready, why, timeout)
        if loss := loss_of(gpu, self):
            raise loss

    def __str__(self) -> str:
        return str(self._queue)

    def __repr__(self) -> str:
        return f"<OpenCL {self}: {len(self._unfinished):,} unfinished>"

    def _check_takes_commands(self) -> None:
        if self._on_device:
            problem = f"{self} is an on-device queue. The host needs one without on_device=True."
            raise ClError(ClStatus.CL_INVALID_COMMAND_QUEUE, problem)

    def _checked(self, wait: object) -> list[Event]:
        """Make the last checks that all commands share, and return the wait list."""
        waits = checked_wait_list(wait, self._context)
        check_usable(self._context.gpu, self)
        return waits

    def _command(self, stem: str, command_type: CommandType, waits: Sequence[Event]) -> Command:
        gpu = self._context.gpu
        commands = gpu.command_list(name=gpu._timeline._name(stem, None))
        return Command(self, commands, command_type, waits)

    def _push(self, command: Command) -> Command:
        self._unfinished[command] = self._count
        self._count += 1
        self._held.append(command)
        self._flush()
        return command

    def _flush(self) -> bool:
        """Give the device what no user event holds back, and tell whether there was any."""
        before = len(self._held)
        while self._held and self._held[0]._held_by() is None and not self._context.gpu._lost:
            self._held.popleft()._submit()
        return len(self._held) < before

    def _retire(self, command: Command) -> None:
        del self._unfinished[command]
        self._queue._wake()
