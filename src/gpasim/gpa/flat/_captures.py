"""The calls for streaming counters (SPM) and thread trace (SQTT).

In C a result is a block of the driver's own bytes. Here it is the result object, in an `Out`.
"""

# ruff: noqa: N802

from __future__ import annotations

import numpy as np

from gpasim._faces import impl_of
from gpasim._pointers import Out
from gpasim.errors import GpaError, Status
from gpasim.gpa.capture.results import StreamingResult
from gpasim.gpa.capture.sessions import StreamingSession, as_kind, lacking
from gpasim.gpa.context import CaptureSession, Session
from gpasim.gpa.flat._arguments import given, memory, pointer, session_of, unsigned
from gpasim.gpa.flat._calls import blocking_call, call
from gpasim.gpa.sample_type import SampleType
from gpasim.gpu.capture.tokens import ThreadTraceResult
from gpasim.gpu.device import CommandList
from gpasim.kernel.units import TICKS_PER_SECOND


def _recording(
    session_id: Session | None, commands: CommandList | None, name: str, kind: SampleType
) -> tuple[CaptureSession, CommandList]:
    """Return the arguments of a begin or an end. In C, each sample type has a pair of its own."""
    session, commands = session_of(session_id), given(commands, "command_list")
    if session.sample_type is not kind:
        raise lacking(impl_of(session), name, kind)
    return session, commands


def _check_size(name: str, given_size: int, size: int) -> None:
    if given_size != size:
        raise GpaError(Status.FAILED, f"{name} must be exactly {size}, not {given_size}.")


@call
def GpaSqttGetInstructionMask(session_id: Session | None, mask: Out[int] | None) -> None:
    """Give the kGpaSqttInstructionType bits of the instructions that are traced."""
    session, out = session_of(session_id), pointer(mask, "mask")
    out.value = session.sqtt_instruction_mask


@call
def GpaSqttSetInstructionMask(session_id: Session | None, mask: int) -> None:
    """Choose the instructions that later captures trace."""
    session_of(session_id).sqtt_instruction_mask = unsigned(mask, "mask")


@call
def GpaSqttGetComputeUnitId(session_id: Session | None, compute_unit: Out[int] | None) -> None:
    """Give the compute unit whose instructions are traced."""
    session, out = session_of(session_id), pointer(compute_unit, "compute_unit")
    out.value = session.sqtt_compute_unit


@call
def GpaSqttSetComputeUnitId(session_id: Session | None, compute_unit: int) -> None:
    """Choose the compute unit whose instructions later captures trace."""
    session_of(session_id).sqtt_compute_unit = unsigned(compute_unit, "compute_unit")


@call
def GpaSqttBegin(session_id: Session | None, command_list: CommandList | None) -> None:
    """Record the start of an SQTT session's trace."""
    session, commands = _recording(session_id, command_list, "GpaSqttBegin", SampleType.SQTT)
    session.begin_sqtt(commands)


@call
def GpaSqttEnd(session_id: Session | None, command_list: CommandList | None) -> None:
    """Record the end of an SQTT session's trace."""
    session, commands = _recording(session_id, command_list, "GpaSqttEnd", SampleType.SQTT)
    session.end_sqtt(commands)


@blocking_call
async def GpaSqttGetSampleResultSize(session_id: Session | None, size: Out[int] | None) -> None:
    """Wait up to 5 s for the trace, and give its size in bytes."""
    session, out = session_of(session_id), pointer(size, "size")
    out.value = (await session.wait_sqtt()).nbytes


@blocking_call
async def GpaSqttGetSampleResult(
    session_id: Session | None, size: int, result: Out[ThreadTraceResult] | None
) -> None:
    """Wait up to 5 s for the trace, and give it. `size` must be exactly its size."""
    session, out = session_of(session_id), pointer(result, "result")
    size = unsigned(size, "size", 64)
    trace = await session.wait_sqtt()
    _check_size("size, from GpaSqttGetSampleResultSize,", size, trace.nbytes)
    out.value = trace


@call
def GpaSpmSetSampleInterval(session_id: Session | None, interval: int) -> None:
    """Set the engine cycles between samples, from 32 to 65504."""
    session_of(session_id).spm_interval = unsigned(interval, "interval")


@call
def GpaSpmSetDuration(session_id: Session | None, nanoseconds: int) -> None:
    """Set memory aside for a capture this long. 0 goes back to the memory limit."""
    session = session_of(session_id)
    session.spm_duration = unsigned(nanoseconds, "nanoseconds") / TICKS_PER_SECOND


@call
def GpaSpmBegin(session_id: Session | None, command_list: CommandList | None) -> None:
    """Record the start of a streaming session's capture."""
    session, commands = _recording(session_id, command_list, "GpaSpmBegin", SampleType.STREAMING)
    session.begin_spm(commands)


@call
def GpaSpmEnd(session_id: Session | None, command_list: CommandList | None) -> None:
    """Record the end of a streaming session's capture."""
    session, commands = _recording(session_id, command_list, "GpaSpmEnd", SampleType.STREAMING)
    session.end_spm(commands)


@blocking_call
async def GpaSpmGetSampleResultSize(session_id: Session | None, size: Out[int] | None) -> None:
    """Wait up to 5 s for the series, and give their size in bytes."""
    session, out = session_of(session_id), pointer(size, "size")
    out.value = (await session.wait_spm()).nbytes


@blocking_call
async def GpaSpmGetSampleResult(
    session_id: Session | None, size: int, result: Out[StreamingResult] | None
) -> None:
    """Wait up to 5 s for the series, and give them. `size` must be exactly their size."""
    session, out = session_of(session_id), pointer(result, "result")
    size = unsigned(size, "size", 64)
    series = await session.wait_spm()
    _check_size("size, from GpaSpmGetSampleResultSize,", size, series.nbytes)
    out.value = series


@call
def GpaSpmCalculateDerivedCounters(
    session_id: Session | None, spm_data: StreamingResult | None, count: int, results: object
) -> None:
    """Write each counter's series in turn to the buffer `results`, 8 bytes for each value.

    `count` is the number of enabled counters times the number of timestamps.
    """
    session = session_of(session_id)
    streaming = as_kind(impl_of(session), StreamingSession, "GpaSpmCalculateDerivedCounters")
    series, buffer = given(spm_data, "spm_data"), memory(results, "results")
    if not isinstance(series, StreamingResult):
        problem = "spm_data is the .value that GpaSpmGetSampleResult gave."
        raise GpaError(Status.INVALID_PARAMETER, problem)
    counters = streaming.enabled.values()
    needed = len(counters) * len(series.timestamps)
    _check_size("count, which is counters times timestamps,", unsigned(count, "count"), needed)
    if len(buffer) < 8 * needed:
        problem = f"The values take {8 * needed} bytes, and results has {len(buffer)}."
        raise GpaError(Status.READING_SAMPLE_RESULT, problem)
    data = b"".join(series[c.name].astype(c.data_type).tobytes() for c in counters)
    buffer[: len(data)] = np.frombuffer(data, np.uint8)


@call
def GpaSqttSpmBegin(session_id: Session | None, command_list: CommandList | None) -> None:
    """Record the start of both captures of a session that has both."""
    session_of(session_id).begin_sqtt_spm(given(command_list, "command_list"))


@call
def GpaSqttSpmEnd(session_id: Session | None, command_list: CommandList | None) -> None:
    """Record the end of both captures of a session that has both."""
    session_of(session_id).end_sqtt_spm(given(command_list, "command_list"))
