"""One run as events that follow from each other."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

Point: TypeAlias = int
"""Names a decision, alike in all runs that have come the same way. See `Points`."""

START: Final = 0
"""The first event of every trace."""
EVERY_LANE: Final = -1


class Rule(NamedTuple):
    """The event `after` comes at least `gap` ticks after the event `before`."""

    before: int
    after: int
    gap: int

    def holds(self, times: NDArray[np.float64]) -> bool:
        return bool(times[self.before] + self.gap <= times[self.after])


@attrs.define(eq=False)
class Event:
    """Something that happens at one instant: a step of the host, a move of the GPU, or a trigger.

    A *trigger*, such as a timer, only says when others come. A *lane* is a row of the GPU's moves
    that keep their order: those of a queue, or the arrival of one list's results.
    """

    time: int
    causes: list[tuple[int, int]]
    """It is due at the latest of these, each an earlier event and the ticks after it."""
    label: int
    """Tells it from the others that could come next."""
    point: Point | None = None
    """The decision that can make it late."""
    late: int = 0
    conditions: tuple[Rule, ...] = ()
    """What must hold for that."""
    actor: int | None = None
    """For a step, the identity of who takes it."""
    lane: int | None = None
    is_ordered: bool = False
    """Whether its place among all such events matters, as that of every step does."""
    looks_at: frozenset[int] = frozenset()
    """The lanes whose progress can make a difference to it."""
    is_deadline: bool = False
    """Whether it is a task's timeout, which comes after all else at its instant but other such."""
    from_timer: bool = False
    woken_by: int | None = None
    """Of two steps at one instant that share this or `from_timer`, either can go first."""
    on_thread: bool = False
    gives_up: bool = False
    """Whether it ends a wait, and so would not have come had the GPU been further."""
    is_last_resort: bool = False
    """Whether it is a timeout that no lateness is to bring about."""
    is_called_off: bool = False
    """Whether it never came."""


class Choice(NamedTuple):
    """A decision that is no lateness. `at` is how many events came before it."""

    at: int
    point: Point
    picked: int
    options: int
    is_tie: bool
    is_switch: bool
    only_of_gpu: bool
    """Whether it is a tie that says no more than where a move of the GPU goes."""
    time: int
    victories: Sequence[Point] = ()
    """If a tie has not gone the plain way, what repeats that among fewer contenders."""


class Comparison(NamedTuple):
    """The program has compared the time from one event to another with so many ticks."""

    at: int
    since: int
    until: int
    ticks: int
    side: int
    """-1 if the time was less, 1 if it was more, and 0 if it was equal and that was asked."""
    asks_equal: bool


@attrs.define
class Trace:
    """An event comes after its causes, and those that happened are in their order."""

    events: list[Event] = attrs.field(factory=lambda: [Event(0, [], 0)])
    choices: list[Choice | Comparison] = attrs.field(factory=list)
    ordered_lanes: frozenset[int] = frozenset()
    """Those of which the program has asked when each move was made."""
    has_threads: bool = False
    """Whether it has any of Python's, which can take the turn in the middle of a task's step."""
    looper: str | None = None
    """Who kept going round, if the trace ends early for that."""
    is_too_long: bool = False

    def add(self, event: Event) -> int:
        """Append an event, with its delays made to fit its time, and return its index."""
        events, due = self.events, event.time - event.late
        causes = [(at, min(delay, due - events[at].time)) for at, delay in event.causes]
        last, _ = max(reversed(causes), key=lambda cause: events[cause[0]].time + cause[1])
        event.causes = [*((a, d) for a, d in causes if a != last), (last, due - events[last].time)]
        events.append(event)
        return len(events) - 1
