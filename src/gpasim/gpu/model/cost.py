"""How long work takes on a card, and how much of the card it uses meanwhile."""

from __future__ import annotations

import functools
import operator
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, TypeVar

import attrs

from gpasim.counters.blocks import Event
from gpasim.counters.cards import Card
from gpasim.errors import InputError
from gpasim.gpu.clock_modes import ClockMode, Clocks, clocks_for
from gpasim.gpu.model.activity import Activity
from gpasim.gpu.model.drawing import add_drawing
from gpasim.gpu.model.layout import demand_of, is_open, lay_out, product
from gpasim.gpu.model.machine import Machine
from gpasim.gpu.model.memo import Memo
from gpasim.gpu.model.memory import add_memory
from gpasim.gpu.model.pins import pins_on
from gpasim.gpu.model.pipeline import Demand, Pipeline
from gpasim.gpu.model.shading import add_shading
from gpasim.gpu.work import MAX_DURATION, Barrier, Copy, Dispatch, Draw, Work

_T = TypeVar("_T")

_REFERENCE_CYCLES = 1e7  # open work behaves alike at any duration, so it is paced once, at this

_SHARED_WEIGHT = 4  # a pipeline or an activity takes the memory of so many costs

_SIZES = ("groups", "vertices", "primitives", "pixels")
_NO_PINS: Mapping[Event, int] = {}

_remember_cost = object.__setattr__  # work is frozen, and its memo is no part of its value


class WaveGroup(NamedTuple):
    """The waves that one piece of work launches in one hardware stage."""

    stage: str
    """"ls", "hs", "es", "gs", "vs", "ps" or "cs"."""
    waves: int
    instructions: int
    """Instructions that each wave runs; at least one."""


class _Pace(NamedTuple):
    """What all work of one description shares, whatever its name and exact duration."""

    demand: Demand
    ns: int
    shader_load: int
    memory_load: int
    open: bool


class Cost:
    """What one piece of work costs on one card.

    `ns` is how long it takes alone at profiling clocks. `shader_load` and `memory_load` are the
    shares of the whole card that it uses while it runs, from 0 to 1000.
    """

    __slots__ = (
        "_demand",
        "label",
        "memory_load",
        "model",
        "ns",
        "pins",
        "shader_load",
        "work",
    )

    def __init__(
        self,
        model: CostModel,
        work: Work,
        ns: int,
        shader_load: int,
        memory_load: int,
        demand: Demand,
    ) -> None:
        self.model = model
        self.work = work
        self.label = sys.intern(str(work.label))  # timelines keep one for each command
        self.ns = ns
        self.shader_load = shader_load
        self.memory_load = memory_load
        self.pins = pins_on(model.card, work.events) if work.events else _NO_PINS
        self._demand = demand

    def ns_at(self, clocks: Clocks) -> int:
        """Return how long the work takes alone at these clocks."""
        base = self.model.clocks
        if clocks is base:
            return self.ns
        slowed = self._demand.cycles(
            base.engine_hz / clocks.engine_hz, base.memory_hz / clocks.memory_hz
        )
        return round(self.ns * (slowed / self._demand.cycles()))

    @property
    def cycles(self) -> float:
        """Engine cycles that the work takes alone at profiling clocks."""
        return self.ns * self.model.machine.engine_hz / 1e9

    @property
    def pipeline(self) -> Pipeline:
        """The work laid out on the card."""
        return self.model.shared(self, _pipeline)

    @property
    def waves(self) -> tuple[WaveGroup, ...]:
        """The waves that the work launches, in pipeline order."""
        return self.model.shared(self, _wave_groups)

    @property
    def activity(self) -> Activity:
        """What the work does on the device, from which its events are counted."""
        return self.model.shared(self, _activity)

    def __repr__(self) -> str:
        return f"<Cost of {self.work!r}: {self.ns} ns>"


