"""A GPU with its queues, lists and submissions, as users hold them. `execution/` runs them."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Iterable
from typing import Any, Final, Self, TypeAlias, TypeVar, get_args

from gpasim._faces import Face, face_of, impl_of
from gpasim.counters.cards import Card, find_card
from gpasim.errors import InputError, UsageError, is_whole
from gpasim.gpu.buffer import Buffer, Buffers, as_draw, new_buffer, uses_of
from gpasim.gpu.clock_modes import ClockMode
from gpasim.gpu.execution.commands import CommandListImpl, CommandListState
from gpasim.gpu.execution.device import Device, GpuState
from gpasim.gpu.execution.device_clock import DeviceClockImpl
from gpasim.gpu.execution.fence import FenceImpl, FenceLevel
from gpasim.gpu.execution.held_work import held_work
from gpasim.gpu.execution.queue import (
    Dependency,
    QueueImpl,
    QueueKind,
    QueueState,
    SubmissionImpl,
    SubmissionState,
)
from gpasim.gpu.execution.swapchain import PresentationImpl, PresentationState, SwapchainImpl
from gpasim.gpu.execution.timestamp import TimestampImpl
from gpasim.gpu.fence import Fence, FenceValue
from gpasim.gpu.image import Image
from gpasim.gpu.timestamp import Timestamp
from gpasim.gpu.work import Draw, Work, flattened
from gpasim.kernel.source import caller_site
from gpasim.kernel.units import TICKS_PER_SECOND, to_ticks, us
from gpasim.world.stateful import Job, Stateful
from gpasim.world.world import current_world

Owned = TypeVar("Owned", CommandListImpl, FenceImpl, QueueImpl)

_KINDS: Final = get_args(QueueKind)
_NONE: Final = ()
_WAIT_RULE: Final = "wait= takes fences and submissions"
_SIGNAL_RULE: Final = "signal= takes fences"


class Gpu(Stateful[GpuState, Device]):
    """One card, by name or by id, with a graphics, a compute and a copy queue.

    It needs no closing: it ends with the simulation. A submission takes `latency` seconds to get
    through the driver, and a seed adds up to `latency_spread` to each. With
    `ordered_submissions`, as in DX12, a submission's accesses to buffers come after those of
    earlier ones on its queue. Without it, as in Vulkan, that takes a `Barrier`.
    """

    def __init__(
        self,
        name: str | Card | None = None,
        *,
        device_id: int | None = None,
        revision_id: int | None = None,
        latency: float = 0.0,
        latency_spread: float = 30 * us,
        ordered_submissions: bool = False,
    ) -> None:
        if not isinstance(ordered_submissions, bool):
            raise InputError(f"ordered_submissions is True or False, not {ordered_submissions!r}.")
        card = find_card(name, device_id=device_id, revision_id=revision_id)
        latencies = to_ticks(latency, "latency"), to_ticks(latency_spread, "latency_spread")
        device = Device(current_world("Gpu()"), card, *latencies, ordered_submissions)
        super().__init__(device)
        device.face = self
        device.kernel.held_work.append(lambda: held_work(device))
        self._queues = [
            face_of(Queue, QueueImpl(device, kind, kind + device.suffix)) for kind in _KINDS
        ]

    @property
    def card(self) -> Card:
        """The card's ids and figures."""
        return self._impl.card

    @property
    def graphics(self) -> Queue:
        """The queue that runs any work."""
        return self._queues[0]

    @property
    def compute(self) -> Queue:
        """The queue that runs all but draws."""
        return self._queues[1]

    @property
    def copy(self) -> Queue:
        """The queue that runs copies and barriers."""
        return self._queues[2]

    @property
    def queues(self) -> tuple[Queue, ...]:
        """Every queue, oldest first."""
        return tuple(self._queues)

    @property
    def clock(self) -> DeviceClock:
        """The clock mode, with its history, and the clocks."""
        return face_of(DeviceClock, self._impl.clock)

    def create_queue(self, kind: QueueKind, *, name: str | None = None) -> Queue:
        """Return one more "graphics", "compute" or "copy" queue."""
        if kind not in _KINDS:
            raise InputError(f"A queue is 'graphics', 'compute' or 'copy', not {kind!r}.")
        device = self._impl
        self._queues.append(face_of(Queue, QueueImpl(device, kind, device.world.name(kind, name))))
        return self._queues[-1]

    def command_list(
        self, secondary: bool = False, *, name: str | None = None, simultaneous: bool = False
    ) -> CommandList:
        """Return an empty list. A `name` makes reports easier to read.

        A `simultaneous` list may be in flight more than once, and is done when all its runs are.
        """
        if not isinstance(simultaneous, bool):
            raise InputError(f"simultaneous is True or False, not {simultaneous!r}.")
        if not isinstance(secondary, bool):
            raise InputError(
                f"secondary is True or False, not {secondary!r}. To name a list, pass name=."
            )
        return CommandList(CommandListImpl(self._impl, name, secondary, simultaneous))

    def fence(self, *, name: str | None = None) -> Fence:
        """Return an unsignalled fence."""
        return Fence(FenceImpl(self._impl, name))

    def buffer(self, *, name: str | None = None, size: int) -> Buffer:
        """Return a buffer of `size` bytes, whose accesses are checked for data races."""
        return new_buffer(self._impl, name, size)

    def swapchain(self, refresh: float = 60, images: int = 3) -> Swapchain:
        """Return so many `images`, for a screen that refreshes `refresh` times a second."""
        is_number = isinstance(refresh, numbers.Real) and not isinstance(refresh, bool)
        if not is_number or not 1e-3 <= refresh <= 1e6:
            raise InputError(f"refresh is from 0.001 to 1e6 a second, such as 60, not {refresh!r}.")
        if not is_whole(images) or not 2 <= images <= 64:
            raise InputError(
                f"images is a whole number from 2 to 64, not {images!r}. One is always on screen."
            )
        self._impl.check_usable("A new swapchain")
        return Swapchain(SwapchainImpl(self._impl, float(refresh), operator.index(images)))


