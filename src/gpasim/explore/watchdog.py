"""Breaks into a run that is stuck in plain Python, where no simulated limit can see it.

This is the one part of a run that real time decides, so it waits long and looks closely: only a
single iteration of the event loop that lasts for the whole of `patience` counts, and that on a
`Stopwatch`, which the machine's load does not move.
"""

from __future__ import annotations

import inspect
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Collection
from pathlib import PurePath
from types import FrameType, TracebackType
from typing import Any, ClassVar, Final, Self, TypeAlias

from gpasim.compat.threading_ import raise_in, withdraw_raise
from gpasim.explore.causes import RunStuck, users_lines
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.source import Site
from gpasim.kernel.stopwatch import Stopwatch
from gpasim.kernel.units import format_ticks

_SIGNAL: Final = getattr(signal, "SIGURG", None)  # ignored by default, so a late one is harmless
_DEBUGGERS: Final = ("bdb", "pdb", "pydevd", "_pydevd", "debugpy")
_FOR_TASK: Final = (
    "No other task runs and no simulated time passes until it awaits. "
    "Await inside the loop, or in place of the blocking call."
)
_FOR_THREAD: Final = (
    "Nothing else runs and no simulated time passes until it sleeps or waits in something of "
    "`threading` or `queue`. Do that inside the loop, or in place of the blocking call."
)
_HASTE: Final = 20
_BRIEFEST: Final = 0.2
_MARGIN: Final = 4
"""How many times as long as it has ever taken at a line a turn is given there."""

_Place: TypeAlias = tuple[str, int]
"""The function that a `RunStuck` would name, and the line at which that stands."""
_STUCK_AT: Final[set[_Place]] = set()
"""Where turns stood in the second half of the whole patience."""
_LONGEST_AT: Final[dict[_Place, float]] = {}
"""The seconds of the longest turn that stood there, and ended by itself."""


class BreakIn(BaseException):
    """Raised inside the stuck code. It is no `Exception`, so that ordinary handlers let it by."""


class _Stretch:
    """What has been seen of one iteration of the loop, or of a thread."""

    def __init__(self, key: object) -> None:
        self.key = key
        self.stopwatch = Stopwatch()
        self.seconds = self._start = 0.0
        self.tries = 0
        """How often it has been broken into."""
        self.places: dict[_Place, float] = {}
        """Where it has stood, and when last."""

    def count(self, kernel: Kernel | None) -> None:
        ids = (
            each.native_id
            for each in threading.enumerate()
            if kernel and each.ident == kernel.thread
        )
        self.seconds = self.stopwatch.read(next(ids, None)) - self._start

    def start_again(self) -> None:
        self._start, self.seconds, self.tries = self.stopwatch.seconds, 0.0, self.tries + 1

    def end(self) -> None:
        for place in () if self.tries else self.places:
            _LONGEST_AT[place] = max(_LONGEST_AT.get(place, 0), self.seconds)


def _key_of(kernel: Kernel | None) -> object:
    """Return what changes with each turn, or None while no loop runs."""
    if kernel is None or kernel.thread is None:
        return None
    return kernel, kernel.iteration(), kernel.switches


