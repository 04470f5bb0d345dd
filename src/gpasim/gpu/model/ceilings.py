"""The most that each quantity can reach in a window, however much work overlaps there."""

from __future__ import annotations

import functools
from typing import NamedTuple

from gpasim.gpu.model.machine import Machine
from gpasim.gpu.model.shading import STAGES

# Stages that share a unit are scaled down together. They stop short of filling it, which leaves
# room for each of them to be rounded up.
_SHARED = 0.96


class Ceiling(NamedTuple):
    """A quantity is at most `units` times the quantity `time`, for each of the `waves` if given.

    A level of waves in flight is no time, and is at most `units`.
    """

    units: float = 1.0
    time: str = "busy_time"
    waves: tuple[str, ...] = ()
    pool: str | None = None
    """The total that must fit, of which the quantity is a part. None: the quantity itself."""


WHILE_BUSY = Ceiling()
"""The ceiling of every quantity whose name ends in `_time`."""


@functools.lru_cache(maxsize=64)
def ceilings_of(machine: Machine, series: bool) -> dict[str, Ceiling]:
    """Return the ceilings of the levels, and of the times that are summed over several units."""
    card = machine.card
    valu = Ceiling(_SHARED * card.simds / machine.valu_unit, pool="all.valu_cycles")
    salu = Ceiling(_SHARED * card.compute_units, pool="all.salu_cycles")
    # Streaming counters divide LDS waits by the waves in flight; the others, by those launched.
    in_flight = series and machine.design.simd_lanes == 32
    waves = ("level",) if in_flight else ("waves_32", "waves_64")
    slots = Ceiling(card.simds * card.waves_per_simd)
    ceilings = {f"{stage}.level": slots for stage in (*STAGES, "all")}
    for stage in STAGES:
        ceilings[f"{stage}.valu_cycles"] = ceilings[f"{stage}.valu_lane_cycles"] = valu
        ceilings[f"{stage}.salu_cycles"] = salu
        ceilings[f"{stage}.lds_conflicts"] = Ceiling(card.compute_units)
        ceilings[f"{stage}.lds_wait"] = Ceiling(waves=tuple(f"{stage}.{name}" for name in waves))
        for resource, units in machine.allocators.items():
            ceilings[f"{stage}.no_{resource}"] = Ceiling(units, f"{stage}.busy_time")
    return ceilings
