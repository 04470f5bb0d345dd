"""Waits for the next call of the thread that has the turn.

Real time decides nothing while every thread comes back to the simulator.
"""

from __future__ import annotations

import select
from time import monotonic
from typing import Final

from gpasim.native.ipc.wire import NEVER
from gpasim.native.system.signals import Signals
from gpasim.native.system.thread import Thread
from gpasim.native.system.turns import NativeTurns
from gpasim.native.watchdog.absences import Absences
from gpasim.native.watchdog.inputs import Inputs
from gpasim.native.watchdog.patience import (
    LONGEST_GAP,
    SOONEST_LOOK,
    Idleness,
    Programs,
    Running,
    pause_after,
)
from gpasim.native.watchdog.watch import Activity, Watch
from gpasim.world.world import World

# In real seconds.
_FIRST_LOOK, _CLOSE_LOOK = 0.01, 0.0001
_BLOCKED_FOR: Final = {Activity.BLOCKED: 0.1, Activity.BLOCKED_IN_DRIVER: 2.0}
"""A reply from a display server, or a read from a disk, takes less."""
_PROBED_AFTER, _PROBED_ALONE_AFTER = 0.02, 1.0


class Receiver:
    """That of one simulation."""

    def __init__(self, world: World) -> None:
        self._turns, self._programs = world.component(NativeTurns), world.component(Programs)
        self._absences = world.component(Absences)
        self._pollers: dict[Thread, select.poll] = {}
        self._taken_over: set[Thread] = set()
        """Those that have blocked in a system call of their own, and are likely to again."""

    def forget(self, thread: Thread) -> None:
        """Forget a thread that has ended."""
        self._pollers.pop(thread, None)
        self._taken_over.discard(thread)

    def wait_for_call(self, thread: Thread, program: Running, inputs: Inputs) -> bool:
        """Wait until `thread` has sent something. False: it is to go away, or is stuck."""
        if self._has_sent(thread, inputs, self._first_look(thread)):
            return True
        watch = thread.watch = thread.watch or Watch(thread.connection.hello)
        idle, start = Idleness(self._programs.now), monotonic()
        while watch.verdict is None and not self._programs.are_stopping():
            activity = watch.look()
            if activity is Activity.BLOCKED and watch.take_over_call():
                self._taken_over.add(thread)
            elif idle.count(activity.is_blocked):
                if self._is_to_go_away(thread, watch, idle.seconds):
                    return self._has_sent(thread, inputs, 0)
                if idle.seconds > program.stuck_after:
                    idle.seconds = 0
                    if not watch.reads_terminal() and not program.is_running():
                        watch.find_stuck()
            elif activity is Activity.RUNNING and not self._may_run_on(thread, watch, program):
                return False
            waited = monotonic() - start
            is_close = thread in self._taken_over and waited < _FIRST_LOOK
            if self._has_sent(thread, inputs, _CLOSE_LOOK if is_close else pause_after(waited)):
                return True
        return watch.verdict is not None and self._has_sent(thread, inputs, LONGEST_GAP)

    def _first_look(self, thread: Thread) -> float:
        if thread in self._taken_over:
            return _CLOSE_LOOK
        absences, spins = self._absences, thread.watch is not None and thread.watch.spins
        has_left = thread in absences.have_been_away or thread in absences.have_awaited_signals
        return SOONEST_LOOK if spins or has_left else _FIRST_LOOK

    def _is_to_go_away(self, thread: Thread, watch: Watch, seconds: float) -> bool:
        will_stay = watch.activity is Activity.BLOCKED and (
            thread in self._absences.have_been_away or watch.awaits_signal()
        )
        is_long = seconds > _BLOCKED_FOR[watch.activity]
        return not self._is_alone(thread) and (is_long or (will_stay and not watch.is_awaited()))

    def _may_run_on(self, thread: Thread, watch: Watch, program: Running) -> bool:
        is_alone = self._is_alone(thread)
        may_spin = thread.process.after_spin or not is_alone  # on what others write
        if watch.seconds > program.stuck_after / (4 if watch.spins and is_alone else 1):
            watch.find_stuck()
        elif watch.seconds > program.stuck_after / 2 and not (is_alone or watch.spins):
            return False
        elif watch.spins or watch.seconds >= (_PROBED_AFTER if may_spin else _PROBED_ALONE_AFTER):
            watch.probe()
        return True

    def _is_alone(self, thread: Thread) -> bool:
        if len(self._turns.threads) > 1 or self._absences.back:
            return False
        expects_signal = thread.signals or thread.process.component(Signals).next_due != NEVER
        return not (expects_signal or any(program.has_news() for program in self._programs.all))

    def _has_sent(self, thread: Thread, inputs: Inputs, timeout: float) -> bool:
        if (poller := self._pollers.get(thread)) is None:
            poller = self._pollers[thread] = select.poll()
            poller.register(thread.connection.socket, select.POLLIN)
            poller.register(inputs, select.POLLIN)
        if 0 < timeout < SOONEST_LOOK:  # poll counts in milliseconds
            deadline = monotonic() + timeout
            while not poller.poll(0) and monotonic() < deadline:
                select.select([], [], [], timeout / 4)
            timeout = 0
        ready, deadline = poller.poll(timeout * 1000), 0.0
        while len(ready) > 1 or (ready and ready[0][0] == inputs.fileno()):
            inputs.handle(0)
            deadline = deadline or monotonic() + timeout
            if len(ready) > 1 or (left := deadline - monotonic()) <= 0:
                return len(ready) > 1
            ready = poller.poll(left * 1000)
        return bool(ready)
