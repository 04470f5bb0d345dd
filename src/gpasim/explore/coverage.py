"""What a set of runs covered: how many differed, and which changes of state they made."""

from __future__ import annotations

import hashlib
from collections import Counter
from enum import Enum
from itertools import compress, repeat
from operator import attrgetter, is_not
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpasim._numbering import numbered
from gpasim.explore.trial import Trial
from gpasim.kernel.subjects import Mark, Subject

Change: TypeAlias = tuple[str, str, str]
"""A kind of object, the state that it left, and the state that it entered."""

_NAME: Final = attrgetter("name")
_KIND: Final = attrgetter("kind")
_PICKED: Final = attrgetter("picked")


class Coverage:
    """Adds up runs. Every figure comes out the same however they are split among processes."""

    def __init__(self) -> None:
        self.schedules: set[int] = set()
        self.orders: set[bytes] = set()
        self._changes: Counter[Change] = Counter()
        self._entered: set[tuple[str, Enum]] = set()
        # Most runs repeat an earlier order of events, and then cost no loop in Python.
        self._shapes: dict[int, dict[Change, int]] = {}
        self._repeats: Counter[int] = Counter()

    def add(self, trial: Trial) -> None:
        """Count one run."""
        self.schedules.add(hash(tuple(map(_PICKED, trial.log))))  # integers hash alike everywhere
        cells = trial.simulation.timeline.cells
        is_state = list(map(is_not, map(type, cells[2::3]), repeat(Mark)))
        subjects, who = numbered(compress(cells[1::3], is_state))
        states, what = numbered(compress(cells[2::3], is_state))
        names, rows = tuple(map(_NAME, subjects)), who.tobytes() + what.tobytes()
        shape = hash((names, tuple(states), rows))
        if shape not in self._shapes:
            if len(self._shapes) >= 1024:
                self._settle()
            self._shapes[shape] = _changes_of(subjects, who, states, what)
            self._entered.update(
                zip(
                    map(_KIND, compress(cells[1::3], is_state)),
                    compress(cells[2::3], is_state),
                    strict=True,
                )
            )
            text = "\n".join([*names, *map(_NAME, states)]).encode(errors="backslashreplace")
            self.orders.add(hashlib.blake2b(text + rows, digest_size=8).digest())
        self._repeats[shape] += 1

    def merge(self, other: Coverage) -> None:
        """Count the runs of `other` too."""
        self.schedules |= other.schedules
        self.orders |= other.orders
        self._entered |= other._entered
        self._changes.update(other.changes())

    def unentered(self) -> dict[str, list[str]]:
        """Return for each kind of object that the runs have had the states that none entered."""
        kinds = sorted(
            {(kind, type(state).__name__): type(state) for kind, state in self._entered}.items()
        )
        found = {
            kind: [s.name for s in states if (kind, s) not in self._entered]
            for (kind, _), states in kinds
        }
        return {kind: names for kind, names in found.items() if names}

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


def _changes_of(
    subjects: list[Subject], who: NDArray[np.int64], states: list[Enum], what: NDArray[np.int64]
) -> Counter[Change]:
    """Count the changes in rows that each have an index into `subjects` and one into `states`."""
    kinds, kind_of = numbered(map(_KIND, subjects))
    by_subject = np.argsort(who, kind="stable")
    who, what = who[by_subject], what[by_subject]
    size = len(states)
    codes = (kind_of[who[1:]] * size + what[:-1]) * size + what[1:]
    counts = np.bincount(codes[who[1:] == who[:-1]], minlength=len(kinds) * size * size)
    counts = counts.reshape(len(kinds), size, size)
    changes: Counter[Change] = Counter()
    for kind, left, entered in np.argwhere(counts).tolist():
        change = kinds[kind], states[left].name, states[entered].name
        changes[change] += int(counts[kind, left, entered])
    return changes
