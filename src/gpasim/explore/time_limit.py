"""Ends the run that is under way when a search is out of time."""

from __future__ import annotations

from time import monotonic
from typing import Final

from gpasim.errors import GpasimError
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.units import format_ticks

_LEAST_SECONDS: Final = 1.0
"""What any run may take, so that an ordinary one is not lost at the last moment."""
_FAR_LONGER: Final = 10
_LEAST_LENGTH: Final = 16


class CutShort(GpasimError):
    """The run neither passed nor failed."""

    def __init__(self, where: str, is_suspect: bool) -> None:
        super().__init__(f"The run {where}")
        self.is_suspect = is_suspect
        """Whether it had gone on far longer than the plain one, and so may never have ended."""


class TimeLimit:
    """Watches one run. `deadline` is on the clock of `time.monotonic`.

    A run that is no longer than the `plain` one yet is as good as one that was never begun. Any
    other goes on until it ends or is far longer, so that what it counts for does not depend on
    how fast the machine is.
    """

    def __init__(self, kernel: Kernel, deadline: float, plain: int | None) -> None:
        self.length = 0
        """How often the kernel has announced a few dozen more steps, turns or switches."""
        self.struck: str | None = None
        """Where the run stood when it was cut short, if it was."""
        self._kernel = kernel
        self._deadline = max(deadline, monotonic() + _LEAST_SECONDS)
        self._plain = plain
        self._on_time = 0
        """Its length since anything was last late by default."""
        self._late_at = -1
        kernel.instruments.stepped += (self._look,)

    def _look(self) -> None:
        kernel, plain = self._kernel, self._plain
        self.length += 1
        if kernel.ticks < kernel.late_until and kernel.ticks != self._late_at:
            self._on_time, self._late_at = 0, kernel.ticks
        self._on_time += 1
        if monotonic() < self._deadline:
            return
        is_suspect = plain is not None and self._on_time > _FAR_LONGER * plain + _LEAST_LENGTH
        if plain is None or self.length <= plain or is_suspect or self.struck:
            self._deadline = monotonic() + _LEAST_SECONDS  # for cleaning up
            at = f"was cut short at {format_ticks(kernel.ticks)} of simulated time"
            at += ", when it had gone on far longer than the plain one." if is_suspect else "."
            self.struck = self.struck or f"{at}\n{kernel.longest_waits()}".rstrip()
            kernel.fail(CutShort(self.struck, is_suspect))
