"""AMD's thread trace, as the host sees it. Each call makes the runtime's checks in its order."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Final, Self

from gpasim.errors import InputError, did_you_mean
from gpasim.gpu.capture.tokens import ThreadTraceResult
from gpasim.gpu.device import Gpu
from gpasim.kernel.waits import Reason, counted
from gpasim.opencl.buffers import Buffer
from gpasim.opencl.events import CommandType, Event, Wait
from gpasim.opencl.parameters import SETTABLE, Parameters
from gpasim.opencl.queues import CommandQueue
from gpasim.opencl.status import ClError, ClStatus, Counted, checked_device, checked_number
from gpasim.opencl.trace_device import Binding, DeviceTrace, Order
from gpasim.opencl.trace_states import BEGIN, BIND, END, PAUSE, RESUME, Move, TraceState
from gpasim.timeline.entries import Subject
from gpasim.timeline.hazards import step_here
from gpasim.timeline.stateful import Stateful

_MOST_BYTES: Final = 2**32 - 1
_INVALID: Final = ClStatus.CL_INVALID_OPERATION
_NEXT: Final = {
    TraceState.UNDEFINED: "Bind its buffers first",
    TraceState.MEMORY_BOUND: "Begin it first",
    TraceState.BEGIN: "It can be paused or ended",
    TraceState.PAUSE: "It can be resumed or ended",
    TraceState.END: "Begin it again first",
}


class ThreadTrace(Stateful[TraceState]):
    """Records what the shader engines of one GPU do, whichever queue the work came from.

    Its state changes when a command is enqueued, and that of `device` when the command runs.
    With `pal_quirks`, as on AMD's PAL back end, pause and resume do nothing on the device and a
    second bind keeps the first buffers. As a `with` block it releases itself.
    """

    _BUSY = (TraceState.BEGIN,)
    _RESTING = (TraceState.PAUSE,)

    def __init__(self, gpu: Gpu, *, pal_quirks: bool = False, name: str | None = None) -> None:
        self._gpu = checked_device(gpu)
        self._parameters = Parameters()
        self._references = 1
        self._ends: list[Order] | None = None
        """The end of the latest begin, once it has been enqueued. Each begin has its own list."""
        subject = Subject("trace", gpu._timeline._name("trace", name), gpu._subject)
        super().__init__(gpu._timeline, subject, TraceState.UNDEFINED)
        self._device = DeviceTrace(gpu, subject, bool(pal_quirks))

    @property
    def device(self) -> DeviceTrace:
        """The state and the history on the device."""
        return self._device

    @property
    def shader_engines(self) -> int:
        """How many buffers a bind needs."""
        return self._gpu.card.shader_engines

    @property
    def buffer_sizes(self) -> tuple[int, ...]:
        """The bytes in each engine's buffer. CL_INVALID_OPERATION until a bind has run."""
        self._check_exists()
        if not self._device._binding:
            raise ClError(_INVALID, f"No bind of {self} has run yet. Await its event first.")
        return tuple(size for _, size in self._device._binding)

    @property
    def parameters(self) -> Parameters:
        """What the next begin will take."""
        return self._parameters

    def set(self, **parameters: int) -> None:
        """Set parameters by name, or none if one fails. Any value of `is_wrapped` turns it on."""
        self._check_exists()
        changed = self._parameters
        for name, value in parameters.items():
            if name not in SETTABLE:
                hint = did_you_mean(name, SETTABLE) or f" They are {', '.join(SETTABLE)}."
                raise InputError(f"A trace has no parameter {name!r} to set.{hint}")
            changed = changed._with(name, value)
        self._parameters = changed

    # Commands

    def bind(
        self,
        queue: CommandQueue,
        buffers: Iterable[Buffer],
        size: int | None = None,
        *,
        wait: Wait = (),
    ) -> Event:
        """Give each shader engine a buffer, of which it uses at most `size` bytes."""
        return self._bind(queue, buffers, _MOST_BYTES if size is None else size, wait)

    def _bind(self, queue: CommandQueue, buffers: object, size: int, wait: object) -> Event:
        checked_handles(queue, self)
        binding = self._checked_binding(buffers, size)
        waits = self._checked_route(queue, wait)
        self._enter(BIND.leads_to)  # the runtime does so before it looks for the memory
        for buffer, _ in binding:
            if not buffer._allocated and (
                not buffer._allocatable
                or self._gpu._mishaps.fails_allocation(self._subject, str(buffer))
            ):
                problem = f"There is no memory for {buffer}, so {self} has to be bound again."
                raise ClError(ClStatus.CL_OUT_OF_RESOURCES, problem)
            buffer._allocated = True
        return self._send(queue, BIND, waits, binding)

    def begin(self, queue: CommandQueue, *, wait: Wait = ()) -> Event:
        """Start to trace into emptied buffers, with the parameters as they are now."""
        return self._enqueue(queue, BEGIN, wait)

    def pause(self, queue: CommandQueue, *, wait: Wait = ()) -> Event:
        """Leave out the work that runs from here to the resume."""
        return self._enqueue(queue, PAUSE, wait)

    def resume(self, queue: CommandQueue, *, wait: Wait = ()) -> Event:
        """Go on tracing after a pause."""
        return self._enqueue(queue, RESUME, wait)

    def end(self, queue: CommandQueue, *, wait: Wait = ()) -> Event:
        """Stop tracing. The tokens can be read once this has run."""
        return self._enqueue(queue, END, wait)

    def _enqueue(self, queue: CommandQueue, move: Move | None, wait: object) -> Event:
        checked_handles(queue, self)
        waits = self._checked_route(queue, wait)
        if move is None:  # the runtime takes the command that it did not make for a failed `new`
            raise ClError(ClStatus.CL_OUT_OF_HOST_MEMORY, "The commands are numbered 0 to 3.")
        if self._state not in move.allowed_from:
            problem = f"{self} cannot {move.name}: it is in {self._state}. {_NEXT[self._state]}."
            raise ClError(_INVALID, problem)
        self._enter(move.leads_to)
        return self._send(queue, move, waits, ())

    def _send(self, queue: CommandQueue, move: Move, waits: list[Event], binding: Binding) -> Event:
        kind = CommandType.THREAD_TRACE_MEM if move is BIND else CommandType.THREAD_TRACE
        event = queue._command(f"{self.name} {move.name}", kind, waits)
        step = step_here(self._timeline._loop, f"enqueued the {move.name} of {self} on {queue}")
        order = Order(move, event, step, self._parameters, binding)
        self._device._pending[order] = None
        event._on_over = partial(self._command_over, order)
        if move is BEGIN:
            self._ends = []
        elif move is END and self._ends is not None:
            self._ends.append(order)
        return queue._push(event)

    def _command_over(self, order: Order, ran: bool) -> None:
        if ran:
            self._device._run(order)
        self._device._retire(order, self._state)
        self._free_if_unused()

    # Results

    def read(self) -> ThreadTraceResult:
        """Return the tokens since the latest begin. CL_INVALID_OPERATION until its end has run."""
        return self._result_of(self._checked_ends())

    async def wait_result(self, *, timeout: float | None = None) -> ThreadTraceResult:
        """Wait until the end of the latest begin has run, and return the tokens."""
        ends = self._checked_ends()

        def ready() -> bool:
            if ends:
                return ends[0] not in self._device._pending or bool(self._gpu._lost)
            return self._state not in END.allowed_from or self._dead_end() is not None

        def why() -> Reason:
            if ends:
                return Reason(f"waits for the result of {self}", [ends[0].event])
            return Reason(f"waits for the result of {self}, whose end has not been enqueued")

        await self._until(ready, why, timeout)
        return self._result_of(ends)

    def _checked_ends(self) -> list[Order]:
        self._check_exists()
        if self._ends is None:
            raise ClError(_INVALID, f"{self} has never begun, so it has no result.")
        return self._ends

    def _result_of(self, ends: list[Order]) -> ThreadTraceResult:
        if ends and ends[0].recording is not None:
            return ends[0].recording.result()
        if ends:
            early = f"The end of {self} has not run yet. Await it, or wait_result()."
            raise ends[0].event._failure() or ClError(_INVALID, early)
        fate = "End it first" if self._state in END.allowed_from else "A bind came before its end"
        raise self._dead_end() or ClError(_INVALID, f"{self} has no result. {fate}.")

    # References

    @property
    def reference_count(self) -> int:
        """The application's references, and one for each command that has yet to run."""
        return self._references + len(self._device._pending)

    def retain(self) -> None:
        """Add a reference."""
        self._check_exists()
        self._references += 1

    def release(self) -> None:
        """Drop a reference. With the last one, once its commands have run, the trace is gone."""
        if not self._references:
            raise ClError(_INVALID, f"{self} has been released more often than it was retained.")
        self._references -= 1
        self._free_if_unused()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self._references:
            self.release()

    def _free_if_unused(self) -> None:
        if not self.reference_count:
            self._device._drop_recording()
            self._device._freed = True
            self._mark("call", "freed")
            self._device._wake()
        self._wake()

    # Checks

    def _check_exists(self) -> None:
        if not self.reference_count:
            raise self._device._gone()

    def _dead_end(self) -> Exception | None:
        return self._device._dead_end()

    def _checked_binding(self, buffers: object, size: int) -> Binding:
        if isinstance(buffers, Counted):
            buffers = buffers.checked("the buffers", ClStatus.CL_INVALID_VALUE)
        if not isinstance(buffers, Iterable):
            problem = f"A bind takes a list with a buffer for each shader engine, not {buffers!r}."
            raise ClError(ClStatus.CL_INVALID_VALUE, problem)
        most = checked_number("size", size, 1, _MOST_BYTES)
        given = list(buffers)
        if len(given) != self.shader_engines:
            raise ClError(
                _INVALID,
                f"{self._gpu.name} has {counted(self.shader_engines, 'shader engine')}, so a bind "
                f"takes as many buffers, not {len(given)}.",
            )
        for buffer in given:
            if not isinstance(buffer, Buffer):
                problem = f"A bind takes buffers from context.create_buffer(), not {buffer!r}."
                raise ClError(ClStatus.CL_INVALID_MEM_OBJECT, problem)
        return [(buffer, min(buffer.size, most)) for buffer in given]

    def _checked_route(self, queue: CommandQueue, wait: object) -> list[Event]:
        queue._check_takes_commands()
        if queue.context.gpu is not self._gpu:
            raise ClError(
                ClStatus.CL_INVALID_DEVICE,
                f"{queue} is on {queue.context.gpu.name}, and {self} on {self._gpu.name}.",
            )
        return queue._checked(wait)


def checked_trace(trace: object) -> ThreadTrace:
    """Return the living trace that a handle stands for."""
    if not isinstance(trace, ThreadTrace):
        raise ClError(_INVALID, f"This call takes a ThreadTrace, not {trace!r}.")
    trace._check_exists()
    return trace


def checked_handles(queue: object, trace: object) -> tuple[CommandQueue, ThreadTrace]:
    """Make the first two checks of every command."""
    if not isinstance(queue, CommandQueue):
        problem = f"A command goes on a queue from context.create_queue(), not on {queue!r}."
        raise ClError(ClStatus.CL_INVALID_COMMAND_QUEUE, problem)
    return queue, checked_trace(trace)
