"""Works out what each task waits for, and since when."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import takewhile
from math import inf
from types import FrameType
from typing import Any, Final

from gpasim._faces import Face, impl_of
from gpasim._words import listing
from gpasim.compat import frames
from gpasim.compat.asyncio_ import Task, awaited_future
from gpasim.compat.bytecode import Loop, loop_around
from gpasim.compat.frames import LibraryWait, Primitive
from gpasim.compat.waits import awaited_signal, waits_for_any
from gpasim.kernel.hangs.reasons import Blocker, Node, Reason, Thread
from gpasim.kernel.ordered_task import OrderedTask
from gpasim.kernel.source import is_users, site_of
from gpasim.kernel.subjects import Actor, title_of
from gpasim.kernel.waits import Wait

READY: Final = "is ready to run"
_HELD: Final = ", held "
"""Is in the reason of a thread that waits for a lock, and not for the end of its holder."""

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


class Census:
    """The tasks and threads that are alive at one moment, oldest first, and what they wait for."""

    def __init__(
        self,
        tasks: Mapping[Task, Actor],
        threads: Sequence[Thread],
        waits: Mapping[asyncio.Future[None], tuple[object, Wait]],
        first_seen: Mapping[asyncio.Future[Any], int],
        on_threads: Callable[[Task], Reason | None],
        main: object,
    ) -> None:
        """The first of `threads` is the loop's. `main` is the task that the loop runs for."""
        self._tasks = {task: actor for task, actor in tasks.items() if not task.done()}
        self._rank = {task: rank for rank, task in enumerate(self._tasks)}
        self._threads: dict[Node, Thread] = {
            thread: thread for thread in threads[1:] if isinstance(thread, Blocker)
        }
        """Also has the task in which the loop's thread is blocked."""
        for task, actor in self._tasks.items() if threads and threads[0].wait else ():
            if actor is threads[0].wait.actor:
                self._threads[task] = threads[0]
        self._waits = waits
        self._first_seen = first_seen
        self._on_threads = on_threads
        self._main = main

    @functools.cached_property
    def nodes(self) -> list[Node]:
        """The tasks. One that asyncio made only to await a job is given as that job.

        One that stands for a native program is left out, because its threads say it all.
        """
        return [_wrapped_job(task) or task for task in self._rank if kind_of(task) != "program"]

    @functools.cached_property
    def actors(self) -> dict[Node, Actor]:
        """The tasks, and then the threads."""
        actors: dict[Node, Actor] = dict(self._tasks.items())
        for node, thread in self._threads.items():
            actors.setdefault(node, thread.actor)
        return actors

    def is_task(self, node: Node) -> bool:
        """Tell whether `node` is one of the tasks."""
        return node in self._tasks

    def blocked_task(self) -> Node | None:
        """Return the task in which the loop's thread is blocked, if it is."""
        return next(filter(self.is_task, self._threads), None)

    def wait_of(self, node: Node) -> object:
        """Return something that stays the same for as long as one wait of a task or thread does."""
        if node in self._threads:
            return self._threads[node].wait
        return None if isinstance(node, Blocker) else awaited_future(node)

    def since(self, node: Node) -> int | None:
        """Return the time by which `node` had begun its wait, if it waits and that is known."""
        if (wait := self._own_wait(node)) is not None:
            return wait.since
        future = self.wait_of(node)
        return self._first_seen.get(future) if isinstance(future, asyncio.Future) else None

    def has_deadline(self, node: Node) -> bool:
        """Tell whether `node` sleeps, or its wait has a timeout that is not one of asyncio's."""
        if (wait := self._own_wait(node)) is not None:
            return wait.deadline is not None
        library = self._library_wait(node)
        return library is not None and library.primitive is Primitive.SLEEP and library.on != inf

    def waits_for_work(self, node: Node) -> bool:
        """Tell whether `node` waits as an idle worker does: for an item, an event or the like."""
        if node in self._threads:
            return not (self.reason_of(node) or Reason(READY)).blockers
        library = self._library_wait(node)
        return library is not None and library.primitive is not Primitive.LOCK

    def loop_of(self, node: Node) -> Loop | None:
        """Return the innermost loop of the user's in which a task or a thread stands."""
        return loop_around(self.users_frames(node))

    def has_sequel(self, node: Node) -> bool:
        """Tell whether anything happens when the loop of `node` ends, besides the end of `node`."""
        users = self.users_frames(node)
        loop = loop_around(users)
        is_last = loop is not None and not loop.is_followed and loop.code == users[-1].f_code
        return node is self._main or not is_last

    def reason_of(self, node: Node) -> Reason | None:
        """Say what holds anything up, or None if nothing does."""
        return node.waiting_for() if isinstance(node, Blocker) else self.explain(node)

    def awaited_object(self, node: Node) -> object:
        """Return the event, semaphore or object of gpasim's that a task or thread waits on."""
        future = self.wait_of(node)
        if isinstance(future, asyncio.Future) and future in self._waits:
            return self._waits[future][0]
        return awaited_signal(self._library_frames(node))

    def explain(self, task: Task) -> Reason:
        """Say what `task` waits for."""
        site = next(map(site_of, self.users_frames(task)), None)
        if (reason := self._on_threads(task)) is not None:
            return reason._replace(site=reason.site or site)
        if (own := self._own_wait(task)) is not None:
            return own.why()._replace(site=site)
        library = self._library_wait(task)
        return (Reason(READY) if library is None else self._told(library, task))._replace(site=site)

    def joined(self, node: Node) -> list[Node]:
        """Return the tasks and threads for whose end, or for whose job, `node` waits."""
        library = self._library_wait(node)
        if library is not None and library.primitive in _ON_TASKS:
            return [each for each in library.on if each in self._rank]
        if node in self._threads:
            reason = self.reason_of(node)
        else:
            reason = None if isinstance(node, Blocker) else self._on_threads(node)
        if reason is None or _HELD in reason.text:
            return []
        return [each for each in reason.blockers if each in self.actors]

    def needed(self) -> set[Node]:
        """Return the main task, those whom it joins, those whom they join, and so on."""
        unseen: list[Node] = [task for task in self._tasks if task is self._main]
        found = set(unseen)
        while unseen:
            fresh = set(self.joined(unseen.pop())) - found
            found |= fresh
            unseen += fresh
        return found

    def users_frames(self, node: Node) -> list[FrameType]:
        """Return the frames of a task or a thread that run the user's code, innermost first."""
        return list(filter(is_users, self._frames(node)))

    def _frames(self, node: Node) -> list[FrameType]:
        """Return those of a task or a thread, innermost first."""
        if node in self._threads:
            return _frames_in_run(self._threads[node].frame)
        if isinstance(node, Blocker):
            return []
        return [frame for _, frame in frames.await_chain(node.get_coro())][::-1]

    def _library_frames(self, node: Node) -> list[FrameType]:
        return list(takewhile(lambda frame: not is_users(frame), self._frames(node)))

    def _own_wait(self, node: Node) -> Wait | None:
        wait = self.wait_of(node)
        if isinstance(wait, asyncio.Future) and wait in self._waits:
            return self._waits[wait][1]
        return wait if isinstance(wait, Wait) else None

    def _library_wait(self, node: Node) -> LibraryWait | None:
        future = self.wait_of(node)
        if not isinstance(future, asyncio.Future) or future in self._waits:
            return None
        return frames.library_wait(self._library_frames(node)[::-1], future)

    def _told(self, wait: LibraryWait, task: Task) -> Reason:
        primitive, on = wait
        if primitive is Primitive.SLEEP:
            return Reason("sleeps for ever" if on == inf else "sleeps")
        if primitive is Primitive.LOCK:
            return _on_holders("lock", self._unfinished([frames.owner_of(on)]), task)
        if primitive is Primitive.SEMAPHORE:
            return _on_holders("semaphore", self._semaphore_holders.get(on, []), task)
        if primitive in _ON_TASKS:
            awaited = self._unfinished(on)
            names = listing([title(node) for node in awaited]) or "a future"
            needs_all = not waits_for_any(self._library_frames(task))
            return Reason(f"{_ON_TASKS[primitive]} {names}", awaited, needs_all=needs_all)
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


def _frames_in_run(frame: FrameType | None) -> list[FrameType]:
    """Return `frame` and its callers, without those that started the loop."""
    inside_out = []
    while frame is not None and frame.f_code.co_qualname != "Scheduler._run":
        inside_out.append(frame)
        frame = frame.f_back
    return inside_out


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
