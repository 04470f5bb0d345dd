"""Answers the calls of a program's threads, each in the thread's own task."""

from __future__ import annotations

from collections import deque
from typing import Final, Protocol

from gpasim.kernel.hangs.census import title
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import Actor
from gpasim.native.ipc.table import MOST_CALLS, Call, CallTable
from gpasim.native.ipc.wire import CALL, Effect, Greeting, Reply, c_string, effect
from gpasim.native.process.completed import CallMade, stuck_thread
from gpasim.native.system.pthreads import TABLE
from gpasim.native.system.thread import Thread
from gpasim.native.system.turns import NativeTurns
from gpasim.native.watchdog.absences import Absences
from gpasim.native.watchdog.outside import Outside
from gpasim.native.watchdog.patience import Running
from gpasim.native.watchdog.receiver import Receiver
from gpasim.world.world import World

_LAST_CALLS: Final = 8
_BUSY_AFTER: Final = 1000
"""Calls of GPA and Vulkan with no wait between them, after which some time passes."""
_OFFER, _PROBE = (call for call in TABLE.calls if call.name in ("offer", "probe"))


class Served(Running, Protocol):
    """What serving needs of a program."""

    def note(self, key: object, text: str) -> None:
        """Tell the user something about the run, once for each `key`."""

    def fail(self, error: BaseException) -> None:
        """End the run."""


class Server:
    """That of one program."""

    def __init__(self, world: World, program: Served, tables: list[CallTable]) -> None:
        self._kernel, self._turns = world.kernel, world.component(NativeTurns)
        self._outside, self._receiver = world.component(Outside), world.component(Receiver)
        self._absences = world.component(Absences)
        self._program = program
        self._calls = {call.number: call for table in tables for call in table.calls}
        self._last_calls: deque[tuple[int, Actor, str]] = deque(maxlen=_LAST_CALLS)
        self._have_spun: set[Thread] = set()

    def last_calls(self) -> tuple[CallMade, ...]:
        """Return the latest calls of GPA and Vulkan."""
        return tuple(CallMade(ticks, actor.name, name) for ticks, actor, name in self._last_calls)

    async def serve(self, thread: Thread) -> None:
        """Return when the thread has ended. Raises `ConnectionError` if its process has."""
        kernel, turns, connection = self._kernel, self._turns, thread.connection
        if connection.hello.greeting == Greeting.START:
            await turns.start(thread)
        await turns.resume(thread)
        self._reply(thread, 0)
        calls_since_wait = 0
        while not thread.has_ended:
            while (taken := connection.take_call()) is None:
                if self._receiver.wait_for_call(thread, self._program, self._outside.inputs):
                    connection.receive()
                else:
                    await self._go_without(thread)
            data, start = taken
            _, number, thread.caller, thread.callers = CALL.unpack_from(data, start)
            call = self._calls[number]
            arguments = call.arguments(data, start + CALL.size, thread.effects)
            if call.is_quiet:
                thread.awaits_reply = not call.batched
                value = call.handler(thread, *arguments)
                if not call.batched:
                    self._reply(thread, await value if call.waits else value)
                continue
            if call is not _PROBE:
                thread.watch = None
            if number >= MOST_CALLS:
                thread.call = call.title
                self._last_calls.append((kernel.ticks, thread.actor, call.title))
            if call.batched:
                call.handler(thread, *arguments)
                continue
            thread.awaits_reply = True
            if number >= MOST_CALLS:
                if (calls_since_wait := calls_since_wait + 1) > _BUSY_AFTER:
                    await thread.pause_while_busy()
                    calls_since_wait = 0
                if turns.are_open():
                    await turns.offer(thread)
            if call.waits:
                value = await self._await(thread, call, arguments)
            else:
                value = call.handler(thread, *arguments)
            if call is not _PROBE:
                turns.release_spinners()
            if thread.has_waited:
                calls_since_wait = 0
            self._reply(thread, value)

    async def _await(self, thread: Thread, call: Call, arguments: list[object]) -> object:
        iteration, ticks = self._kernel.iteration(), self._kernel.ticks
        value = await call.handler(thread, *arguments)
        if self._kernel.iteration() != iteration and call is not _OFFER:
            thread.has_waited = self._kernel.ticks != ticks
            await self._turns.resume(thread)
        return value

    def _reply(self, thread: Thread, value: object) -> None:
        if not isinstance(value, int):
            if value is not None:
                thread.effects += effect(Effect.TEXT, 0, c_string(str(value)))
            value = 0
        while thread.signals:
            thread.effects += effect(Effect.SIGNAL, 0, thread.signals.pop(0).packed())
        flags = Reply.TURNS_ARE_OPEN if self._turns.are_open() else 0
        if thread.has_waited:
            flags |= Reply.HAS_WAITED
        thread.awaits_reply = thread.has_waited = False
        self._turns.replies += 1
        thread.connection.reply(flags, value, self._kernel.ticks, thread.effects)
        thread.effects.clear()

    # Threads that do not come back

    async def _go_without(self, thread: Thread) -> None:
        watch = thread.watch
        assert watch is not None
        thread.call, thread.caller = "", 0
        if watch.verdict is not None:
            await self._give_up_on(thread, watch.verdict)
        if not (self._kernel.stopping or watch.awaits_signal()):
            text = f"Thread {thread.actor.name!r} {watch.describe()}. The others went on meanwhile"
            self._program.note(thread, f"{text}, so this run may not repeat exactly.")
        if not thread.signals:
            await self._absences.go_on_without(thread, self._program, self._outside.inputs)
        if thread.signals:
            thread.send_signal()

    async def after_probe(self, thread: Thread, spins: bool) -> None:
        """Decide what becomes of a thread that a probe has interrupted."""
        assert thread.watch is not None
        if thread.watch.verdict is not None:
            await self._give_up_on(thread, thread.watch.verdict)
        if spins:
            if thread not in self._have_spun:
                self._have_spun.add(thread)
                text = f"Thread {thread.actor.name!r} spins at {thread.site()}, and makes no call."
                self._program.note(thread, f"{text} It was stopped there while the others ran.")
            await self._turns.await_another(thread)
            for catch_up in thread.process.after_spin:
                catch_up()

    async def _give_up_on(self, thread: Thread, verdict: str) -> None:
        def report() -> None:
            hang = self._kernel.hang(f"{title(thread.task)} {verdict}", None)
            self._program.fail(stuck_thread(hang, thread.actor.name))

        self._kernel.loop.call_soon(report)
        while True:
            await thread.wait(lambda: Reason(verdict))
