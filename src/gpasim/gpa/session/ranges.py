"""Samples that need no objects of their own, for as long as nothing looks at one."""

from __future__ import annotations

from typing import Protocol

from gpasim.gpa.session.meters import Reading
from gpasim.gpa.session.samples import (
    Origin,
    SampleImpl,
    SamplePass,
    SampleState,
    sample_name,
)
from gpasim.gpu.execution.commands import CommandListImpl
from gpasim.gpu.execution.engine import Execution
from gpasim.gpu.model.cost import Cost
from gpasim.kernel.subjects import Subject

_RECORDING, _RECORDED, _RUNNING, _, _COMPLETE, _ = SampleState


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
        commands.add_marker_everywhere(self._reach)
        now = self._kernel.ticks
        for entered in self._kernel.instruments.entered:
            for subject in self._subjects:
                entered((now, subject, _RECORDING))
                entered((now, subject, _RECORDED))

    def __len__(self) -> int:
        return len(self.costs)

    def expand(self) -> list[SampleImpl]:
        """Return the samples as objects, in the states that they have got to."""
        for at, subject in enumerate(self._subjects):
            sample = SampleImpl(self._owner, at, self._commands, self._origin, subject)
            sample.first, sample.last, sample.ended, sample.late = at, at + 1, True, False
            sample.state = _RECORDED
            sample.number += at  # all are made at one moment
            self.samples.append(sample)
        for sample, reading in zip(self.samples, self.readings, strict=False):
            sample.reading, sample.unread_parts, sample.state = reading, 0, _COMPLETE
        if self._open is not None:
            sample = self.samples[len(self.readings)]
            run, sample.begun = self._open
            run.notes[sample], sample.state = sample.begun, _RUNNING
        return self.samples

    def _reach(self, run: Execution) -> None:
        """End the sample before this place in the list, and start the one after it."""
        place, owner, kernel = run.stop, self._owner, self._kernel
        if kernel.instruments.settled or kernel.instruments.released:  # they look at each sample
            owner.expand()
        if self._open is not None and not self.samples:
            reading = owner.meter.measure_to(run, self._open[1])
            if owner.observer.is_doubtful(reading):
                owner.expand()
            else:
                self._open = None
                self.readings.append(reading)
                for entered in kernel.instruments.entered:
                    entered((kernel.ticks, self._subjects[place - 1], _COMPLETE))
        if self.samples:
            for sample in self.samples[max(place - 1, 0) : place + 1]:
                sample(run)
        elif place < len(self.costs):
            self._open = run, owner.meter.measure_from(run)
            for entered in kernel.instruments.entered:
                entered((kernel.ticks, self._subjects[place], _RUNNING))
