"""A native program while it runs: makes actors of its threads, and answers their calls."""

from __future__ import annotations

import contextlib
import math
import socket
from collections import deque
from functools import partial
from pathlib import PurePath
from typing import Final

from gpasim._faces import impl_of
from gpasim.gpu.device import Gpu
from gpasim.kernel.hangs.census import title
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import Actor, Subject
from gpasim.kernel.waitable import Waitable
from gpasim.kernel.waits import resolve
from gpasim.native.gpa.client import Client
from gpasim.native.ipc.channel import Channel
from gpasim.native.ipc.table import MOST_CALLS, Call
from gpasim.native.ipc.wire import (
    CALL,
    HELLO,
    Connection,
    Effect,
    Greeting,
    Hello,
    Reply,
    c_string,
    effect,
)
from gpasim.native.launch.command import Command
from gpasim.native.launch.launch import Launch, Plumbing
from gpasim.native.process import procfs
from gpasim.native.process.completed import CallMade, Completed, Crash, stuck_thread
from gpasim.native.process.process import Process
from gpasim.native.process.stand_in import act_as
from gpasim.native.process.symbols import Symbols
from gpasim.native.system.pthreads import TABLE, Threads
from gpasim.native.system.signals import Signals
from gpasim.native.system.thread import Thread
from gpasim.native.system.turns import Turns
from gpasim.native.watchdog.outside import Outside

_LAST_CALLS: Final = 8
_BUSY_AFTER: Final = 1000
"""Calls of GPA and Vulkan with no wait between them, after which some time passes."""
_FIRST_LOOK_AT_CHANNEL: Final = 0.5  # real seconds
_OFFER, _PROBE = (call for call in TABLE.calls if call.name in ("offer", "probe"))
_NEVER_CALLED: Final = "The program never called GPA or Vulkan, so no GPU work was simulated."
_NO_ACTORS: Final = (
    "Nor were its threads and clocks simulated. Scripts and installed programs stay real until "
    "they make such a call, and statically linked ones always do."
)


