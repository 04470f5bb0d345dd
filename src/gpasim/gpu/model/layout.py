"""Turns work into a pipeline, and fills in what its description leaves open."""

from __future__ import annotations

import math

from gpasim.gpu.model.machine import Machine
from gpasim.gpu.model.pipeline import PEAK, Demand, Pipeline
from gpasim.gpu.model.raster import PIXELS_PER_PRIMITIVE, Geometry, Raster
from gpasim.gpu.model.stage import Stage
from gpasim.gpu.work import Copy, Dispatch, Draw, Shader, Work

_FILL = 0.7  # the share of its duration for which inferred work keeps its busiest unit full

_COMPUTE_SHADER = Shader(stores=1)
_VERTEX_SHADER = Shader(valu=80, salu=10, loads=2, access_bytes=12)
_PIXEL_SHADER = Shader(loads=0, samples=3, trilinear=0.5)
_COPY_SHADER = Shader(valu=4, salu=4, loads=2, scalar_loads=1, l0_hit=0.9, l1_hit=0.9, l2_hit=1)

_PROBE = 2**24  # groups or pixels: enough to fill any card, so that cost is linear in size

_DISPATCH_OVERHEAD = 2000  # cycles
_DRAW_OVERHEAD = 1500
_COPY_OVERHEAD = 3000
_BARRIER_OVERHEAD = 2000


def is_open(work: Work) -> bool:
    """Return whether a duration decides how much this work does."""
    if isinstance(work, Dispatch):
        return work.groups is None or work.shader is None
    if isinstance(work, Draw):
        return work.pixels is None or (work.vertex_shader is None and work.pixel_shader is None)
    return isinstance(work, Copy) and work.bytes is None


def lay_out(machine: Machine, work: Work, cycles: float | None) -> Pipeline:
    """Return the pipeline of `work`. If it is open, it is sized to last `cycles`, when given."""
    cycles = cycles if is_open(work) else None
    if isinstance(work, Dispatch):
        return _lay_out_dispatch(machine, work, cycles)
    if isinstance(work, Draw):
        return _lay_out_draw(machine, work, cycles)
    if isinstance(work, Copy):
        return _lay_out_copy(machine, work, cycles)
    return Pipeline(overhead=_BARRIER_OVERHEAD)


def demand_of(machine: Machine, pipeline: Pipeline) -> Demand:
    """Return what a pipeline needs of the engine, the memory and the bus."""
    return Demand(
        max(pipeline.stage_cycles, pipeline.fixed_function_cycles),
        pipeline.local_bytes / machine.memory_rate,
        pipeline.over_bus / machine.bus_rate,
        pipeline.overhead,
    )


def _bottleneck(machine: Machine, pipeline: Pipeline) -> float:
    demand = demand_of(machine, pipeline)
    return max(demand.engine, demand.memory, demand.bus)


def _repeat_to_fill(machine: Machine, pipeline: Pipeline, cycles: float) -> float:
    """Return how many times over the shaders must run to fill `cycles`."""
    traffic = sum([stage.fetched + stage.written for stage in pipeline.stages])
    once = max(pipeline.stage_cycles, traffic / machine.memory_rate)
    return _FILL * cycles / once if once else 1.0


def product(extent: int | tuple[int, ...]) -> int:
    """Return the size of an extent, which is a count or (x, y, z)."""
    return extent if isinstance(extent, int) else math.prod(extent)


