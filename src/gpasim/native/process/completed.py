"""How a native program has ended."""

from __future__ import annotations

import signal
from pathlib import PurePath
from typing import NamedTuple

import attrs

from gpasim._messages import Message, setting
from gpasim.errors import GpasimError
from gpasim.gpa.context import Session
from gpasim.kernel.hangs.report import Hang
from gpasim.kernel.units import format_ticks
from gpasim.native.process.symbols import NativeSite
from gpasim.native.system.siginfo import name_of


class CallMade(NamedTuple):
    """A call of GPA or Vulkan."""

    ticks: int
    thread: str
    name: str


class Crash(NamedTuple):
    """Where a fatal signal struck."""

    number: int
    thread: str | None
    site: NativeSite | None


class ProgramFailed(GpasimError):
    """A program has crashed, or has exited with a status other than 0."""

    has_given_up = False
    """Whether it has ended itself, by an exit or an abort."""


class ThreadStuck(Hang):
    """A thread spins, or is blocked where gpasim cannot see, and does not come back."""

    thread: str


def stuck_thread(hang: Hang, thread: str) -> ThreadStuck:
    """Return `hang`, which is on account of `thread`, with what to do about it."""
    error = ThreadStuck("", 0, ())
    vars(error).update(vars(hang), thread=thread)
    template = "{hang}\nIf it is only slow, raise {setting}."
    error.args = (
        Message("thread-stuck", template, hang=hang.args[0], setting=setting("stuck_after")),
    )
    return error


@attrs.frozen(kw_only=True)
class Completed:
    """A program that has run."""

    argv: tuple[str, ...]
    returncode: int | None
    """Its exit status, or minus the number of the signal that ended it. None if it was stopped."""
    stopped_after: str | None = None
    """If `frames` or `stop_after` has ended it, which: such as "60 frames" or "2 s"."""
    stdout: str
    """Of more than 64 MiB, it has the first and the last 32, with a line that says so between."""
    stderr: str
    notes: tuple[str, ...]
    """What gpasim has to say about the run, such as that a thread blocked where it cannot see."""
    sessions: tuple[Session, ...]
    """The GPA sessions that it created, deleted or not. Each process's are oldest first."""
    _crash: Crash | None = attrs.field(repr=False)
    _last_calls: tuple[CallMade, ...] = attrs.field(repr=False)

    def check(self) -> None:
        """Raise `ProgramFailed` unless the status is 0 or it was stopped. It says how it ended."""
        __tracebackhide__ = True
        if not self.returncode:
            return
        name, crash = PurePath(self.argv[0]).name, self._crash
        if self.returncode < 0:
            function = crash.site.function if crash and crash.site else ""
            where = f" in {function}" if function else ""
            lines = [f"{name} was killed by {_signal_name(-self.returncode)}{where}."]
        else:
            lines = [f"{name} exited with status {self.returncode}."]
        if crash is not None:
            who = "A thread" if crash.thread is None else f"Thread {crash.thread!r}"
            where = "." if crash.site is None else f" at {crash.site.quoted()}"
            lines.append(f"{who} got {_signal_name(crash.number)}{where}")
        if self._last_calls:
            lines.append("The last calls:")
        lines += [
            f"  at {format_ticks(call.ticks)}, thread {call.thread!r} called {call.name}"
            for call in self._last_calls
        ]
        error = ProgramFailed("\n".join(lines))
        error.has_given_up = self.returncode > 0 or self.returncode == -signal.SIGABRT
        raise error


def _signal_name(number: int) -> str:
    return f"{name_of(number)} ({signal.strsignal(number)})"
