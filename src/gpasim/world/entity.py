"""What the implementation of every stateful object shares."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from enum import Enum
from itertools import chain
from typing import Any, ClassVar, Generic, Protocol

from gpasim.errors import InputError, UsageError
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import Subject
from gpasim.kernel.waitable import Waitable
from gpasim.timeline.entries import S
from gpasim.world.world import World


class Witness(Protocol):
    """Something that shows how far work has got: a job, a pass, or one signal of a fence."""

    stamp: Any
    """Is set and read only by the listeners of `released` and `acquired`."""


class Entity(Waitable, Generic[S]):
    """An object with a state, which changes only through `enter`."""

    __slots__ = ("face", "number", "stamp", "state", "world")

    BUSY: ClassVar[tuple[Enum, ...]] = ()
    """The states in which it is at work, which is the time that `expect(...).took` measures."""
    RESTING: ClassVar[tuple[Enum, ...]] = ()
    """The states in which it has started and not finished, but is not at work."""
    FRESH: ClassVar[Enum | None] = None
    """If its life runs one way, the state in which a life starts. Later states stay reached."""
    FINAL: ClassVar[tuple[Enum, ...]] = ()
    """The states that it never leaves."""
    RAN: ClassVar[tuple[Enum, ...]] = ()
    """The states which tell whoever sees them that its work has run."""

    def __init__(self, world: World, subject: Subject, state: S, *, is_new: bool = True) -> None:
        """Unless it `is_new`, its subject is on the timeline already."""
        Waitable.__init__(self, world.kernel, subject)
        self.world = world
        self.face: Any = None
        self.stamp: Any = None
        self.number = len(world.timeline.cells)
        """What its face hashes as, so that a user's set has one order in every run."""
        if is_new:
            self.enter(state)
        else:
            self.state = state

    @property
    def name(self) -> str:
        return self.subject.name

    def __repr__(self) -> str:
        return f"<{self.subject}: {self.state}>"

    def enter(self, state: S) -> None:
        """Change state, announce it, and wake those who waited for it."""
        self.state = state
        kernel = self.kernel
        instruments = kernel.instruments
        for entered in instruments.entered:
            entered((kernel.ticks, self.subject, state))
        if self.waits:
            self.wake()
        for settled in instruments.settled:
            settled()

    def show_progress(self, place: int | None = None) -> None:
        """Announce that it now shows how far the queue that is acting has got.

        That is `place` commands into the present submission, or else to the end of it.
        """
        for released in self.kernel.instruments.released:
            released(self, place)

    def witnesses(self, state: S) -> Sequence[Witness]:
        """Return what shows work to have run, to one who sees it in `state`."""
        return (self,) if state in self.RAN else ()

    def acquire(self, witnesses: Sequence[Witness]) -> None:
        """Announce that whoever is acting has seen `witnesses`."""
        for acquired in self.kernel.instruments.acquired:
            for witness in witnesses:
                acquired(witness)

    def observe(self, state: S | None = None) -> None:
        """Announce that whoever is acting has seen it in `state`, or as it is."""
        if self.kernel.instruments.acquired:
            self.acquire(self.witnesses(state or self.state))

    def check_state(self, state: object) -> None:
        """Refuse a state of another kind of object."""
        kind = type(self.state)
        if not isinstance(state, kind):
            names = ", ".join(member.name for member in kind)
            raise InputError(f"{state!r} is no state of {self}. Use a {kind.__name__}: {names}.")

    def has_passed(self, state: S) -> bool:
        """Tell whether it moves one way, and has left `state` behind in its present life."""
        if self.FRESH is not None and state is not self.state:
            kept = (past for _, past in reversed(self.world.timeline.states_of(self.subject)))
            for past in chain(kept, reversed(getattr(self.subject, "forgotten", ()))):
                if past is state or past is self.FRESH:
                    return past is state
        return False

    def terminal_error(self) -> Exception | None:
        """Return the error for a waiter if this will never change again."""
        if self.state in self.FINAL:
            return UsageError(f"{self} has ended in {self.state} and will reach no other state.")
        return None

    async def reach(self, state: S, timeout: float | None) -> None:
        """Wait until it enters `state`, however briefly."""
        self.check_state(state)
        seen = self.has_passed(state)
        witnesses = self.witnesses(state) if seen else ()

        def ready() -> bool:
            nonlocal seen, witnesses
            if not seen and self.state is state:
                seen, witnesses = True, self.witnesses(state)
            return seen or self.terminal_error() is not None

        def why() -> Reason:
            return Reason(f"waits for {self} to reach {state}; it is {self.state}", [self])

        await self.wait_until(ready, why, timeout)
        if not seen:
            raise self.terminal_error() or UsageError(f"{self} did not reach {state}.")
        self.acquire(witnesses)


class JobImpl(Entity[S]):
    """A named task on the simulated GPU."""

    __slots__ = ()

    DONE: ClassVar[Enum]

    def error(self) -> Exception | None:
        """Return a fresh copy of the error that ended it, if one did."""
        return None

    def is_over(self) -> bool:
        return self.state is self.DONE or self.error() is not None

    def why_unfinished(self) -> Reason:
        return Reason(f"waits for {self}", [self])

    def terminal_error(self) -> Exception | None:
        return self.error() or super().terminal_error()

    def join(self, timeout: float | None = None) -> Generator[Any, None, None]:
        """Wait until it has finished, and raise its error if it failed. See `awaitable`."""
        yield from self.wait_until(self.is_over, self.why_unfinished, timeout)
        if (error := self.error()) is not None:
            raise error
        if self.kernel.instruments.acquired:
            self.acquire((self,))
