"""Shares the card among the lists that run at once.

All running lists are slowed by one factor, so they share one *virtual* clock, which ticks as the
real one does for a list that is alone. A list's place in its work is the virtual time since it
started. The engine therefore needs one timer, for the nearest place that anything waits for.
"""

from __future__ import annotations

import asyncio
from bisect import bisect_right
from collections.abc import Callable
from heapq import heappop, heappush
from operator import attrgetter
from typing import Any, Final, TypeAlias

from gpasim.gpu.clock_modes import Clocks
from gpasim.gpu.execution.compiled import CompiledList
from gpasim.gpu.execution.load import FULL, slowdown_under
from gpasim.gpu.execution.probe import Interval, Piece, Probe, Solo
from gpasim.kernel.decisions import Order
from gpasim.kernel.subjects import Actor, Subject
from gpasim.kernel.waits import resolve
from gpasim.timeline.records import ListRecord, Paces, SubmissionRecord
from gpasim.world.world import World

COMPLETION_ORDER: Final = Order(
    "completion order", "work on queue {winner} completes before that on {passed}"
)

_PAGE: Final = 1024
_QUEUE: Final = attrgetter("submission.parent")


class Execution:
    """One list on the card."""

    __slots__ = (
        "arrival",
        "before",
        "notes",
        "number",
        "program",
        "record",
        "seen",
        "seen_commands",
        "stop",
        "submission",
    )

    arrival: asyncio.Future[None]
    """Is resolved when it gets to its stop."""

    def __init__(
        self, number: int, submission: SubmissionRecord, compiled: CompiledList, record: ListRecord
    ) -> None:
        self.number = number
        """Lists are numbered in the order in which they start."""
        self.submission = submission
        self.program = compiled
        self.record = record
        """Has the program's offsets at the present clocks, and the virtual time of the first."""
        self.before = 0
        """The number of commands in the earlier lists of its submission."""
        self.stop = 0
        """The number of commands that it may run before its queue must act."""
        self.seen: float = 0
        """The offset up to which probes have been told."""
        self.seen_commands = 0
        self.notes: dict[object, Any] = {}
        """Where one marker leaves something for a later one of the same list."""

    def place(self) -> int:
        """Return how many commands of its submission have run, while its queue acts."""
        return self.before + self.stop


Marker: TypeAlias = Callable[[Execution], None]
"""Is called when a queue gets to its place in a list. Samples and captures are made of these."""


