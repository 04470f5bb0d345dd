"""All that decides what a search does, and the schedule of each of its runs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import attrs

from gpasim.checks.runaway import runaway_steps
from gpasim.explore.aim import Observation, aimed, observe
from gpasim.explore.late_schedules import (
    ON_TIME,
    Cap,
    Capped,
    Extreme,
    lazy_extremes,
    nth_scale,
    slow_extremes,
)
from gpasim.explore.trial import Trial
from gpasim.faults.default_lateness import KINDS, DefaultLateness
from gpasim.faults.late_events import WAKE_UP
from gpasim.kernel.decisions import Span
from gpasim.runner.replay import Setup
from gpasim.runner.schedules import PLAIN, Schedule, Searched


class PlainRun(NamedTuple):
    """What the plain run tells about all the others."""

    horizon: int = 0
    """How many decisions it takes."""
    on_time_horizon: int = 0
    """How many of those are not about default lateness."""
    runaway_steps: int = 0
    length: int | None = None
    """As in `Trial`. None until the plain run has been made."""
    lazy: tuple[Extreme, ...] = ()
    slow: tuple[Extreme, ...] = ()
    observed: Observation | None = None
    """Where anything can be late, what delays are aimed by."""

    @classmethod
    def of(cls, trial: Trial) -> PlainRun:
        log = trial.log
        is_timed = any(isinstance(each.kind, Span) for each in log) and not trial.is_lost
        waking = dict.fromkeys(each.identities[0] for each in log if each.kind == WAKE_UP)
        return cls(
            len(log),
            sum(each.kind not in KINDS for each in log),
            runaway_steps(trial.simulation.kernel.steps),
            trial.length,
            lazy_extremes(list(trial.simulation.world.component(DefaultLateness).unawaited)),
            slow_extremes(list(waking)),
            observe(log, trial.simulation.timeline.rows()) if is_timed else None,
        )


@attrs.frozen
class SearchConfig:
    """All that decides what a search does, besides the scenario."""

    setup: Setup
    seed: int
    stuck_after: float | None
    plain: PlainRun = attrs.field(factory=PlainRun)
    stuck_in: frozenset[str] = frozenset()
    """The functions in which runs have been stuck."""
    seconds_left: float = math.inf
    """Real seconds, from when this is put to use."""
    planned: Mapping[int, Schedule] = attrs.field(factory=dict)
    """The schedules of those runs of this generation that are not drawn."""

    def is_thorough(self, index: int) -> bool:
        """Tell whether a run makes the costly checks too: the first few, and then one in seven."""
        return index in self.planned or index <= len(self.plain.lazy) + 1 or index % 7 == 0

    def schedule(self, index: int) -> Schedule:
        """Return the schedule of a run. It depends only on the runs of earlier generations."""
        plain = self.plain
        if index in self.planned:
            return self.planned[index]
        if not index:
            return PLAIN
        # No machine is late for ever. A run that then goes on and on can be told from a slow one.
        calm = Cap(0, start=200 + 10 * plain.horizon)
        if index <= len(plain.lazy):
            return Capped(plain.lazy[index - 1], (calm,))
        # Half stay unaimed: many delays at once are quicker to find a bug that any of them shows.
        index -= len(plain.lazy)
        pair, which = divmod(index, 4)
        if plain.observed and which >= 2:
            if (nth := 2 * pair + which - 2) < len(plain.slow):
                return Capped(plain.slow[nth], (calm,))
            return aimed(plain.observed, self.seed, index)
        if not self.setup.late:
            return Searched(self.seed, index, plain.horizon)
        scale = nth_scale(2 * pair + which - 1)
        horizon = plain.on_time_horizon if scale == ON_TIME else plain.horizon
        return Capped(Searched(self.seed, index, horizon), (calm, scale))
