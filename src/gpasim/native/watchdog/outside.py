"""Before simulated time passes, waits for whatever may yet happen at this instant outside it."""

from __future__ import annotations

import logging
import math
from time import monotonic
from typing import Final

from gpasim.compat.handles import TimerHandle
from gpasim.kernel.stopwatch import RESOLUTION
from gpasim.kernel.subjects import Actor
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.native.process import procfs
from gpasim.native.process.process import Process
from gpasim.native.system.descriptors import Descriptors, kind_of
from gpasim.native.system.signals import Signals
from gpasim.native.system.thread import Thread
from gpasim.native.system.turns import NativeTurns
from gpasim.native.watchdog.absences import PACED_FOR, SETTLES_IN, Absences
from gpasim.native.watchdog.inputs import Inputs
from gpasim.native.watchdog.patience import SOONEST_LOOK, Idleness, Programs, Running, pause_after
from gpasim.native.watchdog.receiver import Receiver
from gpasim.native.watchdog.watch import is_terminal
from gpasim.world.world import World

STUCK_AFTER: Final = 10.0

_IDLE_WRAPPER: Final = (
    "gpasim: still waiting for %s. It is blocked outside the simulation, in a script or an "
    "installed program that has not called GPA or Vulkan."
)
_LOG: Final = logging.getLogger(__name__)
_ACTOR: Final = Actor("program", "the native programs")


