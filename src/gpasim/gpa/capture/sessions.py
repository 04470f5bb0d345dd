"""Sessions that stream counters (SPM), trace shader threads (SQTT), or do both."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar, Final, TypeVar

from gpasim._messages import Message
from gpasim._words import counted
from gpasim.checks.truncation import FullStreams, Truncation, watch
from gpasim.counters.catalogue import Catalogue
from gpasim.counters.counter import Counter
from gpasim.counters.plan import Plan
from gpasim.errors import GpaError, Status
from gpasim.gpa.capture.captures import CaptureImpl, CapturePass, CaptureState
from gpasim.gpa.capture.results import StreamingResult, interval_bytes, read_stream
from gpasim.gpa.sample_type import SampleType
from gpasim.gpa.session.context import ContextImpl
from gpasim.gpa.session.memory import ResultMemory
from gpasim.gpa.session.passes import PassImpl
from gpasim.gpa.session.session import SessionImpl, SessionState
from gpasim.gpu.capture.tokens import ThreadTraceResult, Token, publish
from gpasim.gpu.capture.trains import Selection, Window
from gpasim.gpu.capture.waves import trace_of
from gpasim.gpu.execution.commands import CommandListImpl
from gpasim.kernel.units import TICKS_PER_SECOND, format_seconds, format_ticks
from gpasim.kernel.waitable import awaitable

R = TypeVar("R")
Kind = TypeVar("Kind", bound="Capturing")

_MIB: Final = 2**20
_FASTEST: Final = 2.5e9  # the engine clock for which the real library sizes its memory


class Capturing(SessionImpl):
    """A session of one pass, which is complete when its captures are."""

    TYPES: ClassVar[tuple[SampleType, ...]]
    """The kinds of session that have the calls of this class."""

    def __init__(self, context: ContextImpl, name: str | None) -> None:
        self._latest: dict[str, CaptureImpl[Any]] = {}
        self._captures: list[CaptureImpl[Any]] = []
        """The latest capture of each kind, and earlier ones that have yet to run."""
        super().__init__(context, name)
        self._capture_memory = ResultMemory(self.hazards.submitted_after_free)
        """Unlike the memory of its pass, this outlasts a reset."""

    def free(self, deed: str) -> None:
        super().free(deed)
        self.hazards.freeing(self._capture_memory, deed)

    def check_takes_samples(self) -> None:
        problem = f"{self} is {self.sample_type.name.lower()} and takes no discrete samples."
        raise GpaError(Status.INCOMPATIBLE_SAMPLE_TYPES, problem)

    def check_list(self, commands: CommandListImpl) -> None:
        """Refuse a list on which no capture can begin or end."""
        if commands.program is not None:
            raise GpaError(Status.FAILED, commands.closed_error("begin or end a capture").args[0])
        self.device.check_usable(self)

    def allocate(self, what: str) -> None:
        if self.world.hooks.fails_allocation(self.subject, what):
            raise GpaError(Status.FAILED, f"The driver has no memory for {what} of {self}.")

    def unended(self, kind: str) -> CaptureImpl[Any]:
        """Return the "spm" or "sqtt" capture that is to be ended."""
        capture = self._begun(kind)
        if capture.end is not None:
            raise GpaError(Status.NOT_ENABLED, f"{capture} has been ended already.")
        return capture

    def _begun(self, kind: str) -> CaptureImpl[Any]:
        if kind not in self._latest:
            raise GpaError(Status.NOT_ENABLED, f"{self} has no capture. Call begin_{kind}() first.")
        return self._latest[kind]

    def _begin_capture(
        self, kind: str, commands: CommandListImpl, read: Callable[[Window], R]
    ) -> CaptureImpl[R]:
        capture = CaptureImpl(
            self.subject, self._capture_memory, kind, commands, read, self._capture_changed
        )
        self._latest[kind] = capture
        self._captures[:] = [
            kept
            for kept in (*self._captures, capture)
            if kept in self._latest.values() or kept.state not in kept.FINAL
        ]
        self._capture_changed()
        return capture

    async def _wait_capture(self, capture: CaptureImpl[R], timeout: float | None) -> tuple[R, bool]:
        """Return the result of a capture, and whether this is the first reading of it."""
        await awaitable(capture.join(timeout))
        is_new = capture.result is None
        return capture.take_result(), is_new

    def _make_passes(self, plan: Plan) -> list[PassImpl]:
        only = CapturePass(self, self.hazards, self._captures)
        if self._captures:  # the real library lets a trace begin before its session does
            only.review()
        return [only]

    def _collect_if_read(self) -> None:
        ended = self.state is SessionState.ENDED_PENDING_RESULTS and not self.deleted
        if ended and any(capture.result is not None for capture in self._captures):
            self.poll()

    def _end(self) -> None:
        super()._end()
        self._collect_if_read()

    def _drop_passes(self) -> None:
        captures = self._captures[:]
        self._captures.clear()
        self._latest.clear()
        super()._drop_passes()
        for capture in captures:
            capture.abort(self._why_dropped)

    def _why_dropped(self) -> GpaError:
        return self.gone() or GpaError(Status.SESSION_NOT_STARTED, f"{self} was reset.")

    def _capture_changed(self) -> None:
        if self._captures:
            for one_pass in self.passes:
                one_pass.review()
                one_pass.wake()
            self.wake()


class StreamingSession(Capturing):
    """Samples its counters at an interval."""

    sample_type = SampleType.STREAMING
    TYPES: ClassVar[tuple[SampleType, ...]] = (SampleType.STREAMING, SampleType.STREAMING_AND_SQTT)

    spm_interval = 4096
    spm_memory_limit = 16 * _MIB
    spm_duration = 0
    """In ticks."""

    def counters(self) -> Catalogue:
        return self.context.streaming_counters()

    def check_spm_can_begin(self) -> None:
        spm = self._latest.get("spm")
        if spm is not None and spm.end is None and spm.state is not CaptureState.ABORTED:
            raise GpaError(Status.ALREADY_ENABLED, f"{spm} has begun. Call end_spm() first.")
        if self.plan is None:
            problem = f"{self} has not begun, so it has no counters to stream. Call begin() first."
            raise GpaError(Status.FAILED, problem)

    def begin_spm(self, commands: CommandListImpl) -> CaptureImpl[StreamingResult]:
        assert self.plan is not None
        interval, memory = self.spm_interval, self.spm_memory_limit
        if seconds := self.spm_duration / TICKS_PER_SECOND:
            memory = interval_bytes(self.plan) * math.ceil(seconds * _FASTEST / interval)
        setup = self.context.driver, self.plan, interval, memory
        return self._begin_capture("spm", commands, lambda seen: read_stream(*setup, seen.probe))

    async def wait_spm(self, timeout: float | None) -> StreamingResult:
        capture: CaptureImpl[StreamingResult] = self._begun("spm")
        result, is_new = await self._wait_capture(capture, timeout)
        self.hazards.reading()
        if is_new:
            self._publish(result, counted(len(result.times), "interval"))
            if result.truncated:
                self.world.component(FullStreams).any_was_read = True
                watch(result, Truncation(self.world, self.subject, self._loss(capture, result)))
        self._collect_if_read()
        return result

    def _loss(self, capture: CaptureImpl[StreamingResult], result: StreamingResult) -> str:
        began, ended = capture.ran
        kept = result.times[-1] - began / TICKS_PER_SECOND if len(result.times) else 0.0
        return (
            f"the stream of {self} ran out of memory at {result.nbytes:,} bytes, so it holds only "
            f"the first {format_seconds(kept)} of {format_ticks(ended - began)}."
        )

    def _work_out_plan(self) -> Plan:
        plan = super()._work_out_plan()
        if len(plan) > 1:
            raise GpaError(
                Status.FAILED,
                f"The counters of {self} need {len(plan)} passes, and a stream has one: "
                f"{plan[1].opened_because}. Enable fewer: session.counters.fit(names, 1) picks "
                "those that go together.",
            )
        return plan


class Tracing(Capturing):
    """Traces shader threads."""

    TYPES: ClassVar[tuple[SampleType, ...]] = (SampleType.SQTT, SampleType.STREAMING_AND_SQTT)

    sqtt_memory_limit = 80 * _MIB
    sqtt_instruction_mask = 0
    sqtt_compute_unit = 0

    def check_sqtt_can_begin(self) -> None:
        sqtt = self._latest.get("sqtt")
        if sqtt is not None and sqtt.result is None and sqtt.state is not CaptureState.ABORTED:
            problem = f"{sqtt} has begun. End it and read it with wait_sqtt() first."
            raise GpaError(Status.ALREADY_ENABLED, problem)

    def begin_sqtt(self, commands: CommandListImpl) -> CaptureImpl[ThreadTraceResult]:
        card = self.device.card
        sizes = [self.sqtt_memory_limit // card.shader_engines] * card.shader_engines
        mask = 0xFFFF if self.sqtt_instruction_mask else 0xFFFF ^ Token.INST.value
        selection = Selection(token_mask=mask, compute_unit=self.sqtt_compute_unit)

        def read(seen: Window) -> ThreadTraceResult:
            return trace_of(card, [seen], selection, sizes)

        return self._begin_capture("sqtt", commands, read)

    async def wait_sqtt(self, timeout: float | None) -> ThreadTraceResult:
        capture: CaptureImpl[ThreadTraceResult] = self._begun("sqtt")
        result, is_new = await self._wait_capture(capture, timeout)
        if is_new:
            publish(result, self.world, self.subject)
        self._collect_if_read()
        return result


class SqttSession(Tracing):
    """Only traces. It has no counters, and needs its one pass all the same."""

    sample_type = SampleType.SQTT

    def enable(self, *names: str | int | Counter) -> None:
        self._changeable()
        raise lacking(self, "enable()", SampleType.DISCRETE, *StreamingSession.TYPES)

    def pass_count(self) -> int:
        return super().pass_count() or 1

    def _plan_to_begin_with(self) -> Plan:
        return self._work_out_plan()


class StreamingSqttSession(StreamingSession, Tracing):
    """Streams and traces."""

    sample_type = SampleType.STREAMING_AND_SQTT
    TYPES = (SampleType.STREAMING_AND_SQTT,)


def as_kind(session: SessionImpl, kind: type[Kind], call: str) -> Kind:
    """Return `session` if it is of the `kind` that has `call`, or raise the real status."""
    session.check_exists()
    if not isinstance(session, kind):
        raise lacking(session, call, *kind.TYPES)
    return session


def lacking(session: SessionImpl, call: str, *fitting: SampleType) -> GpaError:
    """Return the error for a call that only other kinds of session have."""
    names = " or ".join(repr(kind.name.lower()) for kind in fitting)
    return GpaError(
        Status.INCOMPATIBLE_SAMPLE_TYPES,
        Message(
            "call-of-other-sample-type",
            "{session} is {type} and has no {call}. Create a session with the sample type {names}.",
            session=session,
            type=session.sample_type.name.lower(),
            call=call,
            names=names,
        ),
    )
