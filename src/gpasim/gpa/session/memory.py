"""The driver's memory for a session's results, and the lists that write to it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gpasim.checks.hazards import Step
from gpasim.gpu.execution.commands import CommandListImpl
from gpasim.gpu.execution.engine import Execution
from gpasim.kernel.subjects import Subject
from gpasim.timeline.records import SubmissionRecord
from gpasim.world.entity import JobImpl


class ResultMemory:
    """Knows which submissions have yet to write to it. The library frees it without a wait."""

    __slots__ = ("due", "freed", "on_use_after_free", "running")

    def __init__(self, on_use_after_free: Callable[[Subject, Step], None]) -> None:
        self.due: dict[tuple[ResultWrite, Subject], list[JobImpl[Any]]] = {}
        """For a write and a submission, that submission once for each time that it gets there."""
        self.running: dict[Subject, SubmissionRecord] = {}
        """The captures that write to it all the time, with the submission that began each."""
        self.freed: Step | None = None
        self.on_use_after_free = on_use_after_free
        """Is given a list that is being submitted, and the step that freed the memory."""

    def writer(self) -> tuple[Subject, SubmissionRecord] | None:
        """Return a list or a capture that has yet to write to it, and its submission."""
        for (write, record), runs in self.due.items():
            if not runs[0].is_over():  # or it was aborted
                assert isinstance(record, SubmissionRecord)
                return write.commands, record
        return next(iter(self.running.items()), None)


class ResultWrite:
    """What a list writes to a `ResultMemory` each time that it runs. It is the marker there."""

    __slots__ = ("_memory", "commands")

    def __init__(self, memory: ResultMemory, commands: CommandListImpl) -> None:
        self._memory = memory
        self.commands = commands.subject
        commands.queries.append(self)

    def check_queue(self, kind: str) -> None:
        """Any kind can write it."""

    def submitted_in(self, submission: JobImpl[Any], queue: Subject, kind: str) -> None:
        memory = self._memory
        if memory.freed is None:
            memory.due.setdefault((self, submission.subject), []).append(submission)
        else:
            memory.on_use_after_free(self.commands, memory.freed)

    def __call__(self, run: Execution) -> None:
        due, key = self._memory.due, (self, run.submission)
        if later := due.pop(key, [])[1:]:
            due[key] = later
