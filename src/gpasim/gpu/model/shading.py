"""The activity of the shader stages: waves, instructions, occupancy, textures and rays."""

from __future__ import annotations

import bisect
import math
import sys

from gpasim.gpu.model.activity import Activity
from gpasim.gpu.model.machine import Machine
from gpasim.gpu.model.pipeline import PEAK, Pipeline
from gpasim.gpu.model.stage import BOXES_PER_RAY, TRIANGLES_PER_RAY, Stage

STAGES = ("ls", "hs", "es", "gs", "vs", "ps", "cs")
ANISOTROPY_DEGREES = (1, 2, 4, 6, 8, 10, 12, 14, 16)

_INSTRUCTION_BYTES = 6
_INSTRUCTION_CACHE_BYTES = 32768
_REPEAT_MISSES = 0.25  # the share of misses whose line another wave has already asked for
_HALF_PRECISION_BOXES = 0.25


class _Names(dict[str, str]):
    """Each quantity's name within one stage, made once so that all activities share it."""

    def __init__(self, stage: str) -> None:
        self._stage = stage

    def __missing__(self, quantity: str) -> str:
        name = self[quantity] = sys.intern(f"{self._stage}.{quantity}")
        return name


_NAMES = {stage: _Names(stage) for stage in STAGES}


def add_shading(activity: Activity, machine: Machine, pipeline: Pipeline) -> None:
    """Add what the pipeline's shader stages do."""
    card, stages = machine.card, pipeline.stages
    running = activity.cycles / (activity.cycles + pipeline.overhead)
    stage_cycles = pipeline.stage_cycles

    # Work that cannot fit its duration keeps its counts, but no unit is busy for longer than that.
    room = PEAK * activity.cycles
    valu_fit = min(room * card.simds / (sum([s.valu_cycles for s in stages]) or 1), 1)
    salu_fit = min(room * card.compute_units / (sum([s.salu_cycles for s in stages]) or 1), 1)

    in_flight = 0.0
    for stage in stages:
        names = _NAMES[stage.name]
        _add_instructions(activity, stage, names)
        _add_scalar_caches(activity, machine, stage, names)
        if stage.shader.samples:
            _add_sampling(activity, stage)
        if stage.shader.rays:
            _add_rays(activity, stage)

        valu = activity.count(
            names["valu_cycles"], stage.valu_cycles * valu_fit / machine.valu_unit
        )
        activity.count("all.valu_cycles", valu)
        if valu:
            activity.count(names["valu_lane_cycles"], valu * stage.lanes / stage.runs)
        salu = activity.count(names["salu_cycles"], stage.salu_cycles * salu_fit)
        activity.count("all.salu_cycles", salu)
        activity.count(
            names["lds_conflicts"], min(stage.conflict_cycles, room * card.compute_units)
        )

        share = stage.cycles / stage_cycles if stage_cycles else 0.0
        waves = stage.resident * share * running
        in_flight += waves
        activity.span(names["level"], waves)
        if stage.lds_wait:
            activity.span(names["lds_wait"], waves * stage.lds_wait / stage.lifetimes)
        # Stages overlap, so each is busy for more than its share of their total.
        busy = running * share * (2 - share)
        activity.span(names["busy_time"], busy)
        _add_limiters(activity, machine, stage, names, busy)
    activity.span("all.level", in_flight)


def _add_instructions(activity: Activity, stage: Stage, names: _Names) -> None:
    shader, runs, count = stage.shader, stage.runs, activity.count
    count(names["groups"], stage.groups)
    count(names["waves_32" if stage.wave_size == 32 else "waves_64"], stage.waves)
    count(names["threads"], stage.threads)
    count(names["valu"], runs * shader.valu)
    count(names["salu"], runs * shader.salu)
    count(names["scalar_loads"], runs * shader.scalar_loads)
    count(names["samples"], runs * shader.samples)
    count(names["atomics"], runs * shader.atomics)
    count(names["gds"], runs * shader.gds)
    if stage.wave_size == 32:
        count(names["wave32_instructions"], stage.waves * stage.instructions)
    flat = shader.flat if stage.name == "cs" else 0.0  # only compute has generic pointers
    activity.split(runs * shader.loads, flat, names["flat_loads"], names["loads"])
    if shader.stores:
        activity.split(runs * shader.stores, flat, names["flat_stores"], names["stores"])
    if shader.lds:
        activity.split(runs * shader.lds, flat, names["flat_lds"], names["lds"])


def _add_scalar_caches(activity: Activity, machine: Machine, stage: Stage, names: _Names) -> None:
    """Add the instruction and scalar caches. Each line misses once in every cache that it meets."""
    if not stage.repeat:
        return
    shader = stage.shader
    caches = min(stage.waves, math.ceil(machine.card.compute_units / 2))
    code = stage.instructions / stage.repeat * _INSTRUCTION_BYTES
    evicted = 0.5 * (1 - _INSTRUCTION_CACHE_BYTES / max(code, _INSTRUCTION_CACHE_BYTES))
    # Threads that scatter their accesses also index descriptors and constants unevenly.
    for cache, requests, lines, miss_rate in (
        ("instruction", stage.runs * code / 32, code / 64, evicted),
        ("scalar", stage.runs * shader.scalar_loads, shader.scalar_loads / 4, shader.scatter / 5),
    ):
        requests = round(requests)
        cold = min(requests, caches * math.ceil(lines))
        misses = round(cold + (requests - cold) * miss_rate)
        activity.count(names[f"{cache}_hits"], requests - misses)
        activity.split(misses, _REPEAT_MISSES, names[f"{cache}_repeats"], names[f"{cache}_misses"])


def _add_sampling(activity: Activity, stage: Stage) -> None:
    shader = stage.shader
    quads = math.ceil(stage.lanes * shader.samples / 4)
    activity.split(quads, shader.trilinear, "two_mip_quads", "one_mip_quads")
    activity.split(quads, shader.volume, "two_slice_quads", "one_slice_quads")
    # The hardware counts a few degrees only, so an average is a mix of the two around it.
    above = max(bisect.bisect_left(ANISOTROPY_DEGREES, shader.anisotropy), 1)
    low, high = ANISOTROPY_DEGREES[above - 1], ANISOTROPY_DEGREES[above]
    share = (shader.anisotropy - low) / (high - low)
    activity.split(quads, share, f"aniso_{high}_quads", f"aniso_{low}_quads")


def _add_rays(activity: Activity, stage: Stage) -> None:
    rays = stage.lanes * stage.shader.rays
    activity.split(rays * BOXES_PER_RAY, _HALF_PRECISION_BOXES, "box_16_tests", "box_32_tests")
    activity.count("triangle_tests", rays * TRIANGLES_PER_RAY)
    steps = BOXES_PER_RAY + TRIANGLES_PER_RAY
    activity.count("ray_instructions", stage.runs * stage.shader.rays * steps)


def _add_limiters(
    activity: Activity, machine: Machine, stage: Stage, names: _Names, busy: float
) -> None:
    """Add the time for which waves could not launch, under the resource that ran out first."""
    queued = busy * (1 - stage.resident / stage.waves)
    if not queued:
        return
    if stage.tightest == stage.slots:
        activity.span(names["no_slots"], queued * machine.allocators["slots"])
        return
    lost = queued * (1 - stage.tightest / stage.slots)
    for resource, limit in stage.limits.items():
        if limit == stage.tightest:
            activity.span(names[f"no_{resource}"], lost * machine.allocators[resource])
