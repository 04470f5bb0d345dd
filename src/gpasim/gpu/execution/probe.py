"""What the whole GPU did between two moments. Counters, series and traces are read from this."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from gpasim.gpu.execution.compiled import CompiledList
from gpasim.gpu.model.cost import Cost
from gpasim.gpu.model.exposure import Exposure
from gpasim.timeline.records import SubmissionRecord


class Piece(NamedTuple):
    """The part of one list that ran during an interval."""

    submission: SubmissionRecord
    costs: Sequence[Cost]
    offsets: Sequence[int]
    commands: range
    begin: float
    """How far into `offsets` the list was when the interval began."""
    end: float


class Interval(NamedTuple):
    """A time, in ticks, during which the same lists ran, each at a steady pace."""

    start: int
    end: int
    engine_hz: float
    pieces: tuple[Piece, ...]


class Burst(NamedTuple):
    """One command, or a share of it, running at a steady pace."""

    cost: Cost
    submission: SubmissionRecord
    start: float
    """In ticks."""
    end: float
    done_before: float
    """The share of the command that had run at `start`."""
    done_after: float
    engine_hz: float


class Probe:
    """Sees every queue, as hardware counters do. Get one from `Engine.open_probe`."""

    __slots__ = ("intervals",)

    def __init__(self) -> None:
        self.intervals: list[Interval] = []

    def bursts(self) -> Iterator[Burst]:
        """Yield what ran, interval by interval."""
        for start, end, engine_hz, pieces in self.intervals:
            for submission, costs, offsets, commands, begin, finish in pieces:
                pace = (end - start) / (finish - begin) if finish > begin else 0.0
                for index in commands:
                    first, last = offsets[index], offsets[index + 1]
                    low, high = max(first, begin), min(last, finish)
                    yield Burst(
                        costs[index],
                        submission,
                        start + (low - begin) * pace,
                        start + (high - begin) * pace,
                        (low - first) / (last - first) if last > first else 0.0,
                        (high - first) / (last - first) if last > first else 1.0,
                        engine_hz,
                    )


Solo: TypeAlias = tuple[CompiledList, int, int]
"""The commands of a list from one place to another, alone on the card at profiling clocks.

That says all that a probe would have seen, and is equal whenever the same work runs alone again.
"""

Window: TypeAlias = Sequence[Probe | Solo]
"""What is counted together."""


def exposure_of(windows: Iterable[Window], profiling_hz: float) -> Exposure:
    """Return what ran in each window."""
    cycles: list[float] = []
    busy: list[float] = []
    costs: list[Cost] = []
    window: list[int] = []
    fraction: list[float] = []
    work_cycles: list[float] = []
    for number, all_seen in enumerate(windows):
        elapsed = occupied = 0.0
        for seen in all_seen:
            intervals = seen.intervals if isinstance(seen, Probe) else _alone(seen, profiling_hz)
            for start, end, engine_hz, pieces in intervals:
                span = (end - start) * engine_hz / 1e9
                elapsed += span
                occupied += span if pieces else 0.0
                for _, its_costs, offsets, commands, begin, finish in pieces:
                    # From offsets rather than from times, which lose digits late in a long run.
                    pace = span / (finish - begin) if finish > begin else 0.0
                    for index in commands:
                        first, last = offsets[index], offsets[index + 1]
                        ran = min(last, finish) - max(first, begin)
                        costs.append(its_costs[index])
                        window.append(number)
                        fraction.append(ran / (last - first) if last > first else 1.0)
                        work_cycles.append(ran * pace)
        cycles.append(elapsed)
        busy.append(occupied)
    return Exposure(cycles, busy, costs, window, fraction, work_cycles)


def _alone(solo: Solo, engine_hz: float) -> Sequence[tuple[int, int, float, Any]]:
    """Return the fields of the one `Interval` that it stands for, whoever ran it and whenever."""
    compiled, first, last = solo
    begin, end = compiled.offsets[first], compiled.offsets[last]
    piece = None, compiled.costs, compiled.offsets, range(first, last), begin, end
    return [(begin, end, engine_hz, [piece])]
