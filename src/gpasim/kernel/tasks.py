"""The tasks of one loop: their names, their order, and the failures that nobody has seen."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from gpasim.kernel.ordered_task import WakeUps
from gpasim.kernel.units import format_ticks

Task = asyncio.Task[Any]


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
        self._failed: dict[Task, int] = {}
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
            if len(self._failed) >= self._sweep_at:
                self._failed = {t: ticks for t, ticks in self._failed.items() if _unseen(t)}
                self._sweep_at = 64 + 2 * len(self._failed)
            self._failed[task] = self._clock()
        if self.observer is not None:
            self.observer(task)

    def alive(self) -> list[Task]:
        """Return the host tasks that have not ended, oldest first."""
        return [task for task in self.host if not task.done()]

    def take_failures(self) -> list[tuple[BaseException, str]]:
        """Return each exception that ended a task and that nobody fetched, with where it was."""
        failed = self._failed
        failed.update((task, self._clock()) for task in self.host if _unseen(task))
        self._failed = {}
        return [
            (error, f"background task {task.get_name()!r} at {format_ticks(ticks)}")
            for task, ticks in failed.items()
            if _unseen(task) and (error := task.exception()) is not None
        ]


def _unseen(task: Task) -> bool:
    # The flag behind asyncio's own "Task exception was never retrieved".
    return task._log_traceback
