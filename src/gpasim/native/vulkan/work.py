"""Turns Vulkan's draws and dispatches into work, and estimates what the calls do not say."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Final, Literal, NamedTuple

from gpasim.gpu.work import MAX_SIZE, Dispatch, Draw, Shader
from gpasim.native.spirv.entry_point import EntryPoint, with_calls
from gpasim.native.spirv.opcodes import Model
from gpasim.native.vulkan.constants import Setting
from gpasim.native.vulkan.generated.enums import PolygonMode, PrimitiveTopology
from gpasim.native.vulkan.pipelines import Pipeline
from gpasim.native.vulkan.resources import Subpass

TRIANGLE_SHARE: Final = 1 / 128
"""Of the viewport, for each triangle that is not culled."""
MESH_SHARE: Final = 1 / 4
"""The most of the viewport that one draw of a mesh covers."""
TESSELLATION: Final = 4.0
_RAY_TILE: Final = (8, 8, 1)
_BUILD_GROUP: Final = 64
_TYPICAL_MESH: Final = EntryPoint(Shader(), (64, 1, 1), output_primitives=64)

# For each VkPrimitiveTopology: the vertices of the first primitive, of each more, and its corners.
_TOPOLOGIES: Final = (
    *((1, 1, 1), (2, 2, 2), (2, 1, 2), (3, 3, 3), (3, 1, 3), (3, 1, 3)),
    *((4, 4, 2), (4, 1, 2), (6, 6, 3), (6, 2, 3)),
)
_FILL, _LINE, _POINT = PolygonMode.FILL, PolygonMode.LINE, PolygonMode.POINT


class Meshlets(NamedTuple):
    """What each group of a draw with a mesh shader comes to."""

    threads: int
    primitives: int


class Drawing(NamedTuple):
    """All that decides what a draw does, but for its counts."""

    name: str | None
    topology: tuple[int, int, int]
    viewport: int
    views: int
    polygon_mode: int
    culled: float
    tessellation: float
    geometry: int
    depth_test: Literal["early", "late", "off"]
    pixel_bytes: int
    blend: bool
    vertex_shader: Shader | None
    pixel_shader: Shader | None
    meshlets: Meshlets | None


def drawing(pipeline: Pipeline, settings: Mapping[int, int], inside: Subpass) -> Drawing:
    """Return how a graphics pipeline draws, with these static and dynamic settings."""
    vertex, geometry, pixel = map(
        pipeline.entry_point, (Model.VERTEX, Model.GEOMETRY, Model.FRAGMENT)
    )
    kind = settings.get(Setting.TOPOLOGY, PrimitiveTopology.TRIANGLE_LIST)
    patch = settings.get(Setting.PATCH_SIZE) or 1
    topology = _TOPOLOGIES[kind] if kind < len(_TOPOLOGIES) else (patch, patch, 3)
    shader, meshlets = vertex.shader if vertex else None, None
    if Model.MESH in pipeline.stages:
        shader, meshlets, corners = _meshing(pipeline)
        topology = (corners, corners, corners)
    subpass = pipeline.subpass or inside
    viewport = min(
        settings.get(Setting.VIEWPORT_PIXELS, 0), settings.get(Setting.SCISSOR_PIXELS, 0)
    )
    tested = subpass.has_depth and settings.get(Setting.DEPTH_TEST)
    return Drawing(
        pipeline.name,
        topology,
        0 if settings.get(Setting.DISCARD) else viewport,
        inside.views,
        settings.get(Setting.POLYGON_MODE, _FILL),
        settings.get(Setting.CULL_MODE, 0).bit_count() / 2 if topology[2] == 3 else 0,
        TESSELLATION if Model.TESSELLATION_EVALUATION in pipeline.stages else 0,
        min(geometry.output_vertices, 1024) if geometry else 0,
        "off" if not tested else "late" if pixel and pixel.tests_late else "early",
        subpass.pixel_bytes if Model.FRAGMENT in pipeline.stages else 0,
        bool(settings.get(Setting.BLEND)),
        shader,
        pixel.shader if pixel else None,
        meshlets,
    )


def _meshing(pipeline: Pipeline) -> tuple[Shader, Meshlets, int]:
    """Each thread of a task shader is taken to launch one group of the mesh shader."""
    mesh, task = pipeline.entry_point(Model.MESH) or _TYPICAL_MESH, pipeline.entry_point(Model.TASK)
    threads, launched = math.prod(mesh.group_size), math.prod(task.group_size) if task else 1
    shader = with_calls(mesh.shader, task.shader, 1 / threads) if task else mesh.shader
    return shader, Meshlets(launched * threads, launched * mesh.output_primitives), mesh.corners


@functools.lru_cache(maxsize=4096)
def draw(how: Drawing, vertices: int, instances: int) -> Draw:
    """Return the work of one draw. An indexed one shades a vertex for each index.

    With a mesh shader, `vertices` counts groups.
    """
    return _draw(how, *_counts(how, vertices, instances))


def draws(how: Drawing, each: Iterable[tuple[int, int]]) -> Draw:
    """Return the work of one command that makes several draws, of vertices and instances."""
    counts = [_counts(how, vertices, instances) for vertices, instances in each]
    if len(counts) == 1:
        return _draw(how, *counts[0])
    return _draw(
        how,
        sum(one.vertices * one.instances for one in counts),
        sum(one.primitives * one.instances for one in counts),
        1,
        sum(one.pixels for one in counts),
        max((one.culled for one in counts), default=0),
    )


@functools.lru_cache(maxsize=4096)
def dispatch(
    name: str | None, shader: Shader | None, size: tuple[int, ...], groups: tuple[int, ...]
) -> Dispatch:
    """Return the work of one dispatch."""
    return Dispatch(name=name, groups=groups, group_size=size, shader=shader)


def tracing(pipeline: Pipeline) -> Callable[[tuple[int, ...]], Dispatch]:
    """Return what makes the work for a grid of rays. Each runs the shaders of a hit, once."""
    shader = None
    if start := pipeline.entry_point(Model.RAY_GENERATION):
        shader = start.shader
        last = Model.CLOSEST_HIT if Model.CLOSEST_HIT in pipeline.stages else Model.MISS
        on_the_way = map(pipeline.entry_point, (Model.INTERSECTION, Model.ANY_HIT, last))
        for called in filter(None, on_the_way):
            shader = with_calls(shader, called.shader, start.shader.rays)

    def trace(grid: tuple[int, ...]) -> Dispatch:
        groups = tuple(-(-rays // side) for rays, side in zip(grid, _RAY_TILE, strict=True))
        return dispatch(pipeline.name or "trace rays", shader, _RAY_TILE, groups)

    return trace


def structure_build(primitives: int) -> Dispatch:
    """Return the work of building an acceleration structure: a thread for each primitive."""
    groups = -(-primitives // _BUILD_GROUP)
    return Dispatch(name="build acceleration structure", groups=groups, group_size=_BUILD_GROUP)


class _Counts(NamedTuple):
    vertices: int
    primitives: int
    instances: int
    pixels: int
    culled: float


def _counts(how: Drawing, vertices: int, instances: int) -> _Counts:
    first, step, corners = how.topology
    primitives = max((vertices - first) // step + 1, 0)
    if how.meshlets:
        vertices, primitives = vertices * how.meshlets.threads, vertices * how.meshlets.primitives
    total, culled = primitives * instances, how.culled
    triangle = how.viewport * TRIANGLE_SHARE
    if corners == 1 or (corners == 3 and how.polygon_mode == _POINT):
        each = corners if triangle else 0.0
    elif corners == 2 or how.polygon_mode == _LINE:
        each = math.sqrt(2 * triangle) * (1 if corners == 2 else 3)
    elif 0 < total <= 2 and culled < 1 and how.vertex_shader and not how.vertex_shader.loads:
        return _Counts(vertices, primitives, instances * how.views, how.viewport * how.views, 0)
    else:
        each = triangle
    pixels = math.ceil(min(each * total * (1 - culled), how.viewport * MESH_SHARE))
    return _Counts(vertices, primitives, instances * how.views, pixels * how.views, culled)


def _draw(
    how: Drawing, vertices: int, primitives: int, instances: int, pixels: int, culled: float
) -> Draw:
    return Draw(
        name=how.name,
        vertices=min(vertices, MAX_SIZE),
        primitives=min(primitives, MAX_SIZE),
        instances=instances,
        pixels=min(pixels, MAX_SIZE),
        culled=culled,
        tessellation=how.tessellation,
        geometry=how.geometry,
        depth_test=how.depth_test,
        pixel_bytes=how.pixel_bytes,
        blend=how.blend,
        vertex_shader=how.vertex_shader,
        pixel_shader=how.pixel_shader,
    )
