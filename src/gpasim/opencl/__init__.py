"""OpenCL queues, buffers, events and kernels, with AMD's thread-trace extension.

They run on the same `Gpu` and clock as everything else. `gpasim.opencl.flat` has the C calls.
"""

from gpasim.gpu.capture.tokens import ThreadTraceResult, Token
from gpasim.opencl.buffers import Buffer
from gpasim.opencl.context import CommandQueue, Context, Event, UserEvent
from gpasim.opencl.events import CommandType, EventState
from gpasim.opencl.kernels import Kernel
from gpasim.opencl.parameters import Parameters
from gpasim.opencl.status import ClError, ClStatus
from gpasim.opencl.trace import DeviceTrace, ThreadTrace
from gpasim.opencl.trace_states import TraceState

__all__ = [
    "Buffer",
    "ClError",
    "ClStatus",
    "CommandQueue",
    "CommandType",
    "Context",
    "DeviceTrace",
    "Event",
    "EventState",
    "Kernel",
    "Parameters",
    "ThreadTrace",
    "ThreadTraceResult",
    "Token",
    "TraceState",
    "UserEvent",
]
