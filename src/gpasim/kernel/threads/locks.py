"""Python's locks, when a thread of a simulation uses them.

They stay the real ones, so it does not matter when or how one was made. Only the waiting is
simulated. Conditions, events, semaphores, barriers, queues and futures are all built on them.
"""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any, Final, NamedTuple

from gpasim.compat import threading_
from gpasim.compat.asyncio_ import Task, running_task
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.source import Site
from gpasim.kernel.stopwatch import RESOLUTION, Stopwatch, within_seconds
from gpasim.kernel.subjects import Actor, Subject
from gpasim.kernel.threads.callers import (
    Caller,
    caller_in,
    caller_of,
    caller_of_lock,
    entry_from_user,
    outwards,
    users_site,
    variable_of,
)
from gpasim.kernel.threads.clocks import ticks_of
from gpasim.kernel.threads.imports import await_import
from gpasim.kernel.threads.spins import switch_point
from gpasim.kernel.threads.thread import OWN_THREAD, SimThread, here
from gpasim.kernel.threads.threads import Threads

_REAL_PATIENCE: Final = 2.0
"""Seconds on a `Stopwatch` for which a thread that is older than the run is waited for."""
_MOST_WOKEN: Final = 8
"""So many contend for a free lock or an item. All but one would only wait again."""
_QUIET_LOOKS: Final = 3
"""So many in a row find nothing at work, once it has nothing more to do."""

_Acquire = Callable[..., bool]


class _Holder(NamedTuple):
    thread: SimThread
    actor: Actor
    task: Task | None
    site: Site | None
    depth: int = 1


class Locks:
    """Knows who holds the locks that were taken in one simulation."""

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._held: dict[object, _Holder] = {}
        self._signals: weakref.WeakSet[object] = weakref.WeakSet()
        """The locks through which its own threads wait on conditions."""
        self._has_woken_older = False
        threads.ended += (self._release_left_over,)

    def acquire(self, lock: Any, real: _Acquire, ticks: int | None, frame: FrameType) -> bool:
        """Take `lock`, blocking for at most `ticks`."""
        threads = self._threads
        deadline = None if ticks is None else threads.kernel.ticks + ticks
        is_signal = frame.f_code is threading_.CONDITION_WAIT
        if is_signal:
            self._signals.add(lock)
        while not real(lock, False):
            left = None if deadline is None else deadline - threads.kernel.ticks
            if left is not None and left <= 0:
                return False
            if is_signal and self._has_woken_older and self._is_answered(partial(real, lock, True)):
                break
            is_outside = self._only_older_thread_can_release(lock, is_signal, left)
            if is_outside and within_seconds(_REAL_PATIENCE, partial(real, lock, True)):
                break
            threads.wait_on(lock, *self._wait_for(lock, frame, is_signal), left)
        if not is_signal:  # a condition's waiter takes a new lock twice, and never releases it
            self._took(lock, frame)
        return True

    def released(self, lock: object, *, wholly: bool = False) -> None:
        """Take note that `lock` was released."""
        holder = self._held.pop(lock, None)
        if holder is not None and holder.depth > 1 and not wholly:
            self._held[lock] = holder._replace(depth=holder.depth - 1)
        else:
            self._threads.wake(lock, _MOST_WOKEN)

    def notified(self, lock: object) -> None:
        """Take note that a condition has woken whoever waits for `lock`."""
        self._has_woken_older |= lock not in self._signals

    def _is_answered(self, wait: Callable[[float], bool]) -> bool:
        """Really wait while an older thread works on what the run has just given it."""
        stopwatch, quiet = Stopwatch(), 0
        while quiet < _QUIET_LOOKS and stopwatch.seconds < _REAL_PATIENCE:
            if wait(RESOLUTION / 5):
                return True
            stopwatch.read()
            quiet = quiet + 1 if stopwatch.is_blocked else 0
        self._has_woken_older = False
        return False

    def _took(self, lock: object, frame: FrameType) -> None:
        if (holder := self._held.get(lock)) is not None and isinstance(lock, threading_.RLock):
            self._held[lock] = holder._replace(depth=holder.depth + 1)
            return
        me, kernel = self._threads.current, self._threads.kernel
        task = running_task(kernel.loop) if me.real is None else None
        self._held[lock] = _Holder(me, kernel.tasks.current(), task, users_site(frame))

    def _only_older_thread_can_release(self, lock: object, signal: bool, left: int | None) -> bool:
        if signal:  # and no task can run while the loop's thread is blocked
            alone = left is None and not self._threads.alive
            return alone and self._has_older_threads()
        return lock not in self._held and self._has_older_threads()

    def _has_older_threads(self) -> bool:
        threads = self._threads
        return any(
            each not in threads.alive
            and each.ident != threads.main.ident
            and not each.name.startswith(OWN_THREAD)
            and caller_in(type(each).__module__) is not Caller.TOOL
            for each in threading.enumerate()
        )

    def _wait_for(
        self, lock: object, frame: FrameType, is_signal: bool
    ) -> tuple[Subject, Callable[[], Reason]]:
        """Return what a wait for `lock` is really a wait for, and how to tell it."""
        primitive, kind, wording = threading_.primitive_of(outwards(frame), lock)
        name = variable_of(primitive, frame)
        title = f"{'an' if kind[0] == 'e' else 'a'} {kind}" if name is None else f"{kind} {name!r}"
        if is_signal:
            why = self._threads.jobs.get(primitive) if kind == "future" else None
            return Subject(kind, name or kind), why or (lambda: Reason(wording.format(title)))
        title = title if kind == "lock" else f"the lock of {title}"
        waiter = self._threads.kernel.tasks.current()
        return Subject("lock", name or kind), lambda: self._on_holder(lock, title, waiter)

    def _on_holder(self, lock: object, title: str, waiter: Actor) -> Reason:
        if (holder := self._held.get(lock)) is None:
            return Reason(f"waits for {title}, which was taken outside this run")
        task, real = holder.task, holder.thread.real
        gone = task.done() if task else real is not None and real not in self._threads.alive
        who = "it itself" if holder.actor is waiter else str(holder.actor)
        where = "" if holder.site is None else f" since {holder.site}"
        if gone:
            return Reason(f"waits for {title}, held{where} by {who}, which has ended")
        return Reason(f"waits for {title}, held by {who}{where}", [task or holder.thread])

    def _release_left_over(self, thread: SimThread) -> None:
        """Release what a thread still holds when its run ends it, or the next run would hang."""
        for lock, holder in list(self._held.items()) if thread.exits else ():
            if holder.thread is thread:
                threading_.force_release(lock)
                self.released(lock, wholly=True)


