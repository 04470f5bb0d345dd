"""The host's side of a thread trace. Each call makes the runtime's checks in its order."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Final

from gpasim._faces import impl_of
from gpasim._words import counted
from gpasim.checks.hazards import step_here
from gpasim.errors import InputError, did_you_mean
from gpasim.gpu.capture.tokens import ThreadTraceResult
from gpasim.gpu.execution.device import Device
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import Subject
from gpasim.opencl.buffers import Buffer
from gpasim.opencl.context import checked_wait_list
from gpasim.opencl.events import CommandType, EventImpl
from gpasim.opencl.parameters import SETTABLE, Parameters, with_value
from gpasim.opencl.queues import CommandEvent, CommandQueueImpl
from gpasim.opencl.status import ClError, ClStatus, Counted, checked_number
from gpasim.opencl.trace_device import Binding, DeviceTraceImpl, Order
from gpasim.opencl.trace_states import BEGIN, BIND, END, Move, TraceState
from gpasim.world.entity import Entity

MOST_BYTES: Final = 2**32 - 1
_INVALID: Final = ClStatus.CL_INVALID_OPERATION
_NEXT: Final = {
    TraceState.UNDEFINED: "Bind its buffers first",
    TraceState.MEMORY_BOUND: "Begin it first",
    TraceState.BEGIN: "It can be paused or ended",
    TraceState.PAUSE: "It can be resumed or ended",
    TraceState.END: "Begin it again first",
}


class ThreadTraceImpl(Entity[TraceState]):
    """Checks and enqueues the commands of one trace. `ThreadTrace` says what each call does."""

    BUSY = (TraceState.BEGIN,)
    RESTING = (TraceState.PAUSE,)

    def __init__(self, device: Device, pal_quirks: bool, name: str | None) -> None:
        self.device = device
        self.parameters = Parameters()
        self._may_wrap = False
        """Whether the program means the buffers to wrap. The runtime ignores the value."""
        self.references = 1
        self._ends: list[Order] | None = None
        """The end of the latest begin, once it has been enqueued. Each begin has its own list."""
        subject = Subject("trace", device.world.name("trace", name), device.subject)
        super().__init__(device.world, subject, TraceState.UNDEFINED)
        self.on_device = DeviceTraceImpl(device, subject, pal_quirks)

    def buffer_sizes(self) -> tuple[int, ...]:
        self.check_exists()
        if not self.on_device.binding:
            raise ClError(_INVALID, f"No bind of {self} has run yet. Await its event first.")
        return tuple(size for _, size in self.on_device.binding)

    def set(self, parameters: Mapping[str, int]) -> None:
        self.check_exists()
        changed = self.parameters
        for name, value in parameters.items():
            if name not in SETTABLE:
                hint = did_you_mean(name, SETTABLE) or f" They are {', '.join(SETTABLE)}."
                raise InputError(f"A trace has no parameter {name!r} to set.{hint}")
            changed = with_value(changed, name, value)
        self.parameters = changed
        self._may_wrap = bool(parameters.get("is_wrapped", self._may_wrap))

    # Commands

    def bind(
        self, queue: CommandQueueImpl, buffers: object, size: int, wait: object
    ) -> CommandEvent:
        binding = self._checked_binding(buffers, size)
        waits = self._checked_route(queue, wait)
        self.enter(BIND.leads_to)  # the runtime does so before it looks for the memory
        for buffer, _ in binding:
            if not buffer.allocated and (
                not buffer.allocatable
                or self.world.hooks.fails_allocation(self.subject, str(buffer))
            ):
                problem = f"There is no memory for {buffer}, so {self} has to be bound again."
                raise ClError(ClStatus.CL_OUT_OF_RESOURCES, problem)
            buffer.allocated = True
            buffer.traces[self.on_device] = None
        return self._send(queue, BIND, waits, binding)

    def enqueue(self, queue: CommandQueueImpl, move: Move | None, wait: object) -> CommandEvent:
        waits = self._checked_route(queue, wait)
        if move is None:  # the runtime takes the command that it did not make for a failed `new`
            raise ClError(ClStatus.CL_OUT_OF_HOST_MEMORY, "The commands are numbered 0 to 3.")
        if self.state not in move.allowed_from:
            problem = f"{self} cannot {move.name}: it is in {self.state}. {_NEXT[self.state]}."
            raise ClError(_INVALID, problem)
        self.enter(move.leads_to)
        return self._send(queue, move, waits, ())

    def _send(
        self, queue: CommandQueueImpl, move: Move, waits: list[EventImpl], binding: Binding
    ) -> CommandEvent:
        kind = CommandType.THREAD_TRACE_MEM if move is BIND else CommandType.THREAD_TRACE
        event = CommandEvent(queue, f"{self.name} {move.name}", kind, waits)
        step = step_here(self.world, f"enqueued the {move.name} of {self} on {queue}")
        order = Order(move, event, step, self.parameters, self._may_wrap, binding)
        self.on_device.pending[order] = None
        event.on_over = partial(self._command_over, order)
        if move is BEGIN:
            self._ends = []
        elif move is END and self._ends is not None:
            self._ends.append(order)
        return queue.push(event)

    def _command_over(self, order: Order, ran: bool) -> None:
        if ran:
            self.on_device.run(order)
        self.on_device.retire(order, self.state)
        self._free_if_unused()

    # Results

    def read(self) -> ThreadTraceResult:
        return self._result_of(self._checked_ends())

    async def wait_result(self, timeout: float | None) -> ThreadTraceResult:
        ends = self._checked_ends()

        def ready() -> bool:
            if ends:
                return ends[0] not in self.on_device.pending or bool(self.device.lost)
            return self.state not in END.allowed_from or self.terminal_error() is not None

        def why() -> Reason:
            if ends:
                return Reason(f"waits for the result of {self}", [ends[0].event])
            return Reason(f"waits for the result of {self}, whose end has not been enqueued")

        await self.wait_until(ready, why, timeout)
        return self._result_of(ends)

    def _checked_ends(self) -> list[Order]:
        self.check_exists()
        if self._ends is None:
            raise ClError(_INVALID, f"{self} has never begun, so it has no result.")
        return self._ends

    def _result_of(self, ends: list[Order]) -> ThreadTraceResult:
        if ends and ends[0].recording is not None:
            return ends[0].recording.result()
        if ends:
            early = f"The end of {self} has not run yet. Await it, or wait_result()."
            raise ends[0].event.error() or ClError(_INVALID, early)
        fate = "End it first" if self.state in END.allowed_from else "A bind came before its end"
        raise self.terminal_error() or ClError(_INVALID, f"{self} has no result. {fate}.")

    # References

    def reference_count(self) -> int:
        return self.references + len(self.on_device.pending)

    def retain(self) -> None:
        self.check_exists()
        self.references += 1

    def release(self) -> None:
        if not self.references:
            raise ClError(_INVALID, f"{self} has been released more often than it was retained.")
        self.references -= 1
        self._free_if_unused()

    def _free_if_unused(self) -> None:
        if not self.reference_count():
            self.on_device.free()
            self.mark("call", "freed")
            self.on_device.wake()
        self.wake()

    # Checks

    def check_exists(self) -> None:
        if not self.reference_count():
            raise self.on_device.gone()

    def terminal_error(self) -> Exception | None:
        return self.on_device.terminal_error()

    def _checked_binding(self, buffers: object, size: int) -> Binding:
        if isinstance(buffers, Counted):
            buffers = buffers.checked("the buffers", ClStatus.CL_INVALID_VALUE)
        if not isinstance(buffers, Iterable):
            problem = f"A bind takes a list with a buffer for each shader engine, not {buffers!r}."
            raise ClError(ClStatus.CL_INVALID_VALUE, problem)
        most = checked_number("size", size, 1, MOST_BYTES)
        given, engines = list(buffers), self.device.card.shader_engines
        if len(given) != engines:
            raise ClError(
                _INVALID,
                f"{self.device.name} has {counted(engines, 'shader engine')}, so a bind "
                f"takes as many buffers, not {len(given)}.",
            )
        for buffer in given:
            if not isinstance(buffer, Buffer):
                problem = f"A bind takes buffers from context.create_buffer(), not {buffer!r}."
                raise ClError(ClStatus.CL_INVALID_MEM_OBJECT, problem)
        return [(impl_of(buffer), min(buffer.size, most)) for buffer in given]

    def _checked_route(self, queue: CommandQueueImpl, wait: object) -> list[EventImpl]:
        queue.check_takes_commands()
        if queue.context.device is not self.device:
            raise ClError(
                ClStatus.CL_INVALID_DEVICE,
                f"{queue} is on {queue.context.device.name}, and {self} on {self.device.name}.",
            )
        return checked_wait_list(wait, queue)
