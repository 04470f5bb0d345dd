"""Shares the card among the lists that run at once.

All running lists are slowed by one factor, so they share one *virtual* clock, which ticks as the
real one does for a list that is alone. A list's place in its work is the virtual time since it
started. The engine therefore needs one timer, for the nearest place that anything waits for.
"""

from __future__ import annotations

import asyncio
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from heapq import heappop, heappush
from typing import TYPE_CHECKING, Any, TypeAlias

from gpasim.gpu.clocks import Clocks
from gpasim.gpu.load import FULL, slowdown_under
from gpasim.gpu.probe import Interval, Piece, Probe
from gpasim.gpu.program import Program
from gpasim.timeline.entries import Subject
from gpasim.timeline.stateful import resolve
from gpasim.timeline.timeline import Timeline

if TYPE_CHECKING:
    from gpasim.gpu.submission import Submission

Marker: TypeAlias = "Callable[[Execution], None]"
"""Is called when a queue gets to its place in a list. Samples and captures are made of these."""


class Execution:
    """The list that one queue is running. It serves for one list after another."""

    __slots__ = (
        "notes",
        "number",
        "offsets",
        "origin",
        "program",
        "seen",
        "seen_commands",
        "steps",
        "stop",
        "stop_offset",
        "subject",
        "submission",
        "waker",
    )

    number: int
    """That of its queue. It settles ties on the heap of stops, which cannot compare runs."""
    steps: Iterator[bool]
    """What the queue does. Each step ends with the list on its way to a stop."""
    waker: asyncio.Future[None]
    """Wakes the queue's task, to take the next step."""
    submission: Submission
    subject: Subject
    program: Program
    offsets: Sequence[int]
    """The program's offsets at the present clocks."""
    origin: int
    """The virtual time of offset 0."""
    stop: int
    """The number of commands that it may run before its queue must act."""
    stop_offset: int
    seen: float
    """The offset up to which probes have been told."""
    seen_commands: int
    notes: dict[object, Any]
    """Where one marker leaves something for a later one of the same list."""


