"""What every stateful object shares: a state, a history, and ways to wait for it."""

from __future__ import annotations

import asyncio
import types
from collections.abc import Callable, Generator
from enum import Enum
from functools import partial
from typing import Any, ClassVar, Generic, NoReturn, TypeAlias

from gpasim.errors import GpaTimeout, InputError, UsageError
from gpasim.kernel.source import caller_site
from gpasim.kernel.units import TICKS_PER_SECOND, format_ticks, to_ticks
from gpasim.kernel.waits import Blocker, Reason, explains_itself
from gpasim.timeline.entries import S, Subject, Transition
from gpasim.timeline.timeline import Timeline

Sleepers: TypeAlias = dict[asyncio.Future[None], tuple[Callable[[], bool], str, bool, int]]
"""For each future: its condition, the task's name, whether that is on the host, and its level."""


class Stateful(Blocker, Generic[S]):
    """An object whose every change of state is on the timeline."""

    __slots__ = ("_hash", "_sleepers", "_state", "_subject", "_timeline")

    _BUSY: ClassVar[tuple[Enum, ...]] = ()
    """The states in which it is at work, which is the time that `expect(...).took` measures."""
    _RESTING: ClassVar[tuple[Enum, ...]] = ()
    """The states in which it has started and not finished, but is not at work."""
    _FRESH: ClassVar[Enum | None] = None
    """If its life runs one way, the state in which a life starts. Later states stay reached."""
    _FINAL: ClassVar[tuple[Enum, ...]] = ()
    """The states that it never leaves."""

    def __init__(self, timeline: Timeline, subject: Subject, state: S) -> None:
        self._timeline = timeline
        self._subject = subject
        self._sleepers: Sleepers | None = None
        self._hash = len(timeline._cells)
        self._enter(state)

    @property
    def name(self) -> str:
        """What timelines and reports call it."""
        return self._subject.name

    @property
    def state(self) -> S:
        """The present state."""
        return self._state

    @property
    def history(self) -> tuple[Transition[S], ...]:
        """Each state that it has entered, with the time, oldest first."""
        rows = self._timeline._states_of(self._subject)
        return tuple(Transition(ticks / TICKS_PER_SECOND, state) for ticks, state in rows)

    async def reached(self, state: S, *, timeout: float | None = None) -> None:
        """Wait until it enters `state`, however briefly. Returns at once if it is there.

        Sessions, samples and submissions move one way, so for them a state that they have passed
        counts as reached. Raises if it ends in another state.
        """
        self._check_state(state)
        seen = self._has_passed(state)

        def ready() -> bool:
            nonlocal seen
            seen = seen or self._state is state
            return seen or self._dead_end() is not None

        await self._until(ready, lambda: self._why_not(f"to reach {state}"), timeout)
        if not seen:
            raise self._dead_end() or UsageError(f"{self} did not reach {state}.")

    def __hash__(self) -> int:
        return self._hash  # not the address, so that a user's set has one order in every run

    def __str__(self) -> str:
        return str(self._subject)

    def __repr__(self) -> str:
        return f"<{self._subject}: {self._state}>"

    def _enter(self, state: S) -> None:
        self._state = state
        timeline = self._timeline
        timeline._cells += (timeline._loop.ticks, self._subject, state)
        if timeline._watchers or self._sleepers:
            self._announce()

    def _announce(self) -> None:
        """Tell those who wait or watch that the state has changed."""
        if self._sleepers:
            self._wake()
        if self._timeline._watchers:
            self._timeline._notify()

    def _mark(self, category: str, text: str) -> None:
        self._timeline._mark(self._subject, category, text, caller_site())

    def _check_state(self, state: object) -> None:
        kind = type(self._state)
        if not isinstance(state, kind):
            names = ", ".join(member.name for member in kind)
            raise InputError(f"{state!r} is no state of {self}. Use a {kind.__name__}: {names}.")

    def _has_passed(self, state: S) -> bool:
        if self._FRESH is not None and state is not self._state:
            kept = [past for _, past in self._timeline._states_of(self._subject)]
            for past in reversed([*getattr(self._subject, "forgotten", ()), *kept]):
                if past is state or past is self._FRESH:
                    return past is state
        return False

    def _dead_end(self) -> Exception | None:
        """Return the error for a waiter if this will never change again."""
        if self._state in self._FINAL:
            return UsageError(f"{self} has ended in {self._state} and will reach no other state.")
        return None

    def _why_not(self, goal: str) -> Reason:
        return Reason(f"waits for {self} {goal}; it is {self._state}", [self])

    @explains_itself
    @types.coroutine
    def _until(
        self,
        ready: Callable[[], bool],
        why: Callable[[], Reason],
        timeout: float | None = None,
        *,
        is_host: bool = True,
        level: int = 0,
    ) -> Generator[Any, None, None]:
        """Sleep until `ready()`, which is tried at each `_wake`. No polling, so no time is lost.

        `level` is for a `_due` that does not try every sleeper.
        """
        span = None if timeout is None else to_ticks(timeout, "timeout")
        loop = self._timeline._loop
        if not loop.is_current():
            raise UsageError(f"{self} belongs to another simulation. Make it anew for each run.")
        if ready():
            if is_host:
                loop.count_poll()
            return
        future = loop.create_future()
        actor = loop.actor() if loop._perturbed else ""
        if self._sleepers:
            self._sleepers[future] = ready, actor, is_host, level
            self._joined(self._sleepers, future)
        else:
            self._sleepers = {future: (ready, actor, is_host, level)}
        self._timeline._awaited[future] = self
        timer = None
        if span is not None:
            expire = partial(self._expire, future, why, span)
            timer = loop.call_at_tick(loop.ticks + span, expire, actor, last=True)
        try:
            yield from future
        except GpaTimeout:
            self._mark("timeout", f"after {format_ticks(span or 0)}")
            raise
        finally:
            self._sleepers.pop(future, None)
            del self._timeline._awaited[future]
            if timer is not None:
                timer.cancel()

    def _expire(self, future: asyncio.Future[None], why: Callable[[], Reason], span: int) -> None:
        if self._sleepers and future in self._sleepers and not future.done():
            now = format_ticks(self._timeline._loop.ticks)
            text = f"gave up after {format_ticks(span)}, at {now}. The task {spelled_out(why())}"
            future.set_exception(GpaTimeout(text))

    def _joined(self, sleepers: Sleepers, future: asyncio.Future[None]) -> None:
        """Take note of a sleeper that is not the only one."""

    def _due(self, sleepers: Sleepers) -> list[asyncio.Future[None]]:
        """Return those of several sleepers whose condition holds, oldest first."""
        return [future for future, sleeper in sleepers.items() if sleeper[0]()]

    def _wake(self) -> None:
        """Wake each sleeper whose condition now holds."""
        sleepers = self._sleepers
        if not sleepers:
            return
        loop = self._timeline._loop
        if len(sleepers) == 1:
            (future,) = sleepers
            if not sleepers[future][0]():
                return
            due = [future]
        else:
            due = self._due(sleepers)
            if len(due) > 1 and loop.choices is not None:
                due = loop.choices.ordered("wake order", due, lambda each: sleepers[each][1])
        for future in due:
            if future in sleepers:  # `lateness` marks the timeline, which can lead back here
                _, actor, is_host, _ = sleepers.pop(future)
                if loop.lateness and is_host and (late := loop.lateness(actor)):
                    loop.call_at_tick(loop.ticks + late, partial(resolve, future), actor)
                else:
                    resolve(future)


