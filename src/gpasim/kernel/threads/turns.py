"""Decides which thread of a simulation runs, and blocks and wakes them."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable, Hashable
from functools import partial
from itertools import islice
from types import FrameType
from typing import Final

from gpasim.compat.asyncio_ import Task, running_task, task_set_aside
from gpasim.compat.handles import Handle, TimerHandle
from gpasim.errors import UsageError
from gpasim.kernel.decisions import Order, Strike
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.limits import Stuck
from gpasim.kernel.scheduler import OWN_CODE
from gpasim.kernel.source import traceback_to
from gpasim.kernel.subjects import Actor, Mark, Subject
from gpasim.kernel.threads.callers import is_called_back, users_site
from gpasim.kernel.threads.thread import SimThread
from gpasim.kernel.waits import Wait

LOSES_TURN: Final = Strike("lost turn", among_threads=True)
LOSES_TURN_AFTER_CALL: Final = Strike("lost turn after a call", among_threads=True)
"""At a call that needs no simulation. Stored runs count their decisions by kind, and lack these."""
NEXT_THREAD: Final = Order(
    "next thread", "thread {winner} runs before {passed}", among_threads=True, once=True
)

_LOOP: Final = Actor("thread", "event loop")
_CLOCK: Final = Subject("clock", "sleep")
_SWITCHES_BETWEEN_LOOKS: Final = 128
_MOST_RIVALS: Final = 40
"""A decision lists its contenders, so in a crowd it is among those that have waited longest."""


class LockIsHeld(UsageError):
    """A condition that is being checked needs a lock. What that guards may be half changed."""


class Turns:
    """Passes the turn among the threads of one simulation.

    Only the loop's thread moves the clock, and only when no thread can run. While it is blocked
    itself, it runs the simulation's own callbacks and holds back the user's.
    """

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.main = self.current = SimThread(_LOOP)
        self.runnable: list[SimThread] = []
        """Those that wait only for the turn, in the order of the plain schedule."""
        self.ending = False
        """Once set, a thread gets `ThreadExit` in place of its next turn."""
        self.blocked_task: Task | None = None
        """The task in which the loop's thread is blocked."""
        self._lines: dict[Hashable, dict[SimThread, Callable[[], None]]] = {}
        """For each thing that threads wait on, how to wake each, oldest first."""
        self._offered = self._checking = False
        self._switched_at = self._switches = 0

    # Losing the turn

    def may_lose_turn(
        self, users: FrameType | None = None, *, when: str = "", after_call: bool = False
    ) -> None:
        """Let a decision take the turn from the current thread. `users` is where it stands."""
        me, kernel = self.current, self.kernel
        if self.ending and me is not self.main and not me.exits:
            me.exit()
        if kernel.decisions.strategy is None or self.ending:
            return
        can_be_late = bool(kernel.lateness) and me is not self.main and me.hold_ups.are_left
        if not can_be_late and not self._has_rivals():
            return
        if OWN_CODE.get() or (users is not None and is_called_back(users)):
            return
        actor = kernel.tasks.current()
        if after_call and not kernel.decisions.strikes(LOSES_TURN_AFTER_CALL, actor, 0.5):
            return
        # As it may be late only once for each wake-up, no thread is slower than `timing` says.
        late = self._own_lateness(kernel.ticks) if can_be_late else 0
        if late or (
            self._has_rivals() and (after_call or kernel.decisions.strikes(LOSES_TURN, actor, 0.5))
        ):
            subject = me.actor if actor.kind == "callback" else actor
            text = f"loses its turn {when}".rstrip()
            mark = Mark("turn", text, users_site(sys._getframe()))
            self._without_blocking(partial(kernel.note, subject, mark))
            if late:
                self.sleep(late, "is late", punctual=True)
            else:
                self.yield_turn()

    def yield_turn(self) -> None:
        """Go to the back of the line."""
        if self._has_rivals() and not OWN_CODE.get() and not self._checking:
            self.announce_settled()
            following = self._choose()
            self.runnable.append(self.current)
            self._switch_to(following)

    def run_at_once(self, thread: SimThread) -> None:
        """Hand the turn to a thread that is new or has a new job, unless a decision holds it up."""
        kernel = self.kernel
        if late := self._how_late(thread, thread.actor, kernel.ticks):
            kernel.call_at_tick(
                kernel.ticks + late, partial(self.make_runnable, thread), thread.actor
            )
        elif OWN_CODE.get() or self.ending:
            self.make_runnable(thread)
        elif kernel.decisions.strikes(LOSES_TURN, thread.actor, 0.5):
            kernel.note(thread.actor, Mark("turn", "does not start at once"))
            self.make_runnable(thread)
        else:
            self.announce_settled()
            self.runnable.insert(0, self.current)
            self._switch_to(thread)
            return
        if not OWN_CODE.get():
            self.announce_resumed()  # as it would have been after the switch

    def announce_settled(self) -> None:
        """Let the listeners see what the current thread has done, before it gives up the turn."""
        for settled in self.kernel.instruments.settled:
            self._without_blocking(settled)

    def announce_resumed(self) -> None:
        """Tell the listeners that the current thread goes on."""
        for resumed in self.kernel.instruments.resumed:
            resumed()

    def _without_blocking(self, check: Callable[[], object]) -> None:
        """Make a check during which the turn stays where it is."""
        before, self._checking = self._checking, True
        try:
            check()
        finally:
            self._checking = before

    # Blocking

    def sleep(self, ticks: int, text: str = "sleeps", *, punctual: bool = False) -> None:
        """Block the current thread for a time, or unless `punctual`, for longer under a fault."""
        due = self.kernel.ticks + ticks
        late = 0 if punctual else self._own_lateness(due)
        self._block(_CLOCK, lambda: Reason(text), None, due + late)

    def maybe_late(self) -> None:
        """Hold the current thread up for as long as a fault makes a wake-up late now."""
        if late := self._own_lateness(self.kernel.ticks):
            self.sleep(late, "is late", punctual=True)

    def wait_on(
        self, key: Hashable, subject: Subject, why: Callable[[], Reason], ticks: int | None = None
    ) -> bool:
        """Block the current thread until `wake(key)`, or return False after `ticks`."""
        deadline = None
        if ticks is not None:
            deadline = self.kernel.ticks + ticks
            deadline += self._own_lateness(deadline)
        return self._block(subject, why, key, deadline)

    def wake(self, key: Hashable, most: int | None = None) -> None:
        """Let all that wait on `key` go on, or the `most` that have waited longest."""
        line = self._lines.get(key, {})
        woken = [line.pop(thread) for thread in list(islice(line, most))]
        if not line:
            self._lines.pop(key, None)
        for wake in woken:
            wake()

    def rest(self) -> None:
        """Give up the turn until something hands it back, such as `run_at_once`."""
        self._switch_to(self._choose())

    def settle(self) -> None:
        """Before the loop stops, let the threads that can run do so until they wait."""
        while self.runnable and self.kernel.failure is None:
            self.rest()

    def _block(
        self, subject: Subject, why: Callable[[], Reason], key: Hashable, deadline: int | None
    ) -> bool:
        me, kernel = self.current, self.kernel
        if self._checking or OWN_CODE.get():
            kind = LockIsHeld if subject.kind == "lock" else UsageError
            raise kind(f"A condition that gpasim checks cannot block. This one {why().text}.")
        if self.ending and me is not self.main and (subject.kind != "lock" or not me.exits):
            me.exit()  # only a wait for a lock can be part of cleaning up
        self.announce_settled()
        actor, over = kernel.tasks.current(), kernel.create_future()
        wait = me.wait = Wait(actor, over.done, why, over, kernel.ticks, deadline, 0)
        timers: list[TimerHandle] = []

        def end() -> None:
            if not over.done():
                over.set_result(None)
                self.make_runnable(me)

        def wake() -> None:
            wait.ended_by = kernel.tasks.current()
            for timer in timers:
                timer.cancel()
            if late := self._how_late(me, actor, kernel.ticks):
                timers.append(kernel.call_at_tick(kernel.ticks + late, end, actor))
            else:
                end()

        if key is not None:
            self._lines.setdefault(key, {})[me] = wake
            if deadline is not None:
                timers.append(kernel.set_deadline(deadline, end, actor, subject.kind, last=True))
        elif deadline is not None:
            timers.append(kernel.call_at_tick(deadline, end, actor))
        for began in kernel.instruments.wait_began:
            began(wait)
        try:
            if me is self.main:
                self._block_loop(wait)
            else:
                self.rest()
        finally:
            me.wait = None
            me.waits += kernel.ticks > wait.since
            for timer in timers:
                timer.cancel()
            if (line := self._lines.get(key, {})).pop(me, None) and not line:
                del self._lines[key]
            for ended in kernel.instruments.wait_ended:
                ended((actor, subject, wait.since, deadline, kernel.ticks, wait.ended_by))
        return wait.ended_by is not None

    def _block_loop(self, wait: Wait) -> None:
        kernel, main = self.kernel, self.main
        main.frame, self.blocked_task = sys._getframe(), running_task(kernel.loop)

        def goes_on() -> bool:
            return kernel.failure is not None or (wait.ready() and main not in self.runnable)

        try:
            with task_set_aside(kernel.loop):
                kernel.run_own_code_until(goes_on)
        except Stuck as stuck:
            kernel.fail(kernel.hang(stuck.headline, stuck.limit))
        finally:
            main.frame = self.blocked_task = None
            if main in self.runnable:
                self.runnable.remove(main)
        if (failure := kernel.failure) is not None:
            failure.__traceback__ = failure.__traceback__ or traceback_to(sys._getframe())
            raise asyncio.CancelledError  # as every task gets when the run has failed
        self.announce_resumed()

    def _how_late(self, thread: SimThread, actor: Actor, due: int) -> int:
        thread.hold_ups.start_anew()
        return 0 if self.ending else thread.hold_ups.draw(self.kernel, actor, due)

    def _own_lateness(self, due: int) -> int:
        return self._how_late(self.current, self.kernel.tasks.current(), due)

    # Passing the turn on

    def make_runnable(self, thread: SimThread) -> None:
        """Put `thread` at the back of the line."""
        if thread not in self.runnable:
            self.runnable.append(thread)
        if self.current is self.main:
            self._offer_soon()

    def _offer_soon(self) -> None:
        """Have the loop stop for the other threads before it moves the clock."""
        if self.runnable and not self._offered:
            self._offered = True
            self.kernel.ready.append(Handle(self._offer, (), self.kernel.own_context))

    def _offer(self) -> None:
        self._offered = False
        self.rest()

    def _loop_has_callbacks(self) -> bool:
        main = self.main
        return bool(self.kernel.ready) and main.wait is None and main not in self.runnable

    def _has_rivals(self) -> bool:
        return bool(self.runnable) or (self.current is not self.main and self._loop_has_callbacks())

    def _choose(self) -> SimThread:
        """Take out who goes next. If nobody can, that is the loop's thread, to move the clock."""
        kernel, rivals = self.kernel, self.runnable
        in_users_code = self.current is self.main and not OWN_CODE.get()
        if self._loop_has_callbacks() and not in_users_code and not self.ending:
            rivals.append(self.main)
        if not rivals or (kernel.failure is not None and not self.ending):
            chosen = self.main
        elif len(rivals) == 1 or self.ending:
            chosen = rivals[0]
        else:
            actors = [each.actor for each in rivals[:_MOST_RIVALS]]
            chosen = rivals[kernel.decisions.first(NEXT_THREAD, actors)]
        if chosen in self.runnable:
            self.runnable.remove(chosen)
        return chosen

    def _switch_to(self, following: SimThread) -> None:
        me = self.current
        if following is not me:
            before, me.frame = me.frame, sys._getframe()
            try:
                self.hand_over(following)
                self.await_turn(me)
            finally:
                me.frame = before
            if not OWN_CODE.get():
                self.announce_resumed()
        if me is self.main:
            self._offer_soon()
        elif self.ending:
            me.exit()

    def hand_over(self, following: SimThread | None = None) -> None:
        """Wake `following`, or whoever goes next. The caller may touch nothing afterwards."""
        self._count_switch()
        self.take_over(following := following or self._choose())
        following.unpark()

    def take_over(self, thread: SimThread) -> None:
        """Record that `thread` has the turn."""
        self.current, self.kernel.thread = thread, thread.ident
        self.kernel.tasks.thread = None if thread is self.main else thread.actor

    def _count_switch(self) -> None:
        """Hold threads that wake each other for ever to the limits, which the loop cannot."""
        kernel = self.kernel
        kernel.switches += 1
        if self._switched_at != kernel.ticks:
            self._switched_at, self._switches = kernel.ticks, 0
        self._switches += 1
        if not self._switches % kernel.limits.spins:
            headline = f"{self._switches:,} switches between threads let no simulated time pass"
            kernel.fail(kernel.hang(headline, "spins"))
        if not self._switches % _SWITCHES_BETWEEN_LOOKS:
            for stepped in kernel.instruments.stepped:
                stepped()

    def await_turn(self, me: SimThread) -> None:
        """Really wait until `me` is handed the turn."""
        raise NotImplementedError
