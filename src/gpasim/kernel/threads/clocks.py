"""The `time` module and `datetime.now`, when a thread of a simulation uses it."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable
from datetime import UTC
from functools import wraps
from types import BuiltinFunctionType
from typing import Any, Final

from gpasim.kernel.kernel import Kernel
from gpasim.kernel.threads.callers import Caller, caller_of
from gpasim.kernel.threads.imports import skips_sleep
from gpasim.kernel.threads.spins import Spins, switch_point
from gpasim.kernel.threads.thread import here
from gpasim.kernel.threads.threads import Threads
from gpasim.kernel.units import TICKS_PER_SECOND

_EPOCH: Final = 1_704_067_200
"""What `time.time()` reads when a run starts: the first second of 2024, in UTC."""
_KEEP_REAL_TIME: Final = (Caller.REAL_TIME, Caller.TOOL)


def ticks_of(seconds: float, threads: Threads) -> int:
    """Return how long a wait of `seconds` takes.

    What is left of a timeout, by a subtraction of floats, can be a hair above nothing. The clock
    then creeps on inside its tick, so that the timeout is exact and the caller sees it is over.
    """
    ticks = math.floor(seconds * TICKS_PER_SECOND + 0.5)
    if seconds and not ticks:
        now = threads.kernel.time()
        threads.kernel.arrive_at(max(now + seconds, math.nextafter(now, math.inf)))
    return ticks


def _reading(read: Callable[[Kernel], float]) -> Callable[[Any], object]:
    def wrap(real: Callable[[], float]) -> Callable[[], float]:
        @wraps(real)
        def clock() -> float:
            if (threads := here.threads) is None:
                return real()
            if (caller := caller_of(frame := sys._getframe(1))) in _KEEP_REAL_TIME:
                return real()
            if caller is Caller.GPASIM and frame.f_globals.get(real.__name__) is clock:
                return real()  # it imported the real clock by name, but did so during a run
            if caller is Caller.USER:
                threads.component(Spins).count(frame, poll=True)
            return read(threads.kernel)

        return clock

    return wrap


def _sleeping(real: Callable[[float], None]) -> Callable[[float], None]:
    @wraps(real)
    def sleep(seconds: float, /) -> None:
        threads, frame = here.threads, sys._getframe(1)
        if threads is None or caller_of(frame) in _KEEP_REAL_TIME or not 0 <= seconds < math.inf:
            real(seconds)
        elif skips_sleep(threads, frame):
            pass
        elif ticks := ticks_of(seconds, threads):
            threads.sleep(ticks)
        else:
            switch_point(threads, frame, poll=True)
            threads.yield_turn()

    return sleep


def dating(in_utc: bool, real: Any) -> object:
    def now(kind: Any, *args: Any, **options: Any) -> Any:
        found = real(kind, *args, **options)
        if (threads := here.threads) is None or caller_of(
            frame := sys._getframe(1)
        ) is not Caller.USER:
            return found
        threads.component(Spins).count(frame, poll=True)
        simulated = kind.fromtimestamp(
            _EPOCH + threads.kernel.time(), UTC if in_utc else found.tzinfo
        )
        return simulated.replace(tzinfo=None) if in_utc else simulated

    return classmethod(now)


def _unless_replaced(wrap: Callable[[Any], object]) -> Callable[[Any], object]:
    """Leave alone a function that the user has mocked."""
    return lambda found: wrap(found) if isinstance(found, BuiltinFunctionType) else found


_STAND_INS: Final[dict[str, Callable[[Any], object]]] = {
    "sleep": _sleeping,
    "monotonic": _reading(Kernel.read_clock),
    "perf_counter": _reading(Kernel.read_clock),
    "time": _reading(lambda kernel: _EPOCH + kernel.time()),
    "monotonic_ns": _reading(lambda kernel: kernel.ticks),
    "perf_counter_ns": _reading(lambda kernel: kernel.ticks),
    "time_ns": _reading(lambda kernel: _EPOCH * TICKS_PER_SECOND + kernel.ticks),
}
WRAPS: Final = {name: _unless_replaced(wrap) for name, wrap in _STAND_INS.items()}
_REAL: Final = {name: getattr(time, name) for name in WRAPS}


def is_clock(thing: object) -> bool:
    """Tell whether `thing` is one of the functions of `time` that a simulation stands in for."""
    return type(thing) is BuiltinFunctionType and _REAL.get(thing.__name__) is thing


def stand_in_for(thing: Any) -> object:
    """Return what stands in for such a function. Anything else is returned as it is."""
    return WRAPS[thing.__name__](thing) if is_clock(thing) else thing
