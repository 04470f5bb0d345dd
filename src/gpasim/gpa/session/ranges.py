"""Samples that need no objects of their own, for as long as nothing looks at one."""

from __future__ import annotations

from typing import Protocol

from gpasim.gpa.session.samples import (
    Origin,
    Reading,
    SampleImpl,
    SamplePass,
    SampleState,
    sample_subject,
)
from gpasim.gpu.execution.commands import CommandListImpl
from gpasim.gpu.execution.engine import Execution
from gpasim.gpu.execution.probe import Probe
from gpasim.gpu.model.cost import Cost
from gpasim.kernel.subjects import Subject

_RECORDING, _RECORDED, _RUNNING, _, _COMPLETE, _ = SampleState


class RangePass(SamplePass, Protocol):
    """What a range needs of its pass."""

    def expand(self) -> None: ...


class SampleRange:
    """The samples 0, 1, 2 and so on of a counter pass, each around one command of a new list.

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
        self._engine = owner.device.engine
        self._open: tuple[Execution, Probe] | None = None
        self._subjects = [sample_subject(owner, sample_id) for sample_id in range(len(costs))]
        commands.costs += costs
        commands.add_marker_everywhere(self._reach)
        for subject in self._subjects:
            self._announce(subject, _RECORDING)
            self._announce(subject, _RECORDED)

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
            run, sample.probe = self._open
            run.notes[sample], sample.state = sample.probe, _RUNNING
        return self.samples

    def _reach(self, run: Execution) -> None:
        """End the sample before this place in the list, and start the one after it."""
        place, instruments, engine = run.stop, self._kernel.instruments, self._engine
        if instruments.settled or instruments.released:  # they would look at each sample
            self._owner.expand()
        if self._open is not None and not self.samples:
            reading = engine.close_probe_at(run, self._open[1])
            if isinstance(reading, Probe):  # it was not alone, which may be a hazard
                self._owner.expand()
            else:
                self._open = None
                self.readings.append(reading)
                self._announce(self._subjects[place - 1], _COMPLETE)
        if self.samples:
            for sample in self.samples[max(place - 1, 0) : place + 1]:
                sample(run)
        elif place < len(self.costs):
            self._open = run, engine.open_probe_at(run)
            self._announce(self._subjects[place], _RUNNING)

    def _announce(self, subject: Subject, state: SampleState) -> None:
        for entered in self._kernel.instruments.entered:
            entered((self._kernel.ticks, subject, state))
