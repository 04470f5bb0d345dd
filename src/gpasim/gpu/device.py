"""The simulated GPU."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator
from typing import Any, Final, TypeVar, get_args

from gpasim.counters.cards import Card, find_card
from gpasim.errors import GpaError, InputError, Status, UsageError
from gpasim.gpu.clock import DeviceClock
from gpasim.gpu.commands import CommandList
from gpasim.gpu.engine import Engine
from gpasim.gpu.fence import Fence
from gpasim.gpu.mishaps import Mishaps
from gpasim.gpu.model.cost import cost_model
from gpasim.gpu.queue import Queue, QueueKind
from gpasim.kernel.units import format_ticks, to_ticks, us
from gpasim.kernel.waits import Blocker
from gpasim.timeline.entries import State, Subject
from gpasim.timeline.stateful import Stateful, wake_everyone
from gpasim.timeline.timeline import current_timeline

T = TypeVar("T")

TIMESTAMP_HZ: Final = 100_000_000
_KINDS: Final = get_args(QueueKind)


class GpuState(State):
    """Whether the device works. Only a fault takes it out of READY."""

    READY = enum.auto()
    HUNG = enum.auto()
    LOST = enum.auto()


class DeviceLost(GpaError):
    """The GPU is gone. Its work will never finish, and it takes no more."""

    def __init__(self, message: str) -> None:
        super().__init__(Status.FAILED, message)


class Gpu(Stateful[GpuState]):
    """One card, by name or by id, with a graphics, a compute and a copy queue.

    It needs no closing: it ends with the simulation. A submission takes `latency` seconds to get
    through the driver, and a seed adds up to `latency_spread` to each.
    """

    _FINAL = (GpuState.LOST,)

    def __init__(
        self,
        name: str | Card | None = None,
        *,
        device_id: int | None = None,
        revision_id: int | None = None,
        latency: float = 0.0,
        latency_spread: float = 30 * us,
    ) -> None:
        self._card = find_card(name, device_id=device_id, revision_id=revision_id)
        self._latency = to_ticks(latency, "latency")
        self._latency_spread = to_ticks(latency_spread, "latency_spread")
        timeline = current_timeline("Gpu()")
        loop = timeline._loop
        self._mishaps = loop.part(Mishaps)
        self._mishaps.gpus.append(self)
        number = len(self._mishaps.gpus)
        self._suffix = "" if number == 1 else f" #{number}"
        self._lost = ""
        self._parts: dict[object, Any] = {}
        super().__init__(timeline, Subject("gpu", self._card.name + self._suffix), GpuState.READY)
        self._model = cost_model(self._card)
        self._engine = Engine(timeline, "gpu" + self._suffix, self._model.clocks)
        self._clock = DeviceClock(self)
        self._queues = [Queue(self, kind, kind + self._suffix, n) for n, kind in enumerate(_KINDS)]
        loop.reporters.append(self._unfinished)

    @property
    def card(self) -> Card:
        """The card's ids and figures."""
        return self._card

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
        return self._clock

    def create_queue(self, kind: QueueKind, *, name: str | None = None) -> Queue:
        """Return one more "graphics", "compute" or "copy" queue."""
        if kind not in _KINDS:
            raise InputError(f"A queue is 'graphics', 'compute' or 'copy', not {kind!r}.")
        self._queues.append(Queue(self, kind, self._timeline._name(kind, name), len(self._queues)))
        return self._queues[-1]

    def command_list(self, secondary: bool = False, *, name: str | None = None) -> CommandList:
        """Return an empty list. A `name` makes reports easier to read."""
        if not isinstance(secondary, bool):
            raise InputError(
                f"secondary is True or False, not {secondary!r}. To name a list, pass name=."
            )
        return CommandList(self, self._timeline._name("list", name), secondary)

    def fence(self, *, name: str | None = None) -> Fence:
        """Return an unsignalled fence."""
        return Fence(self, self._timeline._name("fence", name))

    def _part(self, kind: Callable[[Gpu], T]) -> T:
        """Return this GPU's one `kind(gpu)`. The profiling APIs keep their state this way."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        found: T = self._parts[kind]
        return found

    def _check_owns(self, thing: Any, kind: type, rule: str) -> None:
        if not isinstance(thing, kind):
            raise InputError(f"{rule}, not {thing!r}.")
        owner = thing._gpu  # type: ignore[attr-defined]
        if owner is not self:
            raise UsageError(
                f"{thing} belongs to another GPU ({owner.name}). Make it on the one that uses it."
            )

    def _check_usable(self, user: object) -> None:
        if not self._timeline._loop.is_current():
            raise UsageError(f"{self} belongs to another simulation. Make it anew for each run.")
        if self._lost:
            raise DeviceLost(f"{user} cannot be used: {self._lost}")

    def _loss(self, victim: object) -> DeviceLost | None:
        """Return the error for those who wait for `victim`, if the device is lost."""
        return DeviceLost(f"{victim} will never finish: {self._lost}") if self._lost else None

    def _abort_error(self, victim: object) -> Exception:
        cancelled = f"{victim} was aborted, because the task of a queue was cancelled."
        return self._loss(victim) or UsageError(cancelled)

    def _hang(self) -> None:
        if self._state is GpuState.READY:
            self._engine.hang()
            self._enter(GpuState.HUNG)

    def _lose(self, cause: str) -> None:
        if self._lost:
            return
        self._lost = f"the device was lost at {format_ticks(self._timeline._loop.ticks)} ({cause})."
        self._enter(GpuState.LOST)
        for queue in self._queues:
            if queue._task is not None:
                queue._abort(queue._task)
        self._engine.close_probes()
        wake_everyone(self._timeline)

    def _unfinished(self) -> Iterator[Blocker]:
        for queue in self._queues:
            yield queue
            yield from queue._pending
