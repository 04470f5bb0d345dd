"""Samples that need no objects of their own, for as long as nothing looks at one."""

from __future__ import annotations

from typing import Protocol

from gpasim.gpa.session.meters import Reading
from gpasim.gpa.session.samples import Origin, SampleImpl, SamplePass, SampleState, sample_name
from gpasim.gpu.execution.commands import CommandListImpl
from gpasim.gpu.execution.engine import Execution
from gpasim.gpu.model.cost import Cost
from gpasim.kernel.subjects import Subject


class RangePass(SamplePass, Protocol):
    """What a range needs of its pass."""

    def expand(self) -> None: ...


class SampleRange:
    """The samples 0, 1, 2 and so on of a pass, each around one command of a new list.

    It serves while they run once, alone, and unseen. Their states then follow from how far the
    list has got, and it only tells the timeline. For anything else the pass has it `expand`, and
    ordinary samples go on from there.
    """

    def __init__(
        self, owner: RangePass, commands: CommandListImpl, costs: list[Cost], origin: Origin
    ) -> None:
        self.costs = costs
        self.readings: list[Reading] = []
        """Of the samples that have run."""
        self.samples: list[SampleImpl] = []
        """Empty until it is expanded."""
        self._owner = owner
        self._commands = commands
        self._origin = origin
        self._kernel = owner.world.kernel
        self._open: tuple[Execution, object] | None = None
        """While a sample is running, the run and what the meter gave."""
        names = map(sample_name, range(len(costs)))
        self._subjects = [Subject("sample", name, owner.subject) for name in names]
        commands.costs += costs
        commands.add_markers_around_each(self._start, self._end)
        now, cells = self._kernel.ticks, owner.world.timeline.cells
        before = len(cells)
        for entered in self._kernel.instruments.entered:
            for subject in self._subjects:
                entered((now, subject, SampleState.RECORDING))
                entered((now, subject, SampleState.RECORDED))
        self._numbers = range(before, len(cells), (len(cells) - before) // len(costs))
        """The `number` that each would have got."""

    def __len__(self) -> int:
        return len(self.costs)

    def expand(self) -> list[SampleImpl]:
        """Return the samples as objects, in the states that they have got to."""
        for at, subject in enumerate(self._subjects):
            sample = SampleImpl(self._owner, at, self._commands, self._origin, subject)
            sample.first, sample.last, sample.ended, sample.late = at, at + 1, True, False
            sample.number, sample.state = self._numbers[at], SampleState.RECORDED
            self.samples.append(sample)
        for sample, reading in zip(self.samples, self.readings, strict=False):
            sample.reading, sample.unread_parts, sample.state = reading, 0, SampleState.COMPLETE
        if self._open is not None:
            sample = self.samples[len(self.readings)]
            run, sample.begun = self._open
            run.notes[sample], sample.state = sample.begun, SampleState.RUNNING
        return self.samples

    def _start(self, run: Execution) -> None:
        if self._expand_if_watched():
            self.samples[run.stop](run)
            return
        self._open = run, self._owner.meter.measure_from(run)
        for entered in self._kernel.instruments.entered:
            entered((self._kernel.ticks, self._subjects[run.stop], SampleState.RUNNING))

    def _end(self, run: Execution) -> None:
        if not self._expand_if_watched():
            assert self._open is not None
            reading = self._owner.meter.measure_to(run, self._open[1])
            if not self._owner.observer.is_doubtful(reading):
                self._open = None
                self.readings.append(reading)
                for entered in self._kernel.instruments.entered:
                    entered(
                        (self._kernel.ticks, self._subjects[run.stop - 1], SampleState.COMPLETE)
                    )
                return
            self._owner.expand()
        self.samples[run.stop - 1](run)

    def _expand_if_watched(self) -> bool:
        """Return whether it is expanded, now or from before."""
        instruments = self._kernel.instruments
        if instruments.settled or instruments.released:  # whose listeners look at each sample
            self._owner.expand()
        return bool(self.samples)
