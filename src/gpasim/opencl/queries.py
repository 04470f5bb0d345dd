"""Parameters and queries by number, with the runtime's rules for sizes and unknown numbers."""

from __future__ import annotations

import struct
from typing import Final

from gpasim.opencl.parameters import SETTABLE
from gpasim.opencl.status import ClError, ClStatus, checked_number
from gpasim.opencl.trace import ThreadTrace

SHADER_ENGINES: Final = 0
BUFFER_SIZES: Final = 2


def set_numbered(trace: ThreadTrace, number: int, value: int) -> None:
    """Set the parameter with this number. An unknown one succeeds and does nothing."""
    if (index := checked_number("The number of a parameter", number)) < len(SETTABLE):
        trace.set(**{SETTABLE[index]: value})


def query(trace: ThreadTrace, number: int, room: int, output: object) -> int | None:
    """Write an answer to `room` bytes of `output`, unless that is None, and return its size.

    An unknown query succeeds, writes nothing and has no size.
    """
    number = checked_number("The number of a query", number)
    if number == SHADER_ENGINES:
        answer = struct.pack("=Q", trace.shader_engines)
    elif number == BUFFER_SIZES:
        answer = struct.pack(f"={trace.shader_engines}I", *trace.buffer_sizes)
    else:
        return None
    if output is not None:
        view = _writable(output)
        room = checked_number("The size of the output", room, 0, len(view))
        if room < len(answer):
            problem = f"The output has {room} bytes, and the answer needs {len(answer)}."
            raise ClError(ClStatus.CL_INVALID_VALUE, problem)
        view[:room] = answer.ljust(room, b"\0")
    return len(answer)


def _writable(output: object) -> memoryview:
    try:
        view = memoryview(output).cast("B")  # type: ignore[arg-type]
    except TypeError:
        view = None
    if view is None or view.readonly:
        kind = type(output).__name__
        problem = f"An output is writable memory, such as bytearray(8), and not {kind}."
        raise ClError(ClStatus.CL_INVALID_VALUE, problem)
    return view
