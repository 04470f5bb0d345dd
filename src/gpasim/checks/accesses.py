"""Who reads and writes which bytes: what the device announces, and the race check reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from gpasim.checks.ranges import RangeMap
from gpasim.kernel.source import Site
from gpasim.kernel.subjects import Subject
from gpasim.timeline.records import Link, SubmissionRecord
from gpasim.world.entity import Witness


class Memory:
    """What a buffer stands for, with what is remembered of the accesses to it."""

    __slots__ = ("freed", "latest", "name", "reported", "size")

    def __init__(self, name: str, size: int) -> None:
        self.name = name
        self.size = size
        self.latest: dict[tuple[Subject, bool], RangeMap[Access]] = {}
        """For each actor, the last write (True) and the last read (False) of each byte."""
        self.freed: Access | None = None
        self.reported: set[object] = set()

    def __str__(self) -> str:
        return f"buffer {self.name!r}"


class ImageMemory(Memory):
    """An image of a swapchain, which is only ever used as a whole."""

    __slots__ = ("display", "presents")

    def __init__(self, chain: Subject, index: int, reported: set[object]) -> None:
        super().__init__(f"image {index} of {chain}", 1)
        self.reported = reported
        self.display = Subject("display", self.name, chain)
        """The actor that reads it, from each present until the program acquires it again."""
        self.presents = 0
        """That actor's time."""

    def __str__(self) -> str:
        return self.name


class Use(NamedTuple):
    """A range of a buffer, with the call that said what is done to it."""

    memory: Memory
    start: int
    stop: int
    verb: str
    """One of "read", "write" and "free", or for an image "draw" or "present"."""
    task: Subject
    ticks: int
    site: Site

    @property
    def writes(self) -> bool:
        return self.verb not in ("read", "present")


class CommandAccesses(NamedTuple):
    """A command that uses buffers, or is a barrier, or both."""

    place: int
    """The number of commands before it in its list."""
    label: str
    is_barrier: bool
    uses: Sequence[Use]


class Access(NamedTuple):
    """A use that is carried out: by the host, or by one run of a command."""

    use: Use
    time: int
    """Its actor's entry in the vector clock of whatever comes after it."""
    issued: int
    """Its rank among the host's accesses and submissions."""
    submission: SubmissionRecord | None = None
    commands: Subject | None = None
    command: CommandAccesses | None = None


class Race(NamedTuple):
    """Two accesses, in the order in which the host issued them."""

    first: Access
    second: Access


class Awaited(Protocol):
    """What a submission waits for."""

    def link(self) -> Link: ...
    def is_met(self) -> bool: ...
    def causes(self) -> Sequence[Witness]: ...


class ListContents(NamedTuple):
    """A list, with the number of its commands and those that matter to buffers."""

    subject: Subject
    length: int
    commands: Sequence[CommandAccesses]


class Contents(NamedTuple):
    """What a submission holds."""

    record: SubmissionRecord
    lists: Sequence[ListContents]
    after: Sequence[Awaited]
    is_ordered: bool
    """Whether it comes after all earlier work on its queue, with no barrier."""


class Present(NamedTuple):
    """A call that hands an image to its swapchain."""

    subject: Subject
    use: Use
    after: Sequence[Awaited]
