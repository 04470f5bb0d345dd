"""Pipelines, whose SPIR-V is read when work first uses them."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from gpasim.native.spirv.entry_point import EntryPoint, read_entry_point
from gpasim.native.spirv.module import SpirvError
from gpasim.native.spirv.opcodes import Model
from gpasim.native.vulkan.descriptors import bindings_used
from gpasim.native.vulkan.resources import Subpass
from gpasim.world.world import World


class StageCode(NamedTuple):
    """The arguments of `read_entry_point`."""

    code: bytes
    model: Model
    name: str
    specialisation: tuple[tuple[int, bytes], ...]


class Pipeline:
    """A compute or graphics pipeline, or a library that is part of one."""

    def __init__(self, world: World) -> None:
        self.name: str | None = None
        self.stages: dict[Model, StageCode] = {}
        self.settings: dict[int, int] = {}
        """Those that are not dynamic."""
        self.subpass: Subpass | None = None
        self._world = world
        self._read: dict[Model, EntryPoint | None] = {}

    def link(self, library: Pipeline) -> None:
        """Take over what a pipeline library holds."""
        self.stages |= library.stages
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
