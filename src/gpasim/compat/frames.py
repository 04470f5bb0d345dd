"""Reads what a suspended task waits for out of the frames of asyncio, anyio and contextlib.

Checked on CPython 3.11 to 3.14, and anyio 4.6 to 4.17.
"""

from __future__ import annotations

import asyncio
import contextlib
import enum
import gc
import inspect
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from types import (
    AsyncGeneratorType,
    CoroutineType,
    FrameType,
    FunctionType,
    GeneratorType,
    MethodType,
)
from typing import Any, Final, NamedTuple

import anyio

from gpasim.compat.anyio_ import lock_owner
from gpasim.compat.asyncio_ import Task
from gpasim.compat.patches import lock_holder
from gpasim.compat.versions import require

require(asyncio, "TaskGroup._tasks Barrier._wait")
require(asyncio.tasks, "_wait.fs _GatheringFuture._children shield.inner")
require(contextlib.AsyncExitStack.enter_async_context, "cm")
require(contextlib, "_BaseExitStack._exit_callbacks")

_LINKS: Final[dict[type, tuple[str, str]]] = {
    CoroutineType: ("cr_frame", "cr_await"),
    GeneratorType: ("gi_frame", "gi_yieldfrom"),
    AsyncGeneratorType: ("ag_frame", "ag_await"),
}


class Primitive(enum.Enum):
    """What of asyncio or anyio a task can be waiting in."""

    SLEEP = enum.auto()
    LOCK = enum.auto()
    SEMAPHORE = enum.auto()
    TASK_GROUP = enum.auto()
    TASKS = enum.auto()
    GATHER = enum.auto()
    SHIELD = enum.auto()
    EVENT = enum.auto()
    CONDITION = enum.auto()
    BARRIER = enum.auto()
    TASK_START = enum.auto()
    QUEUE_GET = enum.auto()
    QUEUE_PUT = enum.auto()
    QUEUE_JOIN = enum.auto()
    STREAM_RECEIVE = enum.auto()
    STREAM_SEND = enum.auto()
    LIMITER = enum.auto()
    FUTURE = enum.auto()


class LibraryWait(NamedTuple):
    """A primitive, and its delay, its lock or semaphore, or the futures that it waits for."""

    primitive: Primitive
    on: Any = None


_BY_FUNCTION: Final = {
    "Event.wait": Primitive.EVENT,
    "Condition.wait": Primitive.CONDITION,
    "Barrier._wait": Primitive.BARRIER,
    "TaskGroup.start": Primitive.TASK_START,
    "Queue.get": Primitive.QUEUE_GET,
    "Queue.put": Primitive.QUEUE_PUT,
    "Queue.join": Primitive.QUEUE_JOIN,
    "MemoryObjectReceiveStream.receive": Primitive.STREAM_RECEIVE,
    "MemoryObjectSendStream.send": Primitive.STREAM_SEND,
    "CapacityLimiter.acquire_on_behalf_of": Primitive.LIMITER,
}


def await_chain(link: object) -> Iterator[tuple[object, FrameType]]:
    """Yield a coroutine and each that it is suspended in, with their frames, outermost first."""
    while link is not None:
        names = _LINKS.get(type(link))
        if names is not None:
            if (frame := getattr(link, names[0])) is None:
                return
            yield link, frame
            link = getattr(link, names[1])
        else:  # the wrappers made by __await__ and __anext__ show what they wrap only this way
            link = next((part for part in gc.get_referents(link) if type(part) in _LINKS), None)


