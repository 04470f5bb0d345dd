"""Buffers: memory on the device, for a thread trace to write to."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np

from gpasim._faces import Face
from gpasim.gpu.capture.tokens import LAYOUT, Tokens
from gpasim.opencl.status import ClError, ClStatus


class Writer(Protocol):
    """A trace that a buffer has been bound to."""

    def will_write(self, buffer: BufferImpl) -> bool: ...


class BufferImpl:
    """A buffer's memory, and who writes to it."""

    def __init__(self, name: str, size: int, allocatable: bool) -> None:
        self.name = name
        self.size = size
        self.allocatable = allocatable
        self.allocated = False
        self.writer: Writer | None = None
        self.traces: dict[Writer, None] = {}
        self.contents: Callable[[], Tokens] = lambda: np.empty(0, LAYOUT)

    def __str__(self) -> str:
        return f"buffer {self.name!r}"


class Buffer(Face[BufferImpl]):
    """Get one from `Context.create_buffer`. As in OpenCL, memory is found for it on first use."""

    @property
    def name(self) -> str:
        """What messages call it."""
        return self._impl.name

    @property
    def size(self) -> int:
        """Its size in bytes."""
        return self._impl.size

    def read(self) -> Tokens:
        """Return the tokens that the last trace to end left in it, which are none at first."""
        buffer = self._impl
        coming = (trace for trace in buffer.traces if trace.will_write(buffer))
        if (writer := buffer.writer or next(coming, None)) is not None:
            verb = "writing" if buffer.writer else "about to write"
            problem = f"{writer} is {verb} to {self}. Await the trace's end first."
            raise ClError(ClStatus.CL_INVALID_OPERATION, problem)
        return buffer.contents()

    def __str__(self) -> str:
        return str(self._impl)

    def __repr__(self) -> str:
        return f"<{self}: {self._impl.size:,} bytes>"