class Watchdog:
    """Watches the runs of the thread that enters it.

    A function that is `known` to get stuck is given a twentieth of the patience, but only at the
    lines where this process has seen it stuck, and never less than it has been seen to need there.
    """

    heartbeat: ClassVar[Callable[[float | None], None] | None] = None
    """Is told the patience for as long as the watchdog is in control, and None when it leaves."""

    def __init__(self, patience: float | None, known: Collection[str] = ()) -> None:
        self.known = set(known)
        self._patience = patience
        self._kernel: Kernel | None = None
        self._verdict: RunStuck | None = None
        self._lock = threading.Lock()
        self._leaving = threading.Event()
        self._guard: threading.Thread | None = None
        self._old_handler: Any = None

    def __enter__(self) -> Self:
        self._watched = threading.get_ident()
        if self._patience is not None:
            # Only a signal ends a blocking call, and only the main thread gets signals.
            main = threading.current_thread() is threading.main_thread()
            if main and _SIGNAL is not None and signal.getsignal(_SIGNAL) is not None:
                self._old_handler = signal.signal(_SIGNAL, self._on_signal)
            self._guard = threading.Thread(
                target=self._keep_watch, args=[self._patience], name="gpasim watchdog", daemon=True
            )
            if Watchdog.heartbeat is not None:  # the guard may never get the interpreter's lock
                Watchdog.heartbeat(self._patience)
            self._guard.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._kernel = None
        self._leaving.set()
        if self._guard is not None:
            self._guard.join()
        if self._old_handler is not None and _SIGNAL is not None:
            signal.signal(_SIGNAL, self._old_handler)

    def watch(self, kernel: Kernel) -> None:
        """Start on a run."""
        self._verdict, self._kernel = None, kernel

    def release(self) -> RunStuck | None:
        """Finish with a run, and return the error if it was stuck. No `BreakIn` comes after."""
        with self._lock:
            self._kernel = None
            if self._verdict is not None and self._old_handler is None:
                withdraw_raise()
        return self._verdict

    def _keep_watch(self, patience: float) -> None:
        brief = min(patience, max(patience / _HASTE, _BRIEFEST))
        stretch = _Stretch(None)
        while not self._leaving.is_set():
            if Watchdog.heartbeat is not None and stretch.tries < 3:
                Watchdog.heartbeat(patience)
            self._leaving.wait(min(brief / 2, 0.25))
            kernel = self._kernel
            if stretch.key is not None and stretch.key == _key_of(kernel):
                stretch.count(kernel)
            with self._lock:
                if stretch.key != (key := _key_of(kernel := self._kernel)):
                    stretch.end()
                    stretch = _Stretch(key)
                elif kernel is not None and key is not None:
                    self._look(kernel, stretch, patience, brief)
        stretch.end()
        if Watchdog.heartbeat is not None:
            Watchdog.heartbeat(None)

    def _look(self, kernel: Kernel, stretch: _Stretch, patience: float, brief: float) -> None:
        running = sys._current_frames().get(kernel.thread or self._watched)
        if running is None:
            return
        stack = list(traceback.walk_stack(running))
        names = [frame.f_code.co_name for frame, _ in stack]
        inside = stack[: names.index("_drive")] if "_drive" in names else stack
        if any(str(frame.f_globals.get("__name__")).startswith(_DEBUGGERS) for frame, _ in inside):
            return
        if self._verdict is None:
            lines = users_lines(reversed(inside)) or inside[:1] or stack[:1]
            stretch.places[place := _place_of(lines)] = stretch.seconds
            is_known = place[0] in self.known and place in _STUCK_AT
            if stretch.seconds >= patience:
                _STUCK_AT.update(each for each, at in stretch.places.items() if at > patience / 2)
            elif not is_known or stretch.seconds < max(brief, _MARGIN * _LONGEST_AT.get(place, 0)):
                return
            self._verdict = _verdict(lines, kernel, stretch.stopwatch.is_blocked)
            self.known.add(place[0])
        elif stretch.seconds < brief:
            return
        stretch.start_again()
        kernel.fail(BreakIn())
        if self._old_handler is not None and _SIGNAL is not None:
            signal.pthread_kill(self._watched, _SIGNAL)
        else:
            raise_in(self._watched, BreakIn)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if (
            self._verdict is not None
            and self._kernel is not None
            and self._kernel.thread is not None
        ):
            raise BreakIn
        if callable(self._old_handler):
            self._old_handler(number, frame)


def _place_of(lines: list[tuple[FrameType, int]]) -> _Place:
    # A loop may be caught in any function that it calls, but always in the same coroutine.
    coroutines = [each for each in lines if each[0].f_code.co_flags & inspect.CO_COROUTINE]
    frame, line = coroutines[-1] if coroutines else lines[0]
    return f"{frame.f_code.co_name} of {PurePath(frame.f_code.co_filename).name}", line


def _verdict(lines: list[tuple[FrameType, int]], kernel: Kernel, is_blocked: bool) -> RunStuck:
    """Return the error for a run that stands at `lines`, outermost first."""
    trace = None
    for frame, line in reversed(lines):
        trace = TracebackType(trace, frame, frame.f_lasti, line or frame.f_code.co_firstlineno)
    frame, line = lines[-1]
    site = Site(frame.f_code.co_filename, line or frame.f_code.co_firstlineno)
    how = "is blocked in the system" if is_blocked else "is stuck in plain Python"
    message = (
        f"At {format_ticks(kernel.ticks)}, {kernel.tasks.current().title} {how} "
        f"at {site}: {site.code}\n{_FOR_THREAD if kernel.tasks.thread else _FOR_TASK} "
        "If it is only slow, raise stuck_after."
    )
    return RunStuck(message, _place_of(lines)[0]).with_traceback(trace)
