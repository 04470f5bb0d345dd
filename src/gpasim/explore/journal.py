"""Writes a run's decisions down as they are taken, for a run that takes its process with it."""

from __future__ import annotations

import contextlib
import pickle
from pathlib import Path

from gpasim.kernel.decisions import Decision


class Journal(list[Decision]):
    """A log of decisions that is also in `file`."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        self._file = file
        file.write_bytes(b"")

    def append(self, decision: Decision) -> None:
        super().append(decision)
        with self._file.open("ab") as out:
            pickle.dump(decision, out)


def read_journal(file: Path) -> list[Decision]:
    """Return the decisions in `file`, without one that was cut off."""
    log = []
    with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError), file.open("rb") as source:
        while True:
            log.append(pickle.load(source))
    return log
