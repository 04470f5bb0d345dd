"""The clock and the hot loop: run what is ready, then jump to the next timer."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable
from contextvars import Context, copy_context
from heapq import heappop, heappush
from math import floor, isnan
from typing import Any, Final

from gpasim.errors import InputError
from gpasim.kernel.choices import Choices, Strategy, Uniform
from gpasim.kernel.handles import Handle, Tie, live
from gpasim.kernel.limits import Limits
from gpasim.kernel.recancel import hold_repeaters
from gpasim.kernel.tasks import is_done, running_task, set_result
from gpasim.kernel.timers import Timers
from gpasim.kernel.units import TICKS_PER_SECOND, format_ticks, to_ticks

_NEVER: Final = 1 << 200
_AUDIT_EVERY: Final = 1024
_LOOK_EVERY: Final = 128
_END_SLEEP: Final = getattr(asyncio.futures, "_set_result_unless_cancelled", None)
"""The callback of `asyncio.sleep`, which most timers have. It needs no context and no frame."""


class Stuck(Exception):
    """The scheduler cannot or may not go on. The loop turns this into a `Hang`."""

    def __init__(self, headline: str, limit: str | None = None) -> None:
        self.headline = headline
        self.limit = limit


class Scheduler(Timers, asyncio.AbstractEventLoop):
    """The part of an event loop that keeps time and runs callbacks.

    Callbacks from `call_soon` run in the order of the calls, whatever the seed. Time passes only
    when none is left.
    """

    # A loop has too many attributes for Python's fast lookup, so the hot ones get slots.
    __slots__ = (
        "_closed",
        "_looks",
        "_next_audit",
        "_no_context",
        "_perturbed",
        "_ready",
        "_spins_left",
        "_stopping",
        "choices",
        "steps",
        "ticks",
    )

    def __init__(self, strategy: Strategy | None, limits: Limits) -> None:
        Timers.__init__(self)
        self.ticks = 0
        self.limits = limits
        self.choices = None if strategy is None else Choices(strategy, lambda: self.ticks)
        self.steps = 0
        """How often the clock has moved."""
        self.progress: Callable[[], int] = int
        """Gives a number that changes whenever the simulation gets somewhere."""
        self.lateness: Callable[[str], int] | None = None
        """Gives the ticks by which a fault makes a wake-up of the named host task late."""
        self.interrupt: BaseException | None = None
        """The first Ctrl-C or exit that hit a task."""
        self._perturbed = strategy is not None
        self._ready: deque[Handle] = deque()
        self._last_key = _NEVER if limits.time is None else 2 * to_ticks(limits.time, "time") + 1
        self._spun_at = self._spun = self._spins_left = self._looks = 0
        self._cancelling: list[object] = []
        self._least_time = 0.0
        self._stopping = False
        self._closed = False
        self._own_context = Context()
        self._no_context = Context()
        """That of timers which run none of the user's code, and so need not enter one."""
        self._restart_limits()

    def time(self) -> float:
        seconds = self.ticks / TICKS_PER_SECOND
        return seconds if seconds > self._least_time else self._least_time

    # The callback stays in one tuple with its arguments, because that is how Context.run takes it.
    def call_soon(self, *call: Any, context: Context | None = None) -> Handle:  # type: ignore[override]
        if self._closed:
            raise RuntimeError("Event loop is closed")
        handle = Handle()
        handle.call = call
        handle.context = copy_context() if context is None else context
        self._ready.append(handle)
        return handle

    def call_later(self, delay: float, *call: Any, context: Context | None = None) -> Handle:  # type: ignore[override]
        timer = Handle()
        timer.call = call
        if context is not None:
            timer.context = context
        else:
            timer.context = self._no_context if call[0] is _END_SLEEP else copy_context()
        if delay >= 1e-9 and delay < 1e40 and not self._closed:
            timer.key = key = (self.ticks + floor(delay * 1e9 + 0.5)) * 2
        else:
            return self._set_unusual(timer, delay)
        if self._perturbed:
            timer.actor = self.actor()
            if self.lateness is not None:
                timer.key = key = key + 2 * self.lateness(timer.actor)
        # `set_timer`, spelled out for speed.
        if len(self._keys) < self._room and self._timers.setdefault(key, timer) is timer:
            heappush(self._keys, key)
        else:
            self._file_with_care(timer)
        return timer

    def call_at(  # type: ignore[override]
        self,
        when: float,
        callback: Callable[..., object],
        *args: Any,
        context: Context | None = None,
    ) -> Handle:
        delay = when - self.ticks / TICKS_PER_SECOND
        if delay < 0.5e-9:
            delay = 0
        return self.call_later(delay, self._arrive, when, callback, args, context=context)

    def _arrive(self, when: float, callback: Callable[..., object], args: tuple[Any, ...]) -> None:
        # The nearest tick can lie just before `when`. Code that checks the time and sets its
        # timer again would then spin, so time() is made to read `when` at the least.
        self._least_time = max(self._least_time, when)
        callback(*args)

    def _set_unusual(self, timer: Handle, delay: float) -> Handle:
        if self._closed:
            raise RuntimeError("Event loop is closed")
        if isnan(delay):
            raise InputError("A delay or deadline is NaN. Give a number of seconds.")
        if 0 < delay < 1e-9:
            # Any wait at all takes a tick, or a loop that sleeps "the rest" would never get there.
            return self.call_later(1e-9, *timer.call, context=timer.context)
        if delay > 0:
            timer.key = _NEVER
        else:
            # As on a real loop, a timer that is already due goes after what is ready.
            timer.key = 2 * self.ticks
            self.call_soon(lambda: self._ready.append(timer))
        return timer

    def call_at_tick(
        self, ticks: int, callback: Callable[[], object], actor: str, *, last: bool = False
    ) -> Handle:
        """Set a timer that no fault makes late, for now if `ticks` has passed.

        With `last`, it runs only when all else at that instant has run. That is how a result
        that arrives exactly at its deadline is in time.
        """
        timer = self.new_timer(callback, actor)
        timer.context = self._own_context
        self.set_timer(timer, 2 * max(ticks, self.ticks) + last)
        return timer

    def new_timer(self, callback: Callable[[], object], actor: str) -> Handle:
        """Return a timer that is not set yet, for a callback that runs none of the user's code."""
        timer = Handle()
        timer.call = (callback,)
        timer.context = self._no_context
        timer.actor = actor
        return timer

    def wake_at_once(self, future: asyncio.Future[None]) -> None:
        """From a callback, run the task that waits for `future`, ahead of all that is ready.

        Waking that task must be the future's only callback.
        """
        future.set_result(None)
        handle = self._ready.pop()
        handle.context.run(*handle.call)

    def choices_for_faults(self) -> Choices:
        """Return the run's choices. A plain run gets some now, which decide only about faults."""
        if self.choices is None:
            self.choices = Choices(Uniform(0, faults_only=True), lambda: self.ticks)
            self._perturbed = True
        return self.choices

    def set_lateness(self, lateness: Callable[[str], int]) -> None:
        """Make host wake-ups late by `lateness`, on top of any lateness that is set already."""
        before = self.lateness
        self.lateness = lateness if before is None else lambda who: before(who) + lateness(who)
        self._perturbed = True

    def actor(self) -> str:
        """Return the name of the task that is running."""
        task = running_task(self)
        return "a callback" if task is None else task.get_name()

    def turn(self) -> tuple[int, int, int]:
        """Return something that is different in each turn of the loop."""
        return self.steps, self._looks, self._spins_left

    def _run(self) -> None:
        """Run until `stop` is called, or raise `Stuck`.

        A turn runs all that was ready when it began, or else the timers of the next deadline. A
        lone timer that needs no context is run on the spot, and what it wakes is the next turn.
        """
        keys, timers, ready, no_context = self._keys, self._timers, self._ready, self._no_context
        most_spins = min(self.limits.spins, _LOOK_EVERY)
        self._spun_at = -1
        self._looks += 1
        self._spins_left = most_spins - bool(ready)
        filed: Any
        while True:
            left = len(ready)
            while left:
                left -= 1
                handle = ready.popleft()
                if call := handle.call:
                    try:
                        if len(call) == 2:  # a future's callback, and quicker without a star
                            handle.context.run(call[0], call[1])
                        else:
                            handle.context.run(*call)
                    except BaseException as error:
                        self._raised(handle, error)
            if self._stopping:
                return
            if ready:
                if not self._spins_left:
                    self._look_at_spins(most_spins)
                self._spins_left -= 1
                continue
            if not keys:
                if self._turn_page():
                    continue
                raise Stuck("nothing can ever run again")
            key = heappop(keys)
            filed = timers.pop(key)
            call = filed.call
            if not call and not live(filed):
                continue
            self.steps = steps = self.steps + 1
            if steps > self._next_audit and (stuck := self._audit(key)):
                timers[key] = filed  # clean-up goes on from here
                heappush(keys, key)
                raise stuck
            self.ticks = key >> 1
            if not call or filed.context is not no_context:
                self._spins_left = most_spins
                ready += (filed,) if call else self._ordered(filed)
                continue
            self._spins_left = most_spins - 1
            if call[0] is _END_SLEEP:
                if not is_done(call[1]):
                    set_result(call[1], call[2])
                continue
            try:
                call[0]()
            except BaseException as error:
                self._raised(filed, error)
            if self._stopping:
                return

    def _raised(self, handle: Handle, error: BaseException) -> None:
        if isinstance(error, KeyboardInterrupt | SystemExit):
            self.interrupt = self.interrupt or error
            raise error
        self._callback_failed(handle, error)

    def _ordered(self, tie: Tie) -> list[Handle]:
        if self.choices is None:
            return tie
        return self.choices.ordered("timer order", live(tie), _actor_of)

    def _look_at_spins(self, turns: int) -> None:
        """Count more turns at one instant, and allow as many again before the next look."""
        if self._spun_at != self.steps:
            self._spun_at, self._spun, self._cancelling = self.steps, 0, []
        self._spun += turns
        if self._spun >= self.limits.spins:
            headline = f"{self.limits.spins:,} turns of the loop let no simulated time pass"
            raise Stuck(headline, "spins")
        self._cancelling = hold_repeaters(self, self._cancelling)
        self._looks += 1
        self._spins_left = turns

    def _callback_failed(self, handle: Handle, error: BaseException) -> None:
        raise NotImplementedError

    def _lift_time_limit(self) -> None:
        self._last_key = _NEVER

    def _restart_limits(self) -> None:
        self._first_step = self._idle_since = self.steps
        self._last_progress = self.progress()
        self._schedule_audit()

    def _schedule_audit(self) -> None:
        every = _AUDIT_EVERY if self._last_key == _NEVER else 0  # a time limit is exact
        self._next_audit = min(
            self.steps + min(every, self.limits.polls // 8),
            self._idle_since + self.limits.polls,
            self._first_step + self.limits.steps,
        )

    def _audit(self, key: int) -> Stuck | None:
        limits = self.limits
        if key > self._last_key:
            limit = format_ticks(self._last_key >> 1)
            return Stuck(f"the run would go on past {limit} of simulated time", "time")
        if self.steps - self._first_step > limits.steps:
            return Stuck(f"the clock moved {limits.steps:,} times and the run goes on", "steps")
        if (progress := self.progress()) != self._last_progress:
            self._last_progress = progress
            self._idle_since = self.steps
        elif self.steps - self._idle_since > limits.polls:
            return Stuck(
                f"tasks woke {limits.polls:,} times while nothing changed on a GPU, "
                "so one seems to poll for ever",
                "polls",
            )
        self._schedule_audit()
        return None


def _actor_of(timer: Handle) -> str:
    return getattr(timer, "actor", "a timer")
