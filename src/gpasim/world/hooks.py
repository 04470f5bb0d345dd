"""The places where a fault can take hold of the GPUs of one simulation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gpasim.kernel.subjects import Subject


class FaultHooks:
    """Hooks that faults fill in and the device calls. Without faults they are all empty."""

    def __init__(self) -> None:
        self.active = False
        self.before_submission: list[Callable[[Any], None]] = []
        """Each is given a submission that is about to start."""
        self.result_delays: list[Callable[[Subject], int]] = []
        self.allocations: list[Callable[[Subject, str], bool]] = []
        self.driver_calls: list[Callable[[Subject, str], bool]] = []
        self.final_checks: list[Callable[[], Exception | None]] = []
        """Each says, when the run ends, if its fault never had anything that it could strike."""

    def result_delay(self, subject: Subject) -> int:
        """Return the ticks that pass before the host can see the results of `subject`."""
        return sum(hook(subject) for hook in self.result_delays)

    def fails_allocation(self, subject: Subject, what: str) -> bool:
        """Tell whether there is no memory for `what`."""
        return any(hook(subject, what) for hook in self.allocations)

    def fails_driver_call(self, subject: Subject, call: str) -> bool:
        """Tell whether the driver call of this name fails."""
        return any(hook(subject, call) for hook in self.driver_calls)
