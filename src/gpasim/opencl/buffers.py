"""Buffers: memory on the device, for a thread trace to write to."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gpasim._faces import Face
from gpasim.gpu.capture.tokens import LAYOUT, Tokens
from gpasim.opencl.status import ClError, ClStatus


class BufferImpl:
    """A buffer's memory, and who writes to it."""

    def __init__(self, name: str, size: int, allocatable: bool) -> None:
        self.name = name
        self.size = size
        self.allocatable = allocatable
        self.allocated = False
        self.writer: object = None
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
        if self._impl.writer is not None:
            problem = f"{self._impl.writer} is writing to {self}. Await the trace's end first."
            raise ClError(ClStatus.CL_INVALID_OPERATION, problem)
        return self._impl.contents()

    def __str__(self) -> str:
        return str(self._impl)

    def __repr__(self) -> str:
        return f"<{self}: {self._impl.size:,} bytes>"
