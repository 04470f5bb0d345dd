"""Shares the card among the lists that run at once.

All running lists are slowed by one factor, so they share one *virtual* clock, which ticks as the
real one does for a list that is alone. A list's place in its work is the virtual time since it
started. The engine therefore needs one timer, for the nearest place that anything waits for.
"""

from __future__ import annotations

import asyncio
from bisect import bisect_right
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Final

from gpasim.gpu.clocks import Clocks
from gpasim.gpu.probe import Interval, Piece, Probe
from gpasim.gpu.program import Program
from gpasim.kernel.handles import Handle
from gpasim.kernel.loop import SimLoop
from gpasim.timeline.entries import Stretch, Subject

if TYPE_CHECKING:
    from gpasim.gpu.submission import Submission

_FULL: Final = 1000  # loads and the slowdown are in thousandths
_INTERFERENCE: Final = 30  # what each further list costs the others in caches and arbitration


class Execution:
    """One run of one list."""

    __slots__ = (
        "knots",
        "notes",
        "offsets",
        "origin",
        "program",
        "seen",
        "seen_commands",
        "stop",
        "subject",
        "submission",
        "target",
        "waker",
    )

    submission: Submission
    subject: Subject
    program: Program
    offsets: Sequence[int]
    """The program's offsets at the present clocks."""
    origin: int
    """The virtual time of offset 0."""
    stop: int
    """The number of commands that it may run before its queue must act."""
    target: int
    """The virtual time at which it gets to `stop`."""
    waker: asyncio.Future[None] | None
    seen: float
    """The offset up to which probes have been told."""
    seen_commands: int
    knots: list[int]
    notes: dict[object, Any]
    """Where one marker leaves something for a later one of the same run."""


