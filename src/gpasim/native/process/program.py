"""A native program, from its launch to its end."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from pathlib import PurePath
from typing import Final

from gpasim._faces import impl_of
from gpasim.checks.scope import ProgramOutput, Scope
from gpasim.gpu.device import Gpu
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import Subject
from gpasim.kernel.waitable import Waitable
from gpasim.kernel.waits import resolve
from gpasim.native.ipc.wire import Connection
from gpasim.native.launch.command import CommandLine
from gpasim.native.launch.launch import Launch, Plumbing
from gpasim.native.process import procfs
from gpasim.native.process.actors import Actors
from gpasim.native.process.arrivals import Arrivals
from gpasim.native.process.completed import Completed, Crash
from gpasim.native.process.debugger import Debugger, is_held
from gpasim.native.process.process import Process
from gpasim.native.process.serving import Server
from gpasim.native.process.stopping import PastTheEnd, StopAt, Stopper
from gpasim.native.process.symbols import Symbols
from gpasim.native.system.thread import Thread
from gpasim.native.watchdog.outside import Outside

_NEVER_CALLED: Final = "The program never called GPA or Vulkan, so no GPU work was simulated."
_NO_ACTORS: Final = (
    "Nor were its threads and clocks simulated. Scripts and installed programs stay real until "
    "they make such a call, and statically linked ones always do."
)


class Program:
    """One launch of a command. `run` it once; `completed` tells how far it got in any case."""

    def __init__(
        self,
        gpu: Gpu,
        command: CommandLine,
        plumbing: Plumbing,
        stuck_after: float | None,
        stop_at: StopAt | None = None,
        debugger: Debugger | None = None,
    ) -> None:
        self.stuck_after = stuck_after or math.inf
        self.processes: dict[int, Process] = {}
        self._command, self._debugger = command, debugger
        world = impl_of(gpu).world
        self._scope = world.component(Scope)
        self._outside = world.component(Outside)
        self._symbols = Symbols()
        self._notes: dict[object, str] = {}
        self._crash: Crash | None = None
        self._error: BaseException | None = None
        self._returncode: int | None = None
        self._end = Waitable(world.kernel, Subject("program", PurePath(command.argv[0]).name))
        self._server = Server(world, self, [part.table for part in command.folders])
        self._launch = Launch(command, gpu, plumbing)
        self._outside.add(self)
        self._arrivals = Arrivals(self._outside.inputs, self._launch.listener, self._take_crash)
        self._actors = Actors(gpu, self, self._arrivals, self._server, self._symbols)
        self._stopper = Stopper(
            world.kernel,
            stop_at or StopAt(),
            lambda: [thread.actor for thread in self.threads()],
            self._finish,
        )
        if debugger is not None:
            debugger.program = self

    async def run(self) -> Completed:
        """Wait for the program's end. However this is left, none of its processes is."""
        try:
            self._arrivals.listen()
            for pipe in self._launch.pipes:
                self._outside.inputs.watch(pipe, partial(self._drain, pipe))
            await self._end.wait_until(self._is_over, lambda: Reason(f"waits for {self._end}"))
            if self._error is None and self._stopper.reached:
                self._make_last_checks()
            if self._debugger is not None:
                self._debugger.stop_at(self._error)
        finally:
            self._close()
        if self._error is not None:
            raise self._error
        return self.completed()

    def completed(self) -> Completed:
        """Return the outcome. If the program was stopped, its status is None."""
        notes, clients = list(self._notes.values()), self._actors.clients
        has_ended, stopped_after = self._returncode is not None, self._stopper.reached
        if not (calls := self._server.last_calls()) and (has_ended or stopped_after):
            notes += [_NEVER_CALLED, *[_NO_ACTORS] * (not clients), *self._command.lacking]
        if has_ended and (shortfall := self._stopper.shortfall()):
            notes.append(shortfall)
        return Completed(
            argv=self._command.argv,
            returncode=self._returncode,
            stopped_after=None if has_ended else stopped_after,
            stdout=self._launch.stdout.decode(errors="replace"),
            stderr=self._launch.stderr.decode(errors="replace"),
            notes=tuple(notes),
            sessions=tuple(session for client in clients for session in client.sessions),
            crash=self._crash,
            last_calls=calls,
        )

    def note(self, key: object, text: str) -> None:
        self._notes.setdefault(key, text)

    def fail(self, error: BaseException) -> None:
        if not isinstance(error, PastTheEnd):
            self._error = self._error or error
        self._finish()

    def threads(self) -> Sequence[Thread]:
        return self._actors.threads

    def drain(self) -> None:
        self._launch.drain_all()

    def _is_over(self) -> bool:
        return self._returncode is not None or bool(self._error or self._stopper.reached)

    def _finish(self) -> None:
        for wait in self._end.waits:  # never late, or what is left of the program would go on
            resolve(wait.future)

    def _make_last_checks(self) -> None:
        """Make those that its exit would have brought about."""
        for process in list(self.processes.values()):
            for check in process.before_end:
                check()
        self._error = self._error or self._stopper.deadlock()
        if self._server.last_calls():
            self._scope.omit("races of the work that the program had yet to wait for at the end")

    def _close(self) -> None:
        self._stopper.close()
        self._arrivals.stop_listening()
        for pipe in self._launch.pipes:
            self._outside.inputs.ignore(pipe)
        waiting = {thread.process.pid for thread in self._actors.threads if thread.awaits_reply}
        try:
            if self._debugger is not None:  # it ends when its user says so
                self._actors.hang_up()
                self._launch.listener.close()
                self._debugger.wait_while(lambda: self._launch.child.poll() is None)
            self._launch.close(waiting, self._actors.hang_up)
        finally:
            self._symbols.close()
            self._outside.remove(self)
            done = self.completed()
            told = done.returncode, done.stdout, done.stderr, done.notes
            self._scope.programs.append(ProgramOutput(self._end.subject.name, *told))

    # What comes from outside

    def _drain(self, pipe: int) -> None:
        if not self._launch.drain(pipe):
            self._outside.inputs.ignore(pipe)

    def _take_crash(self, connection: Connection) -> None:
        if self._crash is None:
            hello = connection.hello
            site = self._symbols.site_in(procfs.MemoryMap(hello.pid), connection.read_stack())
            names = (each.actor.name for each in self._actors.threads if each.tid == hello.tid)
            self._crash = Crash(hello.number, next(names, None), site)
            if self._stopper.reached:  # in the last frame, and there is no time to see it end
                self._returncode = -hello.number

    def has_news(self) -> bool:
        has_arrivals = bool(self._arrivals.joining or self._arrivals.woken)
        return has_arrivals or self._has_exited() or self._stopper.is_timer_wrong()

    def _has_exited(self) -> bool:
        # While it has actors, its end comes through their sockets, after their last calls.
        child = self._launch.child
        has_actors = child.pid in self.processes
        return self._returncode is None and not has_actors and child.poll() is not None

    def take_news(self) -> None:
        if self._has_exited():
            self._returncode = self._launch.child.returncode
            self._finish()
        else:
            self._actors.take_arrivals()
            self._stopper.correct_timer()

    def is_running(self) -> bool:
        members, known = self._launch.family.members(), self._actors.known
        if self._debugger is not None and (not self.processes or any(map(is_held, members))):
            return True  # its user may take any time
        sleepers = (procfs.blocking_call(pid, pid)[0] for pid in members if pid not in known)
        return any(map(procfs.is_running, members)) or "nanosleep" in sleepers

    def __str__(self) -> str:
        return str(self._end)
