"""How the two kinds of pass measure a stretch of a list, and what they read."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol, TypeAlias

from gpasim.gpu.execution.engine import Execution
from gpasim.gpu.execution.probe import Probe, Solo
from gpasim.kernel.kernel import Kernel


class Timing(NamedTuple):
    """When a part of a sample began and ended, in ticks."""

    start: int
    end: int


Reading: TypeAlias = Timing | Probe | Solo
"""What one part of a sample measured: its times in a timing pass, and in any other what ran."""

Readings: TypeAlias = tuple[Reading | None, ...]


class Meter(Protocol):
    """Measures from one marker of a list to a later one. A counter pass has the `Engine`."""

    def measure_from(self, run: Execution) -> Any:
        """Return what `measure_to` needs."""

    def measure_to(self, run: Execution, begun: Any, /) -> Reading:
        """Return the reading. Unless it is a `Solo`, asking again gives the same."""


class TimingMeter:
    """The meter of a timing pass."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def measure_from(self, run: Execution) -> int:
        return self._kernel.ticks

    def measure_to(self, run: Execution, begun: int) -> Timing:
        return Timing(begun, self._kernel.ticks)
