"""The tasks of one loop: their names, their order, and the failures that nobody has seen."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable
from typing import Any

from gpasim.kernel.ordered_task import WakeUps
from gpasim.kernel.units import format_ticks

Task = asyncio.Task[Any]

# For hot paths. Python looks up the methods of a future anew on every call.
is_done, set_result = asyncio.Future.done, asyncio.Future.set_result

running_task: Callable[[asyncio.AbstractEventLoop], Task | None] = asyncio.current_task
if sys.version_info < (3, 12):  # in which that is not a builtin yet, and takes four times as long
    running_task = asyncio.tasks._current_tasks.get  # type: ignore[attr-defined]


class Tasks:
    """Keeps every task alive until it ends, in the order of creation."""

    def __init__(self, clock: Callable[[], int]) -> None:
        self.host: dict[Task, None] = {}
        self.device: dict[Task, Callable[[Task], None]] = {}
        """The simulation's own tasks, each with what to do if it is cancelled."""
        self.observer: Callable[[Task], None] | None = None
        """Is called with each host task when it is made, and again when it is done."""
        self.made = 0
        self.wake_ups = WakeUps()
        self._clock = clock
        self._names: dict[str, int] = {}
        self._failed: dict[asyncio.Future[Any], tuple[str, int]] = {}
        self._sweep_at = 64

    def name_for(self, coroutine: object) -> str:
        """Return a name that, unlike asyncio's "Task-7", is the same in every run."""
        base = getattr(coroutine, "__name__", "task")
        self._names[base] = count = self._names.get(base, 0) + 1
        return base if count == 1 else f"{base}#{count}"

    def add_host(self, task: Task) -> None:
        self.host[task] = None
        task.add_done_callback(self._host_done)
        if self.observer is not None:
            self.observer(task)

    def _host_done(self, task: Task) -> None:
        del self.host[task]
        if _unseen(task):
            self.watch(task, f"task {task.get_name()!r}")
        if self.observer is not None:
            self.observer(task)

    def watch(self, future: asyncio.Future[Any], name: str) -> None:
        """Note that `future` gets the exception of `name`, so that somebody must fetch it."""
        if len(self._failed) >= self._sweep_at:
            self._failed = {old: since for old, since in self._failed.items() if _unseen(old)}
            self._sweep_at = 64 + 2 * len(self._failed)
        self._failed.setdefault(future, (name, self._clock()))

    def alive(self) -> list[Task]:
        """Return the host tasks that have not ended, oldest first."""
        return [task for task in self.host if not task.done()]

    def take_failures(self) -> list[tuple[BaseException, str]]:
        """Return each exception of a task or a job that nobody fetched, with where it was."""
        for task in self.host:
            if _unseen(task):  # it ended in the loop's last turn
                self.watch(task, f"task {task.get_name()!r}")
        failed, self._failed = self._failed, {}
        return [
            (error, f"background {name} at {format_ticks(ticks)}")
            for future, (name, ticks) in failed.items()
            if _unseen(future) and (error := future.exception()) is not None
            if not isinstance(error, KeyboardInterrupt | SystemExit)  # the loop has raised these
        ]


def _unseen(future: asyncio.Future[Any]) -> bool:
    # The flag behind asyncio's own "Task exception was never retrieved".
    return future._log_traceback