class CostModel:
    """Costs work for one card. Get it from `cost_model`, so that its caches are shared."""

    def __init__(self, card: Card) -> None:
        self.card = card
        self.machine = Machine.of(card)
        self.clocks = clocks_for(card, ClockMode.PROFILING)
        self._costs: Memo[Cost] = Memo()
        self._paces: Memo[_Pace] = Memo()
        self._shared: defaultdict[object, Memo[Any]] = defaultdict(Memo)

    def cost(self, work: Work) -> Cost:
        """Return the cost of `work`. The same object again is nearly free, and equal work cheap."""
        cost: Cost | None = work._cost
        if cost is not None and cost.model is self:
            return cost
        identify = _IDENTIFY.get(type(work))
        if identify is None or (work.name is not None and type(work.name) is not str):
            cost = self._new_cost(work)  # with a subclass, equal work may have another label
        else:
            key = identify(work)
            cost = self._costs.get(key) or self._costs.keep(key, self._new_cost(work))
        _remember_cost(work, "_cost", cost)
        return cost

    def known_costs(self, works: Any) -> list[Cost] | None:
        """Return the costs of a list or tuple, if it is all work that was last costed here."""
        known = []
        try:
            for work in works:
                cost = work._cost
                if cost.model is not self:
                    return None
                known.append(cost)
        except AttributeError:  # new work, or no work at all
            return None
        return known

    def _new_cost(self, work: Work) -> Cost:
        duration = work.duration
        key = (_DESCRIBE[type(work)](work), duration is None)
        demand, ns, shader, memory, fills = self._paces.get(key) or self._pace(key, work)
        if duration is not None:
            natural, ns = ns, round(duration * 1e9)
            if not fills:
                # The same work in more time leaves more of the card to others.
                shader = min(round(shader * natural / (ns or 1)), 1000)
                memory = min(round(memory * natural / (ns or 1)), 1000)
        return Cost(self, work, ns, shader, memory, demand)

    def shared(self, cost: Cost, compute: Callable[[Cost], _T]) -> _T:
        """Return `compute(cost)`, worked out once for work that differs only in name or pins."""
        memo, key = self._shared[compute], _shared_key(cost.work)
        found: _T | None = memo.get(key)
        return memo.keep(key, compute(cost), _SHARED_WEIGHT) if found is None else found

    def _pace(self, key: Hashable, work: Work) -> _Pace:
        if work.duration is None or not is_open(work):
            return self._paces.keep(key, self._measure(work, inferred=False))
        # Open work fills its duration whatever its size, so similar sizes can share one pace.
        sizes: dict[str, Any] = {
            name: _rough(size) for name in _SIZES if (size := getattr(work, name, None))
        }
        similar = attrs.evolve(work, events=None, **sizes)
        similar_key = (_DESCRIBE[type(work)](similar), False)
        pace = self._paces.get(similar_key) or self._measure(similar, inferred=True)
        self._paces.keep(similar_key, pace)
        return self._paces.keep(key, pace)

    def _measure(self, work: Work, inferred: bool) -> _Pace:
        machine = self.machine
        pipeline = lay_out(machine, work, _REFERENCE_CYCLES if inferred else None)
        demand = demand_of(machine, pipeline)
        cycles = demand.cycles()
        seconds = cycles / machine.engine_hz
        if work.duration is None and seconds > MAX_DURATION:
            raise InputError(
                f"{work!r} would take {seconds:.3g} s on {self.card.name}, and the limit is "
                f"{MAX_DURATION:,.0f} s. Make it smaller."
            )
        span = max(_REFERENCE_CYCLES, demand.engine, demand.memory) if inferred else cycles
        shader_load = round(1000 * pipeline.shader_cycles / span)
        memory_load = round(1000 * demand.memory / span)
        if not inferred:
            self._shared[_pipeline].keep(_shared_key(work), pipeline, _SHARED_WEIGHT)
        return _Pace(demand, round(seconds * 1e9), shader_load, memory_load, inferred)


@functools.lru_cache(maxsize=32)
def cost_model(card: Card) -> CostModel:
    """Return the cost model of a card."""
    return CostModel(card)


class _Describers(dict[type[Work], Callable[[Work], Hashable]]):
    """For each kind, a function from work to what the model reads of it, less its duration."""

    def __missing__(self, kind: type[Work]) -> Callable[[Work], Hashable]:
        own = [name for name in attrs.fields_dict(kind) if name not in attrs.fields_dict(Work)]
        describe = self[kind] = operator.attrgetter("__class__", *own)
        return describe


_DESCRIBE = _Describers()
_IDENTIFY: dict[type[Work], Callable[[Work], Hashable]] = {
    kind: operator.attrgetter("__class__", *attrs.fields_dict(kind))
    for kind in (Barrier, Copy, Dispatch, Draw)
}


def _shared_key(work: Work) -> Hashable:
    return _DESCRIBE[type(work)](work), work.duration


def _rough(size: int | tuple[int, ...]) -> int:
    """Return a size rounded down to its three highest bits."""
    whole = product(size)
    dropped = max(whole.bit_length() - 3, 0)
    return whole >> dropped << dropped


def _pipeline(cost: Cost) -> Pipeline:
    cycles = None if cost.work.duration is None else cost.cycles
    return lay_out(cost.model.machine, cost.work, cycles)


def _wave_groups(cost: Cost) -> tuple[WaveGroup, ...]:
    return tuple(
        WaveGroup(stage.name, stage.waves, max(round(stage.instructions), 1))
        for stage in cost.pipeline.stages
    )


def _activity(cost: Cost) -> Activity:
    machine, pipeline, activity = cost.model.machine, cost.pipeline, Activity(cost.cycles)
    add_shading(activity, machine, pipeline)
    add_memory(activity, machine, pipeline)
    if pipeline.geometry and pipeline.raster:
        add_drawing(activity, machine, pipeline.geometry, pipeline.raster, pipeline.stages)
    return activity
