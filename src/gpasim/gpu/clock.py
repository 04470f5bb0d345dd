"""The device's clock mode. It belongs to the device, so every context and process shares it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from gpasim.errors import InputError, did_you_mean
from gpasim.gpu.clocks import ClockMode, Clocks, clocks_for
from gpasim.timeline.entries import Subject
from gpasim.timeline.hazards import Step
from gpasim.timeline.stateful import Stateful

if TYPE_CHECKING:
    from gpasim.gpu.device import Gpu

# The engine clock, in percent of its default, as one list after another heats the card.
_DRIFT: Final = (100, 103, 98, 95, 101, 97, 104, 94, 99, 102, 96)


class DeviceClock(Stateful[ClockMode]):
    """`gpu.clock`: its state is the clock mode that is in force.

    Default clocks drift only while a context is open. Without one nothing measures them, and
    they rest at the profiling clocks, so that plain queue scenarios keep round numbers.
    """

    __slots__ = (
        "_changes",
        "_drifting",
        "_gpu",
        "_lists",
        "_unpinned_by",
        "_users",
    )

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._users = self._lists = 0
        self._drifting = False
        self._unpinned_by: Step | None = None
        self._changes: list[tuple[int, ClockMode, Step]] = []
        super().__init__(gpu._timeline, Subject("clock", gpu.name, gpu._subject), ClockMode.NONE)

    @property
    def engine_hz(self) -> float:
        """The engine clock now."""
        return self._gpu._engine.clocks.engine_hz

    @property
    def memory_hz(self) -> float:
        """The memory clock now."""
        return self._gpu._engine.clocks.memory_hz

    def _dead_end(self) -> Exception | None:
        return self._gpu._loss(self)

    def _set(self, mode: ClockMode, by: Step) -> None:
        if mode is not self._state:
            if mode is ClockMode.NONE:
                self._unpinned_by = by
            self._changes.append((self._timeline._loop.ticks, mode, by))
            self._apply(mode)
            self._enter(mode)

    def _count_users(self, change: int) -> None:
        self._users += change
        self._apply(self._state)

    def _apply(self, mode: ClockMode) -> None:
        self._drifting = mode is ClockMode.NONE and self._users > 0
        if mode is ClockMode.NONE and not self._drifting:
            mode = ClockMode.PROFILING
        self._gpu._engine.set_clocks(clocks_for(self._gpu.card, mode))

    def _drift(self) -> None:
        self._lists += 1
        default = clocks_for(self._gpu.card, ClockMode.NONE)
        engine_hz = default.engine_hz * _DRIFT[self._lists % len(_DRIFT)] / 100
        self._gpu._engine.set_clocks(Clocks(engine_hz, default.memory_hz))


def clock_mode_named(mode: object) -> ClockMode:
    """Return the mode that a user means by a `ClockMode` or its name."""
    if isinstance(mode, ClockMode):
        return mode
    names = [member.value for member in ClockMode]
    name = str(mode).lower().replace("-", "_").replace(" ", "_").replace("minimum", "min")
    if not isinstance(mode, str) or name not in names:
        hint = did_you_mean(name, names) or f" The modes are {', '.join(names)}."
        raise InputError(f"There is no clock mode {mode!r}.{hint}")
    return ClockMode(name)
