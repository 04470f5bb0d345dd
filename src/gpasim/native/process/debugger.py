"""Stops a program in gdb at a hazard or a hang, while all of its threads are still there."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import re
import select
import signal
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath
from typing import Final, Protocol

from gpasim.checks.hazards import Hazard, HazardLog
from gpasim.kernel.hangs.report import Hang
from gpasim.kernel.limits import Stuck
from gpasim.kernel.subjects import Mark, Row
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.native.process import procfs
from gpasim.native.system.thread import Thread
from gpasim.world.world import World

_NAMES: Final = re.compile(r"(.*-)?gdb(-.*)?")
_PAUSE: Final = 0.02  # real seconds
_LOOKS_WHILE_RUNNING: Final = 15
"""gdb also lets a program run for a step or a call. After so many looks, it has been continued."""
_OF_MEMORY: Final = ("data-race", "missing-barrier")
"""The hazards that take protected pages to find, which a process in a debugger cannot have."""


class Debuggee(Protocol):
    """What stopping needs of a program."""

    def threads(self) -> Sequence[Thread]:
        """Return its simulated threads, oldest first."""

    def drain(self) -> None:
        """Keep what it has written, so that no pipe fills up."""


def is_debugger(program: str) -> bool:
    """Tell whether a command's first word names gdb, as `gdb-multiarch` and `rust-gdb` do."""
    return _NAMES.fullmatch(PurePath(program).name) is not None


def debugged_in(argv: Sequence[str]) -> Sequence[str]:
    """Return the command that follows `gdb --args`, or nothing."""
    is_given = is_debugger(argv[0]) and "--args" in argv
    return argv[argv.index("--args") + 1 :] if is_given else ()


def is_held(pid: int) -> bool:
    """Tell whether a debugger has stopped a process."""
    return procfs.status_of(pid).state == "t"


class Rehearsal:
    """Watches the same run without gdb, for the first hazard that gdb would hide."""

    def __init__(self, world: World) -> None:
        self.hazard: Hazard | None = None
        self.changes = 0
        """How many changes of state come before it, or at the time of its last step."""
        self._hazards = world.component(HazardLog)
        self._times: list[float] = []
        instruments = world.kernel.instruments
        instruments.entered += (lambda row: self._times.append(row[0] / TICKS_PER_SECOND),)
        instruments.noted += (self._look,)

    def _look(self, row: Row) -> None:
        hazard = _forbidden(row, self._hazards)
        if hazard is not None and hazard.name in _OF_MEMORY and self.hazard is None:
            time = max((step.time for step in hazard.steps), default=hazard.time)
            self.hazard, self.changes = hazard, bisect_right(self._times, time)


class Debugger:
    """The gdb of one run. Make it before that starts. `tell` prints why the program stops."""

    def __init__(self, world: World, tell: Callable[[str], None]) -> None:
        self.has_stopped = False
        self.is_dismissed = False
        """Whether the run has been told to end, so that nothing waits for gdb."""
        self.program: Debuggee | None = None
        self._kernel, self._tell = world.kernel, tell
        self._hazards = world.component(HazardLog)
        self._surroundings, self._kernel.surroundings = self._kernel.surroundings, self._watching
        self._kernel.instruments.noted += (self._stop_at_hazard,)

    def expect(self, rehearsal: Rehearsal) -> None:
        """Stop where that has met a hazard, and fail with it."""
        changes = itertools.count(1)

        def look(_: Row) -> None:
            if next(changes) == rehearsal.changes and (hazard := rehearsal.hazard) is not None:
                self._hazards.found.append(hazard)
                names = [step.who for step in hazard.steps[-1:]]
                why = f"Hazard: {hazard}\nThis is the closest that gdb can get to its last step."
                self._stop(why, lambda thread: thread.actor.title in names)

        self._kernel.instruments.entered += (look,)

    def stop_at(self, error: BaseException | None) -> None:
        """Take what is about to end the run. If that is a hang, return when the user is done."""
        if isinstance(error, Hang):
            self._stop(f"Hang: {error}", lambda thread: thread.actor.title in error.cycle)

    def wait_while(self, is_there: Callable[[], bool]) -> None:
        """Wait for something that is up to the user."""
        while not self.is_dismissed and is_there():
            if self.program is not None:
                self.program.drain()
            select.select([], [], [], _PAUSE)
            for stepped in self._kernel.instruments.stepped:  # limits on real time
                with contextlib.suppress(Stuck):
                    stepped()

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        """See why the loop stops, before that cancels the program."""
        try:
            with self._surroundings():
                yield
        except Stuck as stuck:
            self.stop_at(self._kernel.hang(stuck.headline, stuck.limit))
            raise
        self.stop_at(self._kernel.failure)

    def _stop_at_hazard(self, row: Row) -> None:
        if (hazard := _forbidden(row, self._hazards)) is not None:
            acting = self._kernel.tasks.current()
            self._stop(f"Hazard: {hazard}", lambda thread: thread.actor is acting)

    def _stop(self, why: str, is_culprit: Callable[[Thread], bool]) -> None:
        threads = [] if self.program is None else self.program.threads()
        traced = [each for each in threads if _is_traced(each)]
        if not traced or self.is_dismissed:
            return
        thread = next(filter(is_culprit, traced), traced[0])
        pid, tid = thread.process.pid, thread.tid
        self.has_stopped = True
        self._tell(f"{why}\nStopping in gdb, in {thread.actor.title}.")
        # gdb keeps a SIGTRAP from the program. It stops at the other too, which none can block.
        is_blocked = signal.SIGTRAP in procfs.signals_of(pid, tid).blocked
        number = signal.SIGSTOP if is_blocked else signal.SIGTRAP
        ctypes.CDLL(None).tgkill(pid, tid, int(number))
        looks = 0

        def is_examined() -> bool:
            nonlocal looks
            is_stopped = (
                procfs.is_pending(pid, tid, number) or procfs.status_of(pid, tid).state == "t"
            )
            looks = 0 if is_stopped else looks + 1
            return looks < _LOOKS_WHILE_RUNNING and _is_traced(thread)

        self.wait_while(is_examined)


def _forbidden(row: Row, hazards: HazardLog) -> Hazard | None:
    """Return the hazard that `row` announces, if it does, and that is not allowed."""
    is_hazard = isinstance(row[2], Mark) and row[2].category == "hazard"
    hazard = hazards.found[-1] if is_hazard else None
    return None if hazard is None or hazard.name in hazards.allowed else hazard


def _is_traced(thread: Thread) -> bool:
    pid, tid = thread.process.pid, thread.tid
    return procfs.status_of(pid, tid).state not in "ZX" and procfs.tracer_of(pid, tid) != 0
