"""An asyncio loop that a thread of a simulation runs for itself, as `asyncio.run` in a job."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, Final

from gpasim.compat.asyncio_ import running_loop, waiting_by, watches_files
from gpasim.errors import UsageError
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import Subject
from gpasim.kernel.threads.clocks import ticks_of
from gpasim.kernel.threads.thread import here
from gpasim.kernel.threads.threads import Threads

_LOOP: Final = Subject("loop", "its own event loop")
_IDLE: Final = Reason("runs an event loop of its own, which has nothing to do")


def _wait(threads: Threads, loop: asyncio.AbstractEventLoop, timeout: float | None) -> None:
    if watches_files(loop):
        raise UsageError(
            "A real socket or pipe cannot be simulated, not on a thread's own event loop either: "
            "it runs on the wall clock. Use it before or after the scenario."
        )
    ticks = None if timeout is None else ticks_of(timeout, threads)
    if ticks == 0:
        threads.yield_turn()
    else:
        threads.wait_on(loop, _LOOP, lambda: _IDLE, ticks)


def running(real: Callable[[Any], None]) -> object:
    @wraps(real)
    def run_forever(loop: Any) -> None:
        if (threads := here.threads) is None or running_loop() is not None:
            return real(loop)
        with waiting_by(loop, partial(_wait, threads, loop), partial(threads.wake, loop)):
            return real(loop)

    return run_forever
