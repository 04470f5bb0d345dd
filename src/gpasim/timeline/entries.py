"""A timeline's lines, as users see them."""

from __future__ import annotations

import enum
from typing import Generic, TypeVar

import attrs

from gpasim.kernel.subjects import Mark, Subject
from gpasim.kernel.units import format_seconds

S = TypeVar("S", bound=enum.Enum)


@attrs.frozen
class Transition(Generic[S]):
    """Something entered `state` at `time` seconds."""

    time: float
    state: S

    def __str__(self) -> str:
        return f"{self.state} at {format_seconds(self.time)}"


@attrs.frozen
class Entry:
    """One line of a timeline: at `time` seconds, `subject` entered a state or got a mark."""

    time: float
    subject: Subject
    what: enum.Enum | Mark

    def __str__(self) -> str:
        return f"{format_seconds(self.time):>14}  {self.subject}  {self.what}"
