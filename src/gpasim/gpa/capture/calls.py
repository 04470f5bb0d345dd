"""The calls for SPM and SQTT, and their captures, as users have them."""

from __future__ import annotations

from typing import Generic

from gpasim.gpa.capture.captures import CaptureImpl, CaptureState, R
from gpasim.gpa.capture.results import StreamingResult
from gpasim.gpa.capture.sessions import (
    Capturing,
    StreamingSession,
    StreamingSqttSession,
    Tracing,
    as_kind,
)
from gpasim.gpa.capture.settings import CaptureSetting, as_invalid_parameter
from gpasim.gpa.session.calls import SessionCalls
from gpasim.gpa.session.waiting import RESULT_TIMEOUT
from gpasim.gpu.capture.tokens import ThreadTraceResult
from gpasim.gpu.device import CommandList, owned_by
from gpasim.gpu.execution.commands import CommandListImpl
from gpasim.kernel.units import TICKS_PER_SECOND, to_ticks
from gpasim.world.stateful import Job

_UINT32, _UINT64 = 2**32 - 1, 2**64 - 1


class Capture(Job[CaptureState, CaptureImpl[R]], Generic[R]):
    """One streaming or SQTT capture. Awaiting it waits until its result can be read."""


class CaptureCalls(SessionCalls):
    """What a `CaptureSession` has beyond a `Session`."""

    spm_interval = CaptureSetting(StreamingSession, 32, 65504)
    """The engine cycles from one sample of the counters to the next."""
    spm_memory_limit = CaptureSetting(StreamingSession, 0, _UINT64)
    """The bytes for the series, which end when these run out."""
    sqtt_memory_limit = CaptureSetting(Tracing, 0, _UINT64)
    """The bytes for the trace, shared equally by the shader engines."""
    sqtt_instruction_mask = CaptureSetting(Tracing, 0, _UINT32)
    """0 for no instruction tokens. Any other value, such as 0x7FFFFFFF, is for all."""
    sqtt_compute_unit = CaptureSetting(Tracing, 0, _UINT32)
    """The compute unit, in each engine's first shader array, whose instructions are traced."""

    @property
    def spm_duration(self) -> float:
        """If not 0, memory is set aside for this many seconds, in place of `spm_memory_limit`."""
        session = as_kind(self._impl, StreamingSession, "spm_duration")
        return session.spm_duration / TICKS_PER_SECOND

    @spm_duration.setter
    def spm_duration(self, seconds: float) -> None:
        session = as_kind(self._impl, StreamingSession, "spm_duration")
        with as_invalid_parameter():
            session.spm_duration = to_ticks(seconds, "spm_duration")

    def begin_spm(self, commands: CommandList) -> Capture[StreamingResult]:
        """Start to stream the counters when `commands` gets to its present end."""
        session = as_kind(self._impl, StreamingSession, "begin_spm()")
        session.check_spm_can_begin()
        return Capture(session.begin_spm(_to_begin_on(session, commands, "a streaming capture")))

    def end_spm(self, commands: CommandList) -> None:
        """Stop streaming when `commands`, which can be another list, gets to its present end."""
        _end_on(as_kind(self._impl, StreamingSession, "end_spm()"), commands, "spm")

    def begin_sqtt(self, commands: CommandList) -> Capture[ThreadTraceResult]:
        """Start to trace when `commands` gets to its present end."""
        session = as_kind(self._impl, Tracing, "begin_sqtt()")
        session.check_sqtt_can_begin()
        return Capture(session.begin_sqtt(_to_begin_on(session, commands, "a thread trace")))

    def end_sqtt(self, commands: CommandList) -> None:
        """Stop tracing when `commands`, which can be another list, gets to its present end."""
        _end_on(as_kind(self._impl, Tracing, "end_sqtt()"), commands, "sqtt")

    def begin_sqtt_spm(
        self, commands: CommandList
    ) -> tuple[Capture[ThreadTraceResult], Capture[StreamingResult]]:
        """Begin both captures at one place, or neither if this fails."""
        session = as_kind(self._impl, StreamingSqttSession, "begin_sqtt_spm()")
        session.check_sqtt_can_begin()
        session.check_spm_can_begin()
        checked = _to_begin_on(session, commands, "a thread trace and a streaming capture")
        return Capture(session.begin_sqtt(checked)), Capture(session.begin_spm(checked))

    def end_sqtt_spm(self, commands: CommandList) -> None:
        """End both captures at one place, or neither if this fails."""
        session = as_kind(self._impl, StreamingSqttSession, "end_sqtt_spm()")
        _end_on(session, commands, "sqtt", "spm")

    async def wait_spm(self, *, timeout: float | None = RESULT_TIMEOUT) -> StreamingResult:
        """Wait until the latest streaming capture has run, and return its series."""
        return await as_kind(self._impl, StreamingSession, "wait_spm()").wait_spm(timeout)

    async def wait_sqtt(self, *, timeout: float | None = RESULT_TIMEOUT) -> ThreadTraceResult:
        """Wait until the latest thread trace has run, and return its tokens."""
        return await as_kind(self._impl, Tracing, "wait_sqtt()").wait_sqtt(timeout)


def _checked_list(session: Capturing, commands: CommandList) -> CommandListImpl:
    rule = "A capture begins and ends on a command list"
    checked = owned_by(session.device, commands, CommandList, rule)
    session.check_list(checked)
    return checked


def _to_begin_on(session: Capturing, commands: CommandList, what: str) -> CommandListImpl:
    checked = _checked_list(session, commands)
    session.allocate(what)
    return checked


def _end_on(session: Capturing, commands: CommandList, *kinds: str) -> None:
    captures = [session.unended(kind) for kind in kinds]
    checked = _checked_list(session, commands)
    for capture in captures:
        capture.record_end(checked)
