"""What a simulation's events are about, who acts in them, and what can happen to either."""

from __future__ import annotations

import enum
import zlib
from typing import Final, TypeAlias

import attrs

from gpasim.kernel.source import Site


class State(enum.Enum):
    """The base of the state enums. A state prints as its bare name."""

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    # Members are singletons, and Enum's own hash is a call into Python.
    __hash__ = object.__hash__


class Subject:
    """What an event is about. It outlives the object that it names, and holds none of its data."""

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


HOST_KINDS: Final = ("program", "task", "thread")
"""The kinds of actor that run the user's code."""


class Actor(Subject):
    """Whatever acts, or has a decision taken about it: a task, a queue, a GPU, a fault.

    Its `identity` is the same in every schedule and every process. It comes from `origin`, which
    says where the actor came from, so it neither follows a new name nor is shared with a namesake.
    """

    __slots__ = ("identity", "on_device")

    def __init__(
        self,
        kind: str,
        name: str,
        parent: Subject | None = None,
        *,
        origin: str | None = None,
        on_device: bool = False,
    ) -> None:
        super().__init__(kind, name, parent)
        self.identity = zlib.crc32(f"{kind} {origin or name}".encode(errors="backslashreplace"))
        self.on_device = on_device
        """Whether it is part of the simulated hardware, which a busy host does not slow."""

    @property
    def title(self) -> str:
        """How reports name it when it acts on the host."""
        return title_of(self.kind, self.name)


def title_of(kind: str, name: str) -> str:
    """Return how reports name an actor on the host. A callback counts as a task."""
    return f"{'thread' if kind == 'thread' else 'task'} {name!r}"


def actor_for(subject: Subject) -> Actor:
    """Return an actor that stands for `subject` in a decision."""
    return Actor(subject.kind, subject.name)


@attrs.frozen
class Mark:
    """Something that happened at one instant and is not a change of state."""

    category: str
    """One of "call", "driver", "fault", "hazard", "timeout", "note", "result" or "turn"."""
    text: str
    site: Site | None = None
    data: object = attrs.field(default=None, eq=False, repr=False)
    """For a result, the result itself."""

    def __str__(self) -> str:
        return f"{self.category}: {self.text}"


Row: TypeAlias = tuple[int, Subject, enum.Enum | Mark]
"""At so many ticks, a subject entered a state or got a mark."""
