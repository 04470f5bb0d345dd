"""Tells a deadline that only default lateness made a run miss from a failure.

Nobody asked for that lateness, so a program need not meet its deadlines under it. But a timeout can
also end a wait that a bug has made endless. So if nothing was overdue when the run gave up, it is
made again without that timeout, to see whether the wait would have ended.
"""

from __future__ import annotations

import queue
import traceback
from bisect import bisect_right
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Final, TypeAlias

import attrs

from gpasim.checks.expectations import ExpectationError
from gpasim.checks.runaway import runaway_steps
from gpasim.checks.truncation import FullStreams
from gpasim.explore.causes import leaves_of
from gpasim.explore.trial import Miss, Trial
from gpasim.faults.default_lateness import DefaultLateness
from gpasim.kernel.hangs.report import Hang
from gpasim.kernel.source import Site
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.runner.replay import Replay
from gpasim.runner.schedules import PLAIN, Scripted
from gpasim.world.world import World

Make: TypeAlias = Callable[[Replay, int | None], Trial]
"""Makes a run, in which no timeout fires at the given time."""

ENDLESS: Final = "The wait would never have ended, so lateness alone did not make it time out."


class DeadlineRule:
    """Judges the failed runs of one scenario."""

    def __init__(self, make: Make) -> None:
        self._make = make
        self._plain: World | None = None

    def miss_of(self, trial: Trial) -> Miss | None:
        """Return the deadline at which `trial` ended, unless it has really failed."""
        error, events = trial.error, trial.simulation.world.component(DefaultLateness).events
        if error is None or not events or (at := self._deadline_of(trial, error)) is None:
            return None
        if not (events := [event for event in events if event.due <= at]):
            return None
        overdue = [at - event.due for event in events if event.due < at < event.comes]
        if not overdue and self._would_never_end(trial, error, at):
            return None
        decisions = bisect_right(trial.log, at, key=attrgetter("ticks"))
        return Miss(decisions, max(overdue or [event.comes - event.due for event in events]))

    def _deadline_of(self, trial: Trial, error: BaseException) -> int | None:
        """Return the time of the deadline at which a run ended, if it ended at one."""
        expired = trial.simulation.kernel.deadlines.expired
        if isinstance(error, Hang):
            is_budget = error.limit not in (None, "spins") and not trial.simulation.has_run_away
            return round(error.time * TICKS_PER_SECOND) if is_budget else None
        if _is_native_exit(error):
            # Some fire on the plain schedule too, such as a worker's periodic one.
            usual = self._plain_world(trial).kernel.deadlines.expired if expired else {}
            return min((at for each, at in expired.items() if each not in usual), default=None)
        last, leaves = max(expired.values(), default=trial.ticks), list(leaves_of(error))
        if all(isinstance(each, TimeoutError) for each in leaves):
            return last
        if expired and last == trial.ticks and isinstance(error, queue.Empty | queue.Full):
            return last
        if all(map(trial.simulation.world.component(FullStreams).may_explain, leaves)):
            is_always_full = self._plain_world(trial).component(FullStreams).any_was_read
            if not is_always_full:
                return trial.ticks
        return trial.ticks if all(map(_is_about_time, leaves)) else None

    def _plain_world(self, trial: Trial) -> World:
        if self._plain is None:
            self._plain = self._make(Replay(PLAIN, trial.simulation.setup), None).simulation.world
        return self._plain

    def _would_never_end(self, trial: Trial, error: BaseException, at: int) -> bool:
        simulation = trial.simulation
        script, setup = Scripted.of(trial.log), simulation.setup
        if isinstance(error, Hang):
            # Nothing is late from here on, and on time the whole run keeps within the limit.
            name = str(error.limit)
            limits = attrs.evolve(setup.limits, **{name: 2 * getattr(setup.limits, name)})
            longer = Replay(script, attrs.evolve(setup, limits=limits))
            return trial.is_lost or isinstance(self._make(longer, None).error, Hang)
        if at not in simulation.kernel.deadlines.expired.values():
            return False
        steps = setup.runaway_steps or runaway_steps(simulation.kernel.steps)  # before a plain run
        hang = self._make(Replay(script, attrs.evolve(setup, runaway_steps=steps)), at).error
        if not isinstance(hang, Hang) or hang.limit == "time":
            return False
        # Another timeout may have fired later than the one that ended the run.
        lines = set(_lines_of(error))
        if is_endless := _is_native_exit(error) or any(w.site in lines for w in hang.waiters):
            error.add_note(ENDLESS)
        return is_endless


def _is_native_exit(error: BaseException) -> bool:
    # Asked by name, because a search of Python code should not import all that C programs need.
    return getattr(error, "has_given_up", False) is True


def _is_about_time(error: BaseException) -> bool:
    if isinstance(error, ExpectationError):
        return error.is_about_time
    return isinstance(error, TimeoutError)


def _lines_of(error: BaseException) -> Iterator[Site]:
    """Yield the lines of a timeout, and those of the cancellation that it was made of."""
    for leaf in leaves_of(error):
        for each in filter(None, [leaf, leaf.__context__]):
            for frame, line in traceback.walk_tb(each.__traceback__):
                yield Site(frame.f_code.co_filename, line)
