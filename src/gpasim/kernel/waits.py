"""Works out what a suspended task is waiting for, from its frames.

Nothing is recorded while a run goes well. All of this happens only when a report is needed.
"""

from __future__ import annotations

import asyncio
import gc
import inspect
from collections.abc import Callable, Iterable, Sequence
from types import CodeType, FrameType, MethodType
from typing import Any, NamedTuple, TypeAlias, TypeVar

import anyio

from gpasim.kernel.source import Site, await_chain, is_users, site_of


class Blocker:
    """Something other than a host task that can be waited for, and can itself be waiting."""

    __slots__ = ()

    def _waiting_for(self) -> Reason | None:
        """Say what holds this up, or None if nothing does."""
        return None

    def _bare_future(self) -> asyncio.Future[Any] | None:
        """Return the future through which a task awaits this, if no frame shows that it does."""
        return None


Node: TypeAlias = "asyncio.Task[Any] | Blocker"


class Reason(NamedTuple):
    """What something waits for."""

    text: str
    """Completes a sentence that starts with the waiter's name, as in "waits for fence 'x'"."""
    blockers: Sequence[Node] = ()
    site: Site | None = None


_F = TypeVar("_F", bound=Callable[..., Any])
_SELF_EXPLAINING: list[CodeType] = []


def explains_itself(wait: _F) -> _F:
    """Mark a wait whose local `why`, when called, gives the `Reason` to show in reports."""
    _SELF_EXPLAINING.append(wait.__code__)
    return wait


def title(node: Node) -> str:
    """Return how reports name `node`."""
    return f"task {node.get_name()!r}" if isinstance(node, asyncio.Task) else str(node)


class Census:
    """The tasks that are alive at one moment, oldest first, and who has what they wait for."""

    def __init__(self, tasks: Sequence[asyncio.Task[Any]], others: Iterable[Blocker]) -> None:
        self.owners = {blocker._bare_future(): blocker for blocker in others}
        self._age = {task: age for age, task in enumerate(tasks)}
        self._holders: dict[object, list[asyncio.Task[Any]]] = {}

    def alive(self, futures: Iterable[Any]) -> list[asyncio.Task[Any]]:
        """Return those of `futures` that are among the tasks, oldest first."""
        return sorted((each for each in futures if each in self._age), key=self._age.__getitem__)

    def holders(self, lock: object) -> list[asyncio.Task[Any]]:
        """Return the tasks that hold a lock or a semaphore."""
        if isinstance(lock, anyio.Lock):
            return self.alive([getattr(lock, "_owner_task", None)])
        if lock not in self._holders:
            self._holders[lock] = [task for task in self._age if _holds(task, lock)]
        return self._holders[lock]


def explain(task: asyncio.Task[Any], tasks: Census) -> Reason:
    """Say what `task` waits for."""
    frames = [frame for _, frame in await_chain(task)]
    site = next((site_of(frame) for frame in reversed(frames) if is_users(frame)), None)
    awaited = getattr(task, "_fut_waiter", None)
    if awaited is None or awaited.done():
        return Reason("is ready to run", site=site)
    if (owner := tasks.owners.get(awaited)) is not None:
        return Reason(f"waits for {owner}", [owner], site)
    for frame in reversed(frames):
        if is_users(frame):
            break
        if reason := _library_wait(frame, task, tasks):
            return reason._replace(site=site)
    if isinstance(awaited, asyncio.Task):
        return _on_tasks("", [awaited], tasks)._replace(site=site)
    if children := getattr(awaited, "_children", None):
        return _on_tasks("in gather ", children, tasks)._replace(site=site)
    for callback, _ in awaited._callbacks or ():
        if getattr(callback, "__qualname__", "").startswith("shield."):
            inner = inspect.getclosurevars(callback).nonlocals.get("inner")
            return _on_tasks("behind a shield ", [inner], tasks)._replace(site=site)
    return Reason("waits for a future that nothing has set", site=site)


_PLAIN_WAITS = {
    "Event.wait": "waits for an event that nothing has set",
    "Condition.wait": "waits on a condition that nothing has notified",
    "Barrier._wait": "waits at a barrier that too few tasks have reached",
    "TaskGroup.start": "waits for a task that it started to call task_status.started()",
    "Queue.get": "waits for an item from an empty queue",
    "Queue.put": "waits for room in a full queue",
    "Queue.join": "waits for a queue's items to be marked done",
    "MemoryObjectReceiveStream.receive": "waits for an item from an empty stream",
    "MemoryObjectSendStream.send": "waits for room in a full stream",
    "CapacityLimiter.acquire_on_behalf_of": "waits for a token of a capacity limiter",
}


def _library_wait(frame: FrameType, task: asyncio.Task[Any], tasks: Census) -> Reason | None:
    function, local = frame.f_code.co_qualname, frame.f_locals
    if frame.f_code in _SELF_EXPLAINING:
        reason: Reason = local["why"]()
        return reason
    if function == "sleep":
        endless = local.get("delay") == float("inf")
        return Reason("sleeps for ever" if endless else "sleeps")
    if function in ("Lock.acquire", "Semaphore.acquire"):
        return _on_lock(local["self"], task, tasks)
    if function in ("TaskGroup.__aexit__", "TaskGroup._aexit"):
        return _on_tasks("at the end of a task group ", local["self"]._tasks, tasks)
    if function == "_wait":
        return _on_tasks("", local["fs"], tasks)
    if function == "wait_for" and isinstance(local.get("fut"), asyncio.Task):
        return _on_tasks("", [local["fut"]], tasks)
    if function == "Event.wait":
        # anyio builds its streams and conditions on events; the outer wait says more.
        outer = [f.f_code.co_qualname for _, f in await_chain(task) if not is_users(f)]
        function = next(name for name in outer if name in _PLAIN_WAITS)
    return Reason(_PLAIN_WAITS[function]) if function in _PLAIN_WAITS else None


def _on_tasks(where: str, awaited: Iterable[Any], tasks: Census) -> Reason:
    alive = tasks.alive(awaited)
    return Reason(f"waits {where}for {listing([title(t) for t in alive]) or 'a future'}", alive)


def _on_lock(lock: object, task: asyncio.Task[Any], tasks: Census) -> Reason:
    kind = "semaphore" if "Semaphore" in type(lock).__name__ else "lock"
    holders = tasks.holders(lock)
    if not holders:
        return Reason(f"waits for a {kind} that was acquired and not released")
    names = listing(["it itself" if other is task else title(other) for other in holders])
    return Reason(f"waits for a {kind} held by {names}", holders)


def _holds(task: asyncio.Task[Any], lock: object) -> bool:
    """Tell whether `task` is inside `async with lock`.

    asyncio's locks do not know their owner. But a coroutine keeps the `__aexit__` of each block
    that it is in, or is entering, on its stack, where the garbage collector can see it.
    """
    blocks = 0
    for coroutine, frame in await_chain(task):
        if frame.f_code.co_name == "__aenter__" and frame.f_locals.get("self") is lock:
            blocks -= 1
        elif is_users(frame):
            blocks += sum(
                isinstance(held, MethodType) and held.__self__ is lock
                for held in gc.get_referents(coroutine)
            )
    return blocks > 0


def listing(names: Sequence[str], most: int = 4) -> str:
    """Return "a, b and c", cut short after `most` names."""
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str) -> str:
    """Return "1 sample" or "2 samples"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")
