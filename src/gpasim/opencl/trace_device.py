"""The device's side of a thread trace: what its commands do when they run."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from functools import partial
from typing import Final

import attrs

from gpasim.checks.hazards import HazardLog, Step
from gpasim.gpu.capture.tokens import ThreadTraceResult, Tokens, publish
from gpasim.gpu.capture.trains import Window
from gpasim.gpu.capture.waves import trace_of
from gpasim.gpu.execution.device import Device
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import Subject
from gpasim.opencl.buffers import BufferImpl
from gpasim.opencl.parameters import Parameters, selection_of
from gpasim.opencl.queues import CommandEvent
from gpasim.opencl.status import ClError, ClStatus, loss_of
from gpasim.opencl.trace_states import BEGIN, BIND, END, PAUSE, RESUME, Move, TraceState
from gpasim.world.entity import Entity

Binding = Sequence[tuple[BufferImpl, int]]
"""For each shader engine, its buffer and how many bytes of it the trace may use."""

_SHARING_FIX: Final = (
    "Create a buffer for each shader engine, and for each trace that runs at once."
)


class Recording:
    """What the device saw from one begin to its end. The tokens are made when first read."""

    def __init__(self, trace: DeviceTraceImpl, order: Order) -> None:
        self.binding = trace.binding
        self.windows: list[Window] = []
        self._device = trace.device
        self._subject = trace.owner
        self._parameters = order.parameters
        self._may_wrap = order.may_wrap
        self._result: ThreadTraceResult | None = None

    def result(self) -> ThreadTraceResult:
        """Return the tokens of every engine."""
        if self._result is None:
            card, chosen = self._device.card, self._parameters
            sizes = [size for _, size in self.binding] or [0] * card.shader_engines
            self._result = trace_of(
                card, self.windows, selection_of(chosen), sizes, wraps=chosen.is_wrapped
            )
            self.windows = []
            publish(self._result, self._device.world, self._subject, may_wrap=self._may_wrap)
        return self._result

    def tokens(self, engine: int) -> Tokens:
        """Return the tokens of one engine."""
        return self.result()[engine]


@attrs.define(eq=False)
class Order:
    """One command of a trace, on its way from the host to the device."""

    move: Move
    event: CommandEvent
    step: Step
    parameters: Parameters
    may_wrap: bool
    binding: Binding
    recording: Recording | None = None
    """What an end has left, once it has run."""


class DeviceTraceImpl(Entity[TraceState]):
    """Runs the commands of one trace, in the order in which they reach the device."""

    BUSY = (TraceState.BEGIN,)
    RESTING = (TraceState.PAUSE,)

    def __init__(self, device: Device, owner: Subject, pal_quirks: bool) -> None:
        self.device = device
        self.owner = owner
        self._pal_quirks = pal_quirks
        self.binding: Binding = ()
        self._recording: Recording | None = None
        self.pending: OrderedDict[Order, None] = OrderedDict()
        self._told = TraceState.UNDEFINED
        """Where the commands that have run lead, even those that a quirk ignores."""
        self._overtaking: tuple[Order, Order] | None = None
        """The latest command to run ahead of its turn, and the one that it passed."""
        self._reported = self._freed = False
        subject = Subject("trace on device", owner.name, device.subject)
        super().__init__(device.world, subject, TraceState.UNDEFINED)

    def run(self, order: Order) -> None:
        self._check_order(order)
        move, self._told = order.move, order.move.leads_to
        if self._pal_quirks and move in (PAUSE, RESUME):
            return
        self._stop_watching()
        if move is BIND:
            self._drop_recording()
            self.binding = self._rebound(self.binding, order)
        elif move is BEGIN:
            self._drop_recording()
            self._recording = Recording(self, order)
            self._take_buffers(order)
        elif move is END:
            order.recording = recording = self._recording or Recording(self, order)
            self._drop_recording()
            for engine, (buffer, _) in enumerate(recording.binding):
                buffer.contents = partial(recording.tokens, engine)
        if move in (BEGIN, RESUME) and self._recording is not None:
            probe = self.device.engine.open_probe()
            self._recording.windows.append(Window(self.kernel.ticks, probe))
        self.enter(move.leads_to)

    def _rebound(self, binding: Binding, bind: Order) -> Binding:
        return binding if self._pal_quirks and binding else bind.binding

    def will_write(self, buffer: BufferImpl) -> bool:
        """Tell whether a begin that empties `buffer` is on its way, with nothing to hold it."""
        binding = self.binding
        for order in self.pending:
            if order.move is BIND:
                binding = self._rebound(binding, order)
            elif (
                order.move is BEGIN
                and order.event.submission is not None
                and any(bound is buffer for bound, _ in binding)
            ):
                return True
        return False

    def _take_buffers(self, begin: Order) -> None:
        """Start to write to the buffers, and report the first that has a writer already."""
        shared = None
        for buffer, _ in self.binding:
            if buffer.writer is not None and shared is None:
                shared = buffer, buffer.writer
            buffer.writer = self
        if shared is not None:
            buffer, other = shared
            who = f"two shader engines of {self.owner}" if other is self else f"{other} and {self}"
            message = f"{who} write to {buffer} at once, so each overwrites the other's tokens."
            log = self.world.component(HazardLog)
            log.report("data-race", self.owner, message, begin.step, fix=_SHARING_FIX)

    def _stop_watching(self) -> None:
        if self._recording is not None and self._recording.windows:
            self.device.engine.close_probe(self._recording.windows[-1].probe)

    def _drop_recording(self) -> None:
        self._stop_watching()
        recording, self._recording = self._recording, None
        for buffer, _ in recording.binding if recording else ():
            if buffer.writer is self:
                buffer.writer = None

    def _check_order(self, order: Order) -> None:
        """Report a move that the state machine forbids, if one command passing another made it."""
        oldest = next(iter(self.pending))
        if oldest is not order:
            self._overtaking = order, oldest
        if self._overtaking and self._told not in order.move.allowed_from and not self._reported:
            self._reported = True
            early, late = self._overtaking
            steps = [involved.step for involved in dict.fromkeys([late, early, order])]
            self.world.component(HazardLog).report(
                "trace-order",
                self.owner,
                f"{early.event} on {early.event.queue} ran before {late.event} on "
                f"{late.event.queue}, which was enqueued first. So the {order.move.name} of "
                f"{self.owner} found the device in {self._told}, where it is not allowed. The "
                "runtime checks the state only when a command is enqueued.",
                *steps,
            )

    def retire(self, order: Order, host: TraceState) -> None:
        del self.pending[order]
        if self.device.lost:
            self._drop_recording()
        if not self.pending and self._told is host:  # back in step, so what follows is new
            self._overtaking, self._reported = None, False

    def free(self) -> None:
        """Let go of the buffers, because the trace has been released."""
        self._drop_recording()
        self._freed = True

    def gone(self) -> ClError:
        problem = f"{self.owner} has been released. Retain it for as long as it is needed."
        return ClError(ClStatus.CL_INVALID_OPERATION, problem)

    def terminal_error(self) -> Exception | None:
        return self.gone() if self._freed else loss_of(self.device, self.owner)

    def waiting_for(self) -> Reason | None:
        if not self.pending:
            return Reason("has no command on its way")
        event = next(iter(self.pending)).event
        return Reason(f"waits for {event}", [event])
