"""What the sessions of one context share: its driver, its counters, its turn and its planner."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import Protocol

from gpasim.checks.hazards import Step, step_here
from gpasim.counters.cards import Card
from gpasim.counters.catalogue import Catalogue, counters_for
from gpasim.errors import GpaError, Status
from gpasim.gpa.apis.driver import SET_CLOCK_MODE, Driver
from gpasim.gpu.clock_modes import ClockMode
from gpasim.gpu.execution.device import Device
from gpasim.kernel.hangs.reasons import Blocker
from gpasim.kernel.subjects import State, Subject
from gpasim.world.entity import Entity


class ContextState(State):
    """Whether a context can be used."""

    OPEN = enum.auto()
    CLOSED = enum.auto()


class ContextSession(Protocol):
    """What a context, and the other sessions in it, need of a session."""

    deleted: bool

    def free(self, deed: str) -> None: ...
    def discard(self) -> None: ...
    def plan_replaced(self) -> None: ...
    def unfinished(self) -> Iterator[Blocker]: ...


class OpenContexts(list["ContextImpl"]):
    """The contexts that are open on one GPU, oldest first."""

    def __init__(self, device: Device) -> None:
        super().__init__()


class ContextImpl(Entity[ContextState]):
    """The library, opened on one driver."""

    BUSY = (ContextState.OPEN,)
    FRESH = ContextState.OPEN
    FINAL = (ContextState.CLOSED,)

    def __init__(self, driver: Driver, mode: ClockMode, hardware: bool, derived: bool) -> None:
        self.driver = driver
        self.device = device = driver.device
        self.sessions: dict[ContextSession, None] = {}
        self.active: ContextSession | None = None
        self.activated: Step | None = None
        self.last_planned: tuple[Subject, Step] | None = None
        """The session whose plan the context's one planner holds, and how it got there."""
        self._listing = {"hardware_counters": hardware, "derived_counters": derived}
        self._clock_mode = ClockMode.NONE
        device.check_usable(device)
        driver.open()
        self.believe(device.card)
        subject = Subject("context", driver.api + device.suffix, device.subject)
        super().__init__(device.world, subject, ContextState.OPEN)
        device.component(OpenContexts).append(self)
        self.kernel.reporters.append(self._unfinished)
        action = f"opened {self} with the clock mode {mode.value!r}"
        if mode is ClockMode.NONE:
            self._blame_for_default_clocks(action)
        self.set_clock_mode(mode, action)
        device.clock.count_contexts(1)

    def believe(self, card: Card) -> None:
        """Take the figures for formulas from `card`."""
        self.card = card
        self.counters = counters_for(card, self.driver.api, **self._listing)

    def streaming_counters(self) -> Catalogue:
        return counters_for(self.card, self.driver.api, streaming=True, **self._listing)

    def check_open(self) -> None:
        if self.state is ContextState.CLOSED:
            raise GpaError(Status.CONTEXT_NOT_FOUND, f"{self} has been closed. Open a new one.")

    def set_clock_mode(self, mode: ClockMode, action: str) -> None:
        """Ask the driver for `mode`, unless it is the one that this context last asked for."""
        if mode is not self._clock_mode:
            self._clock_mode = mode
            if self.driver.call(SET_CLOCK_MODE, mode.value):
                self.device.clock.set_mode(mode, step_here(self.world, action))
            else:
                self._blame_for_default_clocks(f"{action}, but the driver failed to")

    def close(self, *, frees: bool = True) -> None:
        """Unless it `frees` the memory for results, work in flight may go on writing there."""
        self.check_open()
        self.active = None
        for session in tuple(self.sessions):
            if frees:
                session.free(f"closed {self}")
            session.discard()
        self.set_clock_mode(ClockMode.NONE, f"closed {self}, which restored the default clocks")
        self.device.clock.count_contexts(-1)
        self.device.component(OpenContexts).remove(self)
        self.kernel.reporters.remove(self._unfinished)
        self.driver.close()
        self.enter(ContextState.CLOSED)

    def _blame_for_default_clocks(self, action: str) -> None:
        if self.device.clock.state is ClockMode.NONE:
            self.device.clock.unpinned_by = step_here(self.world, action)

    def _unfinished(self) -> Iterator[Blocker]:
        for session in self.sessions:
            yield from session.unfinished()
