"""Where a simulation waits in real time: for the thread that runs, and for what it cannot see.

Real time decides nothing while every thread comes back to the simulator. One that stays blocked,
or runs for very long, beside other threads is let *away*: the others go on without it, and for a
while simulated time passes no faster than real time, so that no timeout fires on its account.

All that real time is a `Stopwatch`'s, so a program that waits for a processor loses none of it.
"""

from __future__ import annotations

import contextlib
import logging
import math
import os
import select
from collections.abc import Callable
from time import monotonic
from typing import Final, Protocol

import attrs

from gpasim.compat.handles import TimerHandle
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.limits import Stuck
from gpasim.kernel.stopwatch import RESOLUTION, Stopwatch
from gpasim.kernel.subjects import Actor
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.native.ipc.wire import NEVER
from gpasim.native.process import procfs
from gpasim.native.process.process import Process
from gpasim.native.system.signals import Signals
from gpasim.native.system.thread import Thread
from gpasim.native.system.turns import Turns
from gpasim.native.watchdog.inputs import Inputs
from gpasim.native.watchdog.watch import Activity, Watch
from gpasim.world.world import World

STUCK_AFTER: Final = 10.0

# All in real seconds.
_FIRST_LOOK, _SOONEST_LOOK, _LATEST_LOOK = 0.01, 0.001, 0.05
_BLOCKED_FOR: Final = {Activity.BLOCKED: 0.1, Activity.BLOCKED_IN_DRIVER: 2.0}
"""A reply from a display server, or a read from a disk, takes less."""
_PROBED_AFTER, _PROBED_ALONE_AFTER = 0.02, 1.0
_PACED_FOR: Final = 1.0
_SETTLES_IN: Final = 0.1
"""What a thread that is away gets to come back in, once it runs again."""
_LONGEST_GAP: Final = 0.25
"""The longest wait for a thread's answer, and between two looks at the limits on real time."""

_IDLE_WRAPPER: Final = (
    "gpasim: still waiting for %s. It is blocked outside the simulation, in a script or an "
    "installed program that has not called GPA or Vulkan."
)
_LOG: Final = logging.getLogger(__name__)
_ACTOR: Final = Actor("program", "the native programs")


class Running(Protocol):
    """What waiting needs to know of a program."""

    stuck_after: float
    processes: dict[int, Process]
    """Those that have actors."""

    def has_news(self) -> bool:
        """Tell whether `take_news` has anything to do."""

    def take_news(self) -> None:
        """Act on the threads that have called in or been woken from outside, or on its end."""

    def is_running(self) -> bool:
        """Tell whether any of its processes is running, or sleeps in real time."""


@attrs.define
class _Absence:
    program: Running
    watch: Watch
    since: float
    awaits_signal: bool
    runs_since: float | None = None