def wake_everyone(timeline: Timeline) -> None:
    """Let every sleeper look at its condition again, after something that may end any wait."""
    for thing in dict.fromkeys(timeline._awaited.values()):
        thing._wake()


def resolve(future: asyncio.Future[None]) -> None:
    """Wake the waiter of `future`, unless it has been cancelled."""
    if not future.done():
        future.set_result(None)


def spelled_out(reason: Reason) -> str:
    """Return `reason`, then a line for each thing on the GPU that is behind it."""
    lines = [reason.text]
    seen: set[Blocker] = set()
    behind = list(reason.blockers)
    for node in behind:  # grows as causes turn up
        if isinstance(node, Blocker) and node not in seen and len(lines) <= 8:
            seen.add(node)
            if (cause := node._waiting_for()) is not None:
                lines.append(f"  {node} {cause.text}")
                behind.extend(cause.blockers)
    return "\n".join(lines)


class Job(Stateful[S]):
    """A named task on the simulated GPU. Awaiting it waits until it has finished.

    Cancelling the waiter does not stop the job: submitted work cannot be called back.
    """

    __slots__ = ()

    _DONE: ClassVar[tuple[Enum, ...]]

    def __await__(self) -> Generator[Any, None, None]:
        yield from self._until(self._is_over, self._why_unfinished)
        if (error := self._failure()) is not None:
            raise error

    async def wait(self, *, timeout: float | None = None) -> None:
        """Wait until it has finished, and raise its error if it failed."""
        await self._until(self._is_over, self._why_unfinished, timeout)
        if (error := self._failure()) is not None:
            raise error

    def add_done_callback(self, *args: object, **kwargs: object) -> NoReturn:
        """Explain what to do instead, which is what `asyncio.wait` gets to see."""
        raise UsageError(
            f"{self} can be awaited, but is no asyncio future. Wrap it, as in "
            "asyncio.wait([asyncio.ensure_future(submission), ...])."
        )

    def _is_over(self) -> bool:
        return self._state in self._DONE or self._failure() is not None

    def _why_unfinished(self) -> Reason:
        return Reason(f"waits for {self}", [self])

    def _failure(self) -> Exception | None:
        """Return a fresh copy of the error that ended it, if one did."""
        return None

    def _dead_end(self) -> Exception | None:
        return self._failure() or super()._dead_end()
