"""What a set of runs covered: how many differed, and which changes of state they made."""

from __future__ import annotations

import hashlib
from collections import Counter
from enum import Enum
from itertools import compress, count, repeat
from operator import attrgetter, is_not
from typing import Any, Final, TypeAlias

from gpasim.explore.trials import Trial
from gpasim.kernel.subjects import Mark, Subject

Change: TypeAlias = tuple[str, str, str]
"""A kind of object, the state that it left, and the state that it entered."""

_NAME: Final = attrgetter("name")
_PICKED: Final = attrgetter("picked")


class Coverage:
    """Adds up runs. Every figure comes out the same however they are split among processes."""

    def __init__(self) -> None:
        self.schedules: set[int] = set()
        self.orders: set[bytes] = set()
        self._changes: Counter[Change] = Counter()
        # Most runs repeat an earlier order of events, and then cost no loop in Python.
        self._shapes: dict[int, dict[Change, int]] = {}
        self._repeats: Counter[int] = Counter()

    def add(self, trial: Trial) -> None:
        """Count one run."""
        self.schedules.add(hash(tuple(map(_PICKED, trial.log))))  # integers hash alike everywhere
        cells = trial.simulation.timeline.cells
        is_state = list(map(is_not, map(type, cells[2::3]), repeat(Mark)))
        subjects = list(compress(cells[1::3], is_state))
        states = tuple(compress(cells[2::3], is_state))
        names = tuple(map(_NAME, subjects))
        numbers = tuple(map(dict(zip(subjects, count())).__getitem__, subjects))
        shape = hash((names, numbers, states))
        if shape not in self._shapes:
            if len(self._shapes) >= 1024:
                self._settle()
            self._shapes[shape] = _changes_of(subjects, states)
            text = "\n".join([*names, *[state._name_ for state in states], str(hash(numbers))])
            data = text.encode(errors="backslashreplace")
            self.orders.add(hashlib.blake2b(data, digest_size=8).digest())
        self._repeats[shape] += 1

    def merge(self, other: Coverage) -> None:
        """Count the runs of `other` too."""
        self.schedules |= other.schedules
        self.orders |= other.orders
        self._changes.update(other.changes())

    def changes(self) -> dict[Change, int]:
        """Return how often each change of state was made."""
        self._settle()
        return dict(sorted(self._changes.items()))

    def _settle(self) -> None:
        for shape, runs in self._repeats.items():
            for change, times in self._shapes[shape].items():
                self._changes[change] += runs * times
        self._repeats.clear()
        self._shapes.clear()

    def __getstate__(self) -> dict[str, Any]:
        self._settle()  # the keys of shapes mean nothing in another process
        return self.__dict__


def _changes_of(subjects: list[Subject], states: tuple[Enum, ...]) -> dict[Change, int]:
    last: dict[Subject, str] = {}
    changes = []
    for subject, state in zip(subjects, states, strict=True):
        if subject in last:
            changes.append((subject.kind, last[subject], state._name_))
        last[subject] = state._name_
    return Counter(changes)