class Engine:
    """Moves the running lists forward, and tells the open probes what ran."""

    def __init__(self, world: World, actor: Actor, profiling: Clocks) -> None:
        self.running: dict[Execution, None] = {}
        """In the order in which they started."""
        self.probes: list[Probe] = []
        self.clocks = self._profiling = profiling
        self.hung = False
        self._kernel = world.kernel
        self._pinned = True
        self._blank: Probe | None = None
        """A probe that was closed with nothing in it, and can serve again."""
        self._started = self._load = self._settled_load = self._seen = 0
        self._slowdown = FULL
        self._epoch = self._virtual_epoch = 0
        """The time and the virtual time of the last change of pace."""
        self._paces: Paces = ([],)
        self._stops: list[tuple[int, int, Execution]] = []
        """A heap of the lists that are on their way, by the virtual time of their stop."""
        self._timer = world.kernel.new_timer(self._arrive, actor)
        self._alarm: int | None = None
        """The time for which the timer is set."""

    def virtual(self) -> int:
        """Return the virtual time."""
        if self.hung:
            return self._virtual_epoch
        return self._virtual_epoch + (self._kernel.ticks - self._epoch) * FULL // self._slowdown

    # A list's way over the card. Its pace is settled only when it moves, or its queue stops, so
    # that one list can follow another with no change of pace between them.

    def start(
        self, submission: SubmissionRecord, commands: Subject, compiled: CompiledList
    ) -> Execution:
        """Put a list on the card."""
        if self.probes:
            self._tell_probes()
        offsets = compiled.offsets if self._pinned else compiled.offsets_at(self.clocks)
        now = self._kernel.ticks
        record = ListRecord(commands, compiled.labels, offsets, now, 0, self.virtual(), self._paces)
        submission.lists.append(record)
        self._started += 1
        run = Execution(self._started, submission, compiled, record)
        self.running[run] = None
        self._load += compiled.load
        return run

    def run_to(self, run: Execution, commands: int) -> asyncio.Future[None] | None:
        """Let `run` go on until so many commands are done. Returns what to await, if anything."""
        offsets = run.record.offsets
        here, there, run.stop = offsets[run.stop], offsets[commands], commands
        if here == there and not self.hung:
            return None
        stop = run.record.origin + there
        if self._alarm is None and not self._stops and not self.hung:
            self._settle_pace()
            if self._kernel.skip_to(self._time_of(stop)):
                return None
        heappush(self._stops, (stop, run.number, run))
        self.settle()
        run.arrival = self._kernel.create_future()
        return run.arrival

    def finish(self, run: Execution) -> None:
        """Take a list off the card."""
        if self.probes:
            self._tell_probes()
        self._close_record(run)
        del self.running[run]
        self._load -= run.program.load

    def drop(self, run: Execution) -> None:
        """Take a list off the card before its end."""
        self.finish(run)
        self._stops[:] = sorted(stop for stop in self._stops if stop[2] is not run)

    def settle(self) -> None:
        """Work out the pace of the lists that run now, and set the timer for the nearest stop."""
        self._settle_pace()
        kernel = self._kernel
        alarm = self._time_of(self._stops[0][0]) if self._stops and not self.hung else None
        if alarm == self._alarm:
            return
        if self._alarm is not None:
            self._timer.cancel()
            self._timer = kernel.new_timer(self._arrive, self._timer.actor)
        self._alarm = alarm
        if alarm is not None:
            kernel.set_timer(self._timer, 2 * alarm)

    def arrivals(self) -> dict[Subject | None, int]:
        """Return when each queue that is on its way gets to its next stop, at the present pace."""
        stops = () if self.hung else self._stops
        return {run.submission.parent: self._time_of(stop) for stop, _, run in stops}

    def _settle_pace(self) -> None:
        if self._load != self._settled_load:
            self._settled_load = self._load
            if (slowdown := slowdown_under(self._load)) != self._slowdown:
                self._new_epoch()
                self._slowdown = slowdown

    def _time_of(self, virtual: int) -> int:
        """Return when the virtual time gets there at the present pace, rounded up."""
        return self._epoch - (virtual - self._virtual_epoch) * self._slowdown // -FULL

    def _arrive(self) -> None:
        self._alarm = None
        stops = self._stops
        virtual, _, run = heappop(stops)
        due = [run]
        if stops and stops[0][0] == virtual:
            while stops and stops[0][0] == virtual:
                due.append(heappop(stops)[2])
            due = self._kernel.decisions.order(COMPLETION_ORDER, due, _QUEUE)
        for run in due:
            resolve(run.arrival)

    def _close_record(self, run: Execution) -> None:
        record = run.record
        record.end, record.last = self._kernel.ticks, self.virtual() - record.origin
        for ran in self._kernel.instruments.ran:
            ran(run.submission, record)

    def _new_epoch(self) -> None:
        now = self._kernel.ticks
        self._virtual_epoch, before, self._epoch = self.virtual(), self._epoch, now
        if now == before:
            return
        if len(self._paces[0]) > max(_PAGE, len(self.running)):
            self._paces = ([],)  # so that old pages go when the records that have them do
            for run in self.running:
                run.record.paces += self._paces
        self._paces[0].append((now, self._virtual_epoch))

    # The whole card

    def set_clocks(self, clocks: Clocks) -> None:
        """Change the clocks. Running commands keep the share that they have done."""
        if clocks == self.clocks:
            return
        self._tell_probes()
        self._new_epoch()
        self._pinned = clocks == self._profiling
        self.clocks = clocks
        for run in self.running:
            self._rescale(run)
        self._stops[:] = sorted(
            (run.record.origin + run.record.offsets[run.stop], number, run)
            for _, number, run in self._stops
        )
        self.settle()

    def _rescale(self, run: Execution) -> None:
        self._close_record(run)
        old, compiled, index = run.record.offsets, run.program, run.seen_commands
        new = compiled.offsets if self._pinned else compiled.offsets_at(self.clocks)
        seen: float = new[index]
        if index < run.stop and run.seen > old[index]:
            done, whole = run.seen - old[index], old[index + 1] - old[index]
            seen += (new[index + 1] - seen) * done / whole
        # The clock needs a whole tick. Probes keep the fraction, or would count it twice.
        run.seen, place = seen, int(seen)
        commands, origin = run.record.commands, self._virtual_epoch - place
        run.record = ListRecord(
            commands, compiled.labels, new, self._epoch, place, origin, self._paces
        )
        run.submission.lists.append(run.record)

    def hang(self) -> None:
        """Stop all progress for good."""
        self._tell_probes()
        self._new_epoch()
        self.hung = True
        self.settle()

    # Probes

    def open_probe(self) -> Probe:
        """Start to watch the whole card."""
        self._tell_probes()
        probe = Probe()
        self.probes.append(probe)
        return probe

    def close_probe(self, probe: Probe) -> None:
        """Stop watching. Closing a probe twice does nothing."""
        if probe in self.probes:
            self._tell_probes()
            self.probes.remove(probe)

    def measure_from(self, run: Execution) -> Probe:
        """Start to watch the whole card, at a marker of `run`."""
        if self.probes or len(self.running) > 1:
            return self.open_probe()
        # Nothing else is on the card, and at a marker there is no need to search for its place.
        run.seen, run.seen_commands = run.record.offsets[run.stop], run.stop
        self._seen = self._kernel.ticks
        probe, self._blank = self._blank or Probe(), None
        self.probes.append(probe)
        return probe

    def measure_to(self, run: Execution, probe: Probe) -> Probe | Solo:
        """Stop watching, at a later marker of the same `run`, and return what was seen."""
        # Probes are told of every change on the card, so one that has heard nothing missed none.
        if (
            not probe.intervals
            and self._pinned
            and len(self.running) == 1
            and self.probes == [probe]
        ):
            self._blank = self.probes.pop()
            return run.program, run.seen_commands, run.stop
        self.close_probe(probe)
        return probe

    def close_probes(self) -> None:
        """Stop all watching, because nothing will run again."""
        self._tell_probes()
        self.probes.clear()

    def _tell_probes(self) -> None:
        """Tell the probes what has run since they were last told."""
        virtual, now = self.virtual(), self._kernel.ticks
        pieces = []
        for run in self.running:
            offsets, place = run.record.offsets, max(virtual - run.record.origin, run.seen)
            done = min(bisect_right(offsets, place) - 1, run.stop)
            under_way = place > max(offsets[done], run.seen)
            if self.probes and (commands := range(run.seen_commands, done + under_way)):
                costs = run.program.costs
                pieces.append(Piece(run.submission, costs, offsets, commands, run.seen, place))
            run.seen, run.seen_commands = place, done
        if self.probes and (pieces or now > self._seen):
            interval = Interval(self._seen, now, self.clocks.engine_hz, tuple(pieces))
            for probe in self.probes:
                probe.intervals.append(interval)
        self._seen = now
