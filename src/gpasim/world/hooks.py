"""The places where a fault can take hold of the GPUs of one simulation."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from gpasim.kernel.subjects import Actor, Subject


class FaultHooks:
    """Hooks that faults fill in and the device calls. Without faults they are all empty."""

    def __init__(self) -> None:
        self.active = False
        self.hold: Callable[[Any], Awaitable[None]] | None = None
        """Is given a submission that could start, and returns when it may."""
        self.before_submission: list[Callable[[Any], None]] = []
        """Each is given a submission that is about to start."""
        self.submission_delays: list[Callable[[Actor, str], int]] = []
        self.work_changes: list[Callable[[Actor, Subject], int]] = []
        self.result_delays: list[Callable[[Subject], int]] = []
        self.allocations: list[Callable[[Subject, str], bool]] = []
        self.driver_calls: list[Callable[[Subject, str], bool]] = []
        self.final_checks: list[Callable[[], Exception | None]] = []
        """Each is called when the run ends, and may fail it."""

    def submission_delay(self, queue: Actor, name: str) -> int:
        """Return the ticks by which the submission of this name is late to reach `queue`."""
        return sum(hook(queue, name) for hook in self.submission_delays)

    def work_change(self, queue: Actor, commands: Subject) -> int:
        """Return by how many thousandths the work of a list that starts now takes longer."""
        return sum(hook(queue, commands) for hook in self.work_changes)

    def result_delay(self, subject: Subject) -> int:
        """Return the ticks that pass before the host can see the results of `subject`."""
        return sum(hook(subject) for hook in self.result_delays)

    def fails_allocation(self, subject: Subject, what: str) -> bool:
        """Tell whether there is no memory for `what`."""
        return any(hook(subject, what) for hook in self.allocations)

    def fails_driver_call(self, subject: Subject, call: str) -> bool:
        """Tell whether the driver call of this name fails."""
        return any(hook(subject, call) for hook in self.driver_calls)
