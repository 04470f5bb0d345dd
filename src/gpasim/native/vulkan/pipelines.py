"""Pipelines and shader objects, whose SPIR-V is read when work first uses them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Final, NamedTuple

from gpasim.native.spirv.entry_point import EntryPoint, read_entry_point
from gpasim.native.spirv.module import SpirvError
from gpasim.native.spirv.opcodes import Model
from gpasim.native.vulkan.descriptors import bindings_used
from gpasim.native.vulkan.resources import Subpass
from gpasim.world.world import World

MODELS: Final = {
    0x1: Model.VERTEX,
    0x2: Model.TESSELLATION_CONTROL,
    0x4: Model.TESSELLATION_EVALUATION,
    0x8: Model.GEOMETRY,
    0x10: Model.FRAGMENT,
    0x20: Model.COMPUTE,
    0x40: Model.TASK,
    0x80: Model.MESH,
    0x100: Model.RAY_GENERATION,
    0x200: Model.ANY_HIT,
    0x400: Model.CLOSEST_HIT,
    0x800: Model.MISS,
    0x1000: Model.INTERSECTION,
}
"""By VkShaderStageFlagBits."""


class StageCode(NamedTuple):
    """The arguments of `read_entry_point`."""

    code: bytes
    model: Model
    name: str
    specialisation: tuple[tuple[int, bytes], ...]


class Pipeline:
    """A pipeline, or a part of one: a library or a shader object."""

    def __init__(self, world: World) -> None:
        self.name: str | None = None
        self.stages: dict[Model, StageCode] = {}
        self.settings: dict[int, int] = {}
        """Those that are not dynamic."""
        self.subpass: Subpass | None = None
        self.binary = b""
        """What vkGetShaderBinaryDataEXT gives for a shader object."""
        self._world = world
        self._read: dict[Model, EntryPoint | None] = {}

    @classmethod
    def of_shaders(cls, world: World, shaders: Sequence[Pipeline]) -> Pipeline:
        """Return what shader objects come to that are bound together."""
        whole = cls(world)
        for shader in shaders:
            whole.link(shader)
            whole.name = whole.name or shader.name
        return whole

    def add_stage(self, stage: StageCode) -> None:
        """Add a shader. Of several of one kind, as in ray tracing, the longest stands for all."""
        before = self.stages.get(stage.model)
        if before is None or len(stage.code) > len(before.code):
            self.stages[stage.model] = stage

    def link(self, library: Pipeline) -> None:
        """Take over what a pipeline library holds."""
        for stage in library.stages.values():
            self.add_stage(stage)
        self.settings |= library.settings
        self.subpass = self.subpass or library.subpass

    @cached_property
    def bindings(self) -> dict[int, list[int]]:
        """For each descriptor set, the bindings that its shaders use statically."""
        found: dict[int, list[int]] = {}
        for stage in self.stages.values():
            for number, binding in bindings_used(stage.code, stage.model, stage.name):
                found.setdefault(number, []).append(binding)
        return found

    def entry_point(self, model: Model) -> EntryPoint | None:
        """Return the shader of a stage, or None if it has none that can be read."""
        if model not in self._read:
            stage, self._read[model] = self.stages.get(model), None
            try:
                self._read[model] = stage and read_entry_point(*stage)
            except SpirvError as error:
                self._world.mark_task("shader", f"{error} A typical shader stands in for it.")
        return self._read[model]
