"""All the schedules of a scenario that has few, so that a search can tell when it is through."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Final

from gpasim.explore.trial import Trial
from gpasim.kernel.decisions import Decision, Span
from gpasim.runner.schedules import Scripted

_MOST_SCHEDULES: Final = 4096
_MOST_DECISIONS: Final = 32


class Tree:
    """Each run is a path from its root. It adds up in any order."""

    def __init__(self) -> None:
        self.is_small = True
        self._logs: dict[tuple[int, ...], Sequence[Decision]] = {}

    def add(self, trial: Trial) -> None:
        """Count one run. Lateness has no end of amounts, and a native program need not repeat."""
        if self.is_small:
            log = trial.log
            is_wide = len(log) > _MOST_DECISIONS or any(isinstance(d.kind, Span) for d in log)
            self._logs[tuple(each.picked for each in log)] = list(log)
            self._settle(not (is_wide or trial.programs or trial.is_lost))

    def merge(self, other: Tree) -> None:
        """Count the runs of `other` too."""
        self._logs |= other._logs
        self._settle(other.is_small)

    def untried(self, most: int) -> list[Scripted] | None:
        """Return a schedule for each branch that no run has taken, if those are at most `most`."""
        taken: defaultdict[tuple[int, ...], dict[int, Sequence[Decision]]] = defaultdict(dict)
        for picks, log in sorted(self._logs.items()):
            for at, picked in enumerate(picks):
                taken[picks[:at]][picked] = log
        found = []
        for picks, logs in taken.items():
            *before, last = next(iter(logs.values()))[: len(picks) + 1]
            others = (each for each in range(last.options) if each not in logs)
            found += [Scripted.of([*before, last._replace(picked=each)]) for each in others]
            if len(found) > most:
                return None
        return found if self.is_small else None

    def _settle(self, is_small: bool) -> None:
        self.is_small &= is_small and len(self._logs) <= _MOST_SCHEDULES
        if not self.is_small:
            self._logs.clear()