def _operation(threads: Threads, frame: FrameType, *, poll: bool = False) -> None:
    """Let the thread lose its turn, if the user's code has asked for this operation."""
    if (caller := caller_of_lock(frame)) is Caller.USER:
        switch_point(threads, frame, poll=poll)
    elif caller is Caller.THREADING and frame.f_code not in threading_.INSIDE_CONDITION:
        entry = entry_from_user(frame, Caller.THREADING)
        if entry is not None and entry.f_back is not None:
            switch_point(threads, entry.f_back, poll=poll or entry.f_code in threading_.POLLS)


def acquiring(real: _Acquire) -> _Acquire:
    def acquire(lock: Any, blocking: bool = True, timeout: float = -1) -> bool:
        if (threads := here.threads) is None:
            return real(lock, blocking, timeout)
        if caller_of_lock(frame := sys._getframe(1)) is Caller.TOOL:
            if threads.alive and blocking and isinstance(lock, threading_.Lock):
                await_import(threads, lock, frame)
            return real(lock, blocking, timeout)
        ticks = None if blocking else 0
        if timeout != -1:
            threading_.real_acquire(threading_.allocate_lock(), blocking, timeout)  # checks them
            ticks = ticks_of(timeout, threads)
        _operation(threads, frame, poll=ticks == 0)
        taken: bool = threads.component(Locks).acquire(lock, real, ticks, frame)
        return taken

    return acquire


def releasing(real: Callable[..., None]) -> Callable[..., None]:
    def release(lock: Any, *exc_info: object) -> None:
        real(lock, *exc_info)
        if (threads := here.threads) is not None:
            locks, frame = threads.component(Locks), sys._getframe(1)
            locks.released(lock)
            if frame.f_code is threading_.CONDITION_NOTIFY:
                locks.notified(lock)
            _operation(threads, frame)

    return release


def saving(real: Callable[[Any], object]) -> Callable[[Any], object]:
    def release_save(lock: Any) -> object:
        state = real(lock)
        if (threads := here.threads) is not None:
            threads.component(Locks).released(lock, wholly=True)
        return state

    return release_save


def restoring(real: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    def acquire_restore(lock: Any, state: tuple[int, int]) -> None:
        if here.threads is None:
            real(lock, state)
        else:
            for _ in range(state[0]):
                lock.acquire()

    return acquire_restore


def getting(real: Callable[..., Any]) -> Callable[..., Any]:
    def get(items: Any, block: bool = True, timeout: float | None = None) -> Any:
        if (threads := here.threads) is None or caller_of(frame := sys._getframe(1)) is Caller.TOOL:
            return real(items, block, timeout)
        if block and timeout is not None and timeout < 0:
            return real(items, block, timeout)  # which refuses it
        _operation(threads, frame, poll=not block)
        end = None if timeout is None else threads.kernel.ticks + ticks_of(timeout, threads)
        while block and items.empty() and (end is None or threads.kernel.ticks < end):
            name = variable_of(items, frame)
            reason = Reason(f"waits for an item from {f'queue {name!r}' if name else 'a queue'}")
            left = None if end is None else end - threads.kernel.ticks
            threads.wait_on(items, Subject("queue", name or "queue"), lambda: reason, left)  # noqa: B023
        return real(items, False)

    return get


def putting(real: Callable[..., None]) -> Callable[..., None]:
    def put(items: Any, *args: Any, **options: Any) -> None:
        real(items, *args, **options)
        if (threads := here.threads) is not None:
            threads.wake(items, _MOST_WOKEN)
            _operation(threads, sys._getframe(1))

    return put


def polling(real: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wrap a method that only looks, and which a thread may well call in a loop."""

    def poll(thing: Any) -> Any:
        threads, frame = here.threads, sys._getframe(1)
        if threads is not None and threads.alive and caller_of(frame) is Caller.USER:
            switch_point(threads, frame, poll=True)
        return real(thing)

    return poll
