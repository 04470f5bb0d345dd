"""The device's clock mode. It belongs to the device, so every context and process shares it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from gpasim.checks.hazards import Step
from gpasim.counters.cards import Card
from gpasim.gpu.clock_modes import ClockMode, Clocks, clocks_for
from gpasim.gpu.execution.engine import Engine
from gpasim.kernel.subjects import Subject
from gpasim.world.entity import Entity
from gpasim.world.world import World

# The engine clock, in percent of its default, as one list after another heats the card.
_DRIFT: Final = (100, 103, 98, 95, 101, 97, 104, 94, 99, 102, 96)


class DeviceClockImpl(Entity[ClockMode]):
    """Sets the engine's clocks from the mode, and remembers who chose it."""

    def __init__(
        self,
        world: World,
        gpu: Subject,
        card: Card,
        engine: Engine,
        loss: Callable[[object], Exception | None],
    ) -> None:
        self.engine = engine
        self.drifting = False
        self.unpinned_by: Step | None = None
        """The latest step that left the clocks at their defaults."""
        self.changes: list[tuple[int, ClockMode, Step]] = []
        self._card = card
        self._loss = loss
        self._contexts = self._lists = 0
        super().__init__(world, Subject("clock", gpu.name, gpu), ClockMode.NONE)

    def terminal_error(self) -> Exception | None:
        return self._loss(self)

    def set_mode(self, mode: ClockMode, by: Step) -> None:
        if mode is not self.state:
            if mode is ClockMode.NONE:
                self.unpinned_by = by
            self.changes.append((self.kernel.ticks, mode, by))
            self._apply(mode)
            self.enter(mode)

    def count_contexts(self, change: int) -> None:
        """Take note that a context has opened or closed."""
        self._contexts += change
        self._apply(self.state)

    def drift(self) -> None:
        """Move the default clocks on, as one more list starts."""
        self._lists += 1
        default = clocks_for(self._card, ClockMode.NONE)
        engine_hz = default.engine_hz * _DRIFT[self._lists % len(_DRIFT)] / 100
        self.engine.set_clocks(Clocks(engine_hz, default.memory_hz))

    def _apply(self, mode: ClockMode) -> None:
        self.drifting = mode is ClockMode.NONE and self._contexts > 0
        if mode is ClockMode.NONE and not self.drifting:
            mode = ClockMode.PROFILING
        self.engine.set_clocks(clocks_for(self._card, mode))
