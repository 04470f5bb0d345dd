"""The calls of the core library: threads that start, wait, wake each other and end.

C keeps each real mutex, condition or semaphore, and asks only to wait at its address.
"""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable
from functools import partial
from typing import Final

from gpasim._words import listing
from gpasim.kernel.hangs.census import title
from gpasim.kernel.hangs.reasons import Reason
from gpasim.native.ipc.table import Bool, Bytes, CallTable, Handle, Int, Text, UInt
from gpasim.native.ipc.wire import NEVER, Outcome
from gpasim.native.process import procfs
from gpasim.native.process.process import Process
from gpasim.native.system.thread import ALL_BITS, Thread
from gpasim.native.system.turns import NativeTurns

TABLE: Final = CallTable("core", 0)

_WAITS: Final = {
    "cond_": "waits on a condition that nothing has signalled",
    "cnd_": "waits on a condition that nothing has signalled",
    "sem_": "waits for a semaphore that nothing has posted",
    "once": "waits for another thread's call of the function to return",
    "barrier": "waits at a barrier that too few threads have reached",
    "futex": "waits for a future, an atomic or a lock that nothing has set or released",
}


class ProcessThreads:
    """The actors of one process, and the addresses at which they wait."""

    def __init__(self, process: Process) -> None:
        self.by_id: dict[int, Thread] = {}
        """Those that have ended are here too, since one may have left a mutex locked."""
        self.by_handle: dict[int, Thread] = {}
        self._turns = process.world.component(NativeTurns)
        self._kernel = process.world.kernel
        self._waiters: dict[int, dict[Thread, int]] = {}
        """Each with the bits of the wakes that it takes."""
        self._places: dict[Thread, int] = {}
        self._destroyers: dict[int, Thread] = {}
        self._arrived: dict[int, list[Thread]] = {}

    def add(self, thread: Thread) -> None:
        """Take note of a new actor."""
        self.by_id[thread.tid] = self.by_handle[thread.handle] = thread

    async def wait_at(
        self, thread: Thread, address: int, why: Callable[[], Reason], deadline: int = NEVER
    ) -> Outcome:
        """Wait until `wake_at` picks this thread, or until the deadline."""
        bits, thread.futex_bits = thread.futex_bits, ALL_BITS
        if deadline <= self._kernel.ticks:
            if address:
                self._kernel.deadlines.note(thread.actor, thread.call)
            await thread.pause_after_poll()
            return Outcome.TIMED_OUT
        self._enter(thread, address, bits)
        try:
            return await thread.wait(why, deadline, is_sleep=not address)
        finally:
            self._leave(thread)

    def _enter(self, thread: Thread, address: int, bits: int) -> None:
        self._waiters.setdefault(address, {})[thread] = bits
        self._places[thread] = address

    def _leave(self, thread: Thread) -> int:
        waiters = self._waiters[address := self._places.pop(thread)]
        bits = waiters.pop(thread)
        if not waiters:
            del self._waiters[address]
        if destroyer := self._destroyers.get(address):
            destroyer.wake()
        return bits

    def waiting_at(self, address: int, bits: int = ALL_BITS) -> list[Thread]:
        """Return the threads that nothing has woken, oldest first."""
        waiters = self._waiters.get(address, {})
        return [thread for thread, its in waiters.items() if thread.is_waiting and its & bits]

    def wake_at(self, address: int, count: int = sys.maxsize, bits: int = ALL_BITS) -> int:
        """Wake up to `count` of those that wait at `address`, and return how many."""
        waiters = self.waiting_at(address, bits)
        if count:
            self._turns.wake(waiters, count)
        return min(count, len(waiters))

    def move(self, address: int, other: int, count: int) -> int:
        """Have up to `count` of those wait at another address, and return how many."""
        moved = self.waiting_at(address)[:count]
        for thread in moved:
            self._enter(thread, other, self._leave(thread))
        return len(moved)

    async def await_no_waiters(self, thread: Thread, address: int) -> None:
        """Wait until all that wait at an address have been woken."""

        def why() -> Reason:
            tasks = [each.task for each in self.waiting_at(address)]
            names = listing([title(task) for task in tasks])
            return Reason(f"waits for a signal to reach {names}", tasks)

        self._destroyers[address] = thread
        while self.waiting_at(address):
            await thread.wait(why)
        del self._destroyers[address]

    async def meet_at(self, thread: Thread, address: int, count: int) -> bool:
        """Wait until `count` threads are at a barrier, and tell whether this was the last."""
        arrived = self._arrived.setdefault(address, [])
        arrived.append(thread)
        if len(arrived) >= count:
            del self._arrived[address]
            self.wake_at(address)
            return True
        reason = Reason(f"waits at a barrier that fewer than {count} threads have reached")
        while len(arrived) < count:
            await self.wait_at(thread, address, lambda: reason)
        return False


@TABLE.call
async def spawn(thread: Thread, handle: UInt, function: Handle) -> None:
    """Let a new thread run at once, until it waits or ends."""
    process = thread.process
    thread.call = "pthread_create"
    start = process.symbols.own_site(process.memory, function + 1)
    name = start.function if start is not None and start.function.isidentifier() else "thread"
    thread.owner.start_thread(thread, handle, name)
    await asyncio.sleep(0)


@TABLE.batched
def end(thread: Thread) -> None:
    """The thread has run all of the program's code that it ever will."""
    thread.has_ended = True
    thread.process.component(ProcessThreads).wake_at(thread.handle)


