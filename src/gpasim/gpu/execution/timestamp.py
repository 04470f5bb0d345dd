"""Timestamps: places in a list at which a queue reads the GPU's tick counter."""

from __future__ import annotations

import enum
from typing import Any

from gpasim.errors import UsageError
from gpasim.gpu.execution.commands import CommandListImpl, CommandListState
from gpasim.gpu.execution.engine import Execution
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import State, Subject
from gpasim.world.entity import JobImpl


class TimestampState(State):
    """Whether a timestamp has a value."""

    RECORDED = enum.auto()
    PENDING = enum.auto()
    """Its list has been submitted, for the first time or again."""
    COMPLETE = enum.auto()
    ABORTED = enum.auto()


class TimestampImpl(JobImpl[TimestampState]):
    """Is written each time that a queue gets to its place."""

    DONE = TimestampState.COMPLETE
    RAN = (TimestampState.COMPLETE,)

    def __init__(self, commands: CommandListImpl) -> None:
        self.value = 0
        self._commands = commands
        self._bits: dict[Subject, int] = {}
        """The valid bits on each queue that it has been submitted to."""
        self._writes_due = 0
        self._was_reset = False
        subject = Subject("timestamp", commands.world.name("timestamp"), commands.subject)
        super().__init__(commands.world, subject, TimestampState.RECORDED)
        commands.observers.append(self)
        commands.queries.append(self)
        commands.add_marker(self._write)

    def check_queue(self, kind: str) -> None:
        if not self._commands.device.timer.valid_bits(kind):
            raise UsageError(
                f"{self._commands} holds a timestamp, and the {kind} queue family has "
                "timestamp_bits=0. Submit it to a queue of another kind."
            )

    def submitted_in(self, submission: JobImpl[Any], queue: Subject, kind: str) -> None:
        self._bits[queue] = self._commands.device.timer.valid_bits(kind)
        self._writes_due += 1
        if self.state is not TimestampState.PENDING:
            self.enter(TimestampState.PENDING)

    def _write(self, run: Execution) -> None:
        assert run.submission.parent is not None
        count = self._commands.device.timer.timestamp(self.kernel.ticks)
        self.value = count % (1 << self._bits[run.submission.parent])
        self.show_progress(run.place())
        self._writes_due = max(self._writes_due - 1, 0)  # an abort has written all runs off
        if not self._writes_due:
            self.enter(TimestampState.COMPLETE)

    def list_closing(self) -> None:
        pass

    def list_aborted(self) -> None:
        if self.state in (TimestampState.RECORDED, TimestampState.PENDING):
            self._writes_due = 0
            self._was_reset = self._commands.state is not CommandListState.ABORTED
            self.enter(TimestampState.ABORTED)

    def error(self) -> Exception | None:
        device = self._commands.device
        if self.state is not TimestampState.ABORTED:
            return None if self.state is TimestampState.COMPLETE else device.loss(self)
        if self._was_reset:
            return UsageError(f"{self} has no value: {self._commands} was reset before it ran.")
        return device.abort_error(self)

    def waiting_for(self) -> Reason | None:
        return None if self.is_over() else Reason(f"is in {self._commands}", [self._commands])
