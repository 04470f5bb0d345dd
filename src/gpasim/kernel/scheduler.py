"""The clock and the hot loop: run what is ready, then jump to the next timer."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from contextvars import Context, ContextVar
from heapq import heappop, heappush
from operator import attrgetter
from typing import Final

from gpasim.compat.anyio_ import cancelling_scope
from gpasim.compat.asyncio_ import END_SLEEP
from gpasim.compat.handles import Handle, TimerHandle
from gpasim.kernel.decisions import Decisions, Order, Strategy
from gpasim.kernel.instruments import Instruments
from gpasim.kernel.limits import Audit, Limits, Stuck
from gpasim.kernel.subjects import Actor
from gpasim.kernel.timers import Timers, live
from gpasim.kernel.units import TICKS_PER_SECOND

TIMER_ORDER: Final = Order("timer order", "the timer of {winner} fires before that of {passed}")

OWN_CODE: Final = ContextVar("in one of the simulation's own tasks or callbacks", default=False)

_ITERATIONS_BETWEEN_LOOKS: Final = 128
_STEPS_BETWEEN_ANNOUNCEMENTS: Final = 64
_MOST_WITHIN_TICK: Final = 0.25 / TICKS_PER_SECOND
_FOR_EVER: Final = "nothing can ever run again"
_ACTOR: Final = attrgetter("actor")
_CANCEL_SCOPE: Final = Actor("scope", "a cancel scope")
_POLL: Final = Actor("timer", "a poll")


class Scheduler(Timers):
    """Keeps time and runs callbacks.

    Callbacks that are ready run in their order, whatever the seed. Time passes only when none is
    left but polls. An *iteration* runs all that was ready when it began, and a *step* moves the
    clock.
    """

    # Too many attributes for Python's quick look-up without slots.
    __slots__ = (
        "_blocked",
        "_cancelling",
        "_check",
        "_close_looks",
        "_iterations_left",
        "_least_time",
        "_looks",
        "_most_iterations",
        "_next_pause",
        "_overdue",
        "_overdue_at_look",
        "_overdue_count",
        "_spun",
        "_spun_at",
        "_within_tick",
        "audit",
        "decisions",
        "instruments",
        "limits",
        "no_context",
        "own_context",
        "ready",
        "steps",
        "stopping",
        "ticks",
    )

    def __init__(self, strategy: Strategy | None, limits: Limits) -> None:
        super().__init__()
        self.ticks = self.steps = 0
        self.ready: deque[Handle] = deque()
        self.stopping = False
        self.limits = limits
        self.audit = Audit(limits)
        self.instruments = Instruments()
        self.decisions = Decisions(strategy, lambda: self.ticks, self.instruments)
        self.own_context = Context()
        """That of the simulation's own callbacks, which must not see the user's variables."""
        self.own_context.run(OWN_CODE.set, True)
        self.no_context = Context()
        """That of timers which run none of the user's code, and so need not enter one."""
        self._least_time = self._within_tick = 0.0
        self._overdue: list[tuple[float, int, TimerHandle]] = []
        self._overdue_count = self._overdue_at_look = 0
        self._next_pause = self._iterations_left = self._looks = self._spun_at = self._spun = 0
        self._cancelling: list[object] = []
        self._most_iterations = min(limits.spins, _ITERATIONS_BETWEEN_LOOKS)
        self._blocked = False
        self._close_looks = 0
        self._check: Callable[[], object] | None = None

    @property
    def is_blocked(self) -> bool:
        """Whether the loop's thread is blocked in a callback, so that the user's others wait."""
        return self._blocked

    def check_between_callbacks(self, check: Callable[[], object] | None) -> None:
        """Call `check` before each callback and each step, or with None, no longer."""
        self._check, self._next_pause = check, 0

    def time(self) -> float:
        """Return the time in seconds. It can be ahead of `ticks`, by less than one."""
        seconds = self.ticks / TICKS_PER_SECOND
        return seconds if seconds > self._least_time else self._least_time

    def arrive_at(self, when: float) -> None:
        """Have `time()` read `when` at the least, though the nearest tick may lie just before."""
        self._least_time = max(self._least_time, when)

    def iteration(self) -> tuple[int, int, int]:
        """Return something that is different in each iteration of the loop."""
        return self.steps, self._looks, self._iterations_left

    def call_at_tick(
        self, ticks: int, callback: Callable[[], object], actor: Actor, *, last: bool = False
    ) -> TimerHandle:
        """Set a timer that no fault makes late, for now if `ticks` has passed.

        With `last`, it runs only when all else at that instant has run. That is how a result
        that arrives exactly at its deadline is in time.
        """
        if ticks < self.ticks:
            ticks = self.ticks
        timer = TimerHandle(callback, (), self.own_context, ticks / TICKS_PER_SECOND, actor)
        self.set_timer(timer, 2 * ticks + last)
        return timer

    def new_timer(self, callback: Callable[[], object], actor: Actor) -> TimerHandle:
        """Return a timer to set again and again, for a callback that runs no code of the user's."""
        return TimerHandle(callback, (), self.no_context, math.nan, actor)

    def skip_to(self, ticks: int) -> bool:
        """Step to a later time from inside a task, if nothing else would happen until then.

        The run is the same as if the task had slept on a timer. False: it has to.
        """
        is_next = not self._keys or self._keys[0] > 2 * ticks
        if not is_next or self.ready or self.stopping or self._blocked:
            return False
        if self.steps >= self._next_pause or self.instruments.running:
            return False
        self.steps += 1
        self.ticks, self._iterations_left = ticks, self._most_iterations - 1
        return True

    def set_overdue(self, timer: TimerHandle, delay: float) -> None:
        """Set a timer that is due already. It goes after what is ready, earliest deadline first."""
        self._overdue_count += 1
        early = round(delay * TICKS_PER_SECOND, 0)
        heappush(self._overdue, (early, self._overdue_count, timer))
        self.ready.append(Handle(self._release_overdue, (), self.own_context))

    def _release_overdue(self) -> None:
        self.ready.append(heappop(self._overdue)[2])

    def due_handles(self) -> list[Handle]:
        """Return all that would run with no time passing."""
        return [*self.ready, *(timer for _, _, timer in self._overdue)]

    def clear(self) -> None:
        """Drop all callbacks and timers."""
        self.ready.clear()
        self._overdue.clear()
        self._drop_timers()

    def _run(self) -> None:
        """Run until `stopping` is set, or raise `Stuck`."""
        ready, instruments, most_iterations = self.ready, self.instruments, self._most_iterations
        self.audit.restart(self.steps)
        self._next_pause, self._spun_at = self.steps, -1
        self._looks += 1
        self._iterations_left = most_iterations - bool(ready)
        while True:
            left = len(ready)
            while left and ready:  # a callback can block, and some of the others run meanwhile
                left -= 1
                if self._check is not None:
                    self._check()
                handle = ready.popleft()
                if (callback := handle.callback) is not None:
                    for running in instruments.running:
                        running(handle)
                    try:
                        handle.context.run(callback, *handle.args)
                    except BaseException as error:
                        self._callback_failed(handle, error)
            if self.stopping:
                return
            if ready:
                if not self._iterations_left:
                    self._look(most_iterations)
                self._iterations_left -= 1
            else:
                self._step()
                self._iterations_left = most_iterations

    def run_own_code_until(self, done: Callable[[], bool]) -> None:
        """From inside a callback that blocks, run the simulation's own, or raise `Stuck`.

        The user's are held back. As on a real loop, timers that fell due then go after the rest.
        """
        ready, earlier = self.ready, len(self.ready)
        held: list[Handle] = []
        due: list[Handle] = []
        was_blocked, self._blocked = self._blocked, True
        try:
            while not done():
                if not ready:
                    self._step()
                    continue
                handle, earlier = ready.popleft(), earlier - 1
                if (callback := handle.callback) is None:
                    continue
                is_bare = handle.context is self.no_context and callback is not END_SLEEP
                if is_bare or OWN_CODE in handle.context:
                    for running in self.instruments.running:
                        running(handle)
                    try:
                        (self.own_context if is_bare else handle.context).run(
                            callback, *handle.args
                        )
                    except BaseException as error:
                        self._callback_failed(handle, error)
                else:
                    (due if earlier < 0 and isinstance(handle, TimerHandle) else held).append(
                        handle
                    )
        finally:
            self._blocked = was_blocked
            ready.extendleft(reversed(held))
            ready += due

    def move_on(self, ticks: int) -> bool:
        """Step by `ticks` though callbacks are ready, or to an earlier timer. True: to a timer."""
        key, due = self.next_key(), self.ticks + ticks
        if is_idle := key is None or key >> 1 > due:
            self.call_at_tick(due, int, _POLL)
        self._step()
        if is_idle:
            self.ready.pop()
        return not is_idle

    def _step(self) -> None:
        """Move the clock to the next timers, and make them ready."""
        if not self._keys:
            raise Stuck(_FOR_EVER)
        key = heappop(self._keys)
        if timers := live(self._timers.pop(key)):
            self.steps += 1
            if self.steps > self._next_pause:
                self._pause(key, timers)
            self.ticks = key >> 1
            if len(timers) > 1:
                timers = self.decisions.order(TIMER_ORDER, timers, _ACTOR)
            self.ready += timers

    def _callback_failed(self, handle: Handle, error: BaseException) -> None:
        raise NotImplementedError

    def _follow_polls(self, iterations: int) -> bool:
        raise NotImplementedError

    def _pause(self, key: int, timers: list[TimerHandle]) -> None:
        """Before a step to the timers of `key`, check the limits and tell those who listen."""
        try:
            if self._check is not None and not self.stopping:
                self._check()
                if self.stopping:  # the run has failed already, and only the step is called off
                    raise Stuck("a check has failed")
            if self.steps > self.audit.due:
                self.audit.check(self.steps, key >> 1)
            if not self.steps % _STEPS_BETWEEN_ANNOUNCEMENTS:
                for stepped in self.instruments.stepped:
                    stepped()
        except Stuck:
            self._timers[key] = timers  # cleaning up goes on from here
            heappush(self._keys, key)
            raise
        before_next = self.steps | (_STEPS_BETWEEN_ANNOUNCEMENTS - 1)
        self._next_pause = 0 if self._check else min(self.audit.due, before_next)

    def _look(self, most_iterations: int) -> None:
        """See to a loop that does not rest. While it only polls, do so after every iteration."""
        if is_close := self._close_looks > 0:
            self._close_looks -= 1
        else:
            self._look_at_spin(most_iterations)
        if self._follow_polls(1 if is_close else most_iterations):
            self._close_looks = most_iterations
        self._looks += 1
        self._iterations_left = 1 if self._close_looks else most_iterations

    def _look_at_spin(self, iterations: int) -> None:
        """Count more iterations at one instant, and free those that only a real clock would end."""
        if self._spun_at != self.steps:
            self._spun_at, self._spun, self._cancelling = self.steps, 0, []
            self._within_tick = 0.0
        self._spun += iterations
        if self._spun >= self.limits.spins:
            headline = f"{self.limits.spins:,} iterations of the loop let no simulated time pass"
            raise Stuck(headline, "spins")
        rearming = (
            self._overdue_count - self._overdue_at_look >= iterations // 4
            and self._spun > iterations
        )
        if rearming or self._spun > self.limits.spins // 8:
            self._advance_within_tick()
        self._hold_repeated_cancellations()
        for stepped in self.instruments.stepped:
            stepped()
        self._overdue_at_look = self._overdue_count

    def creep_fully(self) -> None:
        """Have `time()` read as far into the present tick as it ever does."""
        self.arrive_at(self.ticks / TICKS_PER_SECOND + _MOST_WITHIN_TICK)
        self._within_tick = _MOST_WITHIN_TICK

    def _advance_within_tick(self) -> None:
        # Code that finds a float a hair short, and tries again at once, counts on a real clock
        # having moved by then. So the time creeps on inside its tick, by twice as much each time.
        now = self.time()
        lead = max(self._within_tick, math.ulp(max(now, 1e-6)))
        if self._within_tick + lead <= _MOST_WITHIN_TICK:
            self._within_tick += lead
            self.arrive_at(now + lead)

    def _hold_repeated_cancellations(self) -> None:
        """Put off until the next timer each anyio scope that was cancelling at the last look too.

        Such a scope cancels its tasks again on every iteration. Some asyncio code shrugs that off
        and waits on: a task group for its children, a condition for its lock. On a real loop the
        two spin until the wait ends. Here time would stand still, so the wait never would.
        """
        earlier, self._cancelling = self._cancelling, []
        for handle in list(self.ready):
            if (scope := cancelling_scope(handle.callback)) is not None:
                self._cancelling.append(scope)
                if scope in earlier:
                    self.ready.remove(handle)
                    self._hold(handle)

    def _hold(self, handle: Handle) -> None:
        def release() -> None:
            self.ready.append(handle)

        def find_next_timer() -> None:
            if (key := self.next_key()) is not None:
                self.call_at_tick(key >> 1, release, _CANCEL_SCOPE, last=True)

        self.call_at_tick(self.ticks, find_next_timer, _CANCEL_SCOPE, last=True)
