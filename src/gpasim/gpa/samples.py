"""Samples: stretches of command lists that are measured as they run."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from gpasim.gpu.commands import CommandList
from gpasim.gpu.engine import Execution
from gpasim.gpu.probe import Probe
from gpasim.gpu.work import Work
from gpasim.kernel.source import caller_site
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.kernel.waits import Reason
from gpasim.timeline.entries import State, Subject
from gpasim.timeline.hazards import Step
from gpasim.timeline.stateful import Job

if TYPE_CHECKING:
    from gpasim.gpa.passes import SessionPass


class SampleState(State):
    """How far a sample has got in its pass."""

    RECORDING = enum.auto()
    RECORDED = enum.auto()
    RUNNING = enum.auto()
    PAUSED = enum.auto()
    """One part has run, and the sample goes on in a list that has not."""
    COMPLETE = enum.auto()
    ABORTED = enum.auto()
    """Its list was reset, or the device was lost or the run ended, before it had run."""


_RECORDING, _RECORDED, _RUNNING, _PAUSED, _COMPLETE, _ABORTED = SampleState


class Reading(NamedTuple):
    """What one part of a sample measured. A timing pass needs no probe."""

    start: int
    end: int
    probe: Probe | None


class Sample(Job[SampleState]):
    """One sample id in one pass. Awaiting it waits until all its parts have run."""

    __slots__ = (
        "_abort_error",
        "_continued",
        "_copied_early",
        "_ended",
        "_id",
        "_parts",
        "_pass",
        "_secondary",
    )

    _BUSY = (_RUNNING,)
    _RESTING = (_PAUSED,)
    _DONE = (_COMPLETE,)
    _FRESH = _RECORDING

    def __init__(self, one_pass: SessionPass, sample_id: int, *, secondary: bool) -> None:
        self._pass = one_pass
        self._id = sample_id
        self._secondary = secondary
        self._parts: list[Part] = []
        # The library judges a sample by its first part alone, so these two are about that part.
        self._ended = self._continued = False
        self._copied_early = False
        self._abort_error: Callable[[], Exception] | None = None
        subject = Subject("sample", str(sample_id), one_pass._subject)
        super().__init__(one_pass._timeline, subject, _RECORDING)

    @property
    def id(self) -> int:
        """The id that the application gave it."""
        return self._id

    def _work(self) -> list[Work]:
        return [cost.work for part in self._parts for cost in part.costs[part.first : part.last]]

    def _part_ran(self) -> None:
        parts = self._parts
        whole = parts[-1].ended and all(part.reading is not None for part in parts)
        if self._abort_error is None or whole:
            self._abort_error = None
            self._enter(_COMPLETE if whole else _PAUSED)
        else:
            self._enter(_ABORTED)

    def _failure(self) -> Exception | None:
        if self._state is _COMPLETE:
            return None
        if self._abort_error is not None:
            return self._abort_error()
        one_pass = self._pass
        if one_pass._discarded:
            return one_pass._dead_end()
        return one_pass._session.context.gpu._loss(self)

    def _waiting_for(self) -> Reason | None:
        if self._state in (_COMPLETE, _ABORTED):
            return None
        for part in self._parts:
            if part.reading is None:
                return Reason(f"is {self._state} in {part.commands}", [part.commands], part.site)
        last = self._parts[-1]
        return Reason(f"was open when {last.commands} ended, and is not continued", (), last.site)


class Part:
    """The stretch of a sample on one list, and the markers that measure it."""

    __slots__ = (
        "commands",
        "costs",
        "ended",
        "first",
        "last",
        "probe",
        "reading",
        "sample",
        "site",
        "source",
        "task",
        "ticks",
    )

    def __init__(self, sample: Sample, commands: CommandList) -> None:
        loop = sample._timeline._loop
        self.sample = sample
        self.commands = commands
        self.costs = commands._costs
        self.first = len(self.costs)
        self.last: int | None = None
        self.ended = False
        """Whether the application ended it, as against its being cut at the end of the list."""
        self.source: Part | None = None
        self.probe: Probe | None = None
        self.reading: Reading | None = None
        self.site, self.ticks, self.task = caller_site(2), loop.ticks, loop.actor()
        sample._parts.append(self)

    def step(self) -> Step:
        """Return its recording as a step of a hazard."""
        what = f"recorded {self.sample} on {self.commands}"
        return Step(what, self.ticks / TICKS_PER_SECOND, self.task, self.site)

    def open(self) -> None:
        """Start the part at the present end of its list."""
        self.commands._add_marker(self._begin)

    def close(self) -> None:
        """End the part at the present end of its list."""
        self.last = len(self.costs)
        self.commands._add_marker(self._end)

    def copy(self, source: Part) -> None:
        """Make this part take over what `source` has read, when its list gets to this place."""
        self.source, self.ended = source, True
        self.costs, self.first, self.last = source.costs, source.first, source.last
        self.commands._add_marker(self._copy)

    def abandon(self, error: Callable[[], Exception]) -> None:
        """Stop measuring, because the list will not get to the end of the part."""
        if self.probe is not None:
            self.commands._gpu._engine.close_probe(self.probe)
            self.probe = None
        sample = self.sample
        if sample._state is not _ABORTED and (self.reading is None or sample._state is _RUNNING):
            sample._abort_error = error
            sample._enter(_ABORTED)

    def _begin(self, run: Execution) -> None:
        sample = self.sample
        if not sample._pass._timing:
            self.probe = self.commands._gpu._engine.open_probe()
        # A secondary list can run on two queues at once, so what is under way is kept per run.
        run.notes[self] = sample._timeline._loop.ticks, self.probe
        sample._enter(_RUNNING)

    def _end(self, run: Execution) -> None:
        sample = self.sample
        start, probe = run.notes[self]
        if probe is not None:
            self.commands._gpu._engine.close_probe(probe)
            self.probe = None
        self.reading = run.notes[self] = Reading(start, sample._timeline._loop.ticks, probe)
        one_pass = sample._pass
        if not one_pass._discarded:
            one_pass._session._watchdog.part_ran(one_pass, self, self.reading, run.submission)
        sample._part_ran()

    def _copy(self, run: Execution) -> None:
        assert self.source is not None
        self.reading = run.notes.get(self.source) or self.source.reading
        if self.reading is None:
            self.reading, self.sample._copied_early = Reading(0, 0, None), True
        self.sample._part_ran()
