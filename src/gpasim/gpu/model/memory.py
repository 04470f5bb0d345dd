"""The activity of the vector caches, the memory controllers and the bus."""

from __future__ import annotations

import math

from gpasim.gpu.model.activity import Activity
from gpasim.gpu.model.machine import Machine
from gpasim.gpu.model.pipeline import PEAK, Pipeline
from gpasim.gpu.model.stage import CONFLICT_REPLAYS, Stage

_SECTOR = 32  # bytes: the smallest request to memory
_HITS = ("l0_hits", "l1_hits", "l2_hits")
_READS = {32: "reads_32", 64: "reads_64", 128: "reads_128"}
_WRITES = {32: "writes_32", 64: "writes_64"}


def add_memory(activity: Activity, machine: Machine, pipeline: Pipeline) -> None:
    """Add the requests that a pipeline makes of each cache and of memory, and their stalls."""
    design, stages, raster = machine.design, pipeline.stages, pipeline.raster
    for stage in stages:
        _add_cache_requests(activity, machine, stage)
    # A copy streams through L2 and finds nothing there, on either side.
    activity.count("copy_misses", 2 * math.ceil(pipeline.copied / design.line_bytes))

    read = pipeline.copied + sum([stage.fetched for stage in stages])
    written = pipeline.copied + sum([stage.written for stage in stages])
    target_read = raster.color_read + raster.depth_read if raster else 0
    target_written = raster.color_written + raster.depth_written if raster else 0
    through_l2 = design.targets_through_l2
    _add_requests(activity, read + through_l2 * target_read, design.largest_read, _READS)
    _add_requests(activity, written + through_l2 * target_written, design.largest_write, _WRITES)

    read += target_read
    written += target_written
    activity.count("local_reads", _sectors(read - pipeline.uploaded))
    activity.count("local_writes", _sectors(written - pipeline.downloaded))
    activity.count("bus_reads", _sectors(pipeline.uploaded))
    activity.count("bus_writes", _sectors(pipeline.downloaded))

    local = (read + written - pipeline.over_bus) / machine.memory_rate
    pressure = activity.use(max(local, pipeline.downloaded / machine.bus_rate))
    if written:
        blame = 0.5 * pressure * written / (read + written)
        activity.stall("write_stall_time", blame * pressure, blame)
    if any(stage.texture_cycles for stage in stages):
        _add_memory_unit(activity, machine, stages, pressure)


def _sectors(size: float) -> int:
    return -(-round(size) // _SECTOR)


def _add_requests(activity: Activity, size: float, largest: int, names: dict[int, str]) -> None:
    """Count as many of the largest requests as `size` bytes fill, and single sectors after."""
    whole, left = divmod(_sectors(size), largest // _SECTOR)
    activity.count(names[largest], whole)
    activity.count(names[_SECTOR], left)


def _add_cache_requests(activity: Activity, machine: Machine, stage: Stage) -> None:
    """Count each request once, at the level that serves it."""
    shader = stage.shader
    size = stage.requested + stage.written
    if not size:
        return
    hit_rates = (shader.l0_hit, shader.l1_hit, shader.l2_hit)
    left = math.ceil(size / machine.design.line_bytes)
    for level in machine.design.caches[:-1]:
        left -= activity.count(_HITS[level], left * hit_rates[level])
    activity.split(left, shader.l2_hit, "l2_hits", "l2_misses")

    if 0 not in machine.design.caches:
        # These cards count what leaves L1 by the kind of request.
        writes = round(left * stage.written / size)
        activity.count("l2_reads", left - writes)
        atomic = shader.atomics / (shader.atomics + shader.stores) if shader.atomics else 0.0
        activity.split(writes, atomic, "l2_atomics", "l2_writes")


def _add_memory_unit(
    activity: Activity, machine: Machine, stages: tuple[Stage, ...], pressure: float
) -> None:
    """Add the times of the busiest vector memory unit. Few waves crowd onto few units."""
    working = reads = writes = atomics = 0.0
    for stage in stages:
        shader = stage.shader
        units = min(stage.waves, machine.card.compute_units)
        working += stage.texture_cycles / units
        conflicts = stage.runs * stage.access_cycles * shader.scatter * CONFLICT_REPLAYS / units
        reads += conflicts * shader.loads
        writes += conflicts * shader.stores
        atomics += conflicts * shader.atomics
    activity.work("read_conflict_time", reads)
    activity.work("write_conflict_time", writes)
    activity.work("atomic_conflict_time", atomics)

    # Conflicts are part of the working time. Waiting for memory comes out of what is left.
    busy = activity.use(working)
    conflicted = busy * (reads + writes + atomics) / working
    waiting = (PEAK - busy) * pressure**2
    activity.stall("memory_stall_time", conflicted + waiting, PEAK * pressure)
    activity.stall("memory_unit_time", busy + waiting, PEAK * pressure)
