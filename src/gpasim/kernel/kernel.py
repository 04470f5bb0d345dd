"""The inside of a `SimLoop`: its clock, its tasks and its waits, and how a run of it ends."""

from __future__ import annotations

import asyncio
import sys
import threading
import weakref
from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import Enum
from functools import partial
from typing import Any, Final, TypeVar

from gpasim.compat.asyncio_ import Task, as_running, running_loop
from gpasim.compat.handles import Handle, TimerHandle
from gpasim.kernel.deadlines import LAST_RESORT, Deadlines
from gpasim.kernel.decisions import Strategy
from gpasim.kernel.hangs.activity import Activity
from gpasim.kernel.hangs.census import Census
from gpasim.kernel.hangs.reasons import Blocker, Node, Reason, Thread
from gpasim.kernel.hangs.report import Hang, Waiter, hang_of, longest_waits, ready_callbacks
from gpasim.kernel.limits import Limits, Stuck
from gpasim.kernel.polling import Polling
from gpasim.kernel.scheduler import Scheduler
from gpasim.kernel.source import Site, caller_site, traceback_of
from gpasim.kernel.strategies import Uniform
from gpasim.kernel.subjects import Actor, Mark, Subject
from gpasim.kernel.tasks import Tasks
from gpasim.kernel.units import format_ticks
from gpasim.kernel.waits import Wait

T = TypeVar("T")

_FREE_POLLS: Final = 10_000


