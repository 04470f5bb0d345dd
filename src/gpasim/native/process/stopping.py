"""Ends the run of a program that never ends by itself, after so many frames or so much time."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Final

import attrs

from gpasim._messages import Message, setting
from gpasim._words import counted
from gpasim.compat.handles import TimerHandle
from gpasim.errors import InputError, is_whole
from gpasim.gpu.execution.swapchain import PresentationState
from gpasim.kernel.hangs.cycles import deadlocked, find_cycle
from gpasim.kernel.hangs.report import Hang
from gpasim.kernel.instruments import without
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.limits import Stuck
from gpasim.kernel.subjects import Actor, Row
from gpasim.kernel.units import format_seconds, to_ticks

_ACTOR: Final = Actor("timer", "the end of the run")
_SHARE_OF_POLLS: Final = 10
"""A program that is to present may go without for this fraction of `Limits.polls`."""


@attrs.frozen
class StopAt:
    """Where a run ends, and passes. With both, it is whichever comes first."""

    frames: int | None = attrs.field(default=None)
    seconds: float | None = attrs.field(default=None)
    """Simulated ones, from the program's start."""

    @frames.validator
    def _check_frames(self, _: object, value: int | None) -> None:
        if value is not None and (not is_whole(value) or value < 1):
            raise InputError(f"frames must be a whole number from 1 up, or None, not {value!r}.")

    @seconds.validator
    def _check_seconds(self, _: object, value: float | None) -> None:
        if value is not None and not to_ticks(value, "stop_after"):
            raise InputError(f"stop_after must be seconds above 0, or None, not {value!r}.")


class PastTheEnd(Exception):
    """Holds back the present that follows the last one, if no wait comes between the two."""


class Stopper:
    """Calls `stop` when one program, whose threads `actors` gives, has got to `at`.

    A timer that was set from the start would hide a deadlock, for the clock could always move on to
    it. So there is one only while another would take the clock past the end.
    """

    def __init__(
        self,
        kernel: Kernel,
        at: StopAt,
        actors: Callable[[], Collection[Actor]],
        stop: Callable[[], None],
    ) -> None:
        self.reached: str | None = None
        """What it has been stopped after, such as "60 frames"."""
        self._kernel, self._at, self._actors, self._stop = kernel, at, actors, stop
        self._end = None if at.seconds is None else kernel.ticks + to_ticks(at.seconds, "")
        self._timer: TimerHandle | None = None
        self._frames = 0
        self._last_step, self._late_until = kernel.steps, kernel.late_until
        instruments = kernel.instruments
        if at.frames is not None:
            instruments.entered = (self._count, *instruments.entered)  # before it is recorded
            if at.seconds is None:
                instruments.stepped += (self._expect_frames,)

    def close(self) -> None:
        """Stop watching."""
        instruments = self._kernel.instruments
        instruments.entered = without(instruments.entered, self._count)
        instruments.stepped = without(instruments.stepped, self._expect_frames)
        if self._timer is not None:
            self._timer.cancel()

    def shortfall(self) -> str | None:
        """Return the note for a program that has ended by itself, if it was to present more."""
        if self._at.frames is None or self._frames == self._at.frames:
            return None
        asked = counted(self._at.frames, "frame")
        return f"The program ended by itself, when it had presented {self._frames:,} of {asked}."

    def deadlock(self) -> Hang | None:
        """Return the report, if some of its threads wait for each other while the rest go on."""
        census = self._kernel.census()
        timed = {timer.actor for timer in self._kernel.pending_timers()}  # as in a timed lock
        own = [actor for actor in self._actors() if actor not in timed]
        stuck = deadlocked(census, {})
        if find_cycle({node: why for node, why in stuck.items() if census.actors.get(node) in own}):
            return self._kernel.hang("the run got to its end with threads in a deadlock", None)
        return None

    def is_timer_wrong(self) -> bool:
        """Tell whether `correct_timer` must be called before time passes."""
        kernel = self._kernel
        if self._end is None or self.reached is not None:
            return False
        if (key := kernel.next_key()) is None or key >> 1 < self._end:
            return False
        return self._timer is None or all(each is self._timer for each in kernel.pending_timers())

    def correct_timer(self) -> None:
        """Set the timer, or take it back if the wait that it was to cut short has ended."""
        if self._end is None or not self.is_timer_wrong():
            return
        if self._timer is None:
            self._timer = self._kernel.call_at_tick(self._end, self._time_is_up, _ACTOR)
        else:
            self._timer.cancel()
            self._timer = None

    def _time_is_up(self) -> None:
        self._reach(format_seconds(self._at.seconds or 0))

    def _count(self, row: Row) -> None:
        if row[2] is PresentationState.QUEUED and self._kernel.tasks.current() in self._actors():
            if self._frames == self._at.frames:
                raise PastTheEnd
            self._frames, self._last_step = self._frames + 1, self._kernel.steps
            if self._frames == self._at.frames:
                self._reach(counted(self._frames, "frame"))

    def _reach(self, what: str) -> None:
        self.reached = self.reached or what
        self._stop()

    def _expect_frames(self) -> None:
        kernel = self._kernel
        # A poll for something that a search has made late takes many steps, and will end.
        if kernel.ticks <= kernel.late_until or self._late_until != kernel.late_until:
            self._last_step, self._late_until = kernel.steps, kernel.late_until
        if kernel.steps - self._last_step > (most := kernel.limits.polls // _SHARE_OF_POLLS):
            raise Stuck(
                Message(
                    "no-present",
                    "threads woke {wakes:,} times with no present, after {done:,} of {frames}. If "
                    "the program has no window, end it with {setting}",
                    wakes=most,
                    done=self._frames,
                    frames=counted(self._at.frames or 0, "frame"),
                    setting=setting("stop_after"),
                ),
                "polls",
            )
