"""Works out what each task waits for, and since when."""

from __future__ import annotations

import asyncio
import functools
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any, Final

from gpasim._faces import Face, impl_of
from gpasim._words import listing
from gpasim.compat import frames
from gpasim.compat.asyncio_ import Task, awaited_future
from gpasim.compat.frames import LibraryWait, Primitive
from gpasim.kernel.hangs.reasons import Blocker, Node, Reason
from gpasim.kernel.ordered_task import OrderedTask
from gpasim.kernel.source import Site, is_users, site_of
from gpasim.kernel.subjects import title_of
from gpasim.kernel.waits import Wait

READY: Final = "is ready to run"

_PLAIN: Final = {
    Primitive.EVENT: "waits for an event that nothing has set",
    Primitive.CONDITION: "waits on a condition that nothing has notified",
    Primitive.BARRIER: "waits at a barrier that too few tasks have reached",
    Primitive.TASK_START: "waits for a task that it started to call task_status.started()",
    Primitive.QUEUE_GET: "waits for an item from an empty queue",
    Primitive.QUEUE_PUT: "waits for room in a full queue",
    Primitive.QUEUE_JOIN: "waits for a queue's items to be marked done",
    Primitive.STREAM_RECEIVE: "waits for an item from an empty stream",
    Primitive.STREAM_SEND: "waits for room in a full stream",
    Primitive.LIMITER: "waits for a token of a capacity limiter",
    Primitive.FUTURE: "waits for a future that nothing has set",
}
_ON_TASKS: Final = {
    Primitive.TASKS: "waits for",
    Primitive.TASK_GROUP: "waits at the end of a task group for",
    Primitive.GATHER: "waits in gather for",
    Primitive.SHIELD: "waits behind a shield for",
}


class WaitAges:
    """When tasks were first seen in waits of asyncio's own, which do not say when they began."""

    def __init__(self) -> None:
        self.first_seen: Mapping[asyncio.Future[Any], int] = {}
        self._next_sample = 0

    def sample(self, tasks: Collection[Task], steps: int, ticks: int) -> None:
        """Look at the tasks, but ever more rarely, so that it adds little to any run."""
        if steps >= max(self._next_sample, 4 * len(tasks)):
            self._next_sample = steps + max(steps // 2, 4 * len(tasks))
            futures = (future for future in map(awaited_future, tasks) if future is not None)
            seen = {future: self.first_seen.get(future, ticks) for future in futures}
            self.first_seen = weakref.WeakKeyDictionary(seen)


class Census:
    """The tasks that are alive at one moment, oldest first, and what they wait for."""

    def __init__(
        self,
        tasks: Sequence[Task],
        waits: Mapping[asyncio.Future[None], tuple[object, Wait]],
        ages: WaitAges,
        on_threads: Callable[[Task], Reason | None],
    ) -> None:
        self._rank = {task: rank for rank, task in enumerate(tasks)}
        self._waits = waits
        self._ages = ages
        self._on_threads = on_threads

    @functools.cached_property
    def nodes(self) -> list[Node]:
        """The tasks. One that asyncio made only to await a job is given as that job.

        One that stands for a native program is left out, because its threads say it all.
        """
        return [_wrapped_job(task) or task for task in self._rank if kind_of(task) != "program"]

    def since(self, task: Task) -> int | None:
        """Return the time by which `task` had begun its wait, if it waits and that is known."""
        if (future := awaited_future(task)) is None:
            return None
        if future in self._waits:
            return self._waits[future][1].since
        return self._ages.first_seen.get(future)

    def explain(self, task: Task) -> Reason:
        """Say what `task` waits for."""
        site, wait = self._look_at(task)
        if (reason := self._on_threads(task)) is not None:
            return reason._replace(site=reason.site or site)
        if wait is None:
            return Reason(READY, site=site)
        reason = wait.why() if isinstance(wait, Wait) else self._told(wait, task)
        return reason._replace(site=site)

    def joined_tasks(self, task: Task) -> list[Task]:
        """Return the tasks for whose end `task` waits."""
        _, wait = self._look_at(task)
        if not isinstance(wait, LibraryWait) or wait.primitive not in _ON_TASKS:
            return []
        return [each for each in wait.on if each in self._rank]

    def _look_at(self, task: Task) -> tuple[Site | None, Wait | LibraryWait | None]:
        inside_out = [frame for _, frame in frames.await_chain(task.get_coro())][::-1]
        site = next((site_of(frame) for frame in inside_out if is_users(frame)), None)
        if (future := awaited_future(task)) is None:
            return site, None
        if future in self._waits:
            return site, self._waits[future][1]
        libraries = list(takewhile(lambda frame: not is_users(frame), inside_out))
        return site, frames.library_wait(libraries[::-1], future)

    def _told(self, wait: LibraryWait, task: Task) -> Reason:
        primitive, on = wait
        if primitive is Primitive.SLEEP:
            return Reason("sleeps for ever" if on == float("inf") else "sleeps")
        if primitive is Primitive.LOCK:
            return _on_holders("lock", self._unfinished([frames.owner_of(on)]), task)
        if primitive is Primitive.SEMAPHORE:
            return _on_holders("semaphore", self._semaphore_holders.get(on, []), task)
        if primitive in _ON_TASKS:
            awaited = self._unfinished(on)
            names = listing([title(node) for node in awaited]) or "a future"
            return Reason(f"{_ON_TASKS[primitive]} {names}", awaited)
        return Reason(_PLAIN[primitive])

    def _unfinished(self, awaited: Iterable[Any]) -> list[Node]:
        """Return the tasks among `awaited` that are alive, oldest first, and then the jobs."""
        tasks = sorted((each for each in awaited if each in self._rank), key=self._rank.__getitem__)
        jobs = sorted((each for each in awaited if isinstance(each, Face)), key=hash)
        return [
            *(_wrapped_job(task) or task for task in tasks),
            *(job for job in map(impl_of, jobs) if not job.is_over()),
        ]

    @functools.cached_property
    def _semaphore_holders(self) -> dict[object, list[Node]]:
        holders: dict[object, list[Node]] = {}
        for task in self._rank:
            for semaphore in frames.semaphores_held(task):
                holders.setdefault(semaphore, []).append(task)
        return holders


def kind_of(node: Node) -> str:
    """Return the kind of actor that a task is."""
    return node.actor.kind if isinstance(node, OrderedTask) else "task"


def title(node: Node) -> str:
    """Return how reports name `node`."""
    if isinstance(node, Blocker):
        return str(node)
    if (awaitable := frames.wrapped_awaitable(node)) is None:
        return title_of(kind_of(node), node.get_name())
    has_text = type(awaitable).__str__ is not object.__str__  # which would hold an address
    return f"task for {awaitable if has_text else f'a {type(awaitable).__name__}'}"


def _wrapped_job(task: Task) -> Blocker | None:
    awaitable = frames.wrapped_awaitable(task)
    job = impl_of(awaitable) if isinstance(awaitable, Face) else None
    # A fence is no job. It has nothing to say for itself, so its task stays, to say what it lacks.
    return job if isinstance(job, Blocker) and job.waiting_for() is not None else None


def _on_holders(kind: str, holders: Sequence[Node], task: Task) -> Reason:
    if not holders:
        return Reason(f"waits for a {kind} that was acquired and not released")
    names = listing(["it itself" if other is task else title(other) for other in holders])
    return Reason(f"waits for a {kind} held by {names}", holders)
