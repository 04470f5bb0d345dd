"""Shares the card among the lists that run at once.

All running lists are slowed by one factor, so they share one *virtual* clock, which ticks as the
real one does for a list that is alone. A list's place in its work is the virtual time since it
started. The engine therefore needs one timer, for the nearest place that anything waits for.
"""

from __future__ import annotations

import asyncio
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Final, TypeAlias

from gpasim.gpu.clocks import Clocks
from gpasim.gpu.probe import Interval, Piece, Probe
from gpasim.gpu.program import Program
from gpasim.kernel.loop import SimLoop
from gpasim.timeline.entries import Subject
from gpasim.timeline.stateful import resolve

if TYPE_CHECKING:
    from gpasim.gpu.submission import Submission

_FULL: Final = 1000  # loads and the slowdown are in thousandths
_INTERFERENCE: Final = 30  # what each further list costs the others in caches and arbitration


_NEVER: Final = 1 << 200

Marker: TypeAlias = "Callable[[Execution], None]"
"""Is called when a queue gets to its place in a list. Samples and captures are made of these."""


class Execution:
    """The list that one queue is running. It serves for one list after another."""

    __slots__ = (
        "log",
        "moving",
        "notes",
        "offsets",
        "origin",
        "program",
        "seen",
        "seen_commands",
        "steps",
        "stop",
        "subject",
        "submission",
        "target",
        "waker",
    )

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
    target: int
    """The virtual time at which it gets to `stop`."""
    moving: bool
    """Whether it has yet to get there."""
    seen: float
    """The offset up to which probes have been told."""
    seen_commands: int
    log: list[Any]
    """That of the submission's `Journey`."""
    notes: dict[object, Any]
    """Where one marker leaves something for a later one of the same list."""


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
        self._timer = loop.new_timer(self._arrive, name)
        self._alarm: int | None = None
        """The time for which the timer is set."""
        self._due: list[Execution] = []
        """The lists that get to their stop then."""
        self._probes: list[Probe] = []
        self._seen = 0

    def _virtual(self) -> int:
        if self.hung:
            return self._virtual_epoch
        return self._virtual_epoch + (self._loop.ticks - self._epoch) * _FULL // self._slowdown

    def start(
        self, run: Execution, submission: Submission, subject: Subject, program: Program
    ) -> None:
        """Start a list. It moves only as far as `run_to` lets it."""
        if self._probes:
            self._tell_probes()
        run.submission = submission
        run.subject = subject
        run.program = program
        run.origin = run.target = self._virtual()
        run.stop = run.seen = run.seen_commands = 0
        run.moving = False
        run.offsets = offsets = (
            program.offsets if self.clocks is self._profiling else program.offsets_at(self.clocks)
        )
        run.log = log = submission._subject.log
        log += (subject, program.labels, offsets, self._loop.ticks, 0)
        self.running.append(run)
        self._shader_load += program.shader_load
        self._memory_load += program.memory_load

    def run_to(self, run: Execution, commands: int) -> bool:
        """Let `run` go on until so many commands are done. False: it is there already."""
        run.stop = commands
        target = run.origin + run.offsets[commands]
        if target == run.target and not self.hung:
            return False
        run.target = target
        run.moving = True
        self.settle()
        return True

    def finish(self, run: Execution) -> None:
        """Take a list off the card. Follow with `settle`, unless another list starts at once."""
        if self._probes:
            self._tell_probes()
        place = self._virtual() - run.origin if run.moving else run.offsets[run.stop]
        run.log += (self._loop.ticks, place)
        self.running.remove(run)
        self._shader_load -= run.program.shader_load
        self._memory_load -= run.program.memory_load

    def settle(self) -> None:
        """Work out the pace of the lists that run now, and set the timer for the nearest stop."""
        running = self.running
        slowdown = _FULL
        if (others := len(running) - 1) > 0:
            load = self._shader_load if self._shader_load > self._memory_load else self._memory_load
            slowdown = (load if load > _FULL else _FULL) + _INTERFERENCE * others
            if slowdown > (turns := _FULL + _FULL * others):  # never worse than taking turns
                slowdown = turns
        if slowdown != self._slowdown:
            self._new_epoch()
            self._slowdown = slowdown
        nearest = _NEVER
        for run in running:
            if run.target <= nearest and run.moving:
                if run.target == nearest:
                    self._due.append(run)
                else:
                    nearest, self._due = run.target, [run]
        alarm = None
        if nearest is not _NEVER and not self.hung:
            alarm = self._epoch - (self._virtual_epoch - nearest) * slowdown // _FULL  # rounds up
        loop = self._loop
        if self._alarm is not None:
            if alarm == self._alarm:
                return
            self._timer.cancel()
            self._timer = loop.new_timer(self._arrive, self._name)
        if alarm is not None:
            if alarm < loop.ticks:
                alarm = loop.ticks
            loop.file(self._timer, 2 * alarm)
        self._alarm = alarm

    def _new_epoch(self) -> None:
        self._virtual_epoch = virtual = self._virtual()
        self._epoch = now = self._loop.ticks
        for run in self.running:
            if run.log[-2] != now:
                run.log += (now, virtual - run.origin)

    def _arrive(self) -> None:
        self._alarm = None
        due, loop = self._due, self._loop
        if len(due) == 1 and not loop._ready and not loop._stopping:
            # The queue's task would be the next to run, so its step is taken here without it.
            run = due[0]
            run.moving = False
            try:
                if not next(run.steps, False):
                    loop.wake_at_once(run.waker)
            except Exception as error:
                run.waker.set_exception(error)
            return
        if len(due) > 1 and loop.choices is not None:
            due = loop.choices.ordered("completion order", due, _queue_name)
        for run in due:
            run.moving = False
            resolve(run.waker)

    def set_clocks(self, clocks: Clocks) -> None:
        """Change the clocks. Running commands keep the share that they have done."""
        if clocks == self.clocks:
            return
        self._tell_probes()
        self._new_epoch()
        self.clocks = self._profiling if clocks == self._profiling else clocks
        for run in self.running:
            old, program, index = run.offsets, run.program, run.seen_commands
            new = program.offsets if clocks == self._profiling else program.offsets_at(clocks)
            seen: float = new[index]
            if index < run.stop and run.seen > old[index]:
                done, whole = run.seen - old[index], old[index + 1] - old[index]
                seen += (new[index + 1] - seen) * done / whole
            # The clock needs a whole tick. Probes keep the fraction, or would count it twice.
            run.seen, place = seen, int(seen)
            run.origin = self._virtual_epoch - place
            run.target = run.origin + new[run.stop]
            run.offsets = new
            run.log += (run.subject, program.labels, new, self._loop.ticks, place)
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