class DeviceClock(Stateful[ClockMode, DeviceClockImpl]):
    """`gpu.clock`: its state is the clock mode that is in force.

    Default clocks drift only while a context is open. Without one nothing measures them, and
    they rest at the profiling clocks, so that plain queue scenarios keep round numbers.
    """

    __slots__ = ()

    @property
    def engine_hz(self) -> float:
        """The engine clock now."""
        return self._impl.engine.clocks.engine_hz

    @property
    def memory_hz(self) -> float:
        """The memory clock now."""
        return self._impl.engine.clocks.memory_hz


class CommandList(Job[CommandListState, CommandListImpl]):
    """Work in the order in which it will run. Get one from `Gpu.command_list`.

    A list closes when it is submitted or executed. Once it has run, it can be submitted again as
    it is, or `reset`. Awaiting it waits until it has run.
    """

    __slots__ = ()

    @property
    def gpu(self) -> Gpu:
        """The GPU that it was made for."""
        return face_of(Gpu, self._impl.device)

    @property
    def secondary(self) -> bool:
        """Whether it is called from other lists (a bundle, in DX12) rather than submitted."""
        return self._impl.secondary

    def add(
        self, *work: Work | Iterable[Work], reads: Buffers = _NONE, writes: Buffers = _NONE
    ) -> Self:
        """Append draws, dispatches, copies and barriers, or collections of them.

        Each of them `reads` and `writes` the buffers, slices of buffers and images that are given.
        """
        commands = self._impl
        if commands.program is not None:
            raise commands.closed_error("add work")
        model = commands.device.model
        if reads is not _NONE or writes is not _NONE:
            uses = uses_of(commands.device, reads, "read") + uses_of(
                commands.device, writes, "write"
            )
            first = len(commands.costs)
            self.add(*work)
            drawn = as_draw(uses)
            for place, cost in enumerate(commands.costs[first:], first):
                commands.uses[place] = drawn if isinstance(cost.work, Draw) else uses
            return self
        only = work[0] if len(work) == 1 else None
        if isinstance(only, Work):
            commands.costs.append(model.cost(only))
        else:
            known = model.known_costs(only if type(only) in (list, tuple) else work)
            commands.costs += known or list(map(model.cost, flattened(work)))
        return self

    def execute(self, secondary: CommandList) -> Self:
        """Append a call of a secondary list, which closes that list."""
        commands = self._impl
        if commands.program is not None:
            raise commands.closed_error("execute another list")
        rule = "execute() takes a secondary command list"
        commands.execute(owned_by(commands.device, secondary, CommandList, rule))
        return self

    def timestamp(self) -> Timestamp:
        """Have the GPU's tick count taken whenever a queue gets to the present end of the list."""
        if self._impl.program is not None:
            raise self._impl.closed_error("take a timestamp")
        return Timestamp(TimestampImpl(self._impl))

    def reset(self) -> None:
        """Empty the list, to record it anew. It must not be in flight."""
        self._impl.reset()


