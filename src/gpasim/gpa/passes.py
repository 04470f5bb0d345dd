"""One pass of a session that has begun: its lists, its samples and its two latches."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from gpasim.counters.blocks import Event
from gpasim.errors import GpaError, Status
from gpasim.gpa.samples import Reading, Sample, SampleState
from gpasim.gpu.commands import CommandListState
from gpasim.kernel.waits import Node, Reason
from gpasim.timeline.entries import State, Subject
from gpasim.timeline.hazards import Step, step_here
from gpasim.timeline.stateful import Stateful

if TYPE_CHECKING:
    from gpasim.gpa.recorder import Recorder
    from gpasim.gpa.session import Session


class PassState(State):
    """How far a pass has got."""

    EMPTY = enum.auto()
    PENDING = enum.auto()
    """It has a list that has not ended or not run, or a sample that has not ended."""
    READY = enum.auto()
    """A poll would find it complete. Until one does, it can take more lists."""
    COLLECTED = enum.auto()


_EMPTY, _PENDING, _READY, _COLLECTED = PassState
_UNSENT = (CommandListState.RECORDING, CommandListState.CLOSED)


class SessionPass(Stateful[PassState]):
    """One of `session.passes`."""

    _BUSY = (_PENDING,)
    _FRESH = _EMPTY
    _FINAL = (_COLLECTED,)

    def __init__(self, session: Session, index: int, events: tuple[Event, ...], timing: bool):
        self._session = session
        self._index = index
        self._events = events
        self._timing = timing
        self._recorders: list[Recorder] = []
        self._samples: dict[int, Sample] = {}
        self._open_lists = self._unrun_lists = self._invalid_samples = 0
        self._oldest_unrun = 0
        self._recording_complete = False
        self._collected: dict[int, list[Reading]] | None = None
        self._collected_by: Step | None = None
        self._aborted: Recorder | None = None
        self._discarded = False
        super().__init__(session._timeline, Subject("pass", str(index), session._subject), _EMPTY)

    @property
    def index(self) -> int:
        """Its number in the session, from 0."""
        return self._index

    @property
    def samples(self) -> tuple[Sample, ...]:
        """Its samples, in the order of recording."""
        return tuple(self._samples.values())

    def _recording_fault(self) -> GpaError | None:
        """Check that the recording is complete, and latch it if it is."""
        if not self._recording_complete:
            if self._open_lists:
                return GpaError(Status.COMMAND_LIST_NOT_ENDED, next(self._unended_lists()))
            if self._invalid_samples:
                return GpaError(Status.SAMPLE_NOT_ENDED, next(self._unended_samples()))
            self._recording_complete = True
        return None

    def _is_collectable(self) -> bool:
        """Tell what `_poll` would answer, without tripping a latch."""
        recorded = self._recording_complete or not (self._open_lists or self._invalid_samples)
        return self._collected is not None or (recorded and not self._unrun_lists)

    def _lacks_a_list(self) -> bool:
        """Tell whether the oldest of its lists that has not run is still with the application."""
        recorders = self._recorders
        while self._oldest_unrun < len(recorders) and recorders[self._oldest_unrun]._ran:
            self._oldest_unrun += 1
        waiting = recorders[self._oldest_unrun : self._oldest_unrun + 1]
        return any(recorder.commands.state in _UNSENT for recorder in waiting)

    def _poll(self) -> bool:
        """Collect the pass if it is complete, and tell whether it has been collected."""
        if self._collected is None and self._is_collectable():
            self._recording_complete = True
            self._collected = {
                sample_id: [part.reading for part in sample._parts if part.reading is not None]
                for sample_id, sample in self._samples.items()
            }
            self._collected_by = step_here(self._timeline._loop, f"found {self} complete")
            for sample in self._samples.values():
                if sample._state is SampleState.PAUSED:
                    sample._enter(SampleState.COMPLETE)
            self._enter(_COLLECTED)
            self._session._wake()
        elif not (self._open_lists or self._invalid_samples):
            self._recording_complete = True
        return self._collected is not None

    def _review(self) -> None:
        """Bring the state up to date after a change to a list or a sample."""
        if self._state is not _COLLECTED:
            state = _READY if self._is_collectable() else _PENDING
            if state is not self._state:
                self._enter(state)
                self._session._wake()

    def _discard(self) -> None:
        self._discarded = True
        self._wake()
        for sample in self._samples.values():
            if sample._sleepers:
                sample._wake()

    def _dead_end(self) -> Exception | None:
        session = self._session
        if self._discarded:
            reset = GpaError(Status.SESSION_NOT_STARTED, f"{session} was reset.")
            return session._gone() or reset
        if self._is_collectable() and self._recorders:
            return super()._dead_end()
        if self._aborted is not None:
            return self._aborted._abort_error()
        return session.context.gpu._loss(self)

    def _unended_lists(self) -> Iterator[str]:
        for recorder in self._recorders:
            if not recorder._ended:
                yield f"pass {self._index}: {recorder.commands} was begun but never ended"

    def _unended_samples(self) -> Iterator[str]:
        for sample in self._samples.values():
            if not (sample._ended or sample._continued):
                where = sample._parts[0].commands
                problem = "was neither ended nor continued"
                yield f"pass {self._index}: sample {sample.id} on {where} {problem}"

    def _missing(self) -> tuple[list[str], list[Node]]:
        """Return a line for each of the first few things that it lacks, and who is behind them."""
        if not self._recorders:
            return [f"pass {self._index}: no list has been recorded"], []
        lines: list[str] = []
        blockers: list[Node] = []
        if not self._recording_complete:
            lines += islice(self._unended_lists(), 3)
            lines += islice(self._unended_samples(), 3)
        for recorder in self._recorders:
            if not recorder._ran and len(lines) < 6:
                reason = recorder.commands._waiting_for() or Reason("has run; its results are late")
                lines.append(f"pass {self._index}: {recorder.commands} {reason.text}")
                blockers += reason.blockers
        return lines, blockers
