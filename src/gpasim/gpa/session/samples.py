"""Samples: stretches of command lists that are measured as they run."""

from __future__ import annotations

import enum
import functools
import sys
from collections.abc import Callable
from typing import Protocol, TypeAlias

from gpasim.checks.hazards import Step, step_by
from gpasim.gpa.session.meters import Meter, Reading, Readings, Timing
from gpasim.gpu.execution.commands import CommandListImpl
from gpasim.gpu.execution.device import Device
from gpasim.gpu.execution.engine import Execution
from gpasim.gpu.execution.probe import Probe
from gpasim.gpu.work import Work
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.source import Site, caller_site
from gpasim.kernel.subjects import Actor, Mark, State, Subject
from gpasim.timeline.records import SubmissionRecord
from gpasim.world.entity import JobImpl
from gpasim.world.world import World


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


Origin: TypeAlias = tuple[Actor, int, Site]
"""Who recorded a part, when, and at which line."""


def origin_here(kernel: Kernel) -> Origin:
    """Return the origin of what a recorder is asked to record now."""
    return kernel.tasks.current(), kernel.ticks, caller_site(3)


class PartObserver(Protocol):
    """Hears of each part of each sample of a session."""

    def list_added(self) -> None: ...
    def part_added_late(self, part: Part) -> None: ...
    def is_doubtful(self, reading: Reading) -> bool: ...
    def part_ran(self, part: Part, reading: Reading, on: SubmissionRecord) -> None: ...


class SamplePass(Protocol):
    """What a sample needs of its pass."""

    subject: Subject
    world: World
    device: Device
    observer: PartObserver
    meter: Meter
    index: int
    timing: bool
    discarded: bool
    collected: Readings | None
    collected_by: Step | None

    def terminal_error(self) -> Exception | None: ...


class Part:
    """The stretch of a sample on one list. It is the marker at both its ends."""

    def __init__(self, sample: SampleImpl, commands: CommandListImpl, origin: Origin) -> None:
        self.sample = sample
        self.commands = commands
        self.origin = origin
        self.costs = commands.costs
        self.first = len(commands.costs)
        self.last: int | None = None
        self.ended = False
        """Whether the application ended it, as against its being cut at the end of the list."""
        self.begun: object = None
        """What the meter gave, while the part is running."""
        self.reading: Reading | None = None

    @property
    def site(self) -> Site:
        return self.origin[2]

    def step(self) -> Step:
        """Return its recording as a step of a hazard."""
        task, ticks, site = self.origin
        return step_by(task, f"recorded {self.sample} on {self.commands}", ticks, site)

    def abandon(self, error: Callable[[], Exception]) -> None:
        """Stop measuring, because the list will not get to the end of the part."""
        if isinstance(self.begun, Probe):
            self.commands.device.engine.close_probe(self.begun)
        self.begun = None
        if self.reading is None or self.sample.state is SampleState.RUNNING:
            self.sample.abort(error)

    def __call__(self, run: Execution) -> None:
        sample = self.sample
        owner = sample.owner
        # A list can run on two queues at once, so what is under way is kept per run.
        begun = run.notes.pop(self, None)
        if begun is None:
            run.notes[self] = self.begun = owner.meter.measure_from(run)
            sample.enter(SampleState.RUNNING)
            return
        reading, self.begun = owner.meter.measure_to(run, begun), None
        sample.unread_parts -= self.reading is None
        self.reading = reading
        if self.commands.secondary:
            run.notes[sample.subject] = reading  # for its copies; `sample` is a part's key
        if not owner.discarded:
            owner.observer.part_ran(self, reading, run.submission)
        sample.part_ran(run)


@functools.lru_cache(maxsize=4096)
def sample_name(sample_id: int) -> str:
    """Return an id as text, which the samples of all passes share."""
    return sys.intern(str(sample_id))


class SampleImpl(JobImpl[SampleState], Part):
    """One sample id in one pass. It has a part on each list that it spans, and is the first itself.

    The library judges a sample by that part alone.
    """

    BUSY = (SampleState.RUNNING,)
    RESTING = (SampleState.PAUSED,)
    DONE = SampleState.COMPLETE
    RAN = (SampleState.PAUSED, SampleState.COMPLETE)
    FRESH = SampleState.RECORDING

    def __init__(
        self,
        owner: SamplePass,
        sample_id: int,
        commands: CommandListImpl,
        origin: Origin,
        known_as: Subject | None = None,
    ) -> None:
        Part.__init__(self, self, commands, origin)
        self.owner = owner
        self.id = sample_id
        self.secondary = commands.secondary
        self.later: list[Part] | tuple[()] = ()
        """The parts that continue it."""
        self.unread_parts = 1
        self.continued = self.copied_early = False
        self.late = owner.collected is not None
        """Whether it was begun after a poll had collected its pass."""
        self._abort_error: Callable[[], Exception] | None = None
        subject = known_as or Subject("sample", sample_name(sample_id), owner.subject)
        JobImpl.__init__(self, owner.world, subject, SampleState.RECORDING, is_new=known_as is None)

    @property
    def parts(self) -> tuple[Part, ...]:
        return self, *self.later

    def continue_on(self, commands: CommandListImpl, origin: Origin) -> Part:
        """Return a new last part, which starts at the present end of `commands`."""
        if self.state is SampleState.COMPLETE:
            self.enter(SampleState.PAUSED)
        self.later = self.later or []
        self.later.append(part := Part(self, commands, origin))
        self.unread_parts += 1
        return part

    def copy(self, source: Part) -> None:
        """Take over what `source` has read, when its own list gets to the present end."""
        self.ended = True
        original = source.sample.subject
        self.kernel.note(
            self.subject, Mark("call", f"copies sample {original.name}", data=original)
        )
        self.costs, self.first, self.last = source.costs, source.first, source.last
        self.commands.add_marker(functools.partial(self._take_over, source))

    def _take_over(self, source: Part, run: Execution) -> None:
        self.unread_parts -= self.reading is None
        self.reading = run.notes.get(source.sample.subject) or source.reading
        if self.reading is None:
            self.reading = Timing(0, 0) if self.owner.timing else Probe()
            self.copied_early = True
        self.part_ran(run)

    def work(self) -> list[Work]:
        """Return all that it covers."""
        return [cost.work for part in self.parts for cost in part.costs[part.first : part.last]]

    def part_ran(self, run: Execution) -> None:
        if self.kernel.instruments.released:
            self.show_progress(run.place())
        whole = (self.later[-1] if self.later else self).ended and not self.unread_parts
        if self._abort_error is None or whole:
            self._abort_error = None
            self.enter(SampleState.COMPLETE if whole else SampleState.PAUSED)
        else:
            self.enter(SampleState.ABORTED)

    def abort(self, error: Callable[[], Exception]) -> None:
        if self.state is not SampleState.ABORTED:
            self._abort_error = error
            self.enter(SampleState.ABORTED)

    def error(self) -> Exception | None:
        if self.state is SampleState.COMPLETE:
            return None
        if self._abort_error is not None:
            return self._abort_error()
        owner = self.owner
        return owner.terminal_error() if owner.discarded else owner.device.loss(self)

    def waiting_for(self) -> Reason | None:
        if self.state in (SampleState.COMPLETE, SampleState.ABORTED):
            return None
        for part in self.parts:
            if part.reading is None:
                return Reason(f"is {self.state} in {part.commands}", [part.commands], part.site)
        last = self.parts[-1]
        return Reason(f"was open when {last.commands} ended, and is not continued", (), last.site)