class Engine:
    """Moves the running lists forward, and tells the open probes what ran."""

    def __init__(self, loop: SimLoop, name: str, profiling: Clocks) -> None:
        self.running: list[Execution] = []
        self.clocks = self._profiling = profiling
        self.hung = False
        self._loop = loop
        self._name = name
        self._shader_load = self._memory_load = 0
        self._slowdown = _FULL
        self._epoch = self._virtual_epoch = 0
        self._timer: Handle | None = None
        self._due: list[Execution] = []
        """The lists that get to their stop when the timer fires."""
        self._probes: list[Probe] = []
        self._seen = 0

    def _virtual(self) -> int:
        if self.hung:
            return self._virtual_epoch
        return self._virtual_epoch + (self._loop.ticks - self._epoch) * _FULL // self._slowdown

    def start(self, submission: Submission, subject: Subject, program: Program) -> Execution:
        """Start a list. It moves only as far as `run_to` lets it."""
        if self._probes:
            self._tell_probes()
        run = Execution()
        run.submission = submission
        run.subject = subject
        run.program = program
        run.origin = run.target = self._virtual()
        run.stop = run.seen = run.seen_commands = 0
        run.waker = None
        run.notes = {}
        self._begin_stretch(run, 0, self._offsets(program))
        self.running.append(run)
        self._shader_load += program.shader_load
        self._memory_load += program.memory_load
        return run

    def run_to(self, run: Execution, commands: int) -> asyncio.Future[None] | None:
        """Let `run` go on until so many commands are done. None: it is there already."""
        here = run.target
        run.stop = commands
        run.target = run.origin + run.offsets[commands]
        if run.target == here and not self.hung:
            return None
        run.waker = self._loop.create_future()
        self.settle()
        return run.waker

    def finish(self, run: Execution) -> None:
        """Take a list off the card. Follow with `settle`, unless another list starts at once."""
        if self._probes:
            self._tell_probes()
        reached = run.target if run.waker is None else self._virtual()
        run.knots += (self._loop.ticks, reached - run.origin)
        self.running.remove(run)
        self._shader_load -= run.program.shader_load
        self._memory_load -= run.program.memory_load

    def settle(self) -> None:
        """Work out the pace of the lists that run now, and set the timer for the nearest stop."""
        slowdown = _FULL
        if (others := len(self.running) - 1) > 0:
            load = self._shader_load if self._shader_load > self._memory_load else self._memory_load
            slowdown = (load if load > _FULL else _FULL) + _INTERFERENCE * others
            if slowdown > _FULL + _FULL * others:  # never worse than taking turns
                slowdown = _FULL + _FULL * others
        if slowdown != self._slowdown:
            self._new_epoch()
            self._slowdown = slowdown
        target = None
        for run in self.running:
            if run.waker is not None:
                if target is None or run.target < target:
                    target, self._due = run.target, [run]
                elif run.target == target:
                    self._due.append(run)
        due = None
        if target is not None and not self.hung:
            due = self._epoch - (self._virtual_epoch - target) * slowdown // _FULL  # rounds up
        if self._timer is not None:
            if self._timer.key >> 1 == due:
                return
            self._timer.cancel()
            self._timer = None
        if due is not None:
            self._timer = self._loop.call_at_tick(due, self._arrive, self._name)

    def _new_epoch(self) -> None:
        self._virtual_epoch = virtual = self._virtual()
        self._epoch = now = self._loop.ticks
        for run in self.running:
            if run.knots[-2] != now:
                run.knots += (now, virtual - run.origin)

    def _arrive(self) -> None:
        self._timer = None
        due = self._due
        if len(due) > 1 and self._loop.choices is not None:
            due = self._loop.choices.ordered("completion order", due, _queue_name)
        for run in due:
            waker, run.waker = run.waker, None
            if waker is not None and not waker.done():
                waker.set_result(None)

    def _offsets(self, program: Program) -> Sequence[int]:
        return (
            program.offsets if self.clocks is self._profiling else program.offsets_at(self.clocks)
        )

    def _begin_stretch(self, run: Execution, place: int, offsets: Sequence[int]) -> None:
        run.offsets = offsets
        run.knots = [self._loop.ticks, place]
        fields = run.subject, run.program.labels, offsets, run.knots
        run.submission._stretches.append(tuple.__new__(Stretch, fields))  # skips a Python call

    def set_clocks(self, clocks: Clocks) -> None:
        """Change the clocks. Running commands keep the share that they have done."""
        if clocks == self.clocks:
            return
        self._tell_probes()
        self._new_epoch()
        self.clocks = self._profiling if clocks == self._profiling else clocks
        for run in self.running:
            old, new, index = run.offsets, self._offsets(run.program), run.seen_commands
            seen: float = new[index]
            if index < run.stop and run.seen > old[index]:
                done, whole = run.seen - old[index], old[index + 1] - old[index]
                seen += (new[index + 1] - seen) * done / whole
            # The clock needs a whole tick. Probes keep the fraction, or would count it twice.
            run.seen, place = seen, int(seen)
            run.origin = self._virtual_epoch - place
            run.target = run.origin + new[run.stop]
            self._begin_stretch(run, place, new)
        self.settle()

    def hang(self) -> None:
        """Stop all progress for good."""
        self._tell_probes()
        self._new_epoch()
        self.hung = True
        self.settle()

    def open_probe(self) -> Probe:
        """Start to watch the whole card."""
        self._tell_probes()
        probe = Probe()
        self._probes.append(probe)
        return probe

    def close_probe(self, probe: Probe) -> None:
        """Stop watching. Closing a probe twice does nothing."""
        if probe in self._probes:
            self._tell_probes()
            self._probes.remove(probe)

    def close_probes(self) -> None:
        """Stop all watching, because nothing will run again."""
        self._tell_probes()
        self._probes.clear()

    def _tell_probes(self) -> None:
        virtual, now = self._virtual(), self._loop.ticks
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
            for probe in self._probes:
                probe.intervals.append(interval)
        self._seen = now


def _queue_name(run: Execution) -> str:
    return run.submission.queue.name
