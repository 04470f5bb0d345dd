"""A closed command list, in the form in which a queue runs it."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, TypeAlias

from gpasim.errors import InputError
from gpasim.gpu.clocks import Clocks
from gpasim.gpu.model.cost import Cost

if TYPE_CHECKING:
    from gpasim.gpu.engine import Execution

Marker: TypeAlias = "Callable[[Execution], None]"
"""Is called when a queue gets to its place in a list. Samples and captures are made of these."""


class Program:
    """The work of a list and the markers between it. Only a marker costs a visit to the loop."""

    __slots__ = ("_other", "costs", "labels", "markers", "memory_load", "offsets", "shader_load")

    def __init__(self, costs: list[Cost], markers: list[tuple[int, Marker]]) -> None:
        self.costs = costs
        self.markers = markers
        """Each with the number of commands that come before it."""
        self.labels = [cost.label for cost in costs]
        durations = []
        shader = memory = 0
        for cost in costs:
            durations.append(ns := cost.ns)
            shader += cost.shader_load * ns
            memory += cost.memory_load * ns
        self.offsets = _offsets(durations)
        """When each command starts, and the last one ends, alone at profiling clocks."""
        # A list weighs on the others by its mean load, so that adding a marker changes no time.
        total = self.offsets[-1] or 1
        self.shader_load = shader // total
        self.memory_load = memory // total
        self._other: tuple[Clocks, Sequence[int]] | None = None

    def offsets_at(self, clocks: Clocks) -> Sequence[int]:
        """Return `offsets` for other clocks."""
        if self._other is None or self._other[0] != clocks:
            # Work that takes any time takes a tick at least, so a share of it stays a share.
            durations = [cost.ns_at(clocks) or min(cost.ns, 1) for cost in self.costs]
            self._other = clocks, _offsets(durations)
        return self._other[1]


def _offsets(durations: list[int]) -> Sequence[int]:
    try:
        return array("q", accumulate(durations, initial=0))
    except OverflowError:
        raise InputError("A command list can hold at most 292 years of work.") from None
