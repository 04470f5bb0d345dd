"""The waits that nobody ends with a call: for files, and for words that the C library waits on.

Before time passes, one waiting thread of each process looks at all of them. See descriptors.c.
"""

from __future__ import annotations

import contextlib
import select
import struct
from collections.abc import Iterator
from functools import partial
from time import monotonic
from typing import Final, NamedTuple

from gpasim._words import listing
from gpasim.compat.handles import TimerHandle
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import Actor
from gpasim.native.ipc.table import Bool, Bytes, Handle, Int, Text
from gpasim.native.ipc.wire import NEVER, Outcome
from gpasim.native.process import procfs
from gpasim.native.process.process import Process
from gpasim.native.system.pthreads import TABLE, ProcessThreads, why_at
from gpasim.native.system.thread import Thread
from gpasim.native.system.turns import NativeTurns
from gpasim.world.world import World

_POLLFD: Final = struct.Struct("=i4x")
_TIMERFDS: Final = Actor("timer", "timerfds")
_MOST_NAMED: Final = 4

# In real seconds.
_PATIENCE: Final = 1.0
"""For answers from outside, before time passes. It comes back with each answer."""
_BETWEEN_LOOKS: Final = 0.0005


class Awaited(NamedTuple):
    """What one thread waits for."""

    word: int
    pollfds: bytes
    asked_at: float | None
    """The real time at which it began to wait for an answer over the network."""

    def files(self, pid: int) -> dict[int, str]:
        """Return what Linux calls each of its files. An epoll set stands for those in it."""
        numbers = [file for (file,) in _POLLFD.iter_unpack(self.pollfds) if file >= 0]
        for file in numbers:  # grows by the members of sets
            numbers += procfs.members_of_epoll(pid, file)
        names = {file: procfs.name_of_file(pid, file) for file in numbers}
        return {file: name for file, name in names.items() if "eventpoll" not in name}


class Descriptors:
    """Those of all the processes of a simulation."""

    def __init__(self, world: World) -> None:
        self.waiting: dict[Thread, Awaited] = {}
        """Oldest first."""
        self._kernel, self._turns = world.kernel, world.component(NativeTurns)
        self._looked_after = -1
        self._timer: TimerHandle | None = None
        self._ending: list[Thread] = []
        self._patience: dict[Thread, float] = {}

    def forget(self, thread: Thread) -> None:
        """Take note of a thread's end, which can close files and release robust mutexes."""
        self.waiting.pop(thread, None)
        self._patience.pop(thread, None)
        if thread.has_ended:
            _await_end(thread)
        elif self.waiting:
            self._ending.append(thread)
        if self.waiting:
            self._looked_after = -1

    def wake_changed(self, *, even_if_idle: bool) -> bool:
        """Wake the threads whose waits are over, and tell whether there were any.

        Unless a thread has run since the last look, only something outside can have ended one.
        """
        if not self.waiting or (self._looked_after == self._turns.replies and not even_if_idle):
            return False
        self._looked_after = self._turns.replies
        while self._ending:
            _await_end(self._ending.pop())
        due, changed = NEVER, set[int]()
        for thread in self._lookers():
            with contextlib.suppress(ConnectionError):
                its_due, found = thread.connection.changes(self._kernel.ticks)
                due, changed = min(due, its_due), changed.union(found)
                continue
            changed.add(thread.tid)  # so that it finds its process gone
        self._look_again_at(due)
        woken = [each for each in self.waiting if each.tid in changed and each.is_waiting]
        for thread in woken:
            thread.wake()
        return bool(woken)

    def _lookers(self) -> list[Thread]:
        """Only a thread itself can see the signals that are meant for it."""
        firsts: dict[Process, Thread] = {}
        for thread in self.waiting:
            firsts.setdefault(thread.process, thread)
        own = (each for each in self.waiting if each.call == "sigtimedwait")
        return list(dict.fromkeys([*firsts.values(), *own]))

    def _look_again_at(self, ticks: int) -> None:
        def expire() -> None:
            self._looked_after = -1

        if self._timer is not None:
            self._timer.cancel()
        self._timer = (
            None if ticks == NEVER else self._kernel.call_at_tick(ticks, expire, _TIMERFDS)
        )

    def has_answer(self, thread: Thread, expects_one: bool) -> bool:
        """Give a child that is at work, or the network, a moment to end a wait before it shows."""
        start, patience = monotonic(), self._patience.get(thread, _PATIENCE)
        while monotonic() < start + patience:
            is_coming = expects_one or thread.owner.has_busy_helpers(thread.process)
            if thread.tid in thread.connection.changes(self._kernel.ticks)[1]:
                self._patience.pop(thread, None)
                return True
            if not is_coming:
                return False
            select.select([], [], [], _BETWEEN_LOOKS)
        self._patience[thread] = 0
        return False

    def open_ends(self) -> Iterator[tuple[Thread, str]]:
        """Yield what threads wait for that something outside could change."""
        pids = {thread.process.pid for thread in self._turns.threads.values()}
        for thread, awaited in self.waiting.items():
            process = thread.process
            mapping = process.memory.at(awaited.word) if awaited.word else None
            if mapping and mapping.is_shared:
                yield thread, "shared memory"
            for name in awaited.files(process.pid).values():
                is_own_pipe = name.startswith("pipe:") and procfs.has_both_ends(pids, name)
                if process.has_children_since or not (is_own_pipe or "eventfd" in name):
                    yield thread, name


def _await_end(thread: Thread) -> None:
    """Wait until Linux is done with a thread that has ended, or else with its whole process."""
    pid, deadline = thread.process.pid, monotonic() + _PATIENCE
    while monotonic() < deadline and (
        procfs.status_of(pid, thread.tid).is_running if thread.has_ended else procfs.is_running(pid)
    ):
        select.select([], [], [], _BETWEEN_LOOKS / 10)


def kind_of(name: str) -> str:
    """Return a word such as "pipe" for what Linux calls a file, or else its path."""
    return name.removeprefix("anon_inode:").strip("[]").partition(":[")[0]


def _why(thread: Thread, awaited: Awaited) -> Reason:
    files = awaited.files(thread.process.pid)
    names = [f"{kind_of(name)} {file}" for file, name in files.items()]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} more"]
    return Reason(f"waits for {'one of ' * (len(names) > 1)}{listing(names) or 'no file'}")


@TABLE.call
async def await_change(
    thread: Thread,
    call: Text,
    word: Handle,
    owner_at: Handle,
    pollfds: Bytes,
    deadline: Int,
    has_children: Bool,
    expects_answer: Bool,
) -> Int:
    """Wait until a word changes, or one of some files is ready."""
    descriptors, process = thread.world.component(Descriptors), thread.process
    thread.call = str(call)
    process.note_children(has_children)
    if thread.signals or (
        (has_children or expects_answer) and descriptors.has_answer(thread, expects_answer)
    ):
        return Outcome.WOKEN
    awaited = Awaited(word, pollfds, monotonic() if expects_answer else None)
    descriptors.waiting[thread] = awaited
    try:
        if word:
            why = partial(why_at, thread, word, owner_at, 0)
            return await process.component(ProcessThreads).wait_at(thread, word, why, deadline)
        return await thread.wait(partial(_why, thread, awaited), deadline)
    finally:
        descriptors.waiting.pop(thread, None)