def library_wait(frames: Sequence[FrameType], future: asyncio.Future[Any]) -> LibraryWait:
    """Say what a task waits in, from its `frames` below the user's and the future it awaits."""
    for frame in reversed(frames):
        function, local = frame.f_code.co_qualname, frame.f_locals
        if function == "sleep":
            return LibraryWait(Primitive.SLEEP, local.get("delay"))
        if function == "Lock.acquire":
            return LibraryWait(Primitive.LOCK, local["self"])
        if function == "Semaphore.acquire":
            return LibraryWait(Primitive.SEMAPHORE, local["self"])
        if function in ("TaskGroup.__aexit__", "TaskGroup._aexit"):
            return LibraryWait(Primitive.TASK_GROUP, local["self"]._tasks)
        if function == "_wait":
            return LibraryWait(Primitive.TASKS, local["fs"])
        if function == "wait_for" and isinstance(local.get("fut"), asyncio.Task):
            return LibraryWait(Primitive.TASKS, [local["fut"]])
        if function in ("Event.wait", "Condition.wait"):
            # Streams and barriers are built on these, and the outer wait says more.
            outer = (each.f_code.co_qualname for each in frames)
            function = next(name for name in outer if name in _BY_FUNCTION)
        if function in _BY_FUNCTION:
            return LibraryWait(_BY_FUNCTION[function])
    return _wait_on(future)


def _wait_on(future: Any) -> LibraryWait:
    if isinstance(future, asyncio.Task):
        return LibraryWait(Primitive.TASKS, [future])
    if children := getattr(future, "_children", None):
        return LibraryWait(Primitive.GATHER, children)
    for callback, _ in future._callbacks or ():
        if getattr(callback, "__qualname__", "").startswith("shield."):
            inner = inspect.getclosurevars(callback).nonlocals.get("inner")
            return LibraryWait(Primitive.SHIELD, [inner])
    return LibraryWait(Primitive.FUTURE)


def wrapped_awaitable(task: Task) -> object | None:
    """Return the awaitable, if `ensure_future` made `task` only to await that."""
    coroutine = task.get_coro()
    if getattr(coroutine, "__name__", None) != "_wrap_awaitable":
        return None
    return next((frame.f_locals["awaitable"] for _, frame in await_chain(coroutine)), None)


def owner_of(lock: Any) -> Task | None:
    """Return the task that holds a lock of asyncio's or anyio's."""
    owner: Task | None = lock_owner(lock) if isinstance(lock, anyio.Lock) else lock_holder(lock)
    return owner


def semaphores_held(task: Task) -> list[object]:
    """Return the semaphores whose `async with` blocks `task` is inside.

    A semaphore does not know its holders. But a coroutine keeps the `__aexit__` of each block that
    it is in, or is entering, on its stack, where the garbage collector can see it.
    """
    blocks: Counter[object] = Counter()
    for coroutine, frame in await_chain(task.get_coro()):
        if frame.f_code.co_name == "__aenter__":
            if _is_semaphore(entering := frame.f_locals.get("self")):
                blocks[entering] -= 1
        elif frame.f_code.co_name == "enter_async_context":  # it files the exit only afterwards
            blocks.update(filter(_is_semaphore, [frame.f_locals["cm"]]))
        else:
            blocks.update(filter(_is_semaphore, _entered(gc.get_referents(coroutine))))
    return list(+blocks)


def _is_semaphore(thing: object) -> bool:
    return isinstance(thing, asyncio.Semaphore | anyio.Semaphore)


def _entered(stack: list[Any]) -> Iterator[object]:
    """Yield the context managers that are to be left from `stack`, and those inside them."""
    for item, after in pairwise([*stack, None]):
        if not isinstance(item, MethodType | FunctionType) or item.__name__ != "__aexit__":
            continue
        # From 3.14, the stack has the function and then the manager, in place of a bound method.
        manager: Any = item.__self__ if isinstance(item, MethodType) else after
        yield manager
        if isinstance(manager, contextlib.AsyncExitStack):
            yield from _entered([leave for _, leave in vars(manager)["_exit_callbacks"]])
        generator = getattr(manager, "gen", None)  # of an asynccontextmanager
        if inspect.isasyncgen(generator) and not generator.ag_running:  # or it is in the chain
            yield from _entered(gc.get_referents(generator))
