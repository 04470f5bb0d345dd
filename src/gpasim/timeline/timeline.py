"""The record of one simulation."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from itertools import islice
from typing import Any, overload

from gpasim.errors import InputError
from gpasim.kernel.loop import SimLoop, current_loop
from gpasim.kernel.source import Site, caller_site
from gpasim.kernel.tasks import running_task
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.timeline.entries import Entry, Mark, Subject, TaskState

Row = tuple[int, Subject, Enum | Mark]


class Timeline(Sequence[Entry]):
    """Every change of state and every mark, in the order in which they happened."""

    def __init__(self, loop: SimLoop) -> None:
        self._loop = loop
        # Ticks, subject and state in turn. One flat list costs no object for each entry, and
        # `Stateful` appends to it directly, because that is the hottest path above the kernel.
        self._cells: list[Any] = []
        self._watchers: list[Callable[[], None]] = []
        self._awaited: dict[asyncio.Future[None], Any] = {}
        self._dropped = 0
        self._chatter = 0
        self._index: dict[Subject, list[tuple[int, Any]]] = {}
        self._indexed = 0
        self._tasks: dict[asyncio.Task[Any] | None, Subject] = {}
        self._names: dict[str, int] = {}
        self._run = Subject("run", "scenario")
        loop.progress = lambda: len(self) + self._dropped - self._chatter
        loop.tasks.observer = self._observe
        for task in loop.tasks.alive():
            self._observe(task)

    def __len__(self) -> int:
        return len(self._cells) // 3

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> list[Entry]: ...
    def __getitem__(self, index: int | slice) -> Entry | list[Entry]:
        self._refresh_names()
        if isinstance(index, slice):
            return [self._entry(at) for at in range(len(self))[index]]
        return self._entry(range(len(self))[index])

    def __iter__(self) -> Iterator[Entry]:
        return (Entry(ticks / TICKS_PER_SECOND, who, what) for ticks, who, what in self._rows())

    def __repr__(self) -> str:
        return f"<Timeline of {len(self):,} entries>"

    @property
    def dropped(self) -> int:
        """How many early entries a bounded timeline has let go."""
        return self._dropped

    def _entry(self, index: int) -> Entry:
        ticks, subject, what = self._cells[3 * index : 3 * index + 3]
        return Entry(ticks / TICKS_PER_SECOND, subject, what)

    def _rows(self) -> Iterator[Row]:
        self._refresh_names()
        cells = iter(self._cells)
        return zip(cells, cells, cells, strict=True)

    def _states_of(self, subject: Subject) -> Sequence[tuple[int, Any]]:
        """Return the ticks and states of `subject`. The index is built only when asked for."""
        cells = self._cells
        for at in range(self._indexed, len(cells), 3):
            if type(cells[at + 2]) is not Mark:
                self._index.setdefault(cells[at + 1], []).append((cells[at], cells[at + 2]))
        self._indexed = len(cells)
        return self._index.get(subject, ())

    def _mark(self, subject: Subject, category: str, text: str, site: Site | None = None) -> None:
        self._chat(subject, Mark(category, text, site))

    def _chat(self, subject: Subject, what: Enum | Mark) -> None:
        # A task that polls for ever makes marks and tasks, so these do not count as progress.
        self._chatter += 1
        self._cells += (self._loop.ticks, subject, what)
        if self._watchers:
            self._notify()

    def _notify(self) -> None:
        for watcher in tuple(self._watchers):  # one may come or go meanwhile
            watcher()

    def _keep_last(self, entries: int) -> None:
        """From now on, hold between `entries` and twice as many of the latest entries."""
        if isinstance(entries, bool) or not isinstance(entries, int) or entries < 1:
            raise InputError(f"keep must be a number of entries from 1 up, not {entries!r}.")

        def trim() -> None:
            if len(self._cells) > 6 * entries:
                self._dropped += len(self) - entries
                for _, subject, what in islice(self._rows(), len(self) - entries):
                    if not isinstance(what, Mark):
                        subject.forgotten = getattr(subject, "forgotten", {})
                        subject.forgotten.pop(what, None)
                        subject.forgotten[what] = None
                del self._cells[: -3 * entries]
                self._index.clear()
                self._indexed = 0

        self._watchers.append(trim)

    def _name(self, stem: str, name: str | None) -> str:
        """Return the user's `name`, or else the next of "stem-1", "stem-2" and so on."""
        if name is None:
            self._names[stem] = count = self._names.get(stem, 0) + 1
            return f"{stem}-{count}"
        if not isinstance(name, str) or not name:
            raise InputError(f"The name of a {stem} must be a non-empty string, not {name!r}.")
        return name

    def _host(self) -> Subject | None:
        """Return the host task that is running, if any is."""
        return self._tasks.get(running_task(self._loop))

    def _observe(self, task: asyncio.Task[Any]) -> None:
        if task not in self._tasks:
            self._tasks[task] = subject = Subject("task", task.get_name())
            self._chat(subject, TaskState.RUNNING)
            return
        subject = self._tasks.pop(task)
        subject.name = task.get_name()
        if task.cancelled():
            self._chat(subject, TaskState.CANCELLED)
        else:  # exception() would mark a background task's failure as seen
            self._chat(subject, TaskState.DONE if task._exception is None else TaskState.FAILED)

    def _refresh_names(self) -> None:
        # asyncio names a task only after the loop has made it.
        for task, subject in self._tasks.items():
            assert task is not None
            subject.name = task.get_name()


def current_timeline(what: str) -> Timeline:
    """Return the timeline of the running simulation, or say that `what` needs one."""
    return current_loop(what).part(Timeline)


def note(text: str) -> None:
    """Put a line of your own on the timeline, at the present time and on the present task."""
    timeline = current_timeline("note()")
    timeline._mark(timeline._host() or timeline._run, "note", str(text), caller_site())
