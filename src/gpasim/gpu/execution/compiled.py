"""The work of a closed command list, in the form in which a queue runs it."""

from __future__ import annotations

import copy
import functools
from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import Final
from weakref import WeakValueDictionary

from gpasim.errors import InputError
from gpasim.gpu.clock_modes import Clocks
from gpasim.gpu.execution.load import load_of
from gpasim.gpu.model.cost import Cost
from gpasim.gpu.work import Work

_SHORT: Final = 64


class CompiledList:
    """What a row of commands adds up to. Get it from `compiled_list`."""

    __slots__ = (
        "__weakref__",
        "_change",
        "_other",
        "costs",
        "labels",
        "length",
        "load",
        "offsets",
        "queues",
    )

    def __init__(self, costs: tuple[Cost, ...]) -> None:
        self.costs = costs
        self.length = len(costs)
        self.labels = [cost.label for cost in costs]
        durations = []
        shader = memory = 0
        for cost in costs:
            durations.append(ns := cost.ns)
            shader += cost.shader_load * ns
            memory += cost.memory_load * ns
        self.queues = frozenset(Work.queues).intersection(*{cost.work.queues for cost in costs})
        """The kinds of queue that can run all of it."""
        self.offsets = _offsets(durations)
        """When each command starts, and the last one ends, alone at profiling clocks."""
        # A list weighs on the others by its mean load, so that adding a marker changes no time.
        total = self.offsets[-1] or 1
        self.load = load_of(shader // total, memory // total)
        self._change = 0
        self._other: tuple[Clocks, Sequence[int]] | None = None

    def stretched(self, per_mille: int) -> CompiledList:
        """Return the same work, each piece of which takes so many thousandths more time."""
        twin = copy.copy(self)
        twin._change, twin._other = per_mille, None
        twin.offsets = _offsets(_changed([cost.ns for cost in self.costs], per_mille))
        return twin

    def offsets_at(self, clocks: Clocks) -> Sequence[int]:
        """Return `offsets` for other clocks."""
        other = self._other
        if other is None or other[0] != clocks:
            # Work that takes any time takes a tick at least, so a share of it stays a share.
            durations = [cost.ns_at(clocks) or min(cost.ns, 1) for cost in self.costs]
            other = self._other = clocks, _offsets(_changed(durations, self._change))
        return other[1]


_short = functools.lru_cache(maxsize=128)(CompiledList)
_long: WeakValueDictionary[tuple[Cost, ...], CompiledList] = WeakValueDictionary()


def compiled_list(costs: list[Cost]) -> CompiledList:
    """Return `costs` compiled. Frames, passes and runs that repeat their work share one list.

    A long one is remembered only while something else holds it.
    """
    key = tuple(costs)
    if len(key) <= _SHORT:
        return _short(key)
    return _long.get(key) or _long.setdefault(key, CompiledList(key))


def _changed(durations: list[int], per_mille: int) -> list[int]:
    # Rounded towards the stated time, so that work which takes any time still does.
    sign = 1 if per_mille > 0 else -1
    return [each + sign * (each * abs(per_mille) // 1000) for each in durations]


def _offsets(durations: list[int]) -> Sequence[int]:
    offsets = accumulate(durations, initial=0)
    if len(durations) <= _SHORT:
        return tuple(offsets)  # quicker to read than an array, but five times the size
    try:
        return array("q", offsets)
    except OverflowError:
        raise InputError("A command list can hold at most 292 years of work.") from None
