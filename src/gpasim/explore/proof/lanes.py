"""Adds the GPU's moves to a trace."""

from __future__ import annotations

from collections import defaultdict
from typing import Final, Protocol

import attrs

from gpasim.explore.proof.trace import EVERY_LANE, Event, Trace
from gpasim.gpu.execution.device import Devices
from gpasim.gpu.execution.queue import QueueImpl, SubmissionImpl, SubmissionState
from gpasim.kernel.subjects import Actor, Row, Subject
from gpasim.world.world import World

_OF_QUEUES: Final = ("queue", "submission", "list", "fence")


class Cursor(Protocol):
    """Where a tracer stands."""

    trace: Trace
    current: int

    def move_to(self, event: int) -> None: ...


@attrs.define
class _Queue:
    last: int | None = None
    moves: int = 0
    is_running: bool = False
    awaited: list[int] = attrs.field(factory=list)
    """The events that its next submission has waited for."""


class QueueLanes:
    """A queue moves when it starts a submission, and each time that it gets to a stop in one."""

    def __init__(self, world: World, cursor: Cursor) -> None:
        self.movers: defaultdict[Subject, dict[int, None]] = defaultdict(dict)
        """The lanes that have changed each subject."""
        self.arrival: int | None = None
        """The trigger that can make the submission late which is being made."""
        self._world, self._kernel, self._cursor = world, world.kernel, cursor
        self._events = cursor.trace.events
        self._queues: defaultdict[int, _Queue] = defaultdict(_Queue)
        self._arrivals: dict[Subject, int] = {}
        self._measuring: dict[int, None] = {}
        """The moves at which a sample or a capture begins or ends."""
        self._after_results: int | None = None
        self._pass: object = None
        self._passes: dict[int, object] = {}
        """The pass of each trigger of results."""
        self._results: defaultdict[object, list[int]] = defaultdict(list)
        self._has_ended = False

    def submitted(self, record: Subject) -> None:
        self._arrivals[record] = self._cursor.current if self.arrival is None else self.arrival
        self.arrival = None

    def starts(self, submission: SubmissionImpl) -> None:
        """Take note that nothing more holds a submission back."""
        lane = submission.queue.actor.identity
        self._cursor.move_to(self._move(lane, self._kernel.ticks, self._causes_of(submission)))
        self._queues[lane].is_running = True

    def queue_wakes(self, queue: Actor) -> None:
        """Take note of a step of a queue's task."""
        self._after_results = None
        if self._queues[queue.identity].is_running and not self._kernel.is_closing:
            self._cursor.move_to(self._move(queue.identity, self._kernel.ticks, []))

    def queue_has_waited(self, queue: Actor, event: int) -> None:
        self._queues[queue.identity].awaited.append(event)

    def pass_has_run(self, one_pass: object) -> None:
        """Take note of whose results are about to be on their way."""
        self._pass = one_pass

    def expect_results(self, trigger: int) -> None:
        self._passes[trigger], self._pass = self._pass, None

    def brings_results(self, trigger: int) -> bool:
        return trigger in self._passes

    def results_of(self, one_pass: object) -> list[int]:
        """Return the moves by which the results of a pass have been seen."""
        return self._results.get(one_pass, [])

    def results_arrive(self, trigger: int, *, on_time: bool) -> None:
        """Add the move by which a session sees results. On time, that is amid a queue's."""
        self._after_results = self._cursor.current if on_time else None
        self._cursor.move_to(self.add_results(trigger, self._kernel.ticks))
        self._results[self._passes[trigger]].append(self._cursor.current)

    def add_results(self, trigger: int, time: int) -> int:
        lane = abs(self._events[trigger].label)
        return self._cursor.trace.add(Event(time, [(trigger, 0)], lane, lane=lane))

    def entered(self, row: Row) -> None:
        _, subject, state = row
        cursor = self._cursor
        if self._after_results is not None and subject.kind in _OF_QUEUES:
            cursor.move_to(self._after_results)
            self._after_results = None
        if state in SubmissionImpl.FINAL and isinstance(subject.parent, Actor):
            self._queues[subject.parent.identity].is_running = False
        if (lane := self._events[cursor.current].lane) is not None and lane in self._queues:
            self.movers[subject][lane] = None
            if subject.kind not in _OF_QUEUES:
                self._measuring[cursor.current] = None

    def keep_in_order(self, lanes: frozenset[int]) -> None:
        """Have the place of each move of these lanes matter."""
        self._cursor.trace.ordered_lanes |= lanes

    def end(self) -> None:
        """Add the next move that each queue would have made."""
        if self._has_ended:
            return
        self._has_ended = True
        for device in self._world.component(Devices):
            arrivals = device.engine.arrivals()
            for queue in device.queues if not device.engine.hung and not device.lost else ():
                assert isinstance(queue, QueueImpl)
                self._call_off(queue, arrivals.get(queue.actor))

    def finish(self) -> None:
        """Say which moves are ordered, now that all looks are known."""
        # Counters are global to the GPU, so a sample sees how far every other queue is.
        for at in self._measuring if len(self._queues) > 1 else ():
            self._events[at].is_ordered = True
            self._events[at].looks_at = frozenset([EVERY_LANE])
        ordered = self._cursor.trace.ordered_lanes
        for event in self._events if ordered else ():
            if event.lane is not None and not ordered.isdisjoint([event.lane, EVERY_LANE]):
                event.is_ordered = True

    def _call_off(self, queue: QueueImpl, time: int | None) -> None:
        submission, _ = next(queue.submissions(), (None, None))
        causes: list[tuple[int, int]] = []
        if time is None:
            if submission is None or submission.state is not SubmissionState.QUEUED:
                return
            time, causes = (
                max(submission.not_before, self._kernel.ticks),
                self._causes_of(submission),
            )
        move = self._move(queue.actor.identity, time, causes)
        self._events[move].is_called_off = True

    def _causes_of(self, submission: SubmissionImpl) -> list[tuple[int, int]]:
        queue = self._queues[submission.queue.actor.identity]
        arrival, awaited, queue.awaited = self._arrivals[submission.subject], queue.awaited, []
        latency = submission.not_before - self._events[arrival].time
        return [(arrival, latency), *((each, 0) for each in awaited)]

    def _move(self, lane: int, time: int, causes: list[tuple[int, int]]) -> int:
        queue = self._queues[lane]
        if queue.last is not None:
            causes = [*causes, (queue.last, 0)]
        queue.moves += 1
        queue.last = self._cursor.trace.add(
            Event(time, causes, hash((lane, queue.moves)), lane=lane)
        )
        return queue.last