class Submission(Job[SubmissionState, SubmissionImpl]):
    """Lists on their way through a queue. Awaiting it waits until they have all run."""

    __slots__ = ()

    @property
    def queue(self) -> Queue:
        """The queue that it was submitted to."""
        return face_of(Queue, self._impl.queue)


Signal: TypeAlias = Fence | FenceValue
Wait: TypeAlias = Fence | FenceValue | Submission


class Queue(Job[QueueState, QueueImpl]):
    """Runs submissions one after another. Awaiting it waits until it is idle.

    While it has work it is an asyncio task, named as in "queue graphics". An idle queue has none,
    so there is nothing to shut down.
    """

    __slots__ = ()

    @property
    def gpu(self) -> Gpu:
        """The GPU that it belongs to."""
        return face_of(Gpu, self._impl.device)

    @property
    def kind(self) -> QueueKind:
        """One of "graphics", "compute" and "copy"."""
        return self._impl.kind

    def submit(
        self,
        *lists: CommandList,
        wait: Wait | Iterable[Wait] = (),
        signal: Signal | Iterable[Signal] = (),
        name: str | None = None,
    ) -> Submission:
        """Run `lists` after all that was submitted before, and after everything in `wait`.

        Returns at once. The fences in `signal` are signalled when the last list has run. If this
        raises, nothing was submitted.
        """
        queue = self._impl
        device = queue.device
        device.check_usable(queue)
        after = () if wait == () else [_dependency(device, each) for each in _each(wait)]
        signals = () if signal == () else [_level(device, s, _SIGNAL_RULE) for s in _each(signal)]
        checked = []
        for commands in lists:
            checked.append(owned_by(device, commands, CommandList, "submit() takes command lists"))
        return Submission(queue.submit(checked, caller_site(1), after, signals, name))


class Presentation(Job[PresentationState, PresentationImpl]):
    """An image on its way to the screen. Awaiting it waits until it is shown."""

    __slots__ = ()

    @property
    def shown_at(self) -> float | None:
        """The time of the refresh that showed it, or None until then."""
        self._impl.observe()
        ticks = self._impl.shown_at
        return None if ticks is None else ticks / TICKS_PER_SECOND


class Swapchain(Face[SwapchainImpl]):
    """Images that take turns on a screen. Get one from `Gpu.swapchain`."""

    __slots__ = ()

    @property
    def missed(self) -> int:
        """How many refreshes before now have repeated an image."""
        return self._impl.missed()

    async def acquire(self, *, timeout: float | None = None) -> Image:
        """Wait for a free image, and return its index. One is free again once the next is shown.

        The index is an `int` that also stands for the image in `reads=` and `writes=`.
        """
        return Image(await self._impl.acquire(timeout), self._impl)

    def present(self, image: int, *, wait: Wait | Iterable[Wait] = ()) -> Presentation:
        """Show an acquired image, after those presented before it. Returns at once.

        It is shown at the first refresh, at or after everything in `wait`, that shows no other.
        It is read until it is acquired again, so `wait` must cover the work that writes it.
        """
        if not is_whole(image):
            raise InputError(f"present() takes what `await chain.acquire()` gave, not {image!r}.")
        after = [_dependency(self._impl.device, each) for each in _each(wait)]
        return Presentation(self._impl.present(operator.index(image), after))

    def __repr__(self) -> str:
        return f"<{self._impl}>"


def owned_by(device: Device, thing: object, kind: type[Face[Owned]], rule: str) -> Owned:
    """Return what an argument stands for, if it is of this `kind` and belongs to `device`."""
    if not isinstance(thing, kind):
        raise InputError(f"{rule}, not {thing!r}.")
    owned = impl_of(thing)
    if owned.device is not device:
        raise UsageError(
            f"{thing} belongs to another GPU ({owned.device.name}). Make it on the one "
            "that uses it."
        )
    return owned


def _each(given: Any) -> Iterable[object]:
    single = type(given) in (Fence, FenceValue, Submission) or not isinstance(given, Iterable)
    return (given,) if single else given


def _dependency(device: Device, item: object) -> Dependency:
    if isinstance(item, Submission):
        owned_by(device, item.queue, Queue, _WAIT_RULE)
        return impl_of(item)
    return _level(device, item, _WAIT_RULE)


def _level(device: Device, item: object, rule: str) -> FenceLevel:
    fence, value = (item.fence, item.value) if isinstance(item, FenceValue) else (item, 1)
    return FenceLevel(owned_by(device, fence, Fence, rule), value)
