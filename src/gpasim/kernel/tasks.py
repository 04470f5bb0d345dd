"""The tasks of one simulation, and the actor that each of them is."""

from __future__ import annotations

import asyncio
import enum
import weakref
from collections.abc import Callable, Coroutine
from typing import Any, Final, TypeVar

from gpasim.compat.asyncio_ import Task, has_failed, has_unretrieved_error, running_task
from gpasim.kernel.failures import Failures
from gpasim.kernel.ordered_task import OrderedTask, TaskOrder
from gpasim.kernel.scheduler import Scheduler
from gpasim.kernel.subjects import Actor, State, Subject

T = TypeVar("T")

CALLBACK: Final = Actor("callback", "a callback")
"""Who acts while no task does."""


class TaskState(State):
    """Where a host task or a thread is in its life."""

    RUNNING = enum.auto()
    DONE = enum.auto()
    CANCELLED = enum.auto()
    FAILED = enum.auto()


class Tasks:
    """Keeps every task alive until it ends, in the order of creation."""

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        scheduler: Scheduler,
        announce: Callable[[Subject, TaskState], None],
    ) -> None:
        self.host: dict[Task, Actor] = {}
        self.device: dict[Task, None] = {}
        """The simulation's own tasks."""
        self.native: set[Actor] = set()
        """Those that act, or have acted, for threads of native programs."""
        self.thread: Actor | None = None
        """The thread that has the turn, unless that is the loop's."""
        self.failures = Failures(lambda: scheduler.ticks)
        self._loop = loop
        self._announce = announce
        self._order = TaskOrder(scheduler)
        self._names: dict[str, int] = {}
        self._children: dict[Actor, dict[str, int]] = {}
        self._foreign: weakref.WeakKeyDictionary[Task, Actor] | None = None
        """The actors of tasks that a factory of the user's made, or `asyncio.Task` itself."""

    def current(self) -> Actor:
        """Return who is acting now."""
        if self.thread is not None:
            return self.thread
        task = running_task(self._loop)
        if type(task) is OrderedTask:
            return task.actor
        return CALLBACK if task is None else self._actor_of_foreign(task)

    def current_on_host(self) -> Actor | None:
        """Return who is acting now, if that is one of the scenario's tasks or threads."""
        if self.thread is not None:
            return self.thread
        task = running_task(self._loop)
        return None if task is None else self.host.get(task)

    def alive(self) -> list[Task]:
        """Return the host tasks that have not ended, oldest first."""
        return [task for task in self.host if not task.done()]

    def refresh_names(self) -> None:
        """Catch up with the names of foreign tasks, which do not tell when they get a new one."""
        for task, actor in self._foreign.items() if self._foreign else ():
            actor.name = task.get_name()

    def create(
        self, coro: Coroutine[Any, Any, T], *, name: object = None, **options: Any
    ) -> asyncio.Task[T]:
        """Start a host task."""
        actor = self._new_actor(coro, name)
        options["loop"] = self._loop
        return self._add(OrderedTask(coro, actor, self._order, self.failures, **options), actor)

    def create_as_thread(self, coro: Coroutine[Any, Any, T], name: str) -> asyncio.Task[T]:
        """Start a host task that acts for a thread of a native program."""
        actor = self._new_actor(coro, name)
        actor.kind = "thread"  # its identity stays a task's, which seeds and stored failures name
        self.native.add(actor)
        task = OrderedTask(coro, actor, self._order, self.failures, loop=self._loop)
        return self._add(task, actor)

    def adopt(self, task: asyncio.Task[T], coro: object, name: object) -> asyncio.Task[T]:
        """Name and keep a task that the user's factory has made."""
        actor = self._new_actor(coro, name)
        task.set_name(actor.name)
        return self._add(task, self._actor_of_foreign(task, actor))

    def create_on_device(
        self, coro: Coroutine[Any, Any, None], actor: Actor, **options: Any
    ) -> asyncio.Task[None]:
        """Start a task of the simulation's own. The caller takes it out of `device` at its end."""
        task = OrderedTask(coro, actor, self._order, self.failures, loop=self._loop, **options)
        self.device[task] = None
        return task

    def take_failures(self) -> list[tuple[BaseException, str]]:
        """Return each exception of a task or a job that nobody retrieved, with where it was."""
        for task in self.host:
            self._watch_if_failed(task)  # it may have ended in the loop's last iteration
        return self.failures.take()

    def origin_of_child(self, function: str) -> str:
        """Return where the next actor comes from that the current one starts for `function`."""
        # Counted by parent and function, so that no other actor's schedule can change the count.
        parent = self.current()
        counts = self._children.setdefault(parent, {})
        counts[function] = count = counts.get(function, 0) + 1
        return f"{parent.identity, function} {count}"

    def _new_actor(self, coro: object, name: object) -> Actor:
        function = getattr(coro, "__name__", "task")
        if name is None:  # unlike asyncio's "Task-7", this is the same in every run
            self._names[function] = count = self._names.get(function, 0) + 1
            name = function if count == 1 else f"{function}#{count}"
        if not self._loop.is_running():
            return Actor("task", str(name), origin="main")
        return Actor("task", str(name), origin=self.origin_of_child(function))

    def _actor_of_foreign(self, task: Task, fresh: Actor | None = None) -> Actor:
        if self._foreign is None:
            self._foreign = weakref.WeakKeyDictionary()
        if task not in self._foreign:
            self._foreign[task] = fresh or self._new_actor(task.get_coro(), task.get_name())
        actor = self._foreign[task]
        actor.name = task.get_name()
        return actor

    def _add(self, task: asyncio.Task[T], actor: Actor) -> asyncio.Task[T]:
        self.host[task] = actor
        task.add_done_callback(self._ended)
        self._announce(actor, TaskState.RUNNING)
        return task

    def _ended(self, task: Task) -> None:
        actor = self.host.pop(task)
        self._children.pop(actor, None)
        actor.name = task.get_name()
        self._watch_if_failed(task)
        if task.cancelled():
            self._announce(actor, TaskState.CANCELLED)
        else:
            self._announce(actor, TaskState.FAILED if has_failed(task) else TaskState.DONE)

    def _watch_if_failed(self, task: Task) -> None:
        if has_unretrieved_error(task):
            self.failures.watch(task, f"task {task.get_name()!r}")