def _lay_out_dispatch(machine: Machine, work: Dispatch, cycles: float | None) -> Pipeline:
    group_size = product(work.group_size)
    wave_size = machine.wave_size(work.wave_size)

    def pipeline(groups: int, repeat: float = 1.0) -> Pipeline:
        if not groups:
            return Pipeline(overhead=_DISPATCH_OVERHEAD)
        stage = Stage(
            machine,
            "cs",
            work.shader or _COMPUTE_SHADER,
            threads=groups * group_size,
            groups=groups,
            waves_per_group=-(-group_size // wave_size),
            wave_size=wave_size,
            repeat=repeat,
        )
        return Pipeline(overhead=_DISPATCH_OVERHEAD, stages=(stage,))

    groups = 1 if work.groups is None else product(work.groups)
    if cycles is None:
        return pipeline(groups)
    if work.groups is None:
        return pipeline(math.ceil(_PROBE * _FILL * cycles / _bottleneck(machine, pipeline(_PROBE))))
    return pipeline(groups, _repeat_to_fill(machine, pipeline(groups), cycles))


def _lay_out_draw(machine: Machine, work: Draw, cycles: float | None) -> Pipeline:
    vertices, primitives = work.vertices, work.primitives
    has_mesh = vertices is not None or primitives is not None
    if primitives is None:
        primitives = 1 if vertices is None else vertices // 3
    if vertices is None:
        vertices = 3 * primitives
    vertices, primitives = vertices * work.instances, primitives * work.instances

    if work.pixels is not None:
        plain = _draw(machine, work, vertices, primitives, work.pixels)
        if cycles is None:
            return plain
        repeat = _repeat_to_fill(machine, plain, cycles)
        return _draw(machine, work, vertices, primitives, work.pixels, repeat)
    if cycles is None or not primitives:
        return _draw(machine, work, vertices, primitives, None)
    if not has_mesh:
        probe = _bottleneck(machine, _draw(machine, work, 3 * _PROBE, _PROBE, None))
        each = math.ceil(_PROBE * _FILL * cycles / probe / work.instances)
        return _draw(machine, work, 3 * each * work.instances, each * work.instances, None)
    mesh = _draw(machine, work, vertices, primitives, 0)
    if work.culled == 1:
        return mesh
    left = max(_FILL * cycles - _bottleneck(machine, mesh), 0.1 * cycles)
    pixels = math.ceil(_PROBE * left / _bottleneck(machine, _draw(machine, work, 0, 0, _PROBE)))
    return _draw(machine, work, vertices, primitives, pixels)


def _draw(
    machine: Machine,
    work: Draw,
    vertices: int,
    primitives: int,
    pixels: int | None,
    repeat: float = 1.0,
) -> Pipeline:
    geometry = Geometry(machine, work, vertices, primitives)
    if pixels is None:
        # Tessellation and geometry shaders cut a surface up; they do not make it larger.
        pixels = round(primitives * (1 - work.culled) * PIXELS_PER_PRIMITIVE)
    raster = Raster(machine, work, pixels, geometry.visible)

    launches = []
    chain = machine.design.pipelines[2 * bool(work.tessellation) + bool(work.geometry)]
    for step in chain.split():
        name, _, source = step.partition(":")
        copies = step == "vs:emitted"  # it only moves a geometry shader's output to the rasteriser
        shader = _COPY_SHADER if copies else work.vertex_shader or _VERTEX_SHADER
        launches.append((name, shader, getattr(geometry, source)))
    if work.pixel_bytes or work.pixel_shader or work.depth_test == "late":
        launches.append(("ps", work.pixel_shader or _PIXEL_SHADER, 4 * raster.shaded_quads))

    wave_size = machine.wave_size(None)
    stages = [
        Stage(
            machine,
            name,
            shader,
            threads=threads,
            groups=-(-threads // wave_size),
            waves_per_group=1,
            wave_size=wave_size,
            repeat=repeat,
        )
        for name, shader, threads in launches
        if threads
    ]
    return Pipeline(overhead=_DRAW_OVERHEAD, stages=tuple(stages), geometry=geometry, raster=raster)


def _lay_out_copy(machine: Machine, work: Copy, cycles: float | None) -> Pipeline:
    def pipeline(size: int) -> Pipeline:
        return Pipeline(
            overhead=_COPY_OVERHEAD,
            copied=size,
            uploaded=size if work.direction == "upload" else 0,
            downloaded=size if work.direction == "download" else 0,
        )

    if cycles is None:
        return pipeline(work.bytes or 0)
    return pipeline(math.ceil(PEAK * cycles / _bottleneck(machine, pipeline(1))))
