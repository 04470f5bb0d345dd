"""The signals that a program sends itself, from its threads and from its timers.

A signal stays here until its thread has the turn, so that the handler runs at the same point in
every run. Masks, handlers, `pause`, `sigsuspend` and `sigwait` are Linux's own.
"""

from __future__ import annotations

import re
import signal
from functools import partial
from typing import Final

import attrs

from gpasim._words import listing
from gpasim.compat.handles import TimerHandle
from gpasim.kernel.subjects import Actor
from gpasim.native.ipc.table import Bool, Handle, Int, Out, UInt
from gpasim.native.ipc.wire import NEVER
from gpasim.native.process import procfs
from gpasim.native.process.process import Process
from gpasim.native.system.pthreads import TABLE, ProcessThreads
from gpasim.native.system.siginfo import SI_TIMER, Siginfo, name_of
from gpasim.native.system.thread import Thread
from gpasim.native.watchdog.watch import PROBE_SIGNAL

_NO_WAKERS: Final = f"SIGSEGV SIGABRT SIGBUS SIGFPE SIGILL SIGTRAP SIGSYS SIGPIPE {PROBE_SIGNAL}"
"""A handler of one of these is gpasim's, or answers something that a running thread has done."""
_ENDED_BY_HANDLERS: Final = re.compile("sem_|cond_|cnd_|futex|sleep|poll|select|^read|recv|accept")
"""Parts of the names of the calls whose waits a handler may end."""


@attrs.define
class _Timer:
    actor: Actor
    clock: int
    info: Siginfo
    tid: int = 0
    """The thread that it signals, or 0 for any."""
    due: int = NEVER
    interval: int = 0
    handle: TimerHandle | None = None


class Signals:
    """The timers of one process, and the way of a signal to one of its threads."""

    def __init__(self, process: Process) -> None:
        self.timers: dict[int, _Timer] = {}
        self.has_real_timers = False
        self._process, self._kernel = process, process.world.kernel

    @property
    def next_due(self) -> int:
        """When the first of its timers expires."""
        return min((timer.due for timer in self.timers.values()), default=NEVER)

    def set(self, timer: _Timer, due: int, interval: int = 0) -> None:
        """Have a timer expire at `due`, which may be never, and then at every `interval`."""
        if timer.handle is not None:
            timer.handle.cancel()
        timer.due, timer.interval, timer.handle = max(due, self._kernel.ticks), interval, None
        if due != NEVER:
            timer.handle = self._kernel.call_at_tick(due, partial(self._expire, timer), timer.actor)

    def stop_timers(self) -> None:
        """Leave nothing on the clock, because the process has ended."""
        for timer in self.timers.values():
            self.set(timer, NEVER)

    def _expire(self, timer: _Timer) -> None:
        self.set(timer, timer.due + timer.interval if timer.interval else NEVER, timer.interval)
        if not (number := timer.info.number):
            return
        if (thread := self.taker_of(number, timer.tid)) is None:
            timer.info.send(self._process.pid, timer.tid)  # Linux keeps it until it is unblocked
            return
        masks = procfs.signals_of(self._process.pid, thread.tid)
        if thread.awaits_reply and number not in masks.caught | masks.ignored:
            headline = f"a timer sent {name_of(number)}, for which the program has no handler"
            thread.owner.note(self, str(self._kernel.hang(headline, None)))
        thread.signal(timer.info)

    def taker_of(self, number: int, tid: int) -> Thread | None:
        """Return the oldest actor that does not block a signal. A `tid` leaves only that one."""
        threads = (thread for thread in self._threads() if tid in (0, thread.tid))
        masks_of = partial(procfs.signals_of, self._process.pid)
        return next((each for each in threads if number not in masks_of(each.tid).blocked), None)

    def why_no_deadlock(self) -> str | None:
        """Say what may yet end a wait although it is not simulated, when no thread can run."""
        threads = self._threads()
        if (held := next((thread for thread in threads if thread.signals), None)) is not None:
            return (
                f"{name_of(held.signals[0].number)} may end the wait of {held.actor.title}, "
                f"but gpasim does not simulate a signal during {held.call}"
            )
        if not any(_ENDED_BY_HANDLERS.search(thread.call) for thread in threads):
            return None
        if self.has_real_timers:
            return "A timer may end a wait, but gpasim does not simulate SIGEV_THREAD or CPU timers"
        caught = procfs.signals_of(self._process.pid, threads[0].tid).caught
        names = [name_of(number) for number in sorted(caught & signal.valid_signals())]
        if handled := listing([name for name in names if name not in _NO_WAKERS.split()]):
            return (
                f"A signal may end a wait, since the program handles {handled}, "
                "but gpasim does not simulate signals from outside it"
            )
        return None

    def _threads(self) -> list[Thread]:
        return [
            each
            for each in self._process.component(ProcessThreads).by_id.values()
            if not each.has_ended
        ]


@TABLE.call
def send_signal(thread: Thread, handle: UInt, number: Int, code: Int, value: Handle) -> Bool:
    """Signal a thread, or with no handle the process. False: it is for C to do, really."""
    process = thread.process
    target = process.component(ProcessThreads).by_handle.get(handle)
    if handle and target is None:
        return False
    taker = process.component(Signals).taker_of(number, target.tid if target else 0)
    if taker is None:
        return False
    if taker.awaits_reply and number not in procfs.signals_of(process.pid, taker.tid).caught:
        return False  # it ends the process, or does nothing
    taker.signal(Siginfo(number, code, process.pid, value))
    return True


@TABLE.batched
def add_timer(
    thread: Thread, key: Handle, clock: Int, number: Int, value: Handle, tid: Int
) -> None:
    """Take note of a timer, unless it is known. One whose signal is 0 sends none."""
    timers = thread.process.component(Signals).timers
    actor = Actor("timer", f"timer-{len(timers) + 1}")
    timers.setdefault(key, _Timer(actor, clock, Siginfo(number, SI_TIMER, 0, value), tid))


@TABLE.batched
def add_real_timer(thread: Thread) -> None:
    """The program has made a timer that is not simulated."""
    thread.process.component(Signals).has_real_timers = thread.process.has_free_threads = True


@TABLE.call
def read_timer(thread: Thread, key: Handle, times: Out) -> Int:
    """Give the time that is left and the interval, and return the clock. -1: it is a real one."""
    if (timer := thread.process.component(Signals).timers.get(key)) is None:
        return -1
    assert times is not None
    left = 0 if timer.due == NEVER else max(timer.due - thread.world.kernel.ticks, 1)
    times.pack("=2q", left, timer.interval)
    return timer.clock


@TABLE.call
def set_timer(thread: Thread, key: Handle, due: Int, interval: Int) -> None:
    """Start or stop a timer."""
    signals = thread.process.component(Signals)
    signals.set(signals.timers[key], due, interval)


@TABLE.call
def delete_timer(thread: Thread, key: Handle) -> None:
    """Forget a timer, if it is simulated."""
    signals = thread.process.component(Signals)
    if (timer := signals.timers.pop(key, None)) is not None:
        signals.set(timer, NEVER)


@TABLE.call
def _ending(thread: Thread) -> None:
    """The thread is about to end its process, by an exit or a crash."""
    for finish in thread.process.before_end:
        finish()
