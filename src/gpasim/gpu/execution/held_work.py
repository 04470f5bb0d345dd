"""Works out which submissions can never start unless the host acts, before their queues know."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

from gpasim.gpu.execution.device import Device
from gpasim.gpu.execution.fence import FenceImpl, FenceLevel
from gpasim.gpu.execution.queue import Dependency, SubmissionImpl, SubmissionState
from gpasim.kernel.hangs.reasons import Node, Reason


def held_work(device: Device) -> dict[Node, Reason]:
    """Return each such submission, with what it will lack when all the rest has run."""
    queues = [
        deque(each for each, _ in queue.submissions() if isinstance(each, SubmissionImpl))
        for queue in device.queues
    ]
    lacking = _dry_run(queues)
    held: dict[Node, Reason] = {}
    for pending in filter(None, queues):
        first, dependency = pending[0], lacking[pending[0]]
        reason = dependency.why_unfinished()
        if first.subject.origin in device.kernel.tasks.native:
            reason = Reason(reason.text)  # a process may exit with any work undone
        elif isinstance(dependency, FenceLevel):
            reason = reason._replace(on=dependency.fence)
        for submission in pending:
            held[submission] = reason._replace(site=submission.subject.site)
            reason = Reason(f"is behind {first} on {first.queue}", [first])
    return held


def _dry_run(queues: Sequence[deque[SubmissionImpl]]) -> dict[SubmissionImpl, Dependency]:
    """Take out of `queues` all that will run. Return what the first of each then waits for."""
    values: dict[FenceImpl, int] = {}
    done: set[SubmissionImpl] = set()
    lacking: dict[SubmissionImpl, Dependency] = {}

    def is_unmet(dependency: Dependency) -> bool:
        if isinstance(dependency, FenceLevel):
            return not dependency.is_met() and values.get(dependency.fence, 0) < dependency.value
        return not dependency.is_over() and dependency not in done

    before = -1
    while before != len(done):
        before = len(done)
        for pending in queues:
            while pending:
                first = pending[0]
                # Once it runs, a reset of its fence no longer holds it.
                after = () if first.state is SubmissionState.RUNNING else first.after
                if (dependency := next(filter(is_unmet, after), None)) is not None:
                    lacking[first] = dependency
                    break
                done.add(pending.popleft())
                for fence, value in first.signals:
                    values[fence] = max(value, values.get(fence, 0))
    return lacking
