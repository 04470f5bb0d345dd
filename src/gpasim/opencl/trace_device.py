"""The device's side of a thread trace: what its commands do when they run."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from functools import partial

import attrs

from gpasim.gpu.capture.tokens import ThreadTraceResult, Tokens
from gpasim.gpu.capture.trains import Window
from gpasim.gpu.capture.waves import trace_of
from gpasim.gpu.device import Gpu
from gpasim.kernel.waits import Reason
from gpasim.opencl.buffers import Buffer
from gpasim.opencl.events import Command
from gpasim.opencl.parameters import Parameters
from gpasim.opencl.status import ClError, ClStatus, loss_of
from gpasim.opencl.trace_states import BEGIN, BIND, END, PAUSE, RESUME, Move, TraceState
from gpasim.timeline.entries import Subject
from gpasim.timeline.hazards import HazardLog, Step
from gpasim.timeline.stateful import Stateful

Binding = Sequence[tuple[Buffer, int]]
"""For each shader engine, its buffer and how many bytes of it the trace may use."""


class Recording:
    """What the device saw from one begin to its end. The tokens are made when first read."""

    def __init__(self, device: DeviceTrace, parameters: Parameters) -> None:
        self.binding = device._binding
        self.windows: list[Window] = []
        self._gpu = device._gpu
        self._owner = device._owner
        self._parameters = parameters
        self._result: ThreadTraceResult | None = None

    def result(self) -> ThreadTraceResult:
        """Return the tokens of every engine."""
        if self._result is None:
            card, chosen = self._gpu.card, self._parameters
            sizes = [size for _, size in self.binding] or [0] * card.shader_engines
            self._result = trace_of(
                card, self.windows, chosen._selection(), sizes, wraps=chosen.is_wrapped
            )
            self.windows = []
            self._result._publish(self._gpu._timeline, self._owner)
        return self._result

    def tokens(self, engine: int) -> Tokens:
        """Return the tokens of one engine."""
        return self.result()[engine]


@attrs.define(eq=False)
class Order:
    """One command of a trace, on its way from the host to the device."""

    move: Move
    event: Command
    step: Step
    parameters: Parameters
    binding: Binding
    recording: Recording | None = None
    """What an end has left, once it has run."""


class DeviceTrace(Stateful[TraceState]):
    """`trace.device`: its state changes when a command runs, so it can be behind the host's."""

    _BUSY = (TraceState.BEGIN,)
    _RESTING = (TraceState.PAUSE,)

    def __init__(self, gpu: Gpu, owner: Subject, pal_quirks: bool) -> None:
        self._gpu = gpu
        self._owner = owner
        self._pal_quirks = pal_quirks
        self._binding: Binding = ()
        self._recording: Recording | None = None
        self._pending: OrderedDict[Order, None] = OrderedDict()
        self._told = TraceState.UNDEFINED
        """Where the commands that have run lead, even those that a quirk ignores."""
        self._overtaking: tuple[Order, Order] | None = None
        """The latest command to run ahead of its turn, and the one that it passed."""
        self._reported = self._freed = False
        subject = Subject("trace on device", owner.name, gpu._subject)
        super().__init__(gpu._timeline, subject, TraceState.UNDEFINED)

    def _run(self, order: Order) -> None:
        self._check_order(order)
        move, self._told = order.move, order.move.leads_to
        if self._pal_quirks and move in (PAUSE, RESUME):
            return
        self._stop_watching()
        if move is BIND:
            self._drop_recording()
            if not (self._pal_quirks and self._binding):
                self._binding = order.binding
        elif move is BEGIN:
            self._drop_recording()
            self._recording = Recording(self, order.parameters)
            for buffer, _ in self._binding:
                buffer._writer = self
        elif move is END:
            order.recording = recording = self._recording or Recording(self, order.parameters)
            self._drop_recording()
            for engine, (buffer, _) in enumerate(recording.binding):
                buffer._contents = partial(recording.tokens, engine)
        if move in (BEGIN, RESUME) and self._recording is not None:
            probe = self._gpu._engine.open_probe()
            self._recording.windows.append(Window(self._timeline._loop.ticks, probe))
        self._enter(move.leads_to)

    def _stop_watching(self) -> None:
        if self._recording is not None and self._recording.windows:
            self._gpu._engine.close_probe(self._recording.windows[-1].probe)

    def _drop_recording(self) -> None:
        self._stop_watching()
        recording, self._recording = self._recording, None
        for buffer, _ in recording.binding if recording else ():
            if buffer._writer is self:
                buffer._writer = None

    def _check_order(self, order: Order) -> None:
        """Report a move that the state machine forbids, if one command passing another made it."""
        oldest = next(iter(self._pending))
        if oldest is not order:
            self._overtaking = order, oldest
        if self._overtaking and self._told not in order.move.allowed_from and not self._reported:
            self._reported = True
            early, late = self._overtaking
            steps = [involved.step for involved in dict.fromkeys([late, early, order])]
            self._timeline._loop.part(HazardLog).report(
                "trace-order",
                self._owner,
                f"{early.event} on {early.event._queue} ran before {late.event} on "
                f"{late.event._queue}, which was enqueued first. So the {order.move.name} of "
                f"{self._owner} found the device in {self._told}, where it is not allowed. The "
                "runtime checks the state only when a command is enqueued.",
                *steps,
            )

    def _retire(self, order: Order, host: TraceState) -> None:
        del self._pending[order]
        if self._gpu._lost:
            self._drop_recording()
        if not self._pending and self._told is host:  # back in step, so what follows is new
            self._overtaking, self._reported = None, False

    def _gone(self) -> ClError:
        problem = f"{self._owner} has been released. Retain it for as long as it is needed."
        return ClError(ClStatus.CL_INVALID_OPERATION, problem)

    def _dead_end(self) -> Exception | None:
        return self._gone() if self._freed else loss_of(self._gpu, self._owner)

    def _waiting_for(self) -> Reason | None:
        if not self._pending:
            return Reason("has no command on its way")
        event = next(iter(self._pending)).event
        return Reason(f"waits for {event}", [event])
