"""One pass of a session that has begun: its lists, its samples and its two latches."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from itertools import islice
from typing import Protocol

from gpasim.checks.hazards import Step, step_here
from gpasim.counters.blocks import Event
from gpasim.errors import GpaError, Status
from gpasim.gpa.session.memory import ResultMemory
from gpasim.gpa.session.meters import Meter, Readings, TimingMeter
from gpasim.gpa.session.ranges import SampleRange
from gpasim.gpa.session.samples import Part, PartObserver, SampleImpl, SampleState
from gpasim.gpu.execution.commands import CommandListImpl, CommandListState
from gpasim.gpu.execution.device import Device
from gpasim.gpu.model.cost import Cost
from gpasim.kernel.hangs.reasons import Node, Reason
from gpasim.kernel.subjects import State, Subject
from gpasim.world.entity import Entity


class PassState(State):
    """How far a pass has got."""

    EMPTY = enum.auto()
    PENDING = enum.auto()
    """It has a list that has not ended or not run, or a sample that has not ended."""
    READY = enum.auto()
    """A poll would find it complete. Until one does, it can take more lists."""
    COLLECTED = enum.auto()


_UNSENT = (CommandListState.RECORDING, CommandListState.CLOSED)


class PassSession(Protocol):
    """What a pass and its recorders need of their session."""

    subject: Subject
    device: Device
    deleted: bool
    memory: ResultMemory

    def wake(self) -> None: ...
    def gone(self) -> GpaError | None: ...
    def check_takes_samples(self) -> None: ...


class PassList(Protocol):
    """What a pass needs of each of its recorders."""

    commands: CommandListImpl
    ended: bool
    ran: bool

    def abort_error(self) -> Exception: ...


class PassImpl(Entity[PassState]):
    """Counts what it still lacks, so that no poll has to look through its lists."""

    BUSY = (PassState.PENDING,)
    RAN = (PassState.READY, PassState.COLLECTED)
    FRESH = PassState.EMPTY
    FINAL = (PassState.COLLECTED,)

    def __init__(
        self,
        session: PassSession,
        observer: PartObserver,
        index: int,
        events: tuple[Event, ...],
        timing: bool,
    ) -> None:
        self.session = session
        self.device = session.device
        self.observer = observer
        self.index = index
        self.events = events
        self.timing = timing
        self.meter: Meter = TimingMeter(self.device.kernel) if timing else self.device.engine
        self.recorders: list[PassList] = []
        self.range: SampleRange | None = None
        """All its samples, for as long as they need not be objects."""
        self._samples: dict[int, SampleImpl] = {}
        self._parts: list[Part] = []
        """Those of all its samples, in the order of recording."""
        self.open_lists = self.unrun_lists = self.invalid_samples = 0
        self.collected: Readings | None = None
        """What its parts had read when a poll found the pass complete."""
        self.collected_by: Step | None = None
        self.aborted: PassList | None = None
        self.discarded = False
        self._oldest_unrun = 0
        self._recording_complete = False
        super().__init__(
            self.device.world, Subject("pass", str(index), session.subject), PassState.EMPTY
        )

    @property
    def samples(self) -> dict[int, SampleImpl]:
        """By id, in the order of recording."""
        if self.range is not None:
            self.expand()
        return self._samples

    def expand(self) -> None:
        """Make objects of the samples in its range, if it has one."""
        if self.range is not None:
            samples, self.range = self.range.expand(), None
            self._samples.update(enumerate(samples))
            self._parts += samples

    def sample_count(self) -> int:
        return len(self.range or self._samples)

    def part_ids(self) -> tuple[int, ...]:
        """Return for each part the id of its sample."""
        if self.range is not None:
            return tuple(range(len(self.range)))
        return tuple([part.sample.id for part in self._parts])

    def covered(self) -> list[list[Cost]]:
        """Return for each part the work in it."""
        if self.range is not None:
            return [[cost] for cost in self.range.costs]
        return [part.costs[part.first : part.last] for part in self._parts]

    def add_list(self, recorder: PassList) -> None:
        self.recorders.append(recorder)
        self.open_lists += 1
        self.unrun_lists += 1
        self.observer.list_added()

    def add_part(self, part: Part) -> None:
        self._parts.append(part)
        if self.collected is not None:
            self.observer.part_added_late(part)

    def lose_list(self, recorder: PassList) -> None:
        """Take note that one of its lists will never run."""
        self.aborted = recorder
        self.wake()
        self.session.wake()

    def recording_fault(self) -> GpaError | None:
        """Check that the recording is complete, and latch it if it is."""
        if not self._recording_complete:
            if self.open_lists:
                return GpaError(Status.COMMAND_LIST_NOT_ENDED, next(self._unended_lists()))
            if self.invalid_samples:
                return GpaError(Status.SAMPLE_NOT_ENDED, next(self._unended_samples()))
            self._recording_complete = True
        return None

    def is_collectable(self) -> bool:
        """Tell what `poll` would answer, without tripping a latch."""
        recorded = self._recording_complete or not (self.open_lists or self.invalid_samples)
        return self.collected is not None or (recorded and not self.unrun_lists)

    def lacks_a_list(self) -> bool:
        """Tell whether the oldest of its lists that has not run is still with the application."""
        recorders = self.recorders
        while self._oldest_unrun < len(recorders) and recorders[self._oldest_unrun].ran:
            self._oldest_unrun += 1
        waiting = recorders[self._oldest_unrun : self._oldest_unrun + 1]
        return any(recorder.commands.state in _UNSENT for recorder in waiting)

    def poll(self) -> bool:
        """Collect the pass if it is complete, and tell whether it has been collected."""
        if self.collected is None and self.is_collectable():
            self._recording_complete = True
            self.collected = tuple(
                self.range.readings if self.range else [part.reading for part in self._parts]
            )
            self.collected_by = step_here(self.world, f"found {self} complete")
            for sample in self._samples.values():
                if sample.state is SampleState.PAUSED:
                    sample.enter(SampleState.COMPLETE)
            self.enter(PassState.COLLECTED)
            self.session.wake()
        elif not (self.open_lists or self.invalid_samples):
            self._recording_complete = True
        return self.collected is not None

    def review(self) -> None:
        """Bring the state up to date after a change to a list or a sample."""
        if self.state is not PassState.COLLECTED:
            state = PassState.READY if self.is_collectable() else PassState.PENDING
            if state is not self.state:
                self.enter(state)
                self.session.wake()

    def discard(self) -> None:
        self.discarded = True
        self.wake()
        for sample in self._samples.values():
            if sample.waits:
                sample.wake()
        self.world.done_callbacks.look_again()

    def terminal_error(self) -> Exception | None:
        session = self.session
        if self.discarded:
            reset = GpaError(Status.SESSION_NOT_STARTED, f"{session} was reset.")
            return session.gone() or reset
        if self.is_collectable() and self.recorders:
            return super().terminal_error()
        if self.aborted is not None:
            return self.aborted.abort_error()
        return self.device.loss(self)

    def _unended_lists(self) -> Iterator[str]:
        for recorder in self.recorders:
            if not recorder.ended:
                yield f"pass {self.index}: {recorder.commands} was begun but never ended"

    def _unended_samples(self) -> Iterator[str]:
        for sample in self._samples.values():
            if not (sample.ended or sample.continued):
                where = sample.commands
                problem = "was neither ended nor continued"
                yield f"pass {self.index}: sample {sample.id} on {where} {problem}"

    def missing(self) -> tuple[list[str], list[Node]]:
        """Return a line for each of the first few things that it lacks, and who is behind them."""
        if not self.recorders:
            return [f"pass {self.index}: no list has been recorded"], []
        lines: list[str] = []
        blockers: list[Node] = []
        if not self._recording_complete:
            lines += islice(self._unended_lists(), 3)
            lines += islice(self._unended_samples(), 3)
        for recorder in self.recorders:
            if not recorder.ran and len(lines) < 6:
                reason = recorder.commands.waiting_for() or Reason("has run; its results are late")
                lines.append(f"pass {self.index}: {recorder.commands} {reason.text}")
                blockers += reason.blockers
        return lines, blockers
