"""One thread of a simulation, and how a real thread knows which it is."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any, Final, NoReturn

from gpasim.compat.threading_ import allocate_lock, real_acquire, real_release
from gpasim.kernel.hangs.reasons import Blocker, Reason
from gpasim.kernel.subjects import Actor
from gpasim.kernel.threads.callers import Caller, caller_of, outwards, users_site
from gpasim.kernel.threads.policy import PYTHON_HOLD_UPS, HoldUps
from gpasim.kernel.waits import Wait

OWN_THREAD: Final = "gpasim "
"""How the names of gpasim's own real threads start."""

_POLITE_EXITS: Final = 20


class ThreadExit(BaseException):
    """Raised in a thread that is still there when its run ends, so that it cleans up and goes."""


class SimThread(Blocker):
    """A real thread that runs only while it has the turn. The loop's thread is one too."""

    def __init__(self, actor: Actor, real: threading.Thread | None = None) -> None:
        self.actor = actor
        self.real = real
        """None for the loop's thread."""
        self.ident = 0
        self.wait: Wait | None = None
        """What it is blocked in, until it has the turn again."""
        self.frame: FrameType | None = None
        """Where it stands while it has not got the turn."""
        self.last_call: FrameType | None = None
        """That of its latest call into gpasim, which takes its turn at most once."""
        self.hold_ups = HoldUps(PYTHON_HOLD_UPS)
        self.waits = 0
        """How many of its waits have taken time."""
        self.exits = 0
        """How often `ThreadExit` was raised in it."""
        self.variables: dict[str, Any] = {}
        """What `here` holds for it, through which another thread can put it out of the run."""
        self._gate = allocate_lock()
        real_acquire(self._gate)

    def __str__(self) -> str:
        return str(self.actor)

    def waiting_for(self) -> Reason | None:
        """Say what holds it up. A pool's idle worker, with none of the user's code, is no news."""
        if (site := users_site(self.frame)) is None:
            return None
        reason = Reason("is ready to run") if self.wait is None else self.wait.why()
        return reason._replace(site=site)

    def exit(self) -> NoReturn:
        """Raise `ThreadExit` in this thread, which must be the caller."""
        self.exits += 1
        if self.exits > _POLITE_EXITS:
            # It catches everything in a loop, so raise inside its handlers too.
            sys.settrace(lambda *_: None)
            for frame in outwards(sys._getframe()):
                if caller_of(frame) is Caller.USER:
                    frame.f_trace = _raise_at_next_line
        raise ThreadExit

    def park(self, seconds: float = -1) -> bool:
        """Really wait for `unpark`, and tell whether it came in time."""
        return real_acquire(self._gate, True, seconds)

    def unpark(self) -> None:
        """Let the real thread go on."""
        real_release(self._gate)


def _raise_at_next_line(frame: FrameType, event: str, _: object) -> Any:
    if event == "line":
        raise ThreadExit
    return _raise_at_next_line


class _Here(threading.local):
    threads: Any = None
    """The `Threads` of the simulation that this real thread is running in, if it is in one."""


here: Final = _Here()


@contextlib.contextmanager
def running_in(threads: object) -> Iterator[None]:
    """Have this real thread count as part of a simulation, or with None, of none."""
    before, here.threads = here.threads, threads
    try:
        yield
    finally:
        here.threads = before
