"""What the host has learnt of how far the GPU has got."""

from __future__ import annotations

from collections.abc import Iterable

from gpasim.native.process.process import Process
from gpasim.native.vulkan.batch import Batch
from gpasim.native.vulkan.host_races import HostRaces
from gpasim.native.vulkan.tracked import Tracked


class Knowledge:
    """A batch is *in flight* until a wait or a poll has shown the host something after it.

    What one thread has learnt counts for all of its process. Get it from `process.part`.
    """

    def __init__(self, process: Process) -> None:
        self.in_flight: dict[Batch, None] = {}
        """Oldest first."""
        self.races = HostRaces(process, self.in_flight)

    def has_learnt(self, batch: Batch) -> bool:
        """Tell whether the host knows that a batch has run."""
        return batch.is_learnt

    def user_of(self, tracked: Tracked) -> Batch | None:
        """Return the oldest batch in flight that uses an object."""
        return next((batch for batch in self.in_flight if batch.uses(tracked)), None)

    def learn(self, batches: Iterable[Batch]) -> None:
        """Take note that `batches` have run, and so has all that they are ordered after."""
        found = list(batches)
        for batch in found:  # grows as predecessors turn up
            if batch.has_started and batch in self.in_flight:
                del self.in_flight[batch]
                batch.is_learnt = True
                found += batch.predecessors()
                if batch.has_ended:
                    batch.queue.device.executor.run(batch)
                self.races.learnt(batch)
                batch.previous = None  # or each frame would keep all before it alive
