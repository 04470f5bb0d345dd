"""Follows the batches of one device, and checks some of them once the host has learnt of them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterable, Sequence
from itertools import count, zip_longest
from typing import Final

from gpasim.checks.hazards import step_here
from gpasim.checks.scope import Scope
from gpasim.native.process.process import Process
from gpasim.native.vulkan.batch import Batch, ListRun, batches_before
from gpasim.native.vulkan.changes import Change
from gpasim.native.vulkan.device import LogicalDevice
from gpasim.native.vulkan.memory import Binding, Memory
from gpasim.native.vulkan.objects import Objects
from gpasim.native.vulkan.ordering import ALL_COMMANDS
from gpasim.native.vulkan.resources import Buffer
from gpasim.native.vulkan.sync import Signal
from gpasim.native.vulkan.witness.history import CommandRun, Flight, History, HostWrite, Write
from gpasim.native.vulkan.witness.host import HostCopy
from gpasim.native.vulkan.witness.judging import RACES, Judge, images_of
from gpasim.native.vulkan.witness.releases import Release, Releases
from gpasim.native.vulkan.witness.sampling import Sampling
from gpasim.native.vulkan.witness.workspace import Workspace

_LONGEST_WAIT: Final = 64
"""In batches, for the host to learn of one."""
_LARGEST_CHANGE: Final = 128 << 20


class Checker:
    """What it does to the process is undone before any of the program's threads goes on."""

    def __init__(self, process: Process, device: LogicalDevice) -> None:
        self._process = process
        self._known = known = process.component(Objects)
        self._scope = process.world.component(Scope)
        self._executor = device.executor
        self._tracker = device.executor.tracker
        self._workspace = Workspace(device.executor, known.memory, known.images)
        self._host = HostCopy(self._tracker, known.memory, self._workspace)
        self._releases = Releases(known.memory, self._workspace)
        self._judge = Judge(process, self._workspace, self._releases)
        self._sampling = Sampling()
        self._flights: dict[Batch, Flight] = {}
        self._history: History | None = None
        self._running: CommandRun | None = None
        self._time = 0
        self._has_sparse_memory = False

    def oldest_unchecked(self) -> Batch | None:
        """Return the first batch that may be run again, and so needs its objects."""
        return (
            next((each.batch for each in self._history.unchecked), None) if self._history else None
        )

    # What the host does

    def submitted(self, batch: Batch, wait_stages: Sequence[int]) -> None:
        """Take note of a batch, before it can run."""
        with contextlib.suppress(ConnectionError):
            self._collect_host_writes()
            stages = [
                each for each, _ in zip_longest(wait_stages, batch.waits, fillvalue=ALL_COMMANDS)
            ]
            self._flights[batch] = flight = Flight(batch, self._time, stages)
            self._find_signallers(flight)
            if signalled := [fence for fence, _ in batch.signals]:
                for each in self._waiting_for(signalled):
                    self._find_signallers(each)
            if self._wants(batch):
                self._begin().unchecked[flight] = []
                self._workspace.count_tracking()
                self._host.cover(batch)
            oldest = self.oldest_unchecked()
            if oldest and oldest.has_ended and batch.number > oldest.number + _LONGEST_WAIT:
                self._check(self._flights[oldest])

    def host_signals(self, signal: Signal) -> None:
        """Take note that the host is about to signal a semaphore, or to change an event."""
        with contextlib.suppress(ConnectionError):
            self._collect_host_writes()
        for flight in self._waiting_for([signal]):
            flight.since = self._time
        for batch in self._executor.unrun:
            if any(run.closed_gate() is not None for run in batch.runs):
                self._flights[batch].since = self._time

    def destroyed(self, binding: Binding, buffer: Buffer | None) -> None:
        """Take note of a buffer or an image that is gone, and that no batch is certain to use."""
        is_reachable = buffer is None or buffer.is_for_shaders
        if self._history and is_reachable and binding.memory.is_alone(binding):
            self._release([binding], f"destroys {binding.resource.describe(self._process)}")

    def freed(self, memory: Memory) -> None:
        """The same for memory, with all that is still bound to it."""
        if self.oldest_unchecked():
            self._releases.keep(memory, self._executor.submitted)
            if memory.bindings:
                what = f"frees {memory.tracked.describe(self._process)}"
                self._release(memory.bindings.values(), what)

    def _release(self, bindings: Iterable[Binding], what: str) -> None:
        step, submitted = step_here(self._process.world, what), self._executor.submitted
        self._releases.add(Release(each, step, self._time + 1, submitted) for each in bindings)

    def learnt(self, batch: Batch) -> None:
        """Check a batch that the host is learning of, and may reuse all parts of from now on."""
        if batch.has_ended and (flight := self._flights.pop(batch, None)):
            self._collect_host_writes()
            if flight.learnt_at is None:
                flight.learnt_at = self._time
                self._check(flight)
            flight.waits.clear()

    def learnt_early(self, batch: Batch) -> None:
        """Take note of a batch that the host has seen an event or a query of, before its end."""
        flight = self._flights.get(batch)
        if flight and flight.learnt_at is None:
            flight.learnt_at = self._time
            if self._history and self._history.unchecked.pop(flight, None):
                self._scope.omit(f"{RACES} in work that the host follows by events or queries")
                self._forget_the_past()

    def _waiting_for(self, signals: Sequence[object]) -> list[Flight]:
        return [
            self._flights[batch]
            for batch in self._executor.unrun
            if any(each.fence in signals and not each.is_met() for each in batch.waits)
        ]

    def _find_signallers(self, flight: Flight) -> None:
        for level, stages in zip(flight.batch.waits, flight.wait_stages, strict=True):
            for signaller in filter(None, map(self._flights.get, batches_before([level]))):
                flight.waits[signaller, stages] = None

    def _collect_host_writes(self) -> None:
        if self._history:
            for batch in [each for each in self._flights if each.is_learnt and not each.has_ended]:
                self.learnt_early(batch)
        self._time += 1
        if self._history:
            edits, firsts = self._host.collect()
            if edits:
                self._history.writes.append(HostWrite(edits, self._time, firsts))

    # What lavapipe does

    def batch_runs(self, batch: Batch) -> None:
        """Take note that a batch, or more of it, is about to really run."""
        if self._history:
            self._collect_host_writes()
            self._history.put_in_order(self._flights[batch])

    def observer(self, batch: Batch, list_run: ListRun) -> Callable[[], None] | None:
        """Return what to call at each stop of a command buffer and at its end, if it is checked."""
        lists = self._history.unchecked.get(self._flights[batch], []) if self._history else []
        if (checked := next((each for each in lists if each.list_run is list_run), None)) is None:
            return None
        self._tracker.collect(batch)
        images, segments = images_of(list_run, self._known) or [], count()
        checked.images_before = {each: self._workspace.read_image(each) for each in images}
        commands = {each.command.segment: each for each in checked.commands}

        def observe() -> None:
            self._running = commands.get(segment := next(segments))
            self._tracker.collect(batch)
            self._running = None
            if segment == len(list_run.recording.stops):
                checked.images_after = {each: self._workspace.read_image(each) for each in images}
                checked.has_run = True

        return observe

    def _work_has_written(self, changes: list[Change]) -> None:
        if self._history is None or not (changes or self._running):
            return
        if sum(each.size for each in changes) > _LARGEST_CHANGE:
            self._scope.omit(f"{RACES} around commands that write over 128 MiB")
            self.stop()
            return
        write = self._running or Write({})
        write.edits = self._workspace.edits_of(changes)
        self._host.follow(write.edits)
        self._history.writes.append(write)

    # Checks

    def _wants(self, batch: Batch) -> bool:
        self._has_sparse_memory |= bool(batch.binds)
        if self._has_sparse_memory or self._known.memory.unaligned:
            self._scope.omit(f"{RACES} on a device with sparse or exported memory")
            self.stop()
            return False
        if not any(run.recording.sequence for run in batch.runs):
            return False
        reasons = [
            run.recording.runs_once or (run.gates and "a wait for an event that the host sets")
            for run in batch.runs
        ]
        if reason := next(filter(None, reasons), None):
            self._scope.omit(f"{RACES} in submissions with {reason}")
        elif self._sampling.takes(batch, self._workspace.cost):
            return True
        else:
            self._scope.omit(f"{RACES} in most submissions of a long run")
        return False

    def _begin(self) -> History:
        if self._history is None:
            self._history = History()
            self._tracker.listen(self._work_has_written)
            self._host.start()
        return self._history

    def stop(self) -> None:
        """Give up all checks that are outstanding."""
        if self._history:
            self._history = None
            self._releases.forget_before(math.inf)
            self._tracker.listen(None)
            self._host.stop()

    def _check(self, flight: Flight) -> None:
        if (history := self._history) is None:
            return
        if flight in history.unchecked:
            unrun = [self._flights[each] for each in self._executor.unrun]
            self._judge.check(history, flight, unrun)
            del history.unchecked[flight]
            if self._host.has_missed:
                self._scope.omit(f"{RACES} with the host's first writes to large buffers")
            if self._releases.has_missed:
                self._scope.omit("uses by address or by index of large resources that are gone")
        self._forget_the_past()

    def _forget_the_past(self) -> None:
        if self._history and (oldest := self.oldest_unchecked()):
            self._history.forget_the_past()
            self._releases.forget_before(oldest.number)
        else:
            self.stop()
