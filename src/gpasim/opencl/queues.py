"""In-order command queues, each on a compute queue of the GPU, and their commands."""

from __future__ import annotations

from collections import OrderedDict, deque
from collections.abc import Callable, Sequence

from gpasim.gpu.execution.commands import CommandListImpl
from gpasim.gpu.execution.engine import Execution
from gpasim.gpu.execution.queue import QueueImpl
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import Subject
from gpasim.opencl.events import CommandType, ContextImpl, EventImpl, EventState
from gpasim.opencl.status import ClError, ClStatus, loss_of


class CommandEvent(EventImpl):
    """The event of a command on a queue, which runs as a command list of its own."""

    def __init__(
        self,
        queue: CommandQueueImpl,
        stem: str,
        command_type: CommandType,
        wait_list: Sequence[EventImpl],
    ) -> None:
        device = queue.context.device
        self.queue = queue
        self.commands = commands = CommandListImpl(device, device.world.name(stem))
        self.on_over: Callable[[bool], None] | None = None
        """Is told whether the command ran, before anything that waits for it goes on."""
        self._wait_list = wait_list
        subject = Subject("event", commands.name, queue.gpu_queue.subject)
        super().__init__(queue.context, subject, command_type, EventState.QUEUED)
        commands.observers.append(self)
        commands.add_marker(self._start)

    def held_by(self) -> EventImpl | None:
        """Return an event in the wait list of which the device knows nothing."""
        return next((e for e in self._wait_list if not (e.submission or e.state in e.FINAL)), None)

    def submit(self) -> None:
        for event in self._wait_list:
            if event.state is EventState.FAILED:
                # Only the first cause is kept, so that a long chain has short messages.
                cause = event.problem if isinstance(event, CommandEvent) else ""
                self.problem = cause or f"did not run, because {event} failed"
                self._finish(EventState.FAILED)
                return
        waits = [event.submission for event in self._wait_list if event.submission is not None]
        # The line is that of the enqueue, not that which completed a user event.
        self.submission = self.queue.gpu_queue.submit([self.commands], self.site, waits)
        self.enter(EventState.SUBMITTED)

    def _start(self, _: Execution) -> None:
        self.acquire(self._wait_list)  # also of events that were over before it was submitted
        self.enter(EventState.RUNNING)

    def list_closing(self) -> None:
        self.commands.add_marker(self._end)

    def _end(self, run: Execution) -> None:
        self.show_progress(run.place())
        self._finish(EventState.COMPLETE)

    def list_aborted(self) -> None:
        self._finish(EventState.FAILED)

    def _finish(self, state: EventState) -> None:
        if self.state not in self.FINAL:
            on_over, self.on_over = self.on_over, None
            if on_over is not None:
                on_over(state is EventState.COMPLETE)
            self._wait_list, self.submission = (), None  # or each would keep all earlier ones alive
            self.enter(state)
            self.queue.retire(self)

    def waiting_for(self) -> Reason | None:
        if self.state in self.FINAL:
            return None
        for event in self._wait_list:
            if event.state is not EventState.COMPLETE:
                return Reason(f"has {event} in its wait list", [event], self.site)
        ahead = next(iter(self.queue.unfinished))
        if ahead is not self or self.submission is None:
            return Reason(f"is behind {ahead} on {self.queue}", [ahead], self.site)
        return self.submission.waiting_for()


class CommandQueueImpl:
    """Holds commands back until the device knows of all that they wait for."""

    def __init__(self, context: ContextImpl, gpu_queue: QueueImpl, on_device: bool) -> None:
        self.context = context
        self.gpu_queue = gpu_queue
        self.on_device = on_device
        self.unfinished: OrderedDict[CommandEvent, int] = OrderedDict()
        """With the number of commands that were enqueued before each."""
        self._held: deque[CommandEvent] = deque()
        self._count = 0
        self._last: CommandEvent | None = None
        context.queues.append(self)

    def __str__(self) -> str:
        return str(self.gpu_queue)

    def check_takes_commands(self) -> None:
        if self.on_device:
            problem = f"{self} is an on-device queue. The host needs one without on_device=True."
            raise ClError(ClStatus.CL_INVALID_COMMAND_QUEUE, problem)

    def push(self, command: CommandEvent) -> CommandEvent:
        self.unfinished[command] = self._count
        self._count += 1
        self._last = command
        self._held.append(command)
        self.flush()
        return command

    def flush(self) -> bool:
        """Give the device what no user event holds back, and tell whether there was any."""
        before = len(self._held)
        while self._held and self._held[0].held_by() is None and not self.context.device.lost:
            self._held.popleft().submit()
        return len(self._held) < before

    def retire(self, command: CommandEvent) -> None:
        del self.unfinished[command]
        self.gpu_queue.wake()

    async def finish(self, timeout: float | None) -> None:
        """Wait until every command that has been enqueued by now is complete or has failed."""
        self.check_takes_commands()
        device, count, last = self.context.device, self._count, self._last

        def ready() -> bool:
            return bool(device.lost) or next(iter(self.unfinished.values()), count) >= count

        def why() -> Reason:
            return Reason(f"waits for {self} to finish", list(self.unfinished)[:1])

        await self.gpu_queue.wait_until(ready, why, timeout)
        if loss := loss_of(device, self):
            raise loss
        if last is not None:
            last.observe()
