"""Finds the processes of one launch, also those that have left its session, and ends them."""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import signal
from collections.abc import Callable, Collection, Iterator
from time import monotonic
from typing import Final

from gpasim.native.process import procfs

_GRACE: Final = 0.5
_MOST_LOOKS: Final = 20
_SET_CHILD_SUBREAPER: Final = 36


class Family:
    """The first process, its session, all that have `mark` in their environment, and all below.

    The `strangers` are known to be none of them, which spares a look at each.
    """

    def __init__(self, first: int, mark: str, strangers: Collection[int] = ()) -> None:
        self._adopts = False
        self._orphans: set[int] = set()
        self._first = first
        self._mark = f"\0{mark}\0"
        self._strangers = strangers

    @contextlib.contextmanager
    def owning_orphans(self) -> Iterator[None]:
        """Count this process's other new children in, unless they are in its session."""
        self._adopts = True
        try:
            yield
        finally:
            for pid in self._orphans:
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(pid, os.WNOHANG)

    def members(self) -> list[int]:
        """Return the live ones."""
        found: set[int] = set()
        parents: dict[int, int] = {}
        seen: set[int] = set()
        for _ in range(_MOST_LOOKS):  # one may fork and exit between the list and the look at it
            if not (fresh := sorted(procfs.all_processes().difference(self._strangers, seen))):
                break
            for pid in fresh:
                if (stat := procfs.status_of(pid)).is_of_program:
                    environment = procfs.environment_of(pid)
                    is_marked = self._mark in "\0" + environment
                    if self._is_orphan(pid, stat):
                        self._orphans.add(pid)
                    if is_marked or pid in self._orphans or self._first in (pid, stat.session):
                        found.add(pid)
                    elif stat.is_running and not (environment or procfs.command_line_of(pid)):
                        _pause()  # it has neither in the middle of an exec
                        continue
                    parents[pid] = stat.parent
                seen.add(pid)
        while below := {pid for pid, parent in parents.items() if parent in found} - found:
            found |= below
        return sorted(filter(procfs.has_not_ended, found))

    def _is_orphan(self, pid: int, stat: procfs.Status) -> bool:
        is_child = self._adopts and stat.parent == os.getpid() and pid != self._first
        return is_child and stat.session != os.getsid(0)

    def end(self, members: list[int], meanwhile: Callable[[], None]) -> None:
        """Give `members` a moment to end by themselves, and then kill all that is left."""
        start = monotonic()
        while members and monotonic() < start + 4 * _GRACE:
            if monotonic() > start + _GRACE:
                send(members, signal.SIGKILL)
            meanwhile()
            _pause()
            members = list(filter(procfs.has_not_ended, members)) or self.members()


@contextlib.contextmanager
def adopting_orphans() -> Iterator[None]:
    """Make this process the parent of all below it that lose theirs."""
    prctl = ctypes.CDLL(None).prctl
    prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    try:
        yield
    finally:
        prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(0))


def send(pids: Collection[int], number: int) -> None:
    """Send a signal to those that are still there."""
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def _pause() -> None:
    select.select([], [], [], 0.001)
