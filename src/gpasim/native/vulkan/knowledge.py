"""What the host has learnt of how far the GPU has got."""

from __future__ import annotations

from collections.abc import Iterable

from gpasim.gpu.execution.commands import CommandListImpl
from gpasim.native.process.process import Process
from gpasim.native.vulkan.batch import Batch, as_batch
from gpasim.native.vulkan.host_races import HostRaces
from gpasim.native.vulkan.places import Place
from gpasim.native.vulkan.tracked import Tracked


class Knowledge:
    """A batch is *in flight* until a wait or a poll has shown the host something after it.

    What one thread has learnt counts for all of its process. Get it from `process.part`.
    """

    def __init__(self, process: Process) -> None:
        self.in_flight: dict[Batch, None] = {}
        """Oldest first."""
        self.races = HostRaces(process, self.in_flight)
        process.after_spin.append(self._run_ended)
        process.before_end.append(self.races.judge_early)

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
                    batch.executor.run(batch)
                self.races.learnt(batch)
                batch.previous = None  # or each frame would keep all before it alive

    def learn_from(self, places: Iterable[Place | None]) -> None:
        """Take note that the host has seen an event or a query of each of some command buffers."""
        for submitted, at in dict.fromkeys(filter(None, places)):
            batch = as_batch(submitted)
            batch.executor.run(batch, through=at)
            self.learn([batch])

    def learn_of_lists(self, lists: Iterable[CommandListImpl]) -> None:
        """Take note that command buffers have run, in each batch that has got to them."""
        known = set(lists) if self.in_flight else set()
        for batch in list(self.in_flight):
            for at, run in enumerate(batch.runs):
                if run.commands in known and run.last_seen is not None:
                    batch.executor.run(batch, through=at)
                    self.learn([batch])

    def _run_ended(self) -> None:
        """Let a thread that spins on mapped memory see what has been written by now."""
        for batch in [each for each in self.in_flight if each.has_ended]:
            batch.executor.run(batch)
