"""What came of each fault in a set of runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from gpasim.explore.trial import Trial
from gpasim.faults.base import Fault, FaultCounts, described, never_used


class FaultTally:
    """Adds up in any order. A fault goes by its text, and an injected one by its kind."""

    def __init__(self) -> None:
        self.strikes: Counter[str] = Counter()
        self._used: set[str] = set()
        self._why_unused: dict[str, tuple[int, str]] = {}
        """With the index of the run that says so, which is the first to have the fault."""

    def add(self, trial: Trial, index: int) -> None:
        """Count one run."""
        counts, given = trial.simulation.world.component(FaultCounts), trial.simulation.setup.faults
        for fault, strikes in counts.strikes.items():
            name = described(fault) if fault in given else f"injected {type(fault).__name__}"
            self.strikes[name] += strikes
            if name in self._used:
                continue
            if (why := counts.why_unused(fault)) is None:
                self._used.add(name)
            else:
                self._why_unused.setdefault(name, (index, why))

    def merge(self, other: FaultTally) -> None:
        """Count the runs of `other` too."""
        self.strikes.update(other.strikes)
        self._used |= other._used
        for name, why in other._why_unused.items():
            self._why_unused[name] = min(why, self._why_unused.get(name, why))

    def unused(self, of_suite: Collection[Fault]) -> tuple[list[str], list[str]]:
        """Return a line for each that had no opportunity: the scenario's own, then a suite's."""
        own: list[str] = []
        shared: list[str] = []
        for name, (_, why) in sorted(self._why_unused.items()):
            if name not in self._used:
                lines = shared if name in map(described, of_suite) else own
                lines.append(never_used(name, why))
        return own, shared
