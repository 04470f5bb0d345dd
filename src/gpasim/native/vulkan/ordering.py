"""Which commands Vulkan orders: by barriers, by semaphores, and by the stages of each.

It errs towards order. A command counts as a whole, a render pass is one command, and a barrier for
one buffer or image holds for all memory.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterable
from typing import Final, NamedTuple

import attrs

from gpasim.kernel.subjects import Subject
from gpasim.native.spirv.opcodes import ATOMICS
from gpasim.native.vulkan.pipelines import Pipeline


class Stage(enum.IntEnum):
    """Pipeline stages, as far as they are told apart."""

    TOP = 0
    INDIRECT = enum.auto()
    VERTEX_INPUT = enum.auto()
    GRAPHICS = enum.auto()
    """From the vertex shader on."""
    COMPUTE = enum.auto()
    TRANSFER = enum.auto()
    BOTTOM = enum.auto()


ALL_GRAPHICS: Final = 0x8000
ALL_COMMANDS: Final = 0x10000

_BITS: Final = {
    Stage.TOP: 0x1,
    Stage.INDIRECT: 0x2 | ALL_GRAPHICS | 0x40000,
    Stage.VERTEX_INPUT: 0x4 | ALL_GRAPHICS | 0x3 << 36,
    Stage.GRAPHICS: 0x7F8 | ALL_GRAPHICS | 0x1580000 | 1 << 38,
    Stage.COMPUTE: 0x800,
    Stage.TRANSFER: 0x1000 | 0xF << 32,
    Stage.BOTTOM: 0x2000,
}
"""The VkPipelineStageFlagBits2 of each. Any other bit but the host's stands for all stages."""
_HEADER_WORDS: Final = 5
_HOST: Final = 0x4000
_KNOWN: Final = functools.reduce(int.__or__, _BITS.values(), _HOST)
_READS: Final = 0xAABF | 0x3 << 32
"""Of VkAccessFlagBits2."""
_PIPELINES: Final = (
    (Stage.TOP, Stage.INDIRECT, Stage.VERTEX_INPUT, Stage.GRAPHICS, Stage.BOTTOM),
    (Stage.TOP, Stage.INDIRECT, Stage.COMPUTE, Stage.BOTTOM),
    (Stage.TOP, Stage.TRANSFER, Stage.BOTTOM),
)


def _scope(mask: int, step: int) -> tuple[Stage, ...]:
    """Return the stages of a mask with all the later ones, or for a `step` of -1 the earlier."""
    if mask & ~_KNOWN:
        return tuple(Stage)
    named = [stage for stage, bits in _BITS.items() if mask & bits]
    rows = [row[row.index(each) :: step] for row in _PIPELINES for each in named if each in row]
    return tuple(stage for stage in Stage if any(stage in row for row in rows))


class Dependency(NamedTuple):
    """A barrier, an external dependency of a render pass, or the wait for a semaphore."""

    sources: tuple[Stage, ...]
    targets: tuple[Stage, ...]
    makes_available: bool
    makes_visible: bool


@functools.lru_cache(maxsize=1024)
def dependency(source: int, did: int, target: int, will: int) -> Dependency:
    """Return what two stage masks, each with its access mask, come to."""
    sources = _scope(source, -1) or (Stage.TOP,)
    return Dependency(sources, _scope(target, 1) or (Stage.BOTTOM,), bool(did & ~_READS), will != 0)


FULL_BARRIER: Final = dependency(ALL_COMMANDS, -1, ALL_COMMANDS, -1)


@attrs.define(eq=False)
class RecordedCommand:
    """A dispatch, a transfer or a whole render pass, as it was recorded."""

    label: str
    """The name of the function."""
    place: int
    """How many commands of its list come before it."""
    segment: int
    """How many stops of its command buffer come before it. No two commands have the same."""
    actor: Subject
    ticks: int
    callers: tuple[int, bytes]
    pipelines: dict[Pipeline | None, None] = attrs.field(factory=dict)
    """None stands for shaders that are not known."""

    @property
    def stage(self) -> Stage:
        """The one in which it writes."""
        if self.label.startswith("vkCmdBeginRender"):
            return Stage.GRAPHICS
        return Stage.COMPUTE if self.label.startswith("vkCmdDispatch") else Stage.TRANSFER

    def has_atomics(self) -> bool:
        """Tell whether any of its shaders may have some."""
        return any(
            each is None or any(_has_atomics(stage.code) for stage in each.stages.values())
            for each in self.pipelines
        )


@functools.lru_cache(maxsize=256)
def _has_atomics(code: bytes) -> bool:
    words, at = memoryview(code[: len(code) // 4 * 4]).cast("I"), _HEADER_WORDS
    while at < len(words) and words[at] & 0xFFFF not in ATOMICS:
        at += words[at] >> 16 or 1
    return at < len(words)


class Past(NamedTuple):
    """What comes before one run of a command. Each run has a bit of its own in these sets."""

    awaited: int
    """Those that some stage of its queue comes after."""
    finished: int
    """Those that it cannot overtake."""
    visible: int
    """Those whose writes it is sure to see."""
    visible_to_input: int
    """Those whose writes it is sure to see as vertices and indices too."""


class QueueOrder:
    """Follows the commands and the dependencies of one queue, in the order of submission."""

    def __init__(self) -> None:
        self.everything = 0
        """What a signal from this queue comes after."""
        self._issued = [0] * len(Stage)
        """By the first stage in which they can read."""
        self._writing = [0] * len(Stage)
        self._finished = [0] * len(Stage)
        self._visible = [0] * len(Stage)
        self._available = 0

    def wait(self, signalled_after: int, mask: int) -> None:
        """Take a wait for a semaphore, which holds back the stages of `mask`."""
        self.everything |= signalled_after
        self._available |= signalled_after
        self._hold_back(dependency(0, 0, mask, -1), signalled_after)

    def depend(self, barrier: Dependency) -> None:
        """Take a barrier."""
        chained = _union(self._finished[stage] for stage in barrier.sources)
        if barrier.makes_available:
            self._available |= chained | _union(self._writing[stage] for stage in barrier.sources)
        self._hold_back(barrier, chained | _union(self._issued[each] for each in barrier.sources))

    def run(self, command: RecordedCommand, bit: int) -> Past:
        """Take a command, and return what comes before it."""
        stage = command.stage
        is_pass = stage is Stage.GRAPHICS
        past = Past(
            self.everything,
            self._finished[stage],
            self._visible[stage],
            self._visible[Stage.VERTEX_INPUT if is_pass else stage],
        )
        self.everything |= bit
        self._writing[stage] |= bit
        self._issued[Stage.INDIRECT if is_pass or "Indirect" in command.label else stage] |= bit
        return past

    def _hold_back(self, barrier: Dependency, first: int) -> None:
        for stage in barrier.targets:
            self._finished[stage] |= first
            if barrier.makes_visible:
                self._visible[stage] |= first & self._available


def _union(sets: Iterable[int]) -> int:
    return functools.reduce(int.__or__, sets, 0)