class Outside:
    """The real side of all the native programs of one simulation."""

    def __init__(self, world: World) -> None:
        self._kernel, self._turns = world.kernel, world.component(NativeTurns)
        self._programs, self._absences = world.component(Programs), world.component(Absences)
        self._receiver, self._descriptors = world.component(Receiver), world.component(Descriptors)
        self._now = self._programs.now
        self._slow: set[Running] = set()
        """Those that have gone so long without an actor that time passes beside them."""
        self._timer: TimerHandle | None = None
        self._owed = 0.0
        """The simulated seconds that have passed ahead of real time, while the two are to agree."""
        self._children_since: dict[Process, tuple[float, float]] = {}
        """A process's own note of when it last got a child, and the stopwatch's time for it."""

    def add(self, program: Running) -> None:
        """From now on, let no time pass without a look at `program`."""
        if not self._programs.all:
            self.inputs = Inputs()
        self._programs.all.append(program)
        self._look_at(self._kernel.ticks)

    def remove(self, program: Running) -> None:
        """Forget a program that has ended."""
        self._programs.all.remove(program)
        if not self._programs.all:
            self.inputs.close()
            if self._timer is not None:
                self._timer.cancel()

    def forget(self, thread: Thread) -> None:
        """Forget a thread that has ended."""
        self.inputs.ignore(thread.connection.socket.fileno())
        self._absences.away.pop(thread, None)
        self._receiver.forget(thread)
        self._descriptors.forget(thread)

    def _look_at(self, ticks: int) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = self._kernel.call_at_tick(ticks, self._before_time_passes, _ACTOR, last=True)

    def _before_time_passes(self) -> None:
        kernel, self._timer = self._kernel, None
        if not kernel.ready:
            self._descriptors.wake_changed(even_if_idle=False)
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
        start, idle, pause = self._now(), Idleness(self._now), 0.0
        while not self._programs.are_stopping():
            self.inputs.handle(pause)
            waited = self._now() - start
            pause = pause_after(waited)
            # Programs join in the order of their launch, whichever is quicker to start.
            programs = self._programs.all
            unheard = [each for each in programs if not (each.processes or each.has_news())]
            if any(waited < each.stuck_after for each in unheard if each not in self._slow):
                continue
            for program in (each for each in unheard if each not in self._slow):
                self._slow.add(program)
                if not program.is_running():
                    _LOG.warning(_IDLE_WRAPPER, program)
            if self._take_news():
                return True
            is_busy = self._absences.look() or bool(unheard)
            if self._absences.are_settling():
                continue
            if gap < math.inf:
                if not (is_busy or self._is_paced(gap, waited)):
                    return False
                if waited + SOONEST_LOOK > self._owed + gap:
                    self._owed = max(-RESOLUTION, self._owed + gap - waited)
                    return False
            elif self._turns.release_spinners():
                return True
            elif idle.count(not (is_busy or self._may_be_woken())) and self._is_deadlocked(idle):
                return self._take_news() or self._fail_unless_deadlocked()
        return True

    def _is_all_inside(self) -> bool:
        """Tell whether all that the programs can do next is up to their actors, as is usual."""
        for program in self._programs.all:
            if not program.processes or program.has_news():
                return False
            for process in program.processes.values():
                if process.has_children_since:
                    return False
        return not (self._absences.away or self._awaits_network())

    def _take_news(self) -> bool:
        absences, programs = self._absences, self._programs.all
        if not (absences.back or any(program.has_news() for program in programs)):
            return self._descriptors.wake_changed(even_if_idle=True)
        back, absences.back = absences.back, []
        for thread in back:
            thread.wake()
        for program in programs:
            program.take_news()
        return True

    def _is_paced(self, gap: float, waited: float) -> bool:
        """Tell whether simulated time is to keep to real time, for the sake of what is outside."""
        then = self._kernel.ticks + round(gap * TICKS_PER_SECOND)
        if self._absences.set_the_pace() or self._absences.are_interrupted_at(then, waited):
            return True
        for process in self._programs.processes():
            if noted := process.has_children_since:
                if self._children_since.get(process, (None,))[0] != noted:
                    self._children_since[process] = noted, self._now()
                if self._now() < self._children_since[process][1] + PACED_FOR:
                    return True
        return self._awaits_network()

    def _awaits_network(self) -> bool:
        asked = [each.asked_at for each in self._descriptors.waiting.values() if each.asked_at]
        return bool(asked) and monotonic() < max(asked) + STUCK_AFTER

    # When nothing can run

    def _may_be_woken(self) -> bool:
        """Tell whether a free thread, or a process that may send a signal, is still at work."""
        if self._has_busy_threads():
            return True
        programs = self._programs.all
        return bool(self._why_no_deadlock()) and any(each.is_running() for each in programs)

    def _why_no_deadlock(self) -> str | None:
        doubts = (each.component(Signals).why_no_deadlock() for each in self._programs.processes())
        doubt = next(filter(None, doubts), None)
        for thread, name in self._descriptors.open_ends():
            doubt = f"Something outside may yet end the wait of {thread.actor.title}, by way of "
            doubt += f"its {kind_of(name)}, but nothing has for --stuck-after"
            break
        return None if doubt is None or self._kernel.hang("", None).cycle else doubt

    def _fail_unless_deadlocked(self) -> bool:
        """End a run that only something unsimulated could take further, and tell if it was one."""
        if doubt := self._why_no_deadlock():
            self._kernel.fail(self._kernel.hang(f"every thread waits. {doubt}", None))
        return bool(doubt)

    def _has_busy_threads(self) -> bool:
        """Tell whether one of the driver's threads, or another free one, may yet wake an actor."""
        actors = {thread.tid for thread in self._turns.threads.values()}
        processes = self._programs.processes()
        return any(procfs.is_running(each.pid, besides=actors) for each in processes)

    def _is_deadlocked(self, idle: Idleness) -> bool:
        """Tell whether to report that nothing can run. A thread that is away is named instead."""
        if idle.seconds < 5 * SOONEST_LOOK:
            return False
        away, programs = self._absences.away, self._programs.all
        files = [name for _, name in self._descriptors.open_ends()]
        if not (away or files or any(each.has_free_threads for each in self._programs.processes())):
            return idle.seconds > SETTLES_IN or not self._why_no_deadlock()
        if PACED_FOR / 4 < idle.seconds < PACED_FOR and self._kernel.hang("", None).cycle:
            return True  # nothing from outside can end that
        if idle.seconds < max(program.stuck_after for program in programs):
            return False
        idle.seconds = 0
        if any(program.is_running() for program in programs):
            return False
        if any(map(is_terminal, files)) or any(
            each.watch.reads_terminal() for each in away.values()
        ):
            return False
        if away:
            self._absences.give_up_on(next(reversed(away)))
        return not away
