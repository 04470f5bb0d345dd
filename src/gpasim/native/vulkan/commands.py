"""A VkCommandBuffer: its list, what is bound to it, and what it does besides work."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Final, TypeAlias

import attrs

from gpasim._faces import impl_of
from gpasim.errors import UsageError
from gpasim.gpu.device import Gpu
from gpasim.gpu.work import Dispatch, Work
from gpasim.native.spirv.opcodes import Model
from gpasim.native.vulkan.indirect import Indirect, Scratch, Snapshot
from gpasim.native.vulkan.pipelines import Pipeline
from gpasim.native.vulkan.resources import Subpass
from gpasim.native.vulkan.stamp_copies import StampCopies
from gpasim.native.vulkan.sync import EventWait
from gpasim.native.vulkan.wording import in_vulkan
from gpasim.native.vulkan.work import Drawing, dispatch, drawing

Step: TypeAlias = Callable[[], None] | EventWait

GRAPHICS, COMPUTE = range(2)
"""The bind points that are simulated."""

_TYPICAL_GROUP: Final = (64, 1, 1)


@attrs.define
class Shared:
    """What the command buffers of one device have in common."""

    gpu: Gpu
    scratch: Scratch = attrs.field(factory=Scratch)
    stamp_copies: StampCopies = attrs.field(factory=StampCopies)
    steps_taken: int = 0
    """How many steps of the list that runs next were taken ahead of it."""

    def take(self, step: Callable[[], None], run: object) -> None:
        """Take a step that the queue has got to."""
        if self.steps_taken:
            self.steps_taken -= 1
        else:
            step()


class CommandBuffer:
    """Records into one list for all its life."""

    def __init__(self, shared: Shared, secondary: bool) -> None:
        self.shared = shared
        self.list = shared.gpu.command_list(secondary)
        self._clear()

    def _clear(self) -> None:
        self.steps: list[Step] = []
        """What it does to events and queries, in order."""
        self.indirect: list[Indirect] = []
        self.snapshots: list[Snapshot] = []
        """Those that are yet to be recorded, which cannot be done inside a render pass."""
        self.subpasses: list[Subpass] = []
        """The present one, and those that follow it in its render pass."""
        self._own: list[Indirect] = []
        self._settings: dict[int, int] = {}
        self._bound: dict[int, Pipeline] = {}
        self._drawing: Drawing | None = None

    def reset(self, simultaneous: bool = False) -> None:
        """Forget what was recorded. It must not be in flight."""
        commands = impl_of(self.list)
        if commands.costs or commands.markers or commands.observers or commands.program:
            try:
                commands.reset()
            except UsageError as error:
                raise in_vulkan(error) from None
        commands.simultaneous = simultaneous
        for each in self._own:
            self.shared.scratch.give_back(each.start, each.size)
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
            self._drawing = None

    def set(self, setting: int, value: int) -> None:
        """Change a dynamic setting."""
        self._settings[setting], self._drawing = value, None

    def drawing(self) -> Drawing:
        """Return how it draws now."""
        if self._drawing is None:
            pipeline = self._bound.get(GRAPHICS) or Pipeline(impl_of(self.list).world)
            self._drawing = drawing(pipeline, self._settings, self.views)
        return self._drawing

    def dispatching(self) -> Callable[[tuple[int, ...]], Dispatch]:
        """Return what makes a dispatch of so many groups, with what is bound now."""
        pipeline = self._bound.get(COMPUTE)
        if pipeline and (entry := pipeline.entry_point(Model.COMPUTE)):
            return partial(dispatch, pipeline.name, entry.shader, entry.group_size)
        return partial(dispatch, None, None, _TYPICAL_GROUP)

    def add_step(self, step: Step) -> None:
        """Have `step` taken whenever the queue gets here."""
        self.steps.append(step)
        if not isinstance(step, EventWait):
            impl_of(self.list).add_marker(partial(self.shared.take, step))

    def add_indirect(self, size: int, make: Callable[[memoryview], Work], empty: Work) -> int:
        """Add work with `size` bytes of arguments, and return where those are to be copied."""
        place = len(impl_of(self.list).costs)
        self.list.add(empty)
        command = Indirect(place, self.shared.scratch.take(size), size, make)
        self.indirect.append(command)
        self._own.append(command)
        return command.start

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
        self.steps += callee.steps
        self.indirect += [each._replace(place=base + each.place) for each in callee.indirect]
        self.snapshots += callee.snapshots

    def _copy(self, callee: CommandBuffer) -> None:
        """Take over the commands of a nested buffer, as only a primary list can call another."""
        ours, theirs = impl_of(self.list), impl_of(callee.list)
        ours.markers += theirs.markers
        ours.queries += theirs.queries
        ours.places += [len(ours.costs) + place for place in theirs.places]
        ours.costs += theirs.costs
