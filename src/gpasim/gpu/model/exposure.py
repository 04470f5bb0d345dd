"""What ran during each of a number of windows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from gpasim.gpu.model.cost import Cost

Numbers: TypeAlias = Sequence[float] | NDArray[Any]


@attrs.frozen(eq=False)
class Exposure:
    """N windows, each a sample or an interval of a capture, and M runs of work inside them.

    Entries may come in any order. Those of different queues may overlap in time.
    """

    cycles: Numbers
    """For each window, the engine cycles that passed."""
    busy_cycles: Numbers
    """For each window, the cycles in which anything ran."""
    costs: Sequence[Cost]
    """For each entry, the work that ran."""
    window: Sequence[int] | NDArray[Any]
    """For each entry, the index of its window."""
    fraction: Numbers
    """For each entry, the share of its work that ran inside the window."""
    work_cycles: Numbers
    """For each entry, the engine cycles which that share really took."""

    def __attrs_post_init__(self) -> None:
        entries = len(self.costs)
        if len(self.cycles) != len(self.busy_cycles):
            raise ValueError("An exposure needs as many busy_cycles as cycles.")
        if not entries == len(self.window) == len(self.fraction) == len(self.work_cycles):
            raise ValueError("An exposure needs a window, fraction and work_cycles for each cost.")

    def by_window(self, values: Numbers) -> NDArray[np.float64]:
        """Return the sum of the entries' `values` in each window."""
        window = np.asarray(self.window, dtype=np.intp)
        return np.bincount(window, values, len(self.cycles)).astype(np.float64, copy=False)

    def without(self, dropped: NDArray[np.bool_]) -> Exposure:
        """Return the exposure less the marked entries, and less the time that only they took."""
        work_cycles = np.where(dropped, 0.0, self.work_cycles)
        busy = np.asarray(self.busy_cycles, dtype=np.float64)
        needed = np.minimum(busy, self.by_window(work_cycles))
        left = np.maximum(busy - self.by_window(np.where(dropped, self.work_cycles, 0.0)), needed)
        return attrs.evolve(
            self,
            cycles=np.asarray(self.cycles) - (busy - left),
            busy_cycles=left,
            fraction=np.where(dropped, 0.0, self.fraction),
            work_cycles=work_cycles,
        )
