"""Buffers: memory on the device, for a thread trace to write to."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpasim.gpu.capture.tokens import LAYOUT, Tokens
from gpasim.opencl.status import ClError, ClStatus

if TYPE_CHECKING:
    from collections.abc import Callable

    from gpasim.opencl.trace_device import DeviceTrace


class Buffer:
    """Get one from `Context.create_buffer`. As in OpenCL, memory is found for it on first use."""

    def __init__(self, name: str, size: int, allocatable: bool) -> None:
        self._name = name
        self._size = size
        self._allocatable = allocatable
        self._allocated = False
        self._writer: DeviceTrace | None = None
        self._contents: Callable[[], Tokens] = lambda: np.empty(0, LAYOUT)

    @property
    def name(self) -> str:
        """What messages call it."""
        return self._name

    @property
    def size(self) -> int:
        """Its size in bytes."""
        return self._size

    def read(self) -> Tokens:
        """Return the tokens that the last trace to end left in it, which are none at first."""
        if self._writer is not None:
            problem = f"{self._writer} is writing to {self}. Await the trace's end first."
            raise ClError(ClStatus.CL_INVALID_OPERATION, problem)
        return self._contents()

    def __str__(self) -> str:
        return f"buffer {self._name!r}"

    def __repr__(self) -> str:
        return f"<{self}: {self._size:,} bytes>"