class _Idleness:
    """Counts the real time for which something has been idle."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self.seconds, self._last = 0.0, now()

    def count(self, is_idle: bool) -> float:
        now = self._now()
        self.seconds = self.seconds + now - self._last if is_idle else 0.0
        self._last = now
        return self.seconds


class Outside:
    """The real side of all the native programs of one simulation."""

    def __init__(self, world: World) -> None:
        self._kernel = world.kernel
        self._turns = world.part(Turns)
        self._programs: list[Running] = []
        self._slow: set[Running] = set()
        """Those that have gone so long without an actor that time passes beside them."""
        self._pollers: dict[Thread, select.poll] = {}
        self._away: dict[Thread, _Absence] = {}
        self._back: list[Thread] = []
        self._has_been_away: set[Thread] = set()
        self._have_awaited_signals: set[Thread] = set()
        self._timer: TimerHandle | None = None
        self._owed = 0.0
        """The simulated seconds that have passed ahead of real time, while the two are to agree."""
        self._announced = monotonic()
        self._now = Stopwatch(lambda: [os.getpid(), *(each.pid for each in self._processes())]).read
        self._children_since: dict[Process, tuple[float, float]] = {}
        """A process's own note of when it last got a child, and the stopwatch's time for it."""

    def add(self, program: Running) -> None:
        """From now on, let no time pass without a look at `program`."""
        if not self._programs:
            self.inputs = Inputs()
        self._programs.append(program)
        self._look_at(self._kernel.ticks)

    def remove(self, program: Running) -> None:
        """Forget a program that has ended."""
        self._programs.remove(program)
        if not self._programs:
            self.inputs.close()
            if self._timer is not None:
                self._timer.cancel()

    def forget(self, thread: Thread) -> None:
        """Forget a thread that has ended."""
        self.inputs.ignore(thread.connection.socket.fileno())
        self._pollers.pop(thread, None)
        self._away.pop(thread, None)

    # The thread that has the turn

    def hear(self, thread: Thread, program: Running) -> bool:
        """Wait until `thread` has sent something. False: it is to go away, or is stuck."""
        watch = thread.watch
        is_suspect = (watch is not None and watch.spins) or thread in self._has_been_away
        is_suspect = is_suspect or thread in self._have_awaited_signals
        if self._has_sent(thread, _SOONEST_LOOK if is_suspect else _FIRST_LOOK):
            return True
        watch = thread.watch = watch or Watch(thread.connection.hello)
        idle, start = _Idleness(self._now), monotonic()
        while watch.verdict is None and not self._is_stopping():
            activity = watch.look()
            is_alone = self._is_alone(thread)
            if idle.count(activity in _BLOCKED_FOR):
                will_stay = activity is Activity.BLOCKED and (
                    thread in self._has_been_away or watch.awaits_signal()
                )
                if not is_alone and (will_stay or idle.seconds > _BLOCKED_FOR[activity]):
                    return self._has_sent(thread, 0)
                if idle.seconds > program.stuck_after:
                    idle.seconds = 0
                    if not watch.reads_terminal() and not program.is_running():
                        self._find_stuck(watch)
            elif activity is Activity.RUNNING:
                may_spin = thread.process.after_spin or not is_alone  # on what others write
                probed_after = _PROBED_AFTER if may_spin else _PROBED_ALONE_AFTER
                if watch.seconds > program.stuck_after / (4 if watch.spins and is_alone else 1):
                    self._find_stuck(watch)
                elif watch.seconds > program.stuck_after / 2 and not (is_alone or watch.spins):
                    return False
                elif watch.spins or watch.seconds >= probed_after:
                    watch.probe()
            if self._has_sent(thread, _pause_after(monotonic() - start)):
                return True
        return watch.verdict is not None and self._has_sent(thread, _LONGEST_GAP)

    def _is_alone(self, thread: Thread) -> bool:
        expects_signal = thread.signals or thread.process.part(Signals).next_due != NEVER
        return len(self._turns.threads) == 1 and not (expects_signal or self._has_news())

    def _has_sent(self, thread: Thread, timeout: float) -> bool:
        if (poller := self._pollers.get(thread)) is None:
            poller = self._pollers[thread] = select.poll()
            poller.register(thread.connection.socket, select.POLLIN)
            poller.register(self.inputs, select.POLLIN)
        ready, deadline = poller.poll(timeout * 1000), None
        while len(ready) > 1 or (ready and ready[0][0] == self.inputs.fileno()):
            self.inputs.handle(0)
            deadline = deadline or monotonic() + timeout
            if len(ready) > 1 or (left := deadline - monotonic()) <= 0:
                return len(ready) > 1
            ready = poller.poll(left * 1000)
        return bool(ready)

    def _find_stuck(self, watch: Watch) -> None:
        watch.verdict = watch.describe()
        watch.probe()  # for the line at which it stands

    async def let_away(self, thread: Thread, program: Running) -> None:
        """Let the simulation go on without `thread`, until that calls again."""
        watch, file = thread.watch, thread.connection.socket.fileno()
        assert watch is not None

        def come_back() -> None:
            self.inputs.ignore(file)
            self._back.append(thread)

        self._away[thread] = absence = _Absence(program, watch, self._now(), watch.awaits_signal())
        (self._have_awaited_signals if absence.awaits_signal else self._has_been_away).add(thread)
        self.inputs.watch(file, come_back)
        try:
            await thread.wait(lambda: Reason(watch.describe()))
        finally:
            if self._away.pop(thread, None) is not None:
                self.inputs.ignore(file)

    # Before time passes

    def _look_at(self, ticks: int) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = self._kernel.call_at_tick(ticks, self._before_time_passes, _ACTOR, last=True)

    def _before_time_passes(self) -> None:
        kernel, self._timer = self._kernel, None
        key = None if kernel.ready else kernel.next_key()
        gap = math.inf if key is None else ((key >> 1) - kernel.ticks) / TICKS_PER_SECOND
        if kernel.ready or self._await_news(gap):
            self._look_at(kernel.ticks)
        elif key is not None:
            self._look_at(key >> 1)

    def _await_news(self, gap: float) -> bool:
        """Wait for as long as something outside may come before the next timer, `gap` from now."""
        self.inputs.handle(0)
        if gap < math.inf and self._is_all_inside():
            return False
        start, idle, pause = self._now(), _Idleness(self._now), 0.0
        while not self._is_stopping():
            self.inputs.handle(pause)
            waited = self._now() - start
            pause = _pause_after(waited)
            # Programs join in the order of their launch, whichever is quicker to start.
            unheard = [each for each in self._programs if not (each.processes or each.has_news())]
            if any(waited < each.stuck_after for each in unheard if each not in self._slow):
                continue
            for program in (each for each in unheard if each not in self._slow):
                self._slow.add(program)
                if not program.is_running():
                    _LOG.warning(_IDLE_WRAPPER, program)
            if self._take_news():
                return True
            is_busy = self._look_at_the_absent() or bool(unheard)
            if self._back or any(self._is_settling(each) for each in self._away.values()):
                continue
            if gap < math.inf:
                if not (is_busy or self._is_paced() or self._is_interrupted_after(gap, waited)):
                    return False
                if waited + _SOONEST_LOOK > self._owed + gap:
                    self._owed = max(-RESOLUTION, self._owed + gap - waited)
                    return False
            elif self._turns.release_spinners():
                return True
            elif idle.count(not (is_busy or self._may_be_woken())) and self._is_hopeless(idle):
                return self._fail_unless_deadlocked()
        return True

    def _is_all_inside(self) -> bool:
        """Tell whether all that the programs can do next is up to their actors, as is usual."""
        for program in self._programs:
            if not program.processes or program.has_news():
                return False
            for process in program.processes.values():
                if process.has_children_since:
                    return False
        return not self._away

    def _has_news(self) -> bool:
        return bool(self._back) or any(program.has_news() for program in self._programs)

    def _take_news(self) -> bool:
        if not self._has_news():
            return False
        back, self._back = self._back, []
        for thread in back:
            thread.wake()
        for program in self._programs:
            program.take_news()
        return True

    def _look_at_the_absent(self) -> bool:
        """Tell whether any thread that is away is on its way back."""
        is_busy = False
        for thread, absence in self._away.items():
            watch = absence.watch
            if watch.look() in _BLOCKED_FOR:
                absence.runs_since = None
                continue
            is_busy = True
            if absence.runs_since is None:
                absence.runs_since = self._now()
            if watch.seconds > absence.program.stuck_after:
                self._find_stuck(watch)
                self._back.append(thread)
        return is_busy

    def _is_settling(self, absence: _Absence) -> bool:
        return absence.runs_since is not None and self._now() < absence.runs_since + _SETTLES_IN

    def _is_paced(self) -> bool:
        """Tell whether a thread has just gone away, or a child that is not simulated may end."""
        for absence in self._away.values():
            if len(absence.program.processes) == 1 and absence.watch.awaits_child():
                return True
        times = [absence.since for absence in self._away.values() if not absence.awaits_signal]
        for process in self._processes():
            if noted := process.has_children_since:
                if self._children_since.get(process, (None,))[0] != noted:
                    self._children_since[process] = noted, self._now()
                times.append(self._children_since[process][1])
        return any(self._now() < since + _PACED_FOR for since in times)

    def _is_interrupted_after(self, gap: float, waited: float) -> bool:
        """Tell whether a timer is next, and might cut short a real wait that deserves its time."""
        then = self._kernel.ticks + round(gap * TICKS_PER_SECOND)
        return any(
            thread.process.part(Signals).next_due <= then and waited < absence.program.stuck_after
            for thread, absence in self._away.items()
            if not absence.awaits_signal
        )

    def _may_be_woken(self) -> bool:
        """Tell whether a free thread, or a process that may send a signal, is still at work."""
        if self._has_busy_threads():
            return True
        return bool(self._why_no_deadlock()) and any(each.is_running() for each in self._programs)

    def _why_no_deadlock(self) -> str | None:
        doubts = (process.part(Signals).why_no_deadlock() for process in self._processes())
        doubt = next(filter(None, doubts), None)
        return None if doubt is None or self._kernel.hang("", None).cycle else doubt

    def _fail_unless_deadlocked(self) -> bool:
        """End a run that only something unsimulated could take further, and tell if it was one."""
        if doubt := self._why_no_deadlock():
            self._kernel.fail(self._kernel.hang(f"every thread waits. {doubt}", None))
        return bool(doubt)

    def _has_busy_threads(self) -> bool:
        """Tell whether one of the driver's threads, or another free one, may yet wake an actor."""
        return any(
            procfs.status_of(process.pid, tid).is_running
            for process in self._processes()
            for tid in set(procfs.threads_of(process.pid)) - self._ids()
        )

    def _ids(self) -> set[int]:
        return {thread.tid for thread in self._turns.threads.values()}

    def _is_hopeless(self, idle: _Idleness) -> bool:
        """Tell whether to report that nothing can run. A thread that is away is named instead."""
        if idle.seconds < 5 * _SOONEST_LOOK:
            return False
        if not self._away and not any(process.has_free_threads for process in self._processes()):
            return idle.seconds > _SETTLES_IN or not self._why_no_deadlock()
        if _PACED_FOR / 4 < idle.seconds < _PACED_FOR and self._kernel.hang("", None).cycle:
            return True  # nothing from outside can end that
        if idle.seconds < max(program.stuck_after for program in self._programs):
            return False
        idle.seconds = 0
        if any(program.is_running() for program in self._programs):
            return False
        if any(absence.watch.reads_terminal() for absence in self._away.values()):
            return False
        if self._away:
            thread = next(reversed(self._away))
            self._find_stuck(self._away[thread].watch)
            self._back.append(thread)
        return not self._away

    def _processes(self) -> list[Process]:
        return [process for program in self._programs for process in program.processes.values()]

    def _is_stopping(self) -> bool:
        """Tell whether the run has been told to stop. Limits on real time get a look first."""
        if monotonic() > self._announced + _LONGEST_GAP:
            self._announced = monotonic()
            for stepped in self._kernel.instruments.stepped:
                with contextlib.suppress(Stuck):  # that is for the clock's own steps to find
                    stepped()
        return self._kernel.stopping


def _pause_after(waited: float) -> float:
    return min(max(waited / 8, _SOONEST_LOOK), _LATEST_LOOK)
