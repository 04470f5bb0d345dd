"""The seven calls of `cl_amd_thread_trace`, with C's names and argument lists.

None stands for NULL, an `Out` for a pointer to write to, and a bytearray or a numpy array for
`void*`. Devices, queues, buffers and events are those of `gpasim.opencl`. A call that fails puts
its reason on the timeline.
"""

# ruff: noqa: N802  (the names are C's)

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Final, TypeVar

from gpasim._pointers import Out as Out
from gpasim.errors import InputError
from gpasim.gpu.device import Gpu
from gpasim.kernel.loop import running_kernel
from gpasim.kernel.source import caller_site
from gpasim.opencl import queries
from gpasim.opencl.buffers import Buffer
from gpasim.opencl.context import CommandQueue, Event
from gpasim.opencl.events import CommandType
from gpasim.opencl.status import ClError, ClStatus, Counted
from gpasim.opencl.trace import ThreadTrace, checked_handles, checked_trace
from gpasim.opencl.trace_states import numbered
from gpasim.world.world import world_of

T = TypeVar("T")

CL_SUCCESS: Final = ClStatus.CL_SUCCESS
CL_OUT_OF_RESOURCES: Final = ClStatus.CL_OUT_OF_RESOURCES
CL_OUT_OF_HOST_MEMORY: Final = ClStatus.CL_OUT_OF_HOST_MEMORY
CL_INVALID_VALUE: Final = ClStatus.CL_INVALID_VALUE
CL_INVALID_DEVICE: Final = ClStatus.CL_INVALID_DEVICE
CL_INVALID_CONTEXT: Final = ClStatus.CL_INVALID_CONTEXT
CL_INVALID_COMMAND_QUEUE: Final = ClStatus.CL_INVALID_COMMAND_QUEUE
CL_INVALID_MEM_OBJECT: Final = ClStatus.CL_INVALID_MEM_OBJECT
CL_INVALID_EVENT_WAIT_LIST: Final = ClStatus.CL_INVALID_EVENT_WAIT_LIST
CL_INVALID_OPERATION: Final = ClStatus.CL_INVALID_OPERATION

CL_COMMAND_THREAD_TRACE_MEM: Final = CommandType.THREAD_TRACE_MEM
CL_COMMAND_THREAD_TRACE: Final = CommandType.THREAD_TRACE

CL_THREAD_TRACE_BEGIN_COMMAND: Final = 0
CL_THREAD_TRACE_END_COMMAND: Final = 1
CL_THREAD_TRACE_PAUSE_COMMAND: Final = 2
CL_THREAD_TRACE_RESUME_COMMAND: Final = 3

CL_THREAD_TRACE_PARAM_TOKEN_MASK: Final = 0
CL_THREAD_TRACE_PARAM_REG_MASK: Final = 1
CL_THREAD_TRACE_PARAM_COMPUTE_UNIT_TARGET: Final = 2
CL_THREAD_TRACE_PARAM_SHADER_ARRAY_TARGET: Final = 3
CL_THREAD_TRACE_PARAM_SIMD_MASK: Final = 4
CL_THREAD_TRACE_PARAM_VM_ID_MASK: Final = 5
CL_THREAD_TRACE_PARAM_RANDOM_SEED: Final = 6
CL_THREAD_TRACE_PARAM_CAPTURE_MODE: Final = 7
CL_THREAD_TRACE_PARAM_INSTRUCTION_MASK: Final = 8
CL_THREAD_TRACE_PARAM_USER_DATA: Final = 9
CL_THREAD_TRACE_PARAM_IS_WRAPPED: Final = 10

CL_THREAD_TRACE_SE: Final = queries.SHADER_ENGINES
CL_THREAD_TRACE_BUFFERS_FILLED: Final = 1
CL_THREAD_TRACE_BUFFERS_SIZE: Final = queries.BUFFER_SIZES


