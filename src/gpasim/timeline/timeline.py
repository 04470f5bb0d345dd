"""The record of one simulation: what happened, when, and who woke whom."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Final, NamedTuple, overload

from gpasim._faces import Face, impl_of
from gpasim.errors import InputError
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.subjects import Actor, Mark, Row, Subject
from gpasim.kernel.tasks import TaskState
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.kernel.wait_watcher import WaitWatcher
from gpasim.timeline.changers import Changer, Changers
from gpasim.timeline.entries import Entry
from gpasim.timeline.history import History
from gpasim.timeline.raisers import Raisers


class WaitRecord(NamedTuple):
    """A wait that is over. Times are in ticks."""

    actor: Actor
    subject: Subject
    since: int
    deadline: int | None
    until: int
    ended_by: Actor | None
    """None if it timed out or was cancelled."""


_WAIT_CELLS: Final = len(WaitRecord._fields)


class TimelineImpl:
    """Listens to a simulation, and keeps what it hears."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.cells: list[Any] = []
        """Ticks, subject, and state or mark, in turn. A flat list costs no object for an entry."""
        self.dropped = 0
        self.run_subject = Subject("run", "scenario")
        """What marks are about if they are about nothing else."""
        self.scenario: object = None
        """The function that is run, if there is one."""
        self.output: dict[str, str] = {}
        """What it wrote to each stream, if it is a native program and the run was watched."""
        self.watcher: WaitWatcher | None = None
        self.raisers: Raisers | None = None
        self.changers: Mapping[int, Changer] = {}
        self._wait_cells: list[Any] = []
        self._noted = self._indexed = 0
        self._index: defaultdict[Subject, list[tuple[int, Any]]] = defaultdict(list)
        self._histories: dict[Subject, History] = {}
        instruments = kernel.instruments
        instruments.entered += (self.cells.extend,)
        instruments.noted += (self._note,)
        instruments.wait_ended += (self._wait_cells.extend,)
        kernel.audit.progress = lambda: len(self) + self.dropped - self._noted
        for task in kernel.tasks.alive():
            self._note((kernel.ticks, kernel.tasks.host[task], TaskState.RUNNING))

    def __len__(self) -> int:
        return len(self.cells) // 3

    def watch(self, most_waits: int | None = None) -> None:
        """From now on, also keep what only a page needs. It changes neither run nor digest."""
        self.watcher = WaitWatcher(self.kernel, most_waits)
        self.raisers = Raisers(self.kernel)
        if most_waits is None:
            self.changers = Changers(self.kernel, lambda: len(self) + self.dropped)

    def rows(self) -> Iterator[Row]:
        """Yield every entry."""
        self.kernel.tasks.refresh_names()
        cells = iter(self.cells)
        return zip(cells, cells, cells, strict=True)

    def waits(self) -> Iterator[WaitRecord]:
        """Yield every wait for one of gpasim's objects, in the order in which they ended."""
        return map(WaitRecord._make, zip(*[iter(self._wait_cells)] * _WAIT_CELLS, strict=True))

    def states_of(self, subject: Subject) -> list[tuple[int, Any]]:
        """Return the ticks and states of `subject`. The index is built only when asked for."""
        fresh = iter(self.cells[self._indexed :])
        for ticks, who, what in zip(fresh, fresh, fresh, strict=True):
            if type(what) is not Mark:
                self._index[who].append((ticks, what))
        self._indexed = len(self.cells)
        return self._index[subject]

    def history_of(self, subject: Subject) -> History:
        """Return the states of `subject` with their totals."""
        rows = self.states_of(subject)
        if subject not in self._histories:
            self._histories[subject] = History(rows)
        self._histories[subject].catch_up()
        return self._histories[subject]

    def keep_last(self, entries: int) -> None:
        """From now on, hold between `entries` and twice as many entries, and their waits."""
        if isinstance(entries, bool) or not isinstance(entries, int) or entries < 1:
            raise InputError(f"keep must be a number of entries from 1 up, not {entries!r}.")

        def trim() -> None:
            if len(self.cells) > 6 * entries:
                self._forget(len(self) - entries)
                ends = self._wait_cells[WaitRecord._fields.index("until") :: _WAIT_CELLS]
                over = max(bisect_left(ends, self.cells[0]), len(ends) - entries)
                del self._wait_cells[: _WAIT_CELLS * over]

        self.kernel.instruments.settled += (trim,)

    def _forget(self, entries: int) -> None:
        for _, subject, what in islice(self.rows(), entries):
            if not isinstance(what, Mark):
                subject.forgotten = getattr(subject, "forgotten", {})
                subject.forgotten.pop(what, None)
                subject.forgotten[what] = None
        del self.cells[: 3 * entries]
        self.dropped += entries
        self._index.clear()
        self._histories.clear()
        self._indexed = 0

    def _note(self, row: Row) -> None:
        self._noted += 1
        self.cells += row


class Timeline(Face[TimelineImpl], Sequence[Entry]):
    """Every change of state and every mark, in the order in which they happened."""

    def __len__(self) -> int:
        return len(self._impl)

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> list[Entry]: ...
    def __getitem__(self, index: int | slice) -> Entry | list[Entry]:
        self._impl.kernel.tasks.refresh_names()
        if isinstance(index, slice):
            return [self._entry(at) for at in range(len(self))[index]]
        return self._entry(range(len(self))[index])

    def __iter__(self) -> Iterator[Entry]:
        return (Entry(ticks / TICKS_PER_SECOND, who, what) for ticks, who, what in rows_of(self))

    def __repr__(self) -> str:
        return f"<Timeline of {len(self):,} entries>"

    @property
    def dropped(self) -> int:
        """How many early entries a bounded timeline has let go."""
        return self._impl.dropped

    def _entry(self, index: int) -> Entry:
        ticks, subject, what = self._impl.cells[3 * index : 3 * index + 3]
        return Entry(ticks / TICKS_PER_SECOND, subject, what)


def rows_of(timeline: Timeline) -> Iterator[Row]:
    """Yield every entry of a run's timeline, with its time in ticks."""
    return impl_of(timeline).rows()
