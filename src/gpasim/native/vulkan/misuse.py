"""The hazards that the layer's own objects show: `used-in-flight` and `invalid-signal`."""

from __future__ import annotations

from collections.abc import Iterable

from gpasim._faces import impl_of
from gpasim.checks.hazards import HazardLog, Step, step_here
from gpasim.gpu.execution.fence import FenceLevel
from gpasim.kernel.subjects import Subject
from gpasim.native.process.process import Process
from gpasim.native.vulkan.batch import Batch, as_batch
from gpasim.native.vulkan.knowledge import Knowledge
from gpasim.native.vulkan.queries import QueryPool
from gpasim.native.vulkan.steps import QueryEnd, QueryReset, StampCopy
from gpasim.native.vulkan.sync import Fence, Semaphore
from gpasim.native.vulkan.tracked import Tracked


class Misuse:
    """Checks the calls of one process. A mistake that a loop repeats is reported once."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._gpu = impl_of(process.gpu)
        self._knowledge = process.component(Knowledge)
        self._reported: set[object] = set()
        self._backwards: set[Semaphore] = set()

    def check_unused(self, tracked: Tracked, verb: str) -> None:
        """Check an object that the running thread is about to destroy, free or reset."""
        self.report_use(self._knowledge.user_of(tracked), tracked, verb)

    def check_queries_unused(self, pool: QueryPool, tracked: Tracked, queries: range) -> None:
        """Check queries that the running thread is about to reset."""
        for batch in self._knowledge.in_flight:
            for step in batch.steps():
                if isinstance(step, QueryEnd | QueryReset | StampCopy) and step.pool is pool:
                    first = max(step.queries.start, queries.start)
                    if first in step.queries and first in queries:
                        self.report_use(batch, tracked, "resets", f"query {first} of ")
                        return

    def report_use(self, batch: Batch | None, tracked: Tracked, verb: str, part: str = "") -> None:
        """Report that the running thread does something to an object, if `batch` is in flight."""
        if (
            batch is None
            or self._gpu.lost
            or (batch.has_ended and self._knowledge.has_learnt(batch))
        ):
            return
        what = f"{verb} {part}{tracked.describe(self._process)}"
        step = step_here(self._process.world, what)
        state = "has run, but no wait or poll has told the host so"
        message = (
            f"{step.who} {what}, which {batch} uses. "
            f"That {state if batch.has_ended else 'has not finished'}."
        )
        self._report("used-in-flight", batch.submission.subject, message, batch.submitting(), step)

    def check_fence_is_free(self, fence: Fence) -> None:
        """Check a fence that the running thread is about to have signalled."""
        if not (fence.value or fence.batch):
            return
        what = f"submits {fence.tracked.describe(self._process)}"
        step = step_here(self._process.world, what)
        state = "is signalled already" if fence.value else f"{fence.batch} has yet to signal"
        message = f"{step.who} {what}, which {state}. A wait for it can end before the new work."
        earlier = [as_batch(fence.batch).submitting()] if fence.batch else []
        self._report("invalid-signal", fence.subject, message, *earlier, step)

    def check_values_rise(self, signals: Iterable[FenceLevel], queue: object = None) -> None:
        """Check the signals that the running thread is about to make, or to give to `queue`."""
        for semaphore, value in signals:
            if isinstance(semaphore, Semaphore) and semaphore.is_timeline:
                before = max(semaphore.value, semaphore.last_from(queue))
                if value <= before:
                    step = step_here(self._process.world, f"signals {value}")
                    self._report_backwards(semaphore, value, before, step.who, step)

    def check_signals_rise(self, batch: Batch) -> None:
        """Check the signals that a batch is about to make."""
        for semaphore, value in batch.signals:
            is_timeline = isinstance(semaphore, Semaphore) and semaphore.is_timeline
            if is_timeline and value <= semaphore.value:
                assert isinstance(semaphore, Semaphore)
                step = batch.submitting()
                self._report_backwards(semaphore, value, semaphore.value, str(batch), step)

    def _report_backwards(
        self, semaphore: Semaphore, value: int, before: int, who: str, step: Step
    ) -> None:
        if semaphore not in self._backwards:
            self._backwards.add(semaphore)
            name = semaphore.tracked.describe(self._process)
            message = f"{who} signals {value} on {name}, which is at {before} by then."
            self._report("invalid-signal", semaphore.subject, message, step)

    def _report(self, name: str, subject: Subject, message: str, *steps: Step) -> None:
        if (key := (name, steps[-1].what, steps[-1].site)) not in self._reported:
            self._reported.add(key)
            self._process.world.component(HazardLog).report(name, subject, message, *steps)