class Program:
    """One launch of a command. `run` it once; `completed` tells how far it got in any case."""

    def __init__(
        self, gpu: Gpu, command: Command, plumbing: Plumbing, stuck_after: float | None
    ) -> None:
        self.stuck_after = stuck_after or math.inf
        self.processes: dict[int, Process] = {}
        self._known: dict[int, Process] = {}
        """Those too whose actors have all ended, since another thread may yet call in."""
        self._clients: list[Client] = []
        self._gpu, self._command = gpu, command
        world = impl_of(gpu).world
        self._kernel, self._turns = world.kernel, world.part(Turns)
        self._outside = world.part(Outside)
        self._calls = {call.number: call for part in command.folders for call in part.table.calls}
        self._symbols = Symbols()
        self._threads: list[Thread] = []
        self._unnamed: dict[int, socket.socket] = {}
        """Sockets on which the hello has not arrived."""
        self._arrivals: list[Connection] = []
        self._started: dict[tuple[int, int], Connection] = {}
        self._channels: list[Channel] = []
        self._woken: list[Hello] = []
        self._last_calls: deque[tuple[int, Actor, str]] = deque(maxlen=_LAST_CALLS)
        self._notes: dict[object, str] = {}
        self._last_busy = 0.0
        """How long into the present wait for a channel the program was last seen to run."""
        self._crash: Crash | None = None
        self._error: BaseException | None = None
        self._returncode: int | None = None
        self._end = Waitable(self._kernel, Subject("program", PurePath(command.argv[0]).name))
        self._launch = Launch(command, gpu, plumbing)

    async def run(self) -> Completed:
        """Wait for the program's end. However this is left, none of its processes is."""
        outside, launch = self._outside, self._launch
        outside.add(self)
        try:
            outside.on_input(launch.listener.fileno(), self._accept)
            for pipe in launch.pipes:
                outside.on_input(pipe, partial(self._drain, pipe))
            await self._end.wait_until(self._is_over, lambda: Reason(f"waits for {self._end}"))
        finally:
            self._close()
        if self._error is not None:
            raise self._error
        return self.completed()

    def completed(self) -> Completed:
        """Return the outcome. If the program was stopped, its status is None."""
        notes = list(self._notes.values())
        if not self._last_calls and self._returncode is not None:
            notes += [_NEVER_CALLED, *[_NO_ACTORS] * (not self._clients), *self._command.lacking]
        calls = [CallMade(ticks, actor.name, name) for ticks, actor, name in self._last_calls]
        return Completed(
            argv=self._command.argv,
            returncode=self._returncode,
            stdout=self._launch.stdout.decode(errors="replace"),
            stderr=self._launch.stderr.decode(errors="replace"),
            notes=tuple(notes),
            sessions=tuple(session for client in self._clients for session in client.sessions),
            crash=self._crash,
            last_calls=tuple(calls),
        )

    def note(self, key: object, text: str) -> None:
        self._notes.setdefault(key, text)

    def _is_over(self) -> bool:
        return self._returncode is not None or self._error is not None

    def _fail(self, error: BaseException) -> None:
        self._error = self._error or error
        self._finish()

    def _finish(self) -> None:
        for wait in self._end.waits:  # never late, or what is left of the program would go on
            resolve(wait.future)

    def _close(self) -> None:
        outside, launch = self._outside, self._launch
        for file in [launch.listener.fileno(), *launch.pipes, *self._unnamed]:
            outside.ignore(file)
        waiting = {thread.process.pid for thread in self._threads if thread.awaits_reply}

        def hang_up() -> None:
            for thread in list(self._threads):
                self._drop(thread)
            for connection in [*self._arrivals, *self._started.values()]:
                connection.socket.close()
            for unnamed in self._unnamed.values():
                unnamed.close()
            for channel in self._channels:
                channel.close()

        try:
            launch.close(waiting, hang_up)
        finally:
            self._symbols.close()
            outside.remove(self)

    # What comes from outside

    def _drain(self, pipe: int) -> None:
        if not self._launch.drain(pipe):
            self._outside.ignore(pipe)

    def _accept(self) -> None:
        with contextlib.suppress(BlockingIOError):
            accepted = self._launch.listener.accept()[0]
            accepted.setblocking(True)
            self._unnamed[accepted.fileno()] = accepted
            self._outside.on_input(accepted.fileno(), partial(self._greet, accepted))

    def _greet(self, accepted: socket.socket) -> None:
        self._outside.ignore(accepted.fileno())
        del self._unnamed[accepted.fileno()]
        if len(said := accepted.recv(HELLO.size, socket.MSG_WAITALL)) < HELLO.size:
            accepted.close()
            return
        connection = Connection(accepted, hello := Hello(*HELLO.unpack(said)))
        if hello.greeting == Greeting.ADOPT:
            self._arrivals.append(connection)
        elif hello.greeting in (Greeting.START, Greeting.SERVE):
            self._started[hello.pid, hello.number] = connection
        else:
            with accepted, contextlib.suppress(ConnectionError):
                if hello.greeting == Greeting.WAKE:
                    self._woken.append(hello)
                elif self._crash is None:
                    self._crash = self._crash_of(hello, connection.read_stack())

    def _crash_of(self, hello: Hello, stack: list[int]) -> Crash:
        site = self._symbols.site_in(procfs.MemoryMap(hello.pid), stack)
        names = (thread.actor.name for thread in self._threads if thread.tid == hello.tid)
        return Crash(hello.number, next(names, None), site)

    def has_news(self) -> bool:
        return bool(self._arrivals or self._woken) or self._has_exited()

    def _has_exited(self) -> bool:
        # While it has actors, its end comes through their sockets, after their last calls.
        child = self._launch.child
        has_actors = child.pid in self.processes
        return self._returncode is None and not has_actors and child.poll() is not None

    def take_news(self) -> None:
        if self._has_exited():
            self._returncode = self._launch.child.returncode
            self._finish()
            return
        woken, self._woken = self._woken, []
        for hello in woken:
            for thread in self._threads:
                if thread.tid == hello.number:
                    thread.nudge()
        arrivals, self._arrivals = self._arrivals, []
        for connection in arrivals:
            self._adopt(connection)

    def is_running(self) -> bool:
        members = procfs.members_of(self._launch.child.pid)
        sleepers = (procfs.blocking_call(pid, pid)[0] for pid in members if pid not in self._known)
        return any(map(procfs.is_running, members)) or "nanosleep" in sleepers

    def __str__(self) -> str:
        return str(self._end)

    # Threads

    def _adopt(self, connection: Connection) -> None:
        pid, tid = connection.hello.pid, connection.hello.tid
        process = self._known.get(pid)
        # A process that has started another program keeps its id, and its main thread says so.
        if process is None or (tid == pid and tid in process.part(Threads).by_id):
            for thread in [thread for thread in self._threads if thread.process is process]:
                self._drop(thread)
            process = self._known[pid] = Process(pid, self._gpu, self._symbols)
            self._clients.append(process.part(Client))
        process.has_free_threads |= len(procfs.threads_of(pid)) > 1
        self._add(Thread(self, process, connection), "main" if tid == pid else "thread")

    def start_thread(self, parent: Thread, handle: int, name: str) -> None:
        self._add(Thread(self, parent.process, self._await_hello(parent, handle)), name)

    def take_channel(self, thread: Thread, number: int) -> Channel:
        accepted = self._await_hello(thread, number).socket
        self._channels.append(Channel(accepted, partial(self._may_answer, thread.process.pid)))
        return self._channels[-1]

    def _await_hello(self, opener: Thread, number: int) -> Connection:
        key = opener.process.pid, number
        while key not in self._started:
            if not procfs.has_not_ended(opener.process.pid):
                raise ConnectionResetError
            self._outside.handle_input(0.05)
        return self._started.pop(key)

    def _may_answer(self, pid: int, seconds: float) -> bool:
        """Tell whether to go on waiting for a channel. A thread that crashes is heard meanwhile."""
        self._outside.handle_input(0)
        if seconds < _FIRST_LOOK_AT_CHANNEL or self.is_running():
            self._last_busy = seconds
        elif seconds - self._last_busy > self.stuck_after:
            self._fail(self._kernel.hang("the Vulkan driver is blocked, and runs no work", None))
            return False
        return procfs.has_not_ended(pid) and not self._kernel.stopping

    def _add(self, thread: Thread, name: str) -> None:
        kernel, process = self._kernel, thread.process
        name = self._turns.unique(name)
        thread.task = kernel.tasks.create_as_thread(act_as(thread, self._live), name)
        thread.actor = kernel.tasks.host[thread.task]
        self._threads.append(thread)
        self._turns.threads[thread.actor] = thread
        self.processes[process.pid] = process
        process.part(Threads).add(thread)

    def _drop(self, thread: Thread) -> None:
        """Forget a thread that has ended, or that ends with its process."""
        self._threads.remove(thread)
        self._turns.remove(thread)
        self._outside.forget(thread)
        thread.connection.socket.close()
        if self._kernel.tasks.current() is not thread.actor:
            thread.task.cancel()
        if not any(other.process is thread.process for other in self._threads):
            del self.processes[thread.process.pid]
            thread.process.part(Signals).stop_timers()

    async def _live(self, thread: Thread) -> None:
        try:
            await self._serve(thread)
            self._drop(thread)
        except ConnectionError:
            self._known.pop(thread.process.pid, None)
            thread.process.part(Client).unload()
            for each in [each for each in self._threads if each.process is thread.process]:
                self._drop(each)
        except Exception as error:
            self._fail(error)

    async def _serve(self, thread: Thread) -> None:
        kernel, turns, connection = self._kernel, self._turns, thread.connection
        if connection.hello.greeting == Greeting.START:
            await turns.start(thread)
        await turns.resume(thread)
        self._reply(thread, 0)
        calls_since_wait = 0
        while not thread.has_ended:
            while (taken := connection.take_call()) is None:
                if self._outside.hear(thread, self):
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
        turn, ticks = self._kernel.turn(), self._kernel.ticks
        value = await call.handler(thread, *arguments)
        if self._kernel.turn() != turn and call is not _OFFER:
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
            self.note(thread, f"{text}, so this run may not repeat exactly.")
        if not thread.signals:
            await self._outside.let_away(thread, self)
        if thread.signals:
            thread.send_signal()

    async def after_probe(self, thread: Thread, spins: bool) -> None:
        assert thread.watch is not None
        if thread.watch.verdict is not None:
            await self._give_up_on(thread, thread.watch.verdict)
        if spins:
            if thread not in self._notes:
                text = f"Thread {thread.actor.name!r} spins at {thread.site()}, and makes no call."
                self._notes[thread] = f"{text} It was stopped there while the others ran."
            await self._turns.await_another(thread)
            for catch_up in thread.process.after_spin:
                catch_up()

    async def _give_up_on(self, thread: Thread, verdict: str) -> None:
        def report() -> None:
            hang = self._kernel.hang(f"{title(thread.task)} {verdict}", None)
            self._fail(stuck_thread(hang, thread.actor.name))

        self._kernel.loop.call_soon(report)
        while True:
            await thread.wait(lambda: Reason(verdict))
