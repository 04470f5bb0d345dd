"""Ends the run that is under way when a search is out of time."""

from __future__ import annotations

from time import monotonic
from typing import Final

from gpasim.errors import GpasimError
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.units import format_ticks

_LEAST_SECONDS: Final = 1.0
"""What any run may take, so that an ordinary one is not lost at the last moment."""


class CutShort(GpasimError):
    """The run neither passed nor failed."""


class TimeLimit:
    """Watches one run. `deadline` is on the clock of `time.monotonic`."""

    def __init__(self, kernel: Kernel, deadline: float) -> None:
        self.struck: str | None = None
        """Where the run stood when it was cut short, if it was."""
        self._kernel = kernel
        self._deadline = max(deadline, monotonic() + _LEAST_SECONDS)
        kernel.instruments.stepped += (self._look,)

    def _look(self) -> None:
        if monotonic() >= self._deadline:
            self._deadline = monotonic() + _LEAST_SECONDS  # for cleaning up
            kernel = self._kernel
            at = f"was cut short at {format_ticks(kernel.ticks)} of simulated time."
            self.struck = self.struck or f"{at}\n{kernel.longest_waits()}".rstrip()
            kernel.fail(CutShort(f"The run {self.struck}"))
