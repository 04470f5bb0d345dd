"""Sessions that stream counters (SPM), trace shader threads (SQTT), or do both."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Final, TypeVar

from gpasim.counters.catalogue import Catalogue, Counter, Plan, counters_for
from gpasim.errors import GpaError, Status
from gpasim.gpa.capture_job import Capture, CapturePass, CaptureState
from gpasim.gpa.capture_results import (
    StreamingResult,
    ThreadTraceResult,
    interval_bytes,
    read_stream,
)
from gpasim.gpa.capture_settings import WITH_SPM, WITH_SQTT, Setting, as_invalid_parameter
from gpasim.gpa.passes import SessionPass
from gpasim.gpa.sample_type import SampleType
from gpasim.gpa.session import RESULT_TIMEOUT, Session, SessionState
from gpasim.gpu.capture.tokens import Token
from gpasim.gpu.capture.trains import Selection, Window
from gpasim.gpu.capture.waves import trace_of
from gpasim.gpu.commands import CommandList
from gpasim.kernel.units import TICKS_PER_SECOND, to_ticks
from gpasim.kernel.waits import counted

if TYPE_CHECKING:
    from gpasim.gpa.context import Context

R = TypeVar("R", StreamingResult, ThreadTraceResult)

_MIB: Final = 2**20
_FASTEST: Final = 2.5e9  # the engine clock for which the real library sizes its memory
_UINT32, _UINT64 = 2**32 - 1, 2**64 - 1


class CaptureSession(Session):
    """What `Context.create_session` returns: a session, with the calls for SPM and SQTT.

    Those that do not fit its sample type give INCOMPATIBLE_SAMPLE_TYPES.
    """

    spm_interval = Setting(WITH_SPM, 4096, 32, 65504)
    """The engine cycles from one sample of the counters to the next."""
    spm_memory_limit = Setting(WITH_SPM, 16 * _MIB, 0, _UINT64)
    """The bytes for the series, which end when these run out."""
    sqtt_memory_limit = Setting(WITH_SQTT, 80 * _MIB, 0, _UINT64)
    """The bytes for the trace, shared equally by the shader engines."""
    sqtt_instruction_mask = Setting(WITH_SQTT, 0, 0, _UINT32)
    """0 for no instruction tokens. Any other value, such as 0x7FFFFFFF, is for all."""
    sqtt_compute_unit = Setting(WITH_SQTT, 0, 0, _UINT32)
    """The compute unit, in each engine's first shader array, whose instructions are traced."""

    def __init__(self, context: Context, sample_type: SampleType, name: str) -> None:
        self._settings: dict[str, int] = {}
        self._spm: Capture[StreamingResult] | None = None
        self._sqtt: Capture[ThreadTraceResult] | None = None
        self._captures: list[Capture[Any]] = []
        """The latest capture of each kind, and earlier ones that have yet to run."""
        super().__init__(context, sample_type, name)

    @property
    def spm_duration(self) -> float:
        """If not 0, memory is set aside for this many seconds, in place of `spm_memory_limit`."""
        self._check_type("spm_duration", *WITH_SPM)
        return self._settings.get("spm_duration", 0) / TICKS_PER_SECOND

    @spm_duration.setter
    def spm_duration(self, seconds: float) -> None:
        self._check_type("spm_duration", *WITH_SPM)
        with as_invalid_parameter():
            self._settings["spm_duration"] = to_ticks(seconds, "spm_duration")

    # Counters

    @property
    def counters(self) -> Catalogue:
        """The counters that it can enable: for a session that streams, the streaming ones."""
        context = self._context
        if self._sample_type not in WITH_SPM:
            return context.counters
        return counters_for(context.card, context.api, streaming=True, **context._listing)

    def enable(self, *names: str | int | Counter) -> None:
        """Enable counters by name, in any case, or by index. If one fails, none is enabled."""
        if self._sample_type is SampleType.SQTT:
            self._changeable()
            self._check_type("enable()", SampleType.DISCRETE, *WITH_SPM)
        super().enable(*names)

    @property
    def pass_count(self) -> int:
        """How many times the work must be submitted. 0 with no counter, but always 1 for SQTT."""
        return super().pass_count or int(self._sample_type is SampleType.SQTT)

    def _work_out_plan(self) -> Plan:
        plan = super()._work_out_plan()
        if self._sample_type in WITH_SPM and len(plan) > 1:
            raise GpaError(
                Status.FAILED,
                f"The counters of {self} need {len(plan)} passes, and a stream has one: "
                f"{plan[1].opened_because}. Enable fewer: session.counters.fit(names, 1) picks "
                "those that go together.",
            )
        return plan

    def _make_passes(self) -> list[SessionPass]:
        kind = self._sample_type
        if kind is SampleType.DISCRETE or (kind in WITH_SPM and not self._enabled):
            return super()._make_passes()
        self._plan = self._work_out_plan()
        only = CapturePass(self, 0, (), False)
        if self._captures:  # the real library lets a trace begin before its session does
            only._review()
        return [only]

    # Recording

    def begin_spm(self, commands: CommandList) -> Capture[StreamingResult]:
        """Start to stream the counters when `commands` gets to its present end."""
        self._check_type("begin_spm()", *WITH_SPM)
        self._check_spm_can_begin()
        self._allocate(commands, "a streaming capture")
        return self._begin_spm(commands)

    def end_spm(self, commands: CommandList) -> None:
        """Stop streaming when `commands`, which can be another list, gets to its present end."""
        self._check_type("end_spm()", *WITH_SPM)
        self._end_on(commands, self._unended(self._spm, "spm"))

    def begin_sqtt(self, commands: CommandList) -> Capture[ThreadTraceResult]:
        """Start to trace when `commands` gets to its present end."""
        self._check_type("begin_sqtt()", *WITH_SQTT)
        self._check_sqtt_can_begin()
        self._allocate(commands, "a thread trace")
        return self._begin_sqtt(commands)

    def end_sqtt(self, commands: CommandList) -> None:
        """Stop tracing when `commands`, which can be another list, gets to its present end."""
        self._check_type("end_sqtt()", *WITH_SQTT)
        self._end_on(commands, self._unended(self._sqtt, "sqtt"))

    def begin_sqtt_spm(
        self, commands: CommandList
    ) -> tuple[Capture[ThreadTraceResult], Capture[StreamingResult]]:
        """Begin both captures at one place, or neither if this fails."""
        self._check_type("begin_sqtt_spm()", SampleType.STREAMING_AND_SQTT)
        self._check_sqtt_can_begin()
        self._check_spm_can_begin()
        self._allocate(commands, "a thread trace and a streaming capture")
        return self._begin_sqtt(commands), self._begin_spm(commands)

    def end_sqtt_spm(self, commands: CommandList) -> None:
        """End both captures at one place, or neither if this fails."""
        self._check_type("end_sqtt_spm()", SampleType.STREAMING_AND_SQTT)
        self._end_on(commands, self._unended(self._sqtt, "sqtt"), self._unended(self._spm, "spm"))

    def _begin_spm(self, commands: CommandList) -> Capture[StreamingResult]:
        assert self._plan is not None
        interval, memory = self.spm_interval, self.spm_memory_limit
        if self.spm_duration:
            memory = interval_bytes(self._plan) * math.ceil(self.spm_duration * _FASTEST / interval)
        setup = self._context.device, self._plan, interval, memory
        self._spm = Capture(self, "spm", commands, lambda seen: read_stream(*setup, seen.probe))
        self._add(self._spm)
        return self._spm

    def _begin_sqtt(self, commands: CommandList) -> Capture[ThreadTraceResult]:
        card = self._context.gpu.card
        sizes = [self.sqtt_memory_limit // card.shader_engines] * card.shader_engines
        mask = 0xFFFF if self.sqtt_instruction_mask else 0xFFFF ^ Token.INST.value
        selection = Selection(token_mask=mask, compute_unit=self.sqtt_compute_unit)

        def read(seen: Window) -> ThreadTraceResult:
            return trace_of(card, [seen], selection, sizes)

        self._sqtt = Capture(self, "sqtt", commands, read)
        self._add(self._sqtt)
        return self._sqtt

    def _add(self, capture: Capture[Any]) -> None:
        self._captures = [
            kept
            for kept in (*self._captures, capture)
            if kept in (self._spm, self._sqtt) or kept._state not in kept._FINAL
        ]
        self._capture_changed()

    def _end_on(self, commands: CommandList, *captures: Capture[Any]) -> None:
        self._check_list(commands)
        for capture in captures:
            capture._record_end(commands)

    # Results

    async def wait_spm(self, *, timeout: float | None = RESULT_TIMEOUT) -> StreamingResult:
        """Wait until the latest streaming capture has run, and return its series."""
        self._check_type("wait_spm()", *WITH_SPM)
        return await self._wait_capture(self._begun(self._spm, "spm"), timeout)

    async def wait_sqtt(self, *, timeout: float | None = RESULT_TIMEOUT) -> ThreadTraceResult:
        """Wait until the latest thread trace has run, and return its tokens."""
        self._check_type("wait_sqtt()", *WITH_SQTT)
        return await self._wait_capture(self._begun(self._sqtt, "sqtt"), timeout)

    async def _wait_capture(self, capture: Capture[R], timeout: float | None) -> R:
        await capture.wait(timeout=timeout)
        is_new = capture._result is None
        result = capture._take_result()
        if isinstance(result, StreamingResult):
            self._watchdog.reading()
            if is_new:
                self._publish(result, counted(len(result.times), "interval"))
        elif is_new:
            result._publish(self._timeline, self._subject)
        self._collect_if_read()
        return result

    def _collect_if_read(self) -> None:
        ended = self._state is SessionState.ENDED_PENDING_RESULTS and not self._deleted
        if ended and any(capture._result is not None for capture in self._captures):
            self._poll()

    # Life

    def _end(self) -> None:
        super()._end()
        self._collect_if_read()

    def _drop_passes(self) -> None:
        captures, self._captures = self._captures, []
        self._spm = self._sqtt = None
        super()._drop_passes()
        for capture in captures:
            capture._abort(self._why_dropped)

    def _why_dropped(self) -> GpaError:
        return self._gone() or GpaError(Status.SESSION_NOT_STARTED, f"{self} was reset.")

    def _capture_changed(self) -> None:
        if self._captures:
            for one_pass in self._passes:
                one_pass._review()
                one_pass._wake()
            self._wake()

    # Checks

    def _check_type(self, call: str, *kinds: SampleType) -> None:
        self._check_exists()
        if self._sample_type not in kinds:
            fitting = " or ".join(repr(kind.name.lower()) for kind in kinds)
            raise GpaError(
                Status.INCOMPATIBLE_SAMPLE_TYPES,
                f"{self} is {self._sample_type.name.lower()} and has no {call}. Create a session "
                f"with the sample type {fitting}.",
            )

    def _check_spm_can_begin(self) -> None:
        spm = self._spm
        if spm is not None and spm._end is None and spm._state is not CaptureState.ABORTED:
            raise GpaError(Status.ALREADY_ENABLED, f"{spm} has begun. Call end_spm() first.")
        if self._plan is None:
            problem = f"{self} has not begun, so it has no counters to stream. Call begin() first."
            raise GpaError(Status.FAILED, problem)

    def _check_sqtt_can_begin(self) -> None:
        sqtt = self._sqtt
        if sqtt is not None and sqtt._result is None and sqtt._state is not CaptureState.ABORTED:
            problem = f"{sqtt} has begun. End it and read it with wait_sqtt() first."
            raise GpaError(Status.ALREADY_ENABLED, problem)

    def _begun(self, capture: Capture[R] | None, kind: str) -> Capture[R]:
        if capture is None:
            raise GpaError(Status.NOT_ENABLED, f"{self} has no capture. Call begin_{kind}() first.")
        return capture

    def _unended(self, capture: Capture[R] | None, kind: str) -> Capture[R]:
        capture = self._begun(capture, kind)
        if capture._end is not None:
            raise GpaError(Status.NOT_ENABLED, f"{capture} has been ended already.")
        return capture

    def _check_list(self, commands: CommandList) -> None:
        gpu = self._context.gpu
        gpu._check_owns(commands, CommandList, "A capture begins and ends on a command list")
        if commands._program is not None:
            raise GpaError(Status.FAILED, str(commands._closed("begin or end a capture")))
        gpu._check_usable(self)

    def _allocate(self, commands: CommandList, what: str) -> None:
        self._check_list(commands)
        if self._context.gpu._mishaps.fails_allocation(self._subject, what):
            raise GpaError(Status.FAILED, f"The driver has no memory for {what} of {self}.")