@TABLE.call
async def await_end(thread: Thread, call: Text, handle: UInt, deadline: Int) -> Int:
    """Wait until another thread has ended."""
    threads = thread.process.component(ProcessThreads)
    await _offer(thread, call)
    if (other := threads.by_handle.get(handle)) is None:
        return Outcome.UNSEEN
    why = partial(_for_the_end_of, other)
    while not other.has_ended:
        if thread.signals:
            return Outcome.SIGNALLED
        outcome = await threads.wait_at(thread, handle, why, deadline)
        if outcome is Outcome.TIMED_OUT and not other.has_ended:
            return outcome
    return Outcome.WOKEN


@TABLE.batched
def interrupt(thread: Thread, handle: UInt) -> None:
    """Have a thread that has been cancelled notice it."""
    if (other := thread.process.component(ProcessThreads).by_handle.get(handle)) is not None:
        other.interrupt_wait()


@TABLE.batched
def rename(thread: Thread, handle: UInt, name: Text) -> None:
    """Call a thread as the program does."""
    other = thread.process.component(ProcessThreads).by_handle.get(handle)
    if other is not None and name and other.actor.name.partition("#")[0] != name:
        other.task.set_name(thread.world.component(NativeTurns).unique(name))


@TABLE.call
async def offer(thread: Thread, call: Text) -> None:
    """The thread can lose its turn here."""
    await _offer(thread, call)


@TABLE.call
async def poll(thread: Thread, call: Text) -> None:
    """The thread has yielded, or has tried a lock in vain."""
    thread.call = str(call)
    await thread.pause_after_poll()


@TABLE.call
async def busy(thread: Thread, call: Text) -> None:
    """The thread keeps taking locks or reading a clock, and never waits."""
    thread.call = str(call)
    await thread.pause_while_busy()


@TABLE.call
async def wait(
    thread: Thread,
    call: Text,
    address: Handle,
    owner_at: Handle,
    owner: Int,
    deadline: Int,
    has_children: Bool,
) -> Int:
    """Wait at an address. A sleep waits at none."""
    process, threads = thread.process, thread.process.component(ProcessThreads)
    thread.call = str(call)
    may_wake, thread.may_wake_by_itself = thread.may_wake_by_itself, False
    is_open = address and process.has_free_threads and deadline > thread.world.kernel.ticks
    if is_open and thread.owner.is_woken_at_once(thread):
        return Outcome.WOKEN
    if thread.signals or (may_wake and thread.world.component(NativeTurns).wakes_by_itself(thread)):
        return Outcome.WOKEN
    if deadline != NEVER:
        process.note_children(has_children)
    if address and deadline > thread.world.kernel.ticks:
        mapping = process.memory.at(address)
        if (owner and owner not in threads.by_id) or (mapping is not None and mapping.is_shared):
            return Outcome.UNSEEN
    why = partial(why_at, thread, address, owner_at, owner)
    return await threads.wait_at(thread, address, why, deadline)


@TABLE.batched
def wake(thread: Thread, address: Handle, count: Int) -> None:
    """Wake some of those that wait at an address."""
    thread.process.component(ProcessThreads).wake_at(address, count)


@TABLE.batched
def _may_wake_by_itself(thread: Thread) -> None:
    """The thread's next wait is on a condition."""
    thread.may_wake_by_itself = True


@TABLE.call
async def await_no_waiters(thread: Thread, call: Text, address: Handle) -> None:
    """Wait until a condition can be destroyed."""
    thread.call = str(call)
    await thread.process.component(ProcessThreads).await_no_waiters(thread, address)


@TABLE.batched
def _choose_bits(thread: Thread, bits: UInt) -> None:
    """The thread's next wait takes only the wakes with one of these bits."""
    thread.futex_bits = bits


@TABLE.call
def _wake_futex(
    thread: Thread, address: Handle, count: Int, bits: UInt, other: Handle, moved: Int
) -> Int:
    """Wake some waiters, move some more to another address, and count them all."""
    threads = thread.process.component(ProcessThreads)
    thread.world.component(NativeTurns).release_spinners()
    return threads.wake_at(address, count, bits) + threads.move(address, other, moved)


@TABLE.call
async def barrier(thread: Thread, call: Text, address: Handle, count: UInt) -> Bool:
    """Wait at a barrier."""
    await _offer(thread, call)
    return await thread.process.component(ProcessThreads).meet_at(thread, address, count)


@TABLE.call
async def probe(thread: Thread, registers: Bytes, stack: UInt, used: Int) -> None:
    """The thread has been interrupted, at any instruction, to see where it is."""
    thread.call = ""
    if thread.watch is not None:
        await thread.owner.after_probe(thread, thread.watch.sample(registers, stack, used))


async def _offer(thread: Thread, call: str | None) -> None:
    thread.call = str(call)
    if (turns := thread.world.component(NativeTurns)).are_open():
        await turns.offer(thread)


def _for_the_end_of(other: Thread) -> Reason:
    return Reason(f"waits for {title(other.task)} to end", [other.task])


def why_at(thread: Thread, address: int, owner_at: int, owner: int) -> Reason:
    """Say what a thread waits for at an address."""
    if not address:
        return Reason("sleeps")
    if not owner_at:
        texts = (text for part, text in _WAITS.items() if part in thread.call)
        return Reason(next(texts, "waits for a lock that has not been released"))
    kind = "lock" if "rwlock" in thread.call else "mutex"
    if now := procfs.memory_of(thread.process.pid, thread.tid, owner_at, 4):
        owner = int.from_bytes(now, sys.byteorder)
    if (holder := thread.process.component(ProcessThreads).by_id.get(owner)) is None:
        return Reason(f"waits for a {kind} that has not been released")
    if holder.has_ended:
        return Reason(f"waits for a {kind} that {title(holder.task)} held when it ended")
    name = "it itself" if holder is thread else title(holder.task)
    return Reason(f"waits for a {kind} held by {name}", [holder.task])
