"""Chooses the batches to check, so that a long run pays little. It reads no clock."""

from __future__ import annotations

from collections import Counter
from typing import Final

from gpasim.native.vulkan.batch import Batch
from gpasim.native.vulkan.ordering import RecordedCommand
from gpasim.native.vulkan.witness.workspace import RUN_COST, STOP_COST

_FIRST: Final = 16
_IN_A_ROW: Final = 4
"""A race takes two batches, which need not be of one kind."""
_CREDIT: Final = 12_000.0
_SHARE: Final = 1 / 8


class Sampling:
    """Takes batches for as long as it has credit, to which each batch adds a share of its cost.

    Half of the credit is kept for the first few batches of each kind, and for each doubling.
    """

    def __init__(self) -> None:
        self._counts = Counter[object]()
        self._following = 0
        self._credit = _CREDIT

    def takes(self, batch: Batch, spent: float) -> bool:
        """Tell whether to check a batch, if all checks so far have cost `spent`."""
        commands = [
            each.callers
            for run in batch.runs
            for each in run.recording.sequence
            if isinstance(each, RecordedCommand)
        ]
        self._credit += _SHARE * (RUN_COST + STOP_COST * len(commands))
        kind = batch.queue, batch.submission.subject.site, frozenset(commands)
        self._counts[kind] = count = self._counts[kind] + 1
        self._following -= 1
        is_due = count == 1 or (count > _FIRST and count.bit_count() == 1)
        if is_due or (self._following <= 0 and spent < self._credit - _CREDIT / 2):
            self._following = _IN_A_ROW
        return spent < self._credit and (count <= _FIRST or self._following > 0)