class Engine:
    """Moves the running lists forward, and tells the open probes what ran."""

    def __init__(self, timeline: Timeline, name: str, profiling: Clocks) -> None:
        self.running: list[Execution] = []
        """In the order in which they started. `play` keeps this and `load` up to date."""
        self.load = 0
        self.probes: list[Probe] = []
        self.clocks = self._profiling = profiling
        self.pinned = True
        """Whether `clocks` are the profiling clocks."""
        self.hung = False
        self._loop = loop = timeline._loop
        self._watchers = timeline._watchers
        self._name = name
        self._settled_load = 0
        self._slowdown = FULL
        self._epoch = self._virtual_epoch = 0
        self._stops: list[tuple[int, int, Execution]] = []
        """A heap of the lists that are on their way, by the virtual time of their stop."""
        self._timer = loop.new_timer(self._arrive, name)
        self._alarm: int | None = None
        """The time for which the timer is set."""
        self._seen = 0

    def virtual(self) -> int:
        """Return the virtual time."""
        if self.hung:
            return self._virtual_epoch
        return self._virtual_epoch + (self._loop.ticks - self._epoch) * FULL // self._slowdown

    def run_to(self, run: Execution, commands: int) -> bool:
        """Let `run` go on until so many commands are done. False: it is there already."""
        run.stop = commands
        offset = run.offsets[commands]
        if offset == run.stop_offset and not self.hung:
            return False
        run.stop_offset = offset
        stops, loop = self._stops, self._loop
        heappush(stops, (run.origin + offset, run.number, run))
        if self._alarm is None and self.load == self._settled_load and not self.hung:
            # All that `settle` would do after a marker, or after a list of the same load.
            alarm = self._epoch - (stops[0][0] - self._virtual_epoch) * self._slowdown // -FULL
            if alarm > loop.ticks:
                self._alarm = alarm
                loop.set_timer(self._timer, 2 * alarm)
                return True
        self.settle()
        return True

    def drop(self, run: Execution) -> None:
        """Take a list off the card before its end. Follow with `settle`."""
        if self.probes:
            self.tell_probes()
        run.submission._subject.log += (self._loop.ticks, self.virtual() - run.origin)
        self.running.remove(run)
        self.load -= run.program.load
        self._stops[:] = sorted(stop for stop in self._stops if stop[2] is not run)

    def settle(self) -> None:
        """Work out the pace of the lists that run now, and set the timer for the nearest stop."""
        if self.load != self._settled_load:
            self._settled_load = self.load
            if (slowdown := slowdown_under(self.load)) != self._slowdown:
                self._new_epoch()
                self._slowdown = slowdown
        if self.hung or not self._stops:
            self._unset()
            return
        ahead = self._stops[0][0] - self._virtual_epoch
        alarm = self._epoch - ahead * self._slowdown // -FULL  # rounds up
        if self._alarm is not None:
            if alarm == self._alarm:
                return
            self._unset()
        self._alarm = max(alarm, self._loop.ticks)
        self._loop.set_timer(self._timer, 2 * self._alarm)

    def _unset(self) -> None:
        if self._alarm is not None:
            self._alarm = None
            self._timer.cancel()
            self._timer = self._loop.new_timer(self._arrive, self._name)

    def _new_epoch(self) -> None:
        self._virtual_epoch = virtual = self.virtual()
        self._epoch = now = self._loop.ticks
        for run in self.running:
            if (log := run.submission._subject.log)[-2] != now:
                log += (now, virtual - run.origin)

    def _arrive(self) -> None:
        self._alarm = None
        stops, loop = self._stops, self._loop
        virtual, _, run = heappop(stops)
        if (
            loop._ready
            or (stops and stops[0][0] == virtual)
            or self._watchers
            or loop._stopping
            or not loop._spins_left
        ):
            self._wake_in_turn(run, virtual)
            return
        # The queue's task would run next, and no `always` is there to miss it. So its step is
        # taken here, without it, and counted as the turn that it would have been.
        loop._spins_left -= 1
        try:
            if not next(run.steps, False):
                loop.wake_at_once(run.waker)
        except Exception as error:
            run.waker.set_exception(error)

    def _wake_in_turn(self, first: Execution, virtual: int) -> None:
        arrived = {first}
        while self._stops and self._stops[0][0] == virtual:
            arrived.add(heappop(self._stops)[2])
        due = [run for run in self.running if run in arrived]
        if len(due) > 1 and self._loop.choices is not None:
            due = self._loop.choices.ordered("completion order", due, _queue_name)
        for run in due:
            resolve(run.waker)

    def set_clocks(self, clocks: Clocks) -> None:
        """Change the clocks. Running commands keep the share that they have done."""
        if clocks == self.clocks:
            return
        self.tell_probes()
        self._new_epoch()
        self.pinned = clocks == self._profiling
        self.clocks = clocks
        for run in self.running:
            old, program, index = run.offsets, run.program, run.seen_commands
            new = program.offsets if self.pinned else program.offsets_at(clocks)
            seen: float = new[index]
            if index < run.stop and run.seen > old[index]:
                done, whole = run.seen - old[index], old[index + 1] - old[index]
                seen += (new[index + 1] - seen) * done / whole
            # The clock needs a whole tick. Probes keep the fraction, or would count it twice.
            run.seen, place = seen, int(seen)
            run.origin = self._virtual_epoch - place
            run.offsets, run.stop_offset = new, new[run.stop]
            run.submission._subject.log += (run.subject, program.labels, new, self._epoch, place)
        self._stops[:] = sorted(
            (run.origin + run.stop_offset, number, run) for _, number, run in self._stops
        )
        self.settle()

    def hang(self) -> None:
        """Stop all progress for good."""
        self.tell_probes()
        self._new_epoch()
        self.hung = True
        self.settle()

    def open_probe(self) -> Probe:
        """Start to watch the whole card."""
        self.tell_probes()
        probe = Probe()
        self.probes.append(probe)
        return probe

    def close_probe(self, probe: Probe) -> None:
        """Stop watching. Closing a probe twice does nothing."""
        if probe in self.probes:
            self.tell_probes()
            self.probes.remove(probe)

    def close_probes(self) -> None:
        """Stop all watching, because nothing will run again."""
        self.tell_probes()
        self.probes.clear()

    def tell_probes(self) -> None:
        """Tell the probes what has run since they were last told."""
        virtual, now = self.virtual(), self._loop.ticks
        pieces = []
        for run in self.running:
            offsets, place = run.offsets, max(virtual - run.origin, run.seen)
            done = min(bisect_right(offsets, place) - 1, run.stop)
            under_way = place > max(offsets[done], run.seen)
            if commands := range(run.seen_commands, done + under_way):
                costs = run.program.costs
                pieces.append(Piece(run.submission, costs, offsets, commands, run.seen, place))
            run.seen, run.seen_commands = place, done
        if pieces or now > self._seen:
            interval = Interval(self._seen, now, self.clocks.engine_hz, tuple(pieces))
            for probe in self.probes:
                probe.intervals.append(interval)
        self._seen = now


def _queue_name(run: Execution) -> str:
    return run.submission.queue.name
