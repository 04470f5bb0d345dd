"""How much a run checks, and what it has left unchecked."""

from __future__ import annotations

from typing import NamedTuple

from gpasim.world.world import World


class ProgramOutput(NamedTuple):
    """What a native program has printed, and how it has ended."""

    name: str
    returncode: int | None
    stdout: str
    stderr: str
    notes: tuple[str, ...]


class Scope:
    """Checks that cost much ask here whether to run, and any check says here what it missed."""

    def __init__(self, world: World) -> None:
        self.is_quick = False
        """Whether it is one of the many runs of a search that go without the costly checks."""
        self.has_skipped = False
        """Whether that has made a difference. If such a run fails, it is made again in full."""
        self.unchecked: dict[str, None] = {}
        """A line for each thing that could not be checked, for the verdict."""
        self.programs: list[ProgramOutput] = []
        """The native ones that it has run. They use the real machine, so it may not repeat."""

    def wants_costly_check(self) -> bool:
        """Tell whether to make one. It must change nothing in the run but its hazards."""
        self.has_skipped |= self.is_quick
        return not self.is_quick

    def leave_unchecked(self, line: str) -> None:
        self.unchecked[line] = None

    def omit(self, what: str) -> None:
        """Have the verdict say that something was not checked."""
        self.leave_unchecked(f"Not checked: {what}.")
