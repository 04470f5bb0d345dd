"""The lazy GPU, which starts a submission only once the host cannot go on without it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Final

from gpasim.checks.guards import Invariants
from gpasim.gpu.execution.queue import SubmissionImpl
from gpasim.kernel.decisions import Strike
from gpasim.kernel.hangs.reasons import Blocker
from gpasim.kernel.subjects import Mark, Subject
from gpasim.kernel.waits import Wait, resolve
from gpasim.world.world import World

LAZY: Final = Strike("fault:lazy submission")

_CHANCE: Final = 0.1
_MOST_POLLS: Final = 16
"""The instants at which the host may look, with no submission between, before it counts as
waiting. A line of a log looks once."""


class LazyGpu:
    """Holds submissions back until the host waits for them or keeps polling, or for `most` ticks.

    `changed` is called whenever one is held or let go.
    """

    def __init__(self, world: World, most: int, changed: Callable[[], object]) -> None:
        self.held: dict[SubmissionImpl, asyncio.Future[None]] = {}
        self.unawaited: dict[int, None] | None = None
        """If it is set, it gets the identity of each queue that being lazy would change."""
        self._kernel = world.kernel
        self._invariants = world.component(Invariants)
        self._most = most
        self._changed = changed
        self._polls, self._polled_at = 0, -1
        world.instruments.submitted += (self._submitted,)
        world.instruments.polled += (self._polled,)
        world.instruments.wait_began += (self._wait_began,)

    async def hold(self, submission: SubmissionImpl) -> None:
        """Return when a submission that could start now may do so."""
        kernel, queue = self._kernel, submission.queue.actor
        limit = submission.subject.submitted + self._most
        is_lazy = kernel.decisions.strikes(LAZY, queue, _CHANCE) and limit > kernel.ticks
        is_news = self.unawaited is not None and queue.identity not in self.unawaited
        if not (is_lazy or is_news) or submission in _awaited(self._open_waits()):
            return
        if self.unawaited is not None:
            self.unawaited[queue.identity] = None
        if is_lazy:
            await self._hold_until(submission, limit)

    async def _hold_until(self, submission: SubmissionImpl, limit: int) -> None:
        kernel, queue = self._kernel, submission.queue.actor
        text = f"{submission} is late: it does not start until the host waits for it"
        kernel.note(queue, Mark("fault", text))
        self.held[submission] = start = kernel.create_future()
        timer = kernel.call_at_tick(limit, partial(resolve, start), queue)
        try:
            self._changed()
            await start
        finally:
            timer.cancel()
            del self.held[submission]
            self._changed()

    def _open_waits(self) -> Iterable[Wait]:
        return (wait for on, wait in self._kernel.waits.values() if wait in on.waits)

    def _wait_began(self, wait: Wait) -> None:
        if self.held:  # a queue's wait can be a new link in the chain behind one of the host's
            self._release_awaited(self._open_waits() if wait.actor.on_device else [wait])

    def _release_awaited(self, waits: Iterable[Wait]) -> None:
        for submission in _awaited(waits):
            if submission in self.held:
                resolve(self.held[submission])

    def _submitted(self, _: Subject) -> None:
        self._polls = 0

    def _polled(self) -> None:
        if self.held and self._polled_at != self._kernel.ticks and not self._invariants.checking:
            self._polls, self._polled_at = self._polls + 1, self._kernel.ticks
            for start in self.held.values() if self._polls > _MOST_POLLS else ():
                resolve(start)


def _awaited(waits: Iterable[Wait]) -> Iterator[SubmissionImpl]:
    """Yield each submission that is in a chain behind one of the host's `waits`."""
    seen: set[Blocker] = set()
    for wait in waits:
        behind = [] if wait.actor.on_device else list(wait.why().blockers)
        for node in behind:  # grows as causes turn up
            if isinstance(node, Blocker) and node not in seen:
                seen.add(node)
                if isinstance(node, SubmissionImpl):
                    yield node
                if (reason := node.waiting_for()) is not None:
                    behind += reason.blockers
