"""The threads that the simulation goes on without.

One that stays blocked where gpasim cannot see, or runs for very long, beside other threads is let
*away*. For a while simulated time then passes no faster than real time, so that no timeout fires on
its account.
"""

from __future__ import annotations

from typing import Final

import attrs

from gpasim.kernel.hangs.reasons import Reason
from gpasim.native.system.signals import Signals
from gpasim.native.system.thread import Thread
from gpasim.native.watchdog.inputs import Inputs
from gpasim.native.watchdog.patience import Programs, Running
from gpasim.native.watchdog.watch import Watch
from gpasim.world.world import World

# In real seconds.
PACED_FOR: Final = 1.0
SETTLES_IN: Final = 0.1
"""What a thread that is away gets to come back in, once it runs again."""


@attrs.define
class _Absence:
    program: Running
    watch: Watch
    since: float
    awaits_signal: bool
    runs_since: float | None = None
    has_called: bool = False


class Absences:
    """Those of one simulation."""

    def __init__(self, world: World) -> None:
        self.away: dict[Thread, _Absence] = {}
        self.back: list[Thread] = []
        """Those that have called again, and have yet to be woken."""
        self.have_been_away: set[Thread] = set()
        self.have_awaited_signals: set[Thread] = set()
        self._now = world.component(Programs).now

    async def go_on_without(self, thread: Thread, program: Running, inputs: Inputs) -> None:
        """Let the simulation go on without `thread`, until that calls again."""
        watch, file = thread.watch, thread.connection.socket.fileno()
        assert watch is not None

        def come_back() -> None:
            inputs.ignore(file)
            absence.has_called = True
            self.back.append(thread)

        self.away[thread] = absence = _Absence(program, watch, self._now(), watch.awaits_signal())
        (self.have_awaited_signals if absence.awaits_signal else self.have_been_away).add(thread)
        inputs.watch(file, come_back)
        try:
            await thread.wait(lambda: Reason(watch.describe()))
        finally:
            if self.away.pop(thread, None) is not None:
                inputs.ignore(file)
        # It has run beside the others, so what it is about to wait for may have happened already.
        if absence.has_called:
            thread.interrupt_wait()

    def look(self) -> bool:
        """Tell whether any is on its way back."""
        is_busy = False
        for thread, absence in self.away.items():
            watch = absence.watch
            if watch.look().is_blocked:
                absence.runs_since = None
                continue
            is_busy = True
            if absence.runs_since is None:
                absence.runs_since = self._now()
            if watch.verdict or watch.seconds > absence.program.stuck_after:
                self.give_up_on(thread)
        return is_busy

    def give_up_on(self, thread: Thread) -> None:
        """Bring back one that is stuck, to be reported."""
        self.away[thread].watch.find_stuck()
        self.back.append(thread)

    def are_settling(self) -> bool:
        """Tell whether one has come back, or has only just begun to run again."""
        starts = (each.runs_since for each in self.away.values() if each.runs_since is not None)
        return bool(self.back) or any(self._now() < start + SETTLES_IN for start in starts)

    def set_the_pace(self) -> bool:
        """Tell whether one has just gone away, or waits for a child that is not simulated."""
        return any(
            (len(each.program.processes) == 1 and each.watch.awaits_child())
            or (not each.awaits_signal and self._now() < each.since + PACED_FOR)
            for each in self.away.values()
        )

    def are_interrupted_at(self, ticks: int, waited: float) -> bool:
        """Tell whether a timer is next, and might cut short a real wait that deserves its time."""
        return any(
            thread.process.component(Signals).next_due <= ticks
            and waited < absence.program.stuck_after
            for thread, absence in self.away.items()
            if not absence.awaits_signal
        )
