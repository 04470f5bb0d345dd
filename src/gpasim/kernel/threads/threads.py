"""The life of a simulation's threads: how they start, are joined, and end with their run."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent import futures
from functools import partial
from types import FrameType
from typing import Final

from gpasim._components import HasComponents
from gpasim.compat.asyncio_ import Task, awaited_future
from gpasim.compat.patches import Patch
from gpasim.compat.threading_ import raise_in, start_as_daemon
from gpasim.kernel.hangs.reasons import Blocker, Reason
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.stopwatch import RESOLUTION, Stopwatch, within_seconds
from gpasim.kernel.subjects import Actor
from gpasim.kernel.tasks import TaskState
from gpasim.kernel.threads.callers import users_site
from gpasim.kernel.threads.thread import OWN_THREAD, SimThread, ThreadExit, here, running_in
from gpasim.kernel.threads.turns import Turns
from gpasim.kernel.units import format_ticks

_NAP: Final = 0.1
"""Real seconds. An exception that another thread raises in this one arrives only between naps."""
_NAPS_BEFORE_WARNING: Final = 40
_REAL_PATIENCE: Final = 1.0
"""Seconds on a `Stopwatch` that a thread is given to go, once it has been told to or has ended."""

_LOG: Final = logging.getLogger("gpasim")


class Threads(Turns, HasComponents):
    """The threads of one simulation."""

    def __init__(self, kernel: Kernel) -> None:
        HasComponents.__init__(self)
        super().__init__(kernel)
        self.alive: dict[threading.Thread, SimThread] = {}
        """All but the loop's, oldest first."""
        self.jobs: dict[object, Callable[[], Reason]] = {}
        """What a wait is for, by the future that stands for a job, or the task that awaits one."""
        self.ended: tuple[Callable[[SimThread], None], ...] = ()
        """A thread that ends calls these listeners itself, while it still has the turn."""
        self.counts: defaultdict[str, int] = defaultdict(int)
        """How many things have had each name."""
        self.started: tuple[Callable[[], None], ...] = ()
        """Whoever starts a thread calls these listeners, before that thread runs."""
        self.needed: list[Patch] = []
        """The patches that it needs, beyond those of every run."""
        self.put_in: Callable[[list[Patch]], object] = len
        self._at_next_start: Callable[[], object] = int
        self._leaving: threading.Thread | None = None
        self._excepthook = threading.excepthook
        kernel.reporters.append(self._unfinished)
        kernel.threads = lambda: [self.main, *self.alive.values()]
        kernel.block = lambda ticks: self.sleep(ticks, "spins", punctual=True)
        kernel.explain, kernel.end_threads = self._explain, self.end

    def once_there_are_any(self, act: Callable[[], object]) -> None:
        """Call `act` now if there is a thread besides the loop's, or else when one is started."""
        self._at_next_start = int if self.alive else act
        if self.alive:
            act()

    def need(self, patches: list[Patch]) -> None:
        """Have `patches` in place from now on, whenever the simulation runs."""
        self.needed = list(dict.fromkeys([*self.needed, *patches]))
        self.put_in(patches)

    # Starting and joining

    def start(self, real: threading.Thread, name: str | None = None) -> SimThread:
        """Start a thread as an actor. It does nothing until it is given to `run_at_once`."""
        body, name = real.run, name or real.name
        origin = self.kernel.tasks.origin_of_child("thread")

        def run() -> None:
            me.park()
            del vars(real)["run"]
            self._live(me, body)

        me = SimThread(Actor("thread", name, origin=origin), real)
        vars(real)["run"] = run
        try:
            with running_in(None):
                start_as_daemon(real)
        except BaseException:
            vars(real).pop("run", None)
            raise
        me.ident = real.ident or 0
        self.counts[name] += 1
        if self.counts[name] > 1:
            me.actor.name = f"{name}#{self.counts[name]}"
        self.alive[real] = me
        first, self._at_next_start = self._at_next_start, int
        first()
        for started in self.started:
            started()
        self.kernel.note(me.actor, TaskState.RUNNING)
        return me

    def join(self, thread: SimThread, ticks: int | None) -> None:
        """Block until `thread` has ended, or for `ticks`."""
        if thread.real in self.alive:
            self.wait_on(thread, thread.actor, lambda: Reason(f"joins {thread}", [thread]), ticks)

    def _live(self, me: SimThread, body: Callable[[], None]) -> None:
        assert me.real is not None
        self._let_last_go()
        here.threads, me.variables, state = self, vars(here), TaskState.DONE
        try:
            if self.ending:
                me.exit()
            self.announce_resumed()
            body()
            if here.threads is self:
                self.may_lose_turn(when="as it ends")
        except SystemExit:
            pass
        except BaseException as error:
            state = TaskState.CANCELLED if self.is_from_ending(error) else self._raised(me, error)
        if self.alive.pop(me.real, None) is None:
            return  # the run has given up on it
        try:
            for ended in self.ended:
                ended(me)
            self.kernel.note(me.actor, state)
            self.wake(me)
        finally:
            here.threads, self._leaving = None, me.real
            self.hand_over()

    def _raised(self, me: SimThread, error: BaseException) -> TaskState:
        if threading.excepthook is not self._excepthook:  # the scenario has set one of its own
            report = type(error), error, error.__traceback__, me.real
            threading.excepthook(threading.ExceptHookArgs(report))
        else:
            error.add_note(f"Raised in {me} at {format_ticks(self.kernel.ticks)}.")
            self.kernel.fail(error)
        return TaskState.FAILED

    # Waiting for the turn

    def await_turn(self, me: SimThread) -> None:
        with running_in(None):
            if me is self.main:
                self._await_turn_of_loop()
            else:
                me.park()
        self._let_last_go()

    def _await_turn_of_loop(self) -> None:
        naps, switches = 0, self.kernel.switches
        try:
            while not self.main.park(_NAP):
                naps = naps + 1 if switches == self.kernel.switches else 0
                switches = self.kernel.switches
                if naps == _NAPS_BEFORE_WARNING:
                    self._warn_of(self.current)
        except BaseException:  # such as Ctrl-C, which only this thread gets
            self._take_turn_back()
            self.end()
            raise

    def _let_last_go(self) -> None:
        """Wait until the thread that ended last has really gone, so that nothing runs beside us."""
        if (leaving := self._leaving) is not None:
            self._leaving = None
            with running_in(None):
                within_seconds(_REAL_PATIENCE, partial(_has_ended, leaving))

    def _warn_of(self, thread: SimThread) -> None:
        frame: FrameType | None = sys._current_frames().get(thread.ident)
        site = users_site(frame)
        _LOG.warning(
            "gpasim: %s has kept the turn for %.0f s, and nothing else runs until it waits in "
            "something that is simulated.%s",
            thread,
            _NAP * _NAPS_BEFORE_WARNING,
            "" if site is None else f" It is at {site.quoted()}",
        )

    # Ending

    def is_from_ending(self, error: BaseException) -> bool:
        """Tell whether a thread has raised `error` only because its run is being ended."""
        if here.threads is not self:  # the run has given up on it
            return True
        return self.ending or (self.kernel.is_closing and isinstance(error, futures.CancelledError))

    def end(self) -> None:
        """Have every thread clean up and go, oldest first. Only the loop's thread may call this."""
        while self.alive:
            with self.at_hand():
                self.ending = True
                self.runnable[:] = self.alive.values()
                self.hand_over()
                self.await_turn(self.main)
        self.ending = False

    @contextlib.contextmanager
    def at_hand(self) -> Iterator[None]:
        """Let the caller start, wake and wait for threads, even while the loop is not running."""
        if self.kernel.thread is not None:
            yield
            return
        try:
            with self.kernel.surroundings():
                self.take_over(self.main)
                yield
        except asyncio.CancelledError:  # which a wait that can never end raises
            if (failure := self.kernel.failure) is None:
                raise
            self.kernel.failure, self.kernel.stopping = None, False
            raise failure from None
        finally:
            self.kernel.thread = None

    def _take_turn_back(self) -> None:
        """Get the turn from a thread that may never give it up."""
        self.ending = True
        if self._gets_turn_within(_NAP) or (holder := self.current) is self.main:
            return
        raise_in(holder.ident, ThreadExit)
        if not self._gets_turn_within(_REAL_PATIENCE) and self.current is not self.main:
            self._give_up_on(self.current)

    def _gets_turn_within(self, seconds: float) -> bool:
        """Wait for it through any further interruption, which could only ask for the same."""
        stopwatch = Stopwatch()
        while stopwatch.seconds < seconds:
            with contextlib.suppress(BaseException):
                self.kernel.switches += 1  # the run is not stuck, but being ended
                if self.main.park(RESOLUTION):
                    return True
                stopwatch.read()
        return False

    def _give_up_on(self, stuck: SimThread) -> None:
        """Leave a thread in its real blocking call. If that ever returns, it gets the exception."""
        assert stuck.real is not None
        stuck.variables["threads"] = None
        stuck.real.name = f"{OWN_THREAD}left {stuck.real.name}"
        stuck.exits += 1
        self.alive.pop(stuck.real, None)
        self.take_over(self.main)
        for ended in self.ended:
            ended(stuck)

    # Hang reports

    def _unfinished(self) -> list[Blocker]:
        in_callback = self.main.wait is not None and self.blocked_task is None
        return [*[self.main] * in_callback, *self.alive.values()]

    def _explain(self, task: Task) -> Reason | None:
        if task is self.blocked_task and (reason := self.main.waiting_for()) is not None:
            return reason._replace(text=f"blocks the loop while it {reason.text}")
        why = self.jobs.get(awaited_future(task)) or self.jobs.get(task)
        return None if why is None else why()


def _has_ended(thread: threading.Thread, timeout: float) -> bool:
    thread.join(timeout)
    return not thread.is_alive()


def current_threads() -> Threads | None:
    """Return the threads of the simulation that the caller is running in, if it is in one."""
    threads: Threads | None = here.threads
    return threads
