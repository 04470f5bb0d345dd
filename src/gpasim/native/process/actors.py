"""Makes actors of a program's threads, and forgets them when they end."""

from __future__ import annotations

from functools import partial
from time import monotonic
from typing import Final

from gpasim._faces import impl_of
from gpasim.gpu.device import Gpu
from gpasim.native.gpa.client import Client
from gpasim.native.ipc.channel import Channel
from gpasim.native.ipc.wire import Connection
from gpasim.native.process import procfs
from gpasim.native.process.arrivals import Arrivals
from gpasim.native.process.process import Process
from gpasim.native.process.serving import Served, Server
from gpasim.native.process.stand_in import act_as
from gpasim.native.process.symbols import Symbols
from gpasim.native.system.pthreads import ProcessThreads
from gpasim.native.system.signals import Signals
from gpasim.native.system.thread import Thread
from gpasim.native.system.turns import NativeTurns
from gpasim.native.watchdog.outside import Outside
from gpasim.native.watchdog.patience import SOONEST_LOOK

# In real seconds.
_FIRST_LOOK_AT_CHANNEL: Final = 0.5
_FOR_FREE_THREADS: Final = 2.0


class Actors:
    """The threads of one program, with their processes and channels. It is their `Owner`."""

    def __init__(
        self, gpu: Gpu, program: Served, arrivals: Arrivals, server: Server, symbols: Symbols
    ) -> None:
        self.threads: list[Thread] = []
        self.known: dict[int, Process] = {}
        """The processes, even those whose actors have ended, as another thread may yet call in."""
        self.clients: list[Client] = []
        self.note, self.after_probe = program.note, server.after_probe
        self._gpu, self._program, self._symbols = gpu, program, symbols
        self._arrivals, self._server = arrivals, server
        world = impl_of(gpu).world
        self._kernel, self._turns = world.kernel, world.component(NativeTurns)
        self._outside = world.component(Outside)
        self._channels: list[Channel] = []
        self._always_busy: set[Process] = set()
        """Those whose free threads are no longer waited for."""
        self._last_busy = 0.0
        """How long into the present wait for a channel the program was last seen to run."""

    def take_arrivals(self) -> None:
        """Act on the threads that have called in, or have been woken from outside."""
        arrivals = self._arrivals
        woken, arrivals.woken = arrivals.woken, []
        for thread in (each for tid in woken for each in self.threads if each.tid == tid):
            thread.interrupt_wait()
        joining, arrivals.joining = arrivals.joining, []
        for connection in joining:
            self._adopt(connection)

    def hang_up(self) -> None:
        """Close every socket, at which a thread that waits for a reply ends its process."""
        for thread in list(self.threads):
            self._drop(thread)
        self._arrivals.hang_up()
        for channel in self._channels:
            channel.close()

    def start_thread(self, parent: Thread, handle: int, name: str) -> None:
        connection = self._arrivals.take(parent.process.pid, handle)
        self._add(Thread(self, parent.process, connection), name)

    def take_channel(self, thread: Thread, number: int) -> Channel:
        accepted = self._arrivals.take(thread.process.pid, number).socket
        self._channels.append(Channel(accepted, partial(self._may_answer, thread.process.pid)))
        return self._channels[-1]

    def has_busy_helpers(self, process: Process) -> bool:
        members = procfs.members_of(procfs.status_of(process.pid).session)
        return any(procfs.is_running(pid) for pid in members if pid != process.pid)

    def is_woken_at_once(self, thread: Thread) -> bool:
        process, arrivals, end = thread.process, self._arrivals, monotonic() + _FOR_FREE_THREADS
        actors = process.component(ProcessThreads).by_id
        while process not in self._always_busy:
            is_busy = procfs.is_running(process.pid, besides=actors)
            self._outside.inputs.handle(SOONEST_LOOK if is_busy else 0)
            self._outside.inputs.handle(0)  # the greeting of one that has just connected
            if thread.tid in arrivals.woken:
                arrivals.woken = [tid for tid in arrivals.woken if tid != thread.tid]
                return True
            if not is_busy:
                break
            if monotonic() > end:
                self._always_busy.add(process)
        return False

    def _adopt(self, connection: Connection) -> None:
        pid, tid = connection.hello.pid, connection.hello.tid
        process = self.known.get(pid)
        # A process that has started another program keeps its id, and its main thread says so.
        if process is None or (tid == pid and tid in process.component(ProcessThreads).by_id):
            self._drop_all_of(process)
            process = self.known[pid] = Process(pid, self._gpu, self._symbols)
            self.clients.append(process.component(Client))
        process.has_free_threads |= len(procfs.threads_of(pid)) > 1
        self._add(Thread(self, process, connection), "main" if tid == pid else "thread")

    def _may_answer(self, pid: int, seconds: float) -> bool:
        """Tell whether to go on waiting for a channel. A thread that crashes is heard meanwhile."""
        program = self._program
        self._outside.inputs.handle(0)
        if seconds < _FIRST_LOOK_AT_CHANNEL or program.is_running():
            self._last_busy = seconds
        elif seconds - self._last_busy > program.stuck_after:
            program.fail(self._kernel.hang("the Vulkan driver is blocked, and runs no work", None))
            return False
        return procfs.has_not_ended(pid) and not self._kernel.stopping

    def _add(self, thread: Thread, name: str) -> None:
        kernel, process = self._kernel, thread.process
        name = self._turns.unique(name)
        thread.task = kernel.tasks.create_as_thread(act_as(thread, self._live), name)
        thread.actor = kernel.tasks.host[thread.task]
        self.threads.append(thread)
        self._turns.threads[thread.actor] = thread
        self._program.processes[process.pid] = process
        process.component(ProcessThreads).add(thread)

    def _drop(self, thread: Thread) -> None:
        """Forget a thread that has ended, or that ends with its process."""
        self.threads.remove(thread)
        self._turns.remove(thread)
        self._outside.forget(thread)
        thread.connection.socket.close()
        if self._kernel.tasks.current() is not thread.actor:
            thread.task.cancel()
        if not any(other.process is thread.process for other in self.threads):
            del self._program.processes[thread.process.pid]
            thread.process.component(Signals).stop_timers()

    def _drop_all_of(self, process: Process | None) -> None:
        for thread in [each for each in self.threads if each.process is process]:
            self._drop(thread)

    async def _live(self, thread: Thread) -> None:
        try:
            await self._server.serve(thread)
            self._drop(thread)
        except ConnectionError:
            self.known.pop(thread.process.pid, None)
            thread.process.component(Client).unload()
            self._drop_all_of(thread.process)
        except Exception as error:
            self._program.fail(error)
