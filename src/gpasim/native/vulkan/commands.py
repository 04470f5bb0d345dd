"""A VkCommandBuffer: its list, what is bound to it, and what it does besides work."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Final, NamedTuple

import attrs

from gpasim._faces import impl_of
from gpasim.errors import UsageError
from gpasim.gpu.device import Gpu
from gpasim.gpu.execution.engine import Execution
from gpasim.gpu.work import Dispatch, Work
from gpasim.kernel.subjects import Subject
from gpasim.native.spirv.opcodes import Model
from gpasim.native.vulkan.constants import Setting
from gpasim.native.vulkan.descriptors import DescriptorSet
from gpasim.native.vulkan.indirect import GRID_BYTES, Indirect, Scratch, Snapshot
from gpasim.native.vulkan.ordering import Dependency, RecordedCommand, Stage
from gpasim.native.vulkan.pipelines import Pipeline
from gpasim.native.vulkan.resources import Subpass
from gpasim.native.vulkan.steps import STOPS, EventWait, Step
from gpasim.native.vulkan.tracked import Tracked, Uses, add_uses
from gpasim.native.vulkan.wording import in_vulkan
from gpasim.native.vulkan.work import Drawing, dispatch, drawing, tracing

GRAPHICS, COMPUTE, RAY_TRACING = 0, 1, 1000165000
STAGES_AT: Final = {GRAPHICS: 0xDF, COMPUTE: 0x20, RAY_TRACING: 0x3F00}
"""The VkShaderStageFlags of each bind point."""

_TYPICAL_GROUP: Final = (64, 1, 1)
_ADDED_FIRST: Final = ("vkCmdDispatchIndirect", "vkCmdCopyQueryPoolResults")
"""These are in the list before they are started. All others follow."""


@attrs.define
class Shared:
    """What the command buffers of one device have in common."""

    gpu: Gpu
    scratch: Scratch = attrs.field(factory=Scratch)
    running: dict[Subject | None, Callable[[], None]] = attrs.field(factory=dict)
    """For each queue, what takes the next step of the batch that it is running."""

    def step_reached(self, run: Execution) -> None:
        """Take the step that a queue has got to."""
        self.running[run.submission.parent]()


class Placed(NamedTuple):
    """A step, and how many commands of its list come before it."""

    place: int
    step: Step


@attrs.define
class Recording:
    """What a command buffer holds besides its list. Batches keep it when the buffer is reset."""

    steps: list[Placed] = attrs.field(factory=list)
    """What it does to events and queries, in order."""
    indirect: list[Indirect] = attrs.field(factory=list)
    uses: Uses = attrs.field(factory=dict)
    stops: list[int | None] = attrs.field(factory=list)
    """For each place at which lavapipe can be stopped, the step that it is for, if any."""
    sequence: list[RecordedCommand | Dependency] = attrs.field(factory=list)
    """What writes memory, and what orders that. It is complete only if witness/ checks the run."""
    runs_once: str | None = None
    """What it has that cannot be undone."""
    callees: list[Recording] = attrs.field(factory=list)
    is_current: bool = True
    """Until its buffer is reset."""

    def is_intact(self) -> bool:
        """Tell whether lavapipe still has it."""
        return self.is_current and all(each.is_intact() for each in self.callees)


class CommandBuffer:
    """Records into one list for all its life."""

    def __init__(self, shared: Shared, handle: int, tracked: Tracked, secondary: bool) -> None:
        self.shared = shared
        self.handle = handle
        self.tracked = tracked
        self.list = shared.gpu.command_list(secondary)
        self._clear()

    def _clear(self) -> None:
        self.recording = Recording()
        self.use([self.tracked])
        self.snapshots: list[Snapshot] = []
        """Those that are yet to be recorded, which cannot be done inside a render pass."""
        self.subpasses: list[Subpass] = []
        """The present one, and those that follow it in its render pass."""
        self.after_pass: Sequence[Dependency] = ()
        """Those that lead out of the present render pass."""
        self._scratch: list[tuple[int, int]] = []
        """The start and the size of each part of the scratch buffer that it has taken."""
        self._sets: dict[tuple[int, int], DescriptorSet | None] = {}
        """By bind point and number."""
        self._sets_used: set[tuple[Pipeline, int, DescriptorSet]] = set()
        self._settings: dict[int, int] = {}
        self._bound: dict[int, Pipeline] = {}
        self._shaders: dict[int, Pipeline | None] = {}
        """The shader objects that are bound for drawing, by stage."""
        self._joined: dict[tuple[Pipeline, ...], Pipeline] = {}
        """What each choice of those has come to."""
        self._drawing: Drawing | None = None
        self._pipelines: dict[Pipeline | None, None] = {}
        """Those of the present command. A secondary buffer may be inside its caller's."""

    def reset(self, simultaneous: bool = False) -> None:
        """Forget what was recorded. It must not be in flight."""
        commands = impl_of(self.list)
        if commands.costs or commands.markers or commands.observers or commands.program:
            try:
                commands.reset()
            except UsageError as error:
                raise in_vulkan(error) from None
        commands.simultaneous = simultaneous
        for start, size in self._scratch:
            self.shared.scratch.give_back(start, size)
        self.recording.is_current = False
        self._clear()

    @property
    def views(self) -> int:
        """How many times over draws run, and how many queries each query takes."""
        return self.subpasses[0].views if self.subpasses else 1

    def enter(self, subpasses: list[Subpass]) -> None:
        """Go on to the first of `subpasses`."""
        self.subpasses, self._drawing = subpasses, None

    def bind(self, point: int, pipeline: Pipeline) -> None:
        """Bind a pipeline, with its static settings."""
        self._bound[point] = pipeline
        if point == GRAPHICS:
            self._settings |= pipeline.settings
            self._shaders, self._drawing = {}, None

    def bind_shaders(self, shaders: Iterable[tuple[int, Pipeline | None]]) -> None:
        """Bind shader objects, each with its stage, in the place of a pipeline."""
        for stage, shader in shaders:
            if stage & STAGES_AT[GRAPHICS]:
                self._shaders[stage], self._drawing = shader, None
                self._bound.pop(GRAPHICS, None)
            elif shader:
                self._bound[COMPUTE] = shader

    def _join_shaders(self) -> None:
        shaders = tuple(filter(None, map(self._shaders.get, sorted(self._shaders))))
        if shaders not in self._joined:
            self._joined[shaders] = Pipeline.of_shaders(impl_of(self.list).world, shaders)
        self._bound[GRAPHICS] = self._joined[shaders]

    def bind_sets(self, point: int, first: int, sets: Sequence[DescriptorSet | None]) -> None:
        """Bind descriptor sets. None stands for one whose contents are not known."""
        self._sets.update(((point, number), each) for number, each in enumerate(sets, first))

    def use(self, used: Iterable[Tracked]) -> None:
        """Take note of objects that must live for as long as it is in flight."""
        add_uses(self.recording.uses, used)

    def _use_sets(self, point: int) -> None:
        if self._sets and (pipeline := self._bound.get(point)):
            for number, bindings in pipeline.bindings.items():
                bound = self._sets.get((point, number))
                if bound and (pipeline, number, bound) not in self._sets_used:
                    self._sets_used.add((pipeline, number, bound))
                    self.use(bound.held_at(bindings))

    def set(self, setting: int, value: int) -> None:
        """Change a dynamic setting."""
        self._settings[setting], self._drawing = value, None

    def set_blending(self, first: int, blends: Sequence[int]) -> None:
        """Change which attachments are blended, from one on."""
        mask = self._settings.get(Setting.BLEND, 0)
        for index, is_on in enumerate(blends, first):
            mask = mask & ~(1 << index) | bool(is_on) << index
        self.set(Setting.BLEND, mask)

    def drawing(self) -> Drawing:
        """Return how it draws now, for a draw that is being recorded."""
        if self._shaders and GRAPHICS not in self._bound:
            self._join_shaders()
        self._use_sets(GRAPHICS)
        if self._drawing is None:
            pipeline = self._bound.get(GRAPHICS) or Pipeline(impl_of(self.list).world)
            subpass = self.subpasses[0] if self.subpasses else Subpass()
            self._drawing = drawing(pipeline, self._settings, subpass)
            self._pipelines[self._bound.get(GRAPHICS)] = None
        return self._drawing

    def dispatching(self) -> Callable[[tuple[int, ...]], Dispatch]:
        """Return what makes a dispatch of so many groups, with what is bound now."""
        self._use_sets(COMPUTE)
        pipeline = self._bound.get(COMPUTE)
        if pipeline and (entry := pipeline.entry_point(Model.COMPUTE)):
            return partial(dispatch, pipeline.name, entry.shader, entry.group_size)
        return partial(dispatch, None, None, _TYPICAL_GROUP)

    def tracing(self) -> Callable[[tuple[int, ...]], Dispatch]:
        """Return what makes the work for a grid of rays, with what is bound now."""
        self._use_sets(RAY_TRACING)
        return tracing(self._bound.get(RAY_TRACING) or Pipeline(impl_of(self.list).world))

    def add_step(self, step: Step) -> None:
        """Have `step` taken whenever the queue gets here."""
        commands = impl_of(self.list)
        if isinstance(step, STOPS):
            self.recording.stops.append(len(self.recording.steps))
        self.recording.steps.append(Placed(len(commands.costs), step))
        if not isinstance(step, EventWait):
            commands.add_marker(self.shared.step_reached)

    def start_command(self, label: str, actor: Subject, callers: tuple[int, bytes]) -> None:
        """Take note of a command that writes memory."""
        commands, segment = impl_of(self.list), len(self.recording.stops)
        place = len(commands.costs) - (label in _ADDED_FIRST)
        command = RecordedCommand(label, place, segment, actor, commands.kernel.ticks, callers)
        self.recording.sequence.append(command)
        self._pipelines = command.pipelines
        if command.stage is Stage.COMPUTE:
            self._pipelines[self._bound.get(COMPUTE)] = None

    def take_scratch(self, size: int) -> int:
        """Return the start of so many bytes of the scratch buffer, which it has until its reset."""
        self._scratch.append((start := self.shared.scratch.take(size), size))
        return start

    def add_indirect(self, size: int, make: Callable[[memoryview], Work], empty: Work) -> int:
        """Add work with `size` bytes of arguments, and return where those are to be copied."""
        place = len(impl_of(self.list).costs)
        self.list.add(empty)
        command = Indirect(place, self.take_scratch(size), size, make)
        self.recording.indirect.append(command)
        return command.start

    def add_indirect_dispatch(
        self, make: Callable[[tuple[int, ...]], Dispatch], source: int, offset: int
    ) -> None:
        """Add work whose three counts are in a buffer."""
        start = self.add_indirect(
            GRID_BYTES, lambda data: make(struct.unpack_from("=3I", data)), make((0, 0, 0))
        )
        self.snapshots.append(Snapshot(source, offset, start, GRID_BYTES))

    def take_snapshots(self, most: int) -> list[Snapshot]:
        """Return some of the copies to record, if this is a place for them."""
        count = 0 if self.subpasses else min(len(self.snapshots), most)
        return [self.snapshots.pop() for _ in range(count)]

    def execute(self, callee: CommandBuffer) -> None:
        """Call a secondary command buffer."""
        base = len(impl_of(self.list).costs)
        if self.list.secondary:
            self._copy(callee)
        else:
            self.list.execute(callee.list)
        ours, theirs = self.recording, callee.recording
        ours.sequence += [
            attrs.evolve(each, place=base + each.place, segment=len(ours.stops) + each.segment)
            if isinstance(each, RecordedCommand)
            else each
            for each in theirs.sequence
        ]
        ours.stops += [each if each is None else len(ours.steps) + each for each in theirs.stops]
        ours.runs_once = ours.runs_once or theirs.runs_once
        ours.callees.append(theirs)
        if self.subpasses:
            self._pipelines |= callee._pipelines
        ours.steps += [Placed(base + place, step) for place, step in theirs.steps]
        ours.indirect += [each._replace(place=base + each.place) for each in theirs.indirect]
        ours.uses |= theirs.uses
        self.snapshots += callee.snapshots

    def _copy(self, callee: CommandBuffer) -> None:
        """Take over the commands of a nested buffer, as only a primary list can call another."""
        ours, theirs = impl_of(self.list), impl_of(callee.list)
        ours.markers += theirs.markers
        ours.queries += theirs.queries
        ours.places += [len(ours.costs) + place for place in theirs.places]
        ours.costs += theirs.costs
