"""Looks from outside at a thread that has gone long without a call: is it busy, stuck or blocked?

A thread *spins* if probes keep finding the same registers and stack although it has run between
them. That loop changes nothing, so it can be stopped anywhere, and the run stays repeatable.
"""

from __future__ import annotations

import ctypes
import enum
import signal
from collections import Counter
from typing import Final

from gpasim.native.ipc.wire import Hello
from gpasim.native.process import procfs
from gpasim.native.system.siginfo import send_words

PROBE_SIGNAL: Final = "SIGURG"
"""Ignored by default, so a late one is harmless."""

_LEAST_BETWEEN_PROBES: Final = 200_000  # nanoseconds of processor time
_REPEATS: Final = 3
_TAKEN_OVER: Final = (
    "futex",
    "read",
    "write",
    "recv",
    "recvmsg",
    "send",
    "accept",
    "poll",
    "epoll_wait",
)
_STANDARD_OUTPUTS: Final = (1, 2)
"""The simulator itself may be their reader."""
_SIGNAL_WAITS: Final = ("pause", "sigsuspend", "sigwait")
_HELD: Final = "is stopped by a debugger that the program has started, as after a crash"
_RED_ZONE, _STACK_BYTES = 128, 1024


class Activity(enum.Enum):
    """What a thread is doing between two calls."""

    RUNNING = enum.auto()
    IN_DRIVER = enum.auto()
    """The driver works for it, a debugger has stopped it, or its process is exiting."""
    BLOCKED = enum.auto()
    BLOCKED_IN_DRIVER = enum.auto()

    @property
    def is_blocked(self) -> bool:
        """Whether it waits for something that gpasim cannot see."""
        return self in (Activity.BLOCKED, Activity.BLOCKED_IN_DRIVER)


def is_terminal(file: str) -> bool:
    """Tell whether a wait for a file is for a person to type, which may take any time."""
    return file.startswith(("/dev/pts/", "/dev/tty"))


class Watch:
    """Lasts until the thread's next call, other than the answer to a probe."""

    def __init__(self, hello: Hello) -> None:
        self.activity = Activity.RUNNING
        self.seconds = 0.0
        """The processor time that it has used outside the driver."""
        self.spins = False
        self.verdict: str | None = None
        """What it does, once that has been found to be stuck."""
        self._pid, self._tid, self._inside_at = hello.pid, hello.tid, hello.inside_at
        self._used = procfs.status_of(self._pid, self._tid).seconds
        self._states: Counter[bytes] = Counter()
        self._probed_at = 0
        self._tried: procfs.SystemCall | None = None

    def look(self) -> Activity:
        """Bring `activity` and `seconds` up to date."""
        status = procfs.status_of(self._pid, self._tid)
        used, self._used = max(0.0, status.seconds - self._used), status.seconds
        is_exiting = status.state in "ZX" and procfs.is_running(self._pid)
        if status.state in "tT" or is_exiting:
            self.activity = Activity.IN_DRIVER
            if procfs.is_held_by_own_debugger(self._pid, self._tid):
                self.verdict = _HELD
        elif any(procfs.memory_of(self._pid, self._tid, self._inside_at, 4)):
            is_busy = status.is_running or procfs.is_running(self._pid)
            self.activity = Activity.IN_DRIVER if is_busy else Activity.BLOCKED_IN_DRIVER
        else:
            self.seconds += used
            self.activity = Activity.RUNNING if status.is_running else Activity.BLOCKED
        return self.activity

    def awaits_child(self) -> bool:
        """Tell whether it waits for the end of a child process."""
        return procfs.blocking_call(self._pid, self._tid)[0] == "waitpid"

    def awaits_signal(self) -> bool:
        """Tell whether it is in a wait that nothing but a signal ends."""
        return procfs.blocking_call(self._pid, self._tid)[0] in _SIGNAL_WAITS

    def reads_terminal(self) -> bool:
        """Tell whether it is in a `read` from one."""
        return is_terminal(procfs.blocking_call(self._pid, self._tid)[1])

    def is_awaited(self) -> bool:
        """Tell whether it is in a call that `take_over_call` has yet to try."""
        call = procfs.system_call(self._pid, self._tid)
        return call is not None and call.name in _TAKEN_OVER and call != self._tried

    def find_stuck(self) -> None:
        """Give up on it."""
        self.verdict = self.verdict or self.describe()
        self.probe()  # for the line at which it stands

    def describe(self) -> str:
        """Complete a sentence that starts with the thread's name."""
        if self.spins:
            return "spins in a loop that makes no call"
        if self.activity is Activity.BLOCKED_IN_DRIVER:
            return "is blocked in the Vulkan driver"
        if self.activity is Activity.BLOCKED:
            call, _ = procfs.blocking_call(self._pid, self._tid)
            if call in _SIGNAL_WAITS:
                return f"waits in {call} for a signal from outside, which gpasim does not simulate"
            return f"is blocked in {call}, which gpasim cannot see"
        return "spins or computes, and makes no call"

    def probe(self) -> None:
        """Interrupt the thread, so that it makes a call that leads to `sample`."""
        ctypes.CDLL(None).tgkill(self._pid, self._tid, int(signal.Signals[PROBE_SIGNAL]))

    def take_over_call(self) -> bool:
        """Have a blocked thread wait in simulated time, if it can. See system/blocked.c."""
        call = procfs.system_call(self._pid, self._tid)
        if call is None or call.name not in _TAKEN_OVER or call == self._tried:
            return False
        is_output = call.name == "write" and call.arguments[0] in _STANDARD_OUTPUTS
        # Beside a thread that runs, it may only have met a lock of the C library's.
        if is_output or procfs.is_running(self._pid):
            return False
        self._tried, words = call, (call.number, call.place, call.arguments[0])
        send_words(self._pid, self._tid, signal.Signals[PROBE_SIGNAL], words)
        return True

    def sample(self, registers: bytes, stack: int, used: int) -> bool:
        """Take the answer to a probe, and tell whether it has caught the thread spinning."""
        has_run, self._probed_at = used - self._probed_at >= _LEAST_BETWEEN_PROBES, used
        if not has_run:
            return False
        state = registers + procfs.memory_of(self._pid, self._tid, stack - _RED_ZONE, _STACK_BYTES)
        self._states[state] += 1
        is_caught = self._states[state] >= _REPEATS
        self.spins |= is_caught
        return is_caught