def clCreateThreadTraceAMD(
    device: Gpu | None, errcode_ret: Out[ClStatus] | None = None
) -> ThreadTrace | None:
    """Return a new trace, or None with the reason in `errcode_ret`."""
    made: Out[ThreadTrace] = Out()
    _check_pointer(errcode_ret)
    status = _call("clCreateThreadTraceAMD", lambda: ThreadTrace(device), made)  # type: ignore[arg-type]
    if errcode_ret is not None:
        errcode_ret.value = status
    return made.value


def clRetainThreadTraceAMD(thread_trace: ThreadTrace | None) -> ClStatus:
    """See `ThreadTrace.retain`."""
    return _call("clRetainThreadTraceAMD", lambda: checked_trace(thread_trace).retain())


def clReleaseThreadTraceAMD(thread_trace: ThreadTrace | None) -> ClStatus:
    """See `ThreadTrace.release`."""
    return _call("clReleaseThreadTraceAMD", lambda: checked_trace(thread_trace).release())


def clSetThreadTraceParamAMD(
    thread_trace: ThreadTrace | None, config_param: int, param_value: int
) -> ClStatus:
    """See `ThreadTrace.set`. An unknown parameter succeeds and does nothing."""
    return _call(
        "clSetThreadTraceParamAMD",
        lambda: queries.set_numbered(checked_trace(thread_trace), config_param, param_value),
    )


def clGetThreadTraceInfoAMD(
    thread_trace: ThreadTrace | None,
    thread_trace_info_param: int,
    param_value_size: int,
    param_value: object,
    param_value_size_ret: Out[int] | None = None,
) -> ClStatus:
    """See `ThreadTrace.shader_engines` and `.buffer_sizes`. An unknown query writes nothing."""

    def ask() -> int | None:
        trace = checked_trace(thread_trace)
        return queries.query(trace, thread_trace_info_param, param_value_size, param_value)

    return _call("clGetThreadTraceInfoAMD", ask, param_value_size_ret)


def clEnqueueBindThreadTraceBufferAMD(
    command_queue: CommandQueue | None,
    thread_trace: ThreadTrace | None,
    mem_objects: Sequence[Buffer | None] | None,
    mem_objects_num: int,
    buffer_size: int,
    num_events_in_wait_list: int = 0,
    event_wait_list: Sequence[Event | None] | None = None,
    event: Out[Event] | None = None,
) -> ClStatus:
    """See `ThreadTrace.bind`."""

    def bind() -> Event:
        queue, trace = checked_handles(command_queue, thread_trace)
        wait = Counted(event_wait_list, num_events_in_wait_list)
        return Event(trace.bind(queue, Counted(mem_objects, mem_objects_num), buffer_size, wait))

    return _call("clEnqueueBindThreadTraceBufferAMD", bind, event)


def clEnqueueThreadTraceCommandAMD(
    command_queue: CommandQueue | None,
    thread_trace: ThreadTrace | None,
    command_name: int,
    num_events_in_wait_list: int = 0,
    event_wait_list: Sequence[Event | None] | None = None,
    event: Out[Event] | None = None,
) -> ClStatus:
    """See `ThreadTrace.begin`, `.end`, `.pause` and `.resume`."""

    def enqueue() -> Event:
        queue, trace = checked_handles(command_queue, thread_trace)
        wait = Counted(event_wait_list, num_events_in_wait_list)
        return Event(trace.enqueue(queue, numbered(command_name), wait))

    return _call("clEnqueueThreadTraceCommandAMD", enqueue, event)


def _call(name: str, act: Callable[[], T | None], out: Out[T] | None = None) -> ClStatus:
    _check_pointer(out)
    try:
        value = act()
    except ClError as error:
        if (kernel := running_kernel()) is not None:
            world_of(kernel).mark_task("call", f"{name} gave {error}", caller_site())
        return error.status
    if out is not None and value is not None:
        out.value = value
    return CL_SUCCESS


def _check_pointer(out: object) -> None:
    if out is not None and not isinstance(out, Out):  # C's compiler would have refused it
        raise InputError(f"An output is an Out(), whose .value is then set, or None; not {out!r}.")
