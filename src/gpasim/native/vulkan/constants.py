"""The numbers that the layer's C and Python share."""

from __future__ import annotations

import enum
from typing import Final

WHOLE_SIZE: Final = 2**64 - 1

SCRATCH_BYTES: Final = 256 << 20
"""Of the buffer for indirect arguments and timestamps. Only what is used takes memory."""


class Order(enum.IntEnum):
    """What the simulator asks of a device's executor."""

    RUN = enum.auto()
    """Run a command buffer: to its end, or from stop to stop."""
    RESUME = enum.auto()
    BIND = enum.auto()
    """Bind sparse memory."""
    READ = enum.auto()
    WRITE = enum.auto()
    PRESENT = enum.auto()
    RETIRE = enum.auto()
    """All batches up to this number have run."""
    TRACK_ALL = enum.auto()
    COLLECT = enum.auto()
    """Mark what has changed with this number, unless it is 0, and send it if asked."""
    WATCH_WRITES = enum.auto()
    EXPECT_WRITES = enum.auto()
    """Work may write these bytes."""
    FIND_MARK = enum.auto()
    RELEASE = enum.auto()
    """Drop the marks with this number."""


class Verb(enum.IntEnum):
    """What an access of the host does. Some processors do not say."""

    READS = 0
    WRITES = enum.auto()
    TOUCHES = enum.auto()


class Omission(enum.IntEnum):
    """The bits that say why accesses of the host went unchecked."""

    STEPS = 1
    THREADS = 2


class Setting(enum.IntEnum):
    """What a graphics pipeline, or else a command, says about the draws that follow."""

    TOPOLOGY = 0
    PATCH_SIZE = enum.auto()
    VIEWPORT_PIXELS = enum.auto()
    SCISSOR_PIXELS = enum.auto()
    DISCARD = enum.auto()
    POLYGON_MODE = enum.auto()
    CULL_MODE = enum.auto()
    DEPTH_TEST = enum.auto()
    BLEND = enum.auto()


SHARED_ENUMS: Final = (Order, Verb, Omission, Setting)
