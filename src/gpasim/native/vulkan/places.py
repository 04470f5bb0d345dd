"""What fences, events and queries keep of the batches that they come after."""

from __future__ import annotations

from typing import NamedTuple, Protocol


class Submitted(Protocol):
    """A `Batch`, which holds such objects itself. `batch.as_batch` gives it back."""

    is_learnt: bool

    @property
    def queue(self) -> object:
        """The one that it was submitted to."""


class Place(NamedTuple):
    """One command buffer of one batch."""

    batch: Submitted
    at: int
