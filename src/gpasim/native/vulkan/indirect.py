"""Indirect work, whose counts are known only once lavapipe has got to it.

The layer adds a copy of each command's arguments to a scratch buffer of its own, and reads that
when the submission has really run. So arguments that a shader wrote, or that are overwritten later
in the same submission, are seen as the command saw them.
"""

from __future__ import annotations

import math
import struct
from collections import defaultdict
from collections.abc import Callable
from typing import Final, NamedTuple

from gpasim.errors import UsageError
from gpasim.gpu.work import Draw, Work
from gpasim.native.vulkan.constants import SCRATCH_BYTES
from gpasim.native.vulkan.work import Drawing, draw, draws

COUNT_BYTES: Final = 4
DRAW_BYTES: Final = 8
"""Of a draw's arguments, the part that says how many vertices and instances."""
GRID_BYTES: Final = 12
"""The counts of a dispatch, a grid of rays, or a draw with a mesh shader."""


class Snapshot(NamedTuple):
    """A copy from one of the program's buffers to the scratch buffer, as the layer's C reads it."""

    buffer: int
    source: int
    target: int
    size: int


class Indirect(NamedTuple):
    """One indirect command."""

    place: int
    """Its position in its list."""
    start: int
    size: int
    """Its part of the scratch buffer."""
    work: Callable[[memoryview], Work]


class Scratch:
    """Shares out the scratch buffer of one device, in powers of two."""

    def __init__(self) -> None:
        self._free: dict[int, list[int]] = defaultdict(list)
        self.end = 0
        self.address = 0
        """Where it lies in the process, once the layer has made it."""

    def take(self, size: int) -> int:
        """Return the start of so many bytes."""
        bits = (size - 1).bit_length()
        if self._free[bits]:
            return self._free[bits].pop()
        if self.end + (1 << bits) > SCRATCH_BYTES:
            raise UsageError(
                f"The recorded indirect commands have more than {SCRATCH_BYTES >> 20} MiB of "
                "arguments, which is gpasim's limit. Pass a smaller maxDrawCount."
            )
        self.end += 1 << bits
        return self.end - (1 << bits)

    def give_back(self, start: int, size: int) -> None:
        """Free what `take` gave."""
        self._free[(size - 1).bit_length()].append(start)


def indirect_draw(how: Drawing, most: int, stride: int, counted: bool, data: memoryview) -> Draw:
    """Return the work for a draw count, which matters only if `counted`, and the arguments."""
    count = min(struct.unpack_from("=I", data)[0], most) if counted else most
    starts = (COUNT_BYTES + index * stride for index in range(count))
    if how.meshlets:
        return draws(how, ((math.prod(struct.unpack_from("=3I", data, at)), 1) for at in starts))
    return draws(how, (struct.unpack_from("=II", data, start) for start in starts))


def feedback_draw(
    how: Drawing, instances: int, skipped: int, stride: int, data: memoryview
) -> Draw:
    """Return the work for a count of the bytes that transform feedback has written."""
    written = struct.unpack_from("=I", data)[0]
    return draw(how, max(written - skipped, 0) // (stride or 1), instances)
