"""The things that a timeline is made of."""

from __future__ import annotations

import enum
from typing import Generic, TypeVar

import attrs

from gpasim.kernel.source import Site
from gpasim.kernel.units import format_seconds


class State(enum.Enum):
    """The base of the state enums. A state prints as its bare name."""

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    # Members are singletons, and Enum's own hash is a call into Python.
    __hash__ = object.__hash__


S = TypeVar("S", bound=enum.Enum)


class TaskState(State):
    """Where a host task is in its life."""

    RUNNING = enum.auto()
    DONE = enum.auto()
    CANCELLED = enum.auto()
    FAILED = enum.auto()


@attrs.frozen
class Transition(Generic[S]):
    """Something entered `state` at `time` seconds."""

    time: float
    state: S

    def __str__(self) -> str:
        return f"{self.state} at {format_seconds(self.time)}"


class Subject:
    """What entries are about. It outlives the object that it names, and holds none of its data."""

    __slots__ = ("forgotten", "kind", "name", "parent")

    forgotten: dict[enum.Enum, None]
    """The states that a bounded timeline has let go, by their last entry. Unset until then."""

    def __init__(self, kind: str, name: str, parent: Subject | None = None) -> None:
        self.kind = kind
        """Such as "task", "queue", "submission", "list", "session", "pass" or "sample"."""
        self.name = name
        self.parent = parent
        """What it belongs to: a queue's GPU, a submission's queue, a sample's pass."""

    def __str__(self) -> str:
        if self.kind in ("pass", "sample"):  # their numbers mean nothing on their own
            return f"{self.kind} {self.name} of {self.parent}"
        return f"{self.kind} {self.name!r}"

    __repr__ = __str__


@attrs.frozen
class Mark:
    """Something that happened at one instant and is not a change of state."""

    category: str
    """One of "call", "driver", "fault", "hazard", "timeout", "note" or "result"."""
    text: str
    site: Site | None = None
    data: object = attrs.field(default=None, eq=False, repr=False)
    """For a result, the result itself."""

    def __str__(self) -> str:
        return f"{self.category}: {self.text}"


@attrs.frozen
class Entry:
    """One line of a timeline: at `time` seconds, `subject` entered a state or got a mark."""

    time: float
    subject: Subject
    what: enum.Enum | Mark

    def __str__(self) -> str:
        return f"{format_seconds(self.time):>14}  {self.subject}  {self.what}"
