"""Describes the tokens of a trace without making them, so that their number costs nothing.

A *train* is the tokens of one kind that one stage of one command writes while it runs at a steady
pace. They are evenly spaced, one for each wave.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

import attrs
import numpy as np

from gpasim.counters.cards import Card
from gpasim.gpu.capture.tokens import NO_WORK, Token, Tokens
from gpasim.gpu.execution.probe import Burst, Probe
from gpasim.gpu.model.cost import Cost
from gpasim.gpu.work import Barrier, Dispatch, Draw

_MOST_WAVES: Final = 2**53  # in one stage; beyond this, floats cannot tell waves apart
_MOST_VALUE: Final = 2**32 - 1
_REG_DRAW, _REG_DISPATCH, _REG_USER_DATA = 0x2, 0x4, 0x8


class Instructions(enum.IntEnum):
    """Which instructions an INST token counts."""

    ALL = 0
    STALLED = 1
    STALLED_AND_IMMEDIATE = 2
    IMMEDIATE = 3


@attrs.frozen(kw_only=True)
class Selection:
    """Which tokens a trace takes. The targets and the SIMD mask select INST tokens only."""

    token_mask: int = 0xFFFF
    reg_mask: int = 0xFF
    shader_array: int = 0
    compute_unit: int = 0
    simd_mask: int = 0xF
    instructions: Instructions = Instructions.ALL
    user_data: int | None = None


class Shape(NamedTuple):
    """How a card is divided. Waves are dealt out along these four, the first changing fastest."""

    engines: int
    arrays: int
    units: int
    simds: int

    @classmethod
    def of(cls, card: Card) -> Shape:
        """Return the engines, and how many of each part there are in one of the part before."""
        arrays = max(card.shader_arrays // card.shader_engines, 1)
        units = max(card.compute_units // (card.shader_engines * arrays), 1)
        return cls(card.shader_engines, arrays, units, max(card.simds // card.compute_units, 1))


TRAIN: Final = np.dtype(
    [
        ("token", "u2"),
        ("stage", "S2"),
        ("work", "i4"),
        ("value", "u4"),
        # The waves from `first` up to `stop`. In each engine, every `period`th from `place` on.
        ("first", "i8"),
        ("stop", "i8"),
        ("place", "i8"),
        ("period", "i8"),
        # The ticks of wave `first` after the start of the trace, and from one wave to the next.
        ("time", "f8"),
        ("gap", "f8"),
    ]
)
_Train = tuple[int, str, int, int, int, int, int, int, float, float]


class Window(NamedTuple):
    """A time during which a trace was recording."""

    start: int
    probe: Probe


class _Stage(NamedTuple):
    name: str
    waves: int
    resident: int
    instructions: tuple[int, ...]
    """What each wave runs, for each choice of `Instructions`."""


class Trains:
    """The trains of one trace, as the rows of `table`."""

    def __init__(self, shape: Shape, selection: Selection, windows: Sequence[Window]) -> None:
        self.start = windows[0].start if windows else 0
        self.labels: dict[str, int] = {}
        self._shape = shape
        self._selection = selection
        unit = selection.shader_array + shape.arrays * selection.compute_unit
        exists = selection.shader_array < shape.arrays and selection.compute_unit < shape.units
        self._targets = [
            unit + shape.arrays * shape.units * simd
            for simd in range(shape.simds)
            if exists and selection.simd_mask >> simd & 1
        ]
        mask = int(selection.token_mask)
        wanted = (train for train in self._of_windows(windows) if train[0] & mask)
        self.table: Tokens = np.fromiter(wanted, TRAIN)

    def _of_windows(self, windows: Sequence[Window]) -> Iterator[_Train]:
        selection = self._selection
        for number, (start, probe) in enumerate(windows):
            yield self._to_all(Token.TIMESTAMP, NO_WORK, number, start)
            has_data = number == 0 and selection.reg_mask & _REG_USER_DATA
            if has_data and selection.user_data is not None:
                yield self._to_all(Token.REG, NO_WORK, selection.user_data, start)
            for burst in probe.bursts():
                yield from self._of_burst(burst)

    def _to_all(self, token: Token, work: int, value: int, ticks: float) -> _Train:
        """Return a train that puts one token into each engine."""
        return token.value, "", work, value, 0, self._shape.engines, 0, 1, ticks - self.start, 0.0

    def _of_burst(self, burst: Burst) -> Iterator[_Train]:
        cost = burst.cost
        work = self.labels.setdefault(cost.work.label, len(self.labels))
        if isinstance(cost.work, Dispatch | Draw):
            register = _REG_DRAW if isinstance(cost.work, Draw) else _REG_DISPATCH
            if burst.done_before == 0 and self._selection.reg_mask & register:
                yield self._to_all(Token.REG, work, register, burst.start)
            for stage in cost.model.shared(cost, _stages):
                yield from self._of_stage(burst, stage, work)
        elif isinstance(cost.work, Barrier) and burst.done_before == 0:
            yield self._to_all(Token.EVENT, work, 0, burst.start)

    def _of_stage(self, burst: Burst, stage: _Stage, work: int) -> Iterator[_Train]:
        # A command is cut into equal steps. In each, one wave ends and then another starts, so
        # that as many are in flight as the card can hold.
        steps = stage.waves + stage.resident
        low, high = burst.done_before * steps, burst.done_after * steps
        gap = (burst.end - burst.start) / (high - low) if high > low else 0.0
        count = stage.instructions[self._selection.instructions]
        period = self._shape.arrays * self._shape.units * self._shape.simds
        for token, lag, value, places, every in (
            (Token.WAVE_START, 0.25, 0, [0], 1),
            (Token.INST, stage.resident / 2, count, self._targets if count else [], period),
            (Token.WAVE_END, stage.resident, 0, [0], 1),
        ):
            first, stop = max(math.ceil(low - lag), 0), min(math.ceil(high - lag), stage.waves)
            if first < stop:
                time = burst.start - self.start + (first + lag - low) * gap
                for place in places:
                    yield token.value, stage.name, work, value, first, stop, place, every, time, gap


def _stages(cost: Cost) -> tuple[_Stage, ...]:
    stages = []
    for group, stage in zip(cost.waves, cost.pipeline.stages, strict=True):
        shader = stage.shader
        stalled = round(stage.repeat * (shader.loads + shader.atomics + shader.samples))
        immediate = round(stage.repeat * shader.barriers)
        counts = (group.instructions, stalled, stalled + immediate, immediate)
        capped = tuple(min(count, _MOST_VALUE) for count in counts)
        stages.append(_Stage(group.stage, min(group.waves, _MOST_WAVES), stage.resident, capped))
    return tuple(stages)