class Kernel(Scheduler):
    """Runs one simulation. It knows nothing of GPUs."""

    __slots__ = (
        "_generators",
        "_main",
        "_polled_at",
        "_polling",
        "_polls",
        "activity",
        "before_close",
        "block",
        "create_future",
        "deadlines",
        "default_lateness",
        "end_threads",
        "explain",
        "failure",
        "has_failed",
        "held_work",
        "interrupt",
        "is_closing",
        "late_until",
        "lateness",
        "loop",
        "reading",
        "reporters",
        "surroundings",
        "switches",
        "tasks",
        "thread",
        "threads",
        "verdict",
        "waits",
        "world",
    )

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        strategy: Strategy | None,
        limits: Limits,
    ) -> None:
        super().__init__(strategy, limits)
        self.loop = loop
        self.create_future: Callable[[], asyncio.Future[Any]] = partial(asyncio.Future, loop=loop)
        self.tasks = Tasks(loop, self, self.note)
        self.waits: dict[asyncio.Future[None], tuple[Any, Wait]] = {}
        """For each future that a task sleeps on, the `Waitable` and the wait."""
        self.lateness: list[Callable[[Actor, int], int]] = []
        """Each gives the ticks by which a fault makes a wake-up on the host, due then, late."""
        self.default_lateness: Callable[[Actor, int], int] | None = None
        """The one of those that is a search's default."""
        self.late_until = 0
        """When the last event comes that a search has made late by default."""
        self.deadlines = Deadlines(self)
        self.reporters: list[Callable[[], Iterable[Blocker]]] = []
        """Each gives unfinished things that a hang report should show."""
        self.held_work: list[Callable[[], Mapping[Node, Reason]]] = []
        """Each gives the work that can never start unless the host acts, and what it lacks."""
        self.threads: Callable[[], Sequence[Thread]] = tuple
        """Gives the loop's thread, and then the others."""
        self.thread: int | None = None
        """The thread that has the turn in it, while it runs."""
        self.switches = 0
        """How often the turn has gone to another thread."""
        self.surroundings: Callable[[], AbstractContextManager[object]] = nullcontext
        """What the loop's thread is in while it runs the loop."""
        self.explain: Callable[[Task], Reason | None] = lambda _: None
        """Says what a task waits for, where that is a thread."""
        self.block: Callable[[int], object] = int
        """Holds the caller's thread up for so many ticks."""
        self.end_threads: Callable[[], object] = int
        self.interrupt: BaseException | None = None
        """The first Ctrl-C or exit that hit a task."""
        self.is_closing = False
        """Whether the scenario is over, and what is left of it is being cancelled."""
        self.world: Any = None
        """What the layers above have built on it."""
        self.failure: BaseException | None = None
        """Why the run is about to stop."""
        self.has_failed = False
        """Whether `run_until_complete` has ever raised."""
        self.verdict: Callable[[BaseException | None], BaseException | None] = lambda error: error
        """Gives what the loop raises when it stops, given what went wrong in it."""
        self.reading: Callable[[float], float] = float
        """Makes what the program gets when it reads the clock."""
        self.before_close: Callable[[], object] = int
        self.activity = Activity(self, self.tasks)
        self._polling = Polling(self, self.tasks, self.activity)
        self._main: object = None
        self._generators: weakref.WeakKeyDictionary[AsyncGenerator[Any, Any], None] | None = None
        self._polled_at, self._polls = -1, 0
        self.instruments.stepped += (self._sample,)

    def is_current(self) -> bool:
        """Tell whether the caller is inside this simulation."""
        # Asking asyncio costs a system call before Python 3.12.
        return self.thread == threading.get_ident() or running_loop() is self.loop

    def read_clock(self) -> float:
        """Return `time()` for the program."""
        return self.reading(self.time())

    def note(self, subject: Subject, what: Enum | Mark) -> None:
        """Announce a mark, or the start or the end of a task."""
        for noted in self.instruments.noted:
            noted((self.ticks, subject, what))
        for settled in self.instruments.settled:
            settled()

    # Faults

    def decide_about_faults(self) -> None:
        """Give a plain run a strategy, which departs from the plain schedule only for faults."""
        if self.decisions.strategy is None:
            self.decisions.strategy = Uniform(0, faults_only=True)

    def how_late(self, actor: Actor, due: int, *, is_timeout: bool = False) -> int:
        """Return the ticks by which a wake-up of `actor` that is `due` then comes late.

        Only a fault makes the timer of a timeout late. No real loop lets a longer sleep beat it.
        """
        if actor.on_device:
            return 0
        spared = self.default_lateness if is_timeout else None
        return sum([late(actor, due) for late in self.lateness if late != spared])

    def set_deadline(
        self,
        ticks: int,
        give_up: Callable[[], object],
        actor: Actor,
        what: str,
        *,
        last: bool,
        site: Site | None = None,
    ) -> TimerHandle:
        """Set the timer of a timeout in a wait for `what`. See `call_at_tick`.

        `site` is what `Deadlines.announce` gave, if the program has asked for it earlier.
        """
        if self.lateness or self.deadlines.sites is not None:
            site = None if what is LAST_RESORT else site or self.deadlines.announce()
            give_up = partial(self.deadlines.expire, actor, what, site, give_up)
        return self.call_at_tick(ticks, give_up, actor, last=last)

    # Running

    def run_forever(self) -> None:
        """Run until stopped, and raise what went wrong, if anything did."""
        if (failure := self.verdict(self._drive())) is not None:
            raise failure

    def run_until_complete(self, awaitable: Awaitable[T], *, more_to_come: bool = False) -> T:
        """Run until `awaitable` is done. A failure of the run cancels it, and is raised instead.

        An exception in a background task is such a failure, unless there is `more_to_come`, which
        may yet await that task.
        """
        __tracebackhide__ = True
        main = self._main = asyncio.ensure_future(awaitable, loop=self.loop)
        had_failed, self.has_failed = self.has_failed, True
        main.add_done_callback(self._main_done)
        try:
            failure = self._drive()
            if failure is not None and not main.done():
                if isinstance(main, asyncio.Task) and failure.__traceback__ is None:
                    failure.__traceback__ = traceback_of(main)
                main.cancel()
                self.audit.lift_time_limit()
                self._drive()
        finally:
            self._main = None
            main.remove_done_callback(self._main_done)
            own = main.exception() if main.done() and not main.cancelled() else None
        failure = failure or own
        if failure is not None or not more_to_come:
            failure = self.with_background(failure)
        if (failure := self.verdict(failure)) is not None:
            raise failure
        if not main.done():
            raise RuntimeError("Event loop stopped before Future completed.")
        self.has_failed = had_failed or main.cancelled()
        return main.result()

    def fail(self, error: BaseException) -> None:
        """End the run with `error` after this iteration of the loop. The first failure counts."""
        if self.failure is None:
            self.failure = error
        self.stopping = True

    def with_background(self, failure: BaseException | None) -> BaseException | None:
        """Return why the run failed, given `failure` and the exceptions that nothing awaited."""
        for error, where in self.tasks.take_failures():
            if error is failure:
                continue
            if failure is None or isinstance(failure, Hang):
                error.add_note(f"Raised in {where}, which nothing awaited.")
                if failure is not None:  # the task that died is the likely cause of the hang
                    error.add_note(f"The run then hung. {failure}")
                failure = error
            else:
                failure.add_note(f"Also, {where} raised {error!r}, and nothing awaited it.")
        return failure

    def _main_done(self, main: asyncio.Future[Any]) -> None:
        # These two leave the loop at once, so a stop for them would hit the next run instead.
        if main.cancelled() or not isinstance(main.exception(), KeyboardInterrupt | SystemExit):
            self.stopping = True

    def _drive(self) -> BaseException | None:
        """Run until stopped, and return what went wrong, if anything did."""
        hooks = sys.get_asyncgen_hooks()
        try:
            self.thread = threading.get_ident()
            sys.set_asyncgen_hooks(self._generator_started, self._generator_dropped)
            with as_running(self.loop), self.surroundings():
                self._run()
        except Stuck as stuck:
            if self._check is not None:
                self._check()
            self.fail(self.hang(stuck.headline, stuck.limit))
        except KeyboardInterrupt as interrupt:
            if not hasattr(interrupt, "__notes__") and (waits := self.longest_waits()):
                interrupt.add_note(f"Interrupted at {format_ticks(self.ticks)}. {waits}")
            raise
        finally:
            sys.set_asyncgen_hooks(*hooks)
            self.thread = None
            self.stopping = False
        failure, self.failure = self.failure, None
        return failure

    def _callback_failed(self, handle: Handle, error: BaseException) -> None:
        if isinstance(error, KeyboardInterrupt | SystemExit):
            self.interrupt = self.interrupt or error
            raise error
        if self.loop.get_exception_handler() is None:
            error.add_note(f"Raised in a callback at {format_ticks(self.ticks)}.")
            self.fail(error)
        else:
            context = {"message": "Exception in callback", "exception": error, "handle": handle}
            self.loop.call_exception_handler(context)

    def start_device_task(
        self,
        coro: Coroutine[Any, Any, None],
        actor: Actor,
        on_cancel: Callable[[asyncio.Task[None]], None],
    ) -> asyncio.Task[None]:
        """Start a task that belongs to the simulation: an error in it ends the run at once.

        A task that is cancelled before its first step runs no `finally`, hence `on_cancel`.
        """

        def ended(task: asyncio.Task[None]) -> None:
            del self.tasks.device[task]
            if task.cancelled():
                on_cancel(task)
            elif isinstance(error := task.exception(), Exception):
                self.fail(error)

        task = self.tasks.create_on_device(coro, actor, context=self.own_context.copy())
        task.add_done_callback(ended, context=self.own_context)
        return task

    # Async generators

    def take_generators(self) -> list[AsyncGenerator[Any, Any]]:
        """Return the async generators that have started and are still alive, and forget them."""
        generators, self._generators = list(self._generators or ()), None
        return generators

    def _generator_started(self, generator: AsyncGenerator[Any, Any]) -> None:
        if self._generators is None:
            self._generators = weakref.WeakKeyDictionary()
        self._generators[generator] = None

    def _generator_dropped(self, generator: AsyncGenerator[Any, Any]) -> None:
        if not self.loop.is_closed():
            self.loop.call_soon(self.loop.create_task, generator.aclose())

    # Hangs

    def census(self) -> Census:
        """Return the means to tell what each task waits for now."""
        ages = self.activity.first_seen
        return Census(self.tasks.host, self.threads(), self.waits, ages, self.explain, self._main)

    def hang(self, headline: str, limit: str | None) -> Hang:
        """Return the report of a run that cannot end, or has passed `limit`."""
        unfinished = [blocker for reporter in self.reporters for blocker in reporter()]
        callbacks = ready_callbacks(self.due_handles()) if limit == "spins" else []
        census = self.census()
        return hang_of(headline, self.ticks, limit, census, self.activity, unfinished, callbacks)

    def longest_waits(self) -> str:
        """Return a few lines on those that have waited or polled longest, or "" if none has."""
        return longest_waits(self.census(), self.activity, self.ticks)

    def announce_poll(self) -> None:
        """Announce a look at how far something has got."""
        for polled in self.instruments.polled:
            polled()

    def count_poll(self, *, in_vain: bool = True) -> None:
        """Note a poll. A loop that only ever looks takes time, and in the end raises `Hang`."""
        if self._polled_at != self.ticks:
            self._polled_at, self._polls = self.ticks, 0
        self._polls += 1
        self.announce_poll()
        if self._polls > _FREE_POLLS and in_vain:
            self._let_busy_wait_take_time()
        if self._polls > self.limits.spins:
            self._polls = 0
            advice = "polls in a loop. Simulated time passes only while tasks wait: await a sleep"
            waiter = Waiter(self.tasks.current().title, advice, caller_site())
            headline = f"{self.limits.spins:,} polls let no simulated time pass"
            raise Hang(headline, self.ticks, [waiter], limit="spins")

    def _let_busy_wait_take_time(self) -> None:
        actor = self.tasks.current_on_host()
        # Threads, be they Python's or a native program's, have ways of their own.
        is_alone = actor is not None and actor not in self.tasks.native and len(self.threads()) == 1
        if is_alone and (ticks := self._polling.pause_of_busy_wait(self._polls, sys._getframe())):
            self.block(ticks)
            self._polled_at = self.ticks

    @contextmanager
    def polls_unseen(self) -> Iterator[None]:
        """Have the polls inside count for nothing, because they are not the program's."""
        instruments = self.instruments
        before = instruments.polled, self._polled_at, self._polls
        instruments.polled, self._polls = (), 0
        try:
            yield
        finally:
            added = instruments.polled
            instruments.polled, self._polled_at, self._polls = before
            instruments.polled += added

    def _follow_polls(self, iterations: int) -> bool:
        return self._polling.look(iterations)

    def _sample(self) -> None:
        if self.activity.is_due():
            self.activity.sample(self.census())
