"""One thread of a native program, as the handlers of its calls see it."""

from __future__ import annotations

import asyncio
import contextlib
import struct
from collections.abc import Callable
from functools import partial
from typing import Final, Protocol

from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.source import Site
from gpasim.kernel.subjects import Actor, Subject
from gpasim.kernel.threads.policy import (
    NATIVE_HOLD_UPS,
    NATIVE_POLLS,
    NATIVE_POLLS_LONG,
    NATIVE_WORKS,
    HoldUps,
    Pause,
)
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.kernel.waitable import Waitable
from gpasim.kernel.waits import resolve
from gpasim.native.ipc.channel import Channel
from gpasim.native.ipc.wire import NEVER, Connection, Effect, Outcome, c_string, effect
from gpasim.native.process import procfs
from gpasim.native.process.process import Process
from gpasim.native.process.symbols import NativeSite
from gpasim.native.system.siginfo import Siginfo
from gpasim.native.watchdog.watch import Watch

ALL_BITS: Final = 0xFFFF_FFFF

_SOMEWHERE: Final = NativeSite("a place that is not known", 0)


class Owner(Protocol):
    """What a thread needs of its program."""

    def start_thread(self, parent: Thread, handle: int, name: str) -> None:
        """Make an actor of the thread that `parent` has just created."""

    def take_channel(self, thread: Thread, number: int) -> Channel:
        """Return the channel that `thread` has just opened."""

    def has_busy_helpers(self, process: Process) -> bool:
        """Tell whether any other process of the program is running."""

    def is_woken_at_once(self, thread: Thread) -> bool:
        """Let the threads that are not simulated finish, and tell whether one has woken `thread`.

        Such a wait leaves no trace, so the run is the same if they have finished before it.
        """

    async def after_probe(self, thread: Thread, spins: bool) -> None:
        """Decide what becomes of a thread that a probe has interrupted."""

    def note(self, key: object, text: str) -> None:
        """Tell the user something about the run, once for each `key`."""


class Thread:
    """Its handlers run in a task of its own. It runs only while that task waits on its socket."""

    task: asyncio.Task[None]
    actor: Actor

    def __init__(self, owner: Owner, process: Process, connection: Connection) -> None:
        self.owner = owner
        self.process = process
        self.gpu = process.gpu
        self.world = process.world
        self.connection = connection
        self.tid, self.handle = connection.hello.tid, connection.hello.number
        self.effects = bytearray()
        """What the thread is to do before its present call returns."""
        self.signals: list[Siginfo] = []
        """Those that it takes when it next runs."""
        self.call = ""
        """The name of the function that it has called."""
        self.caller = 0
        """The return address of that call."""
        self.callers = b""
        """The return addresses above that, as 64-bit words."""
        self.awaits_reply = True
        self.has_waited = False
        """Whether its present call has taken time."""
        self.has_ended = False
        self.hold_ups = HoldUps(NATIVE_HOLD_UPS)
        self.futex_bits, self.may_wake_by_itself = ALL_BITS, False
        """These are about its next wait."""
        self.watch: Watch | None = None
        """Watches it if it has taken long since its last call."""
        self._kernel = process.world.kernel
        self._waitable = Waitable(self._kernel, Subject("call", ""))
        self._outcome: Outcome | None = None
        self._is_waiting = self._is_interrupted = False
        self._pausing_since = self._paused_until = -1

    def call_back(self, function: int, kind: int, message: str) -> None:
        """Have the thread call `void function(int, const char *)` before its call returns."""
        self.effects += effect(Effect.CALLBACK, function, c_string(message), kind)

    def signal(self, info: Siginfo) -> None:
        """Have the thread take a signal when it next runs, and end its `wait` for that."""
        if info.queues or info not in self.signals:
            self.signals.append(info)
        self.wake()

    def send_signal(self) -> None:
        """Really send its oldest signal. It has the turn, but is in no call to the simulator."""
        pid, now = self.process.pid, struct.pack("=q", self._kernel.ticks)
        procfs.write_memory(pid, self.tid, self.connection.hello.now_at, now)
        self.signals.pop(0).send(pid, self.tid)

    def site(self) -> Site:
        """Return the place in the program's own code from which it has called."""
        symbols, memory = self.process.symbols, self.process.memory
        site = symbols.site_of_call(memory, self.caller, self.callers) if self.caller else None
        if site is None and self.awaits_reply:
            with contextlib.suppress(OSError):
                site = symbols.site_in(memory, self.connection.stack())
        return site or _SOMEWHERE

    async def pause_after_poll(self) -> None:
        """Let time pass, because a poll has answered "not ready"."""
        self._kernel.announce_poll()
        await self._pause(NATIVE_POLLS, NATIVE_POLLS_LONG)

    async def pause_while_busy(self) -> None:
        """Let time pass, because the thread has done many things that each take none."""
        await self._pause(NATIVE_WORKS)

    async def _pause(self, *pauses: Pause) -> None:
        kernel = self._kernel
        if kernel.ticks != self._paused_until:
            self._pausing_since = kernel.ticks
        span = max(each.after(kernel.ticks - self._pausing_since) for each in pauses)
        await asyncio.sleep(span / TICKS_PER_SECOND)
        self._paused_until = kernel.ticks

    async def be_held_up(self, ticks: int) -> None:
        """Go without a processor for a while, which is no wait of the thread's own."""
        kernel = self._kernel
        was_pausing, future = kernel.ticks == self._paused_until, kernel.create_future()
        timer = kernel.call_at_tick(kernel.ticks + ticks, partial(resolve, future), self.actor)
        try:
            await future
        finally:
            timer.cancel()
        if was_pausing:
            self._paused_until = kernel.ticks

    async def wait(
        self, why: Callable[[], Reason], deadline: int = NEVER, *, is_sleep: bool = False
    ) -> Outcome:
        """Wait for `wake`, `interrupt_wait` or the deadline: a timeout unless it `is_sleep`."""
        if self._is_interrupted:
            self._is_interrupted = False
            return Outcome.WOKEN
        if deadline != NEVER:
            expire = partial(self.wake, Outcome.TIMED_OUT)
            if is_sleep:
                timer = self._kernel.call_at_tick(deadline, expire, self.actor)
            else:
                timer = self._kernel.set_deadline(
                    deadline, expire, self.actor, self.call, last=False
                )
        self._waitable.subject = Subject("call", self.call or "unseen")
        self._outcome, self._is_waiting = None, True
        try:
            await self._waitable.wait_until(lambda: not self._is_waiting, why)
        finally:
            self._is_waiting = False
            if deadline != NEVER:
                timer.cancel()
        return self._outcome or Outcome.WOKEN

    @property
    def is_waiting(self) -> bool:
        """Whether it is in `wait`, and nothing has ended that."""
        return self._is_waiting

    def wake(self, outcome: Outcome = Outcome.WOKEN) -> None:
        """End its `wait`, if it is in one."""
        if self._is_waiting:
            self._outcome, self._is_waiting = outcome, False
            self._waitable.wake()

    def interrupt_wait(self) -> None:
        """End its `wait`, or else its next one. C looks again at whatever it has waited for."""
        self._is_interrupted = not self._is_waiting
        self.wake()
