"""Finds data races with vector clocks, which have one entry for each queue and one for the host.

A queue's time counts its commands, and the host's counts its accesses and submissions. A clock
says up to which time the work of each actor comes before whoever holds it. All that orders a
submission is known when it starts, so all its accesses are checked then.

A present reads its image until the program acquires that again, however long ago it was shown. So
each image has an entry too, which counts its presents, and which only an acquire passes on.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Final, TypeAlias

from gpasim.checks.accesses import Access, Awaited, Contents, ImageMemory, Present, Race, Use
from gpasim.checks.guards import Invariants
from gpasim.checks.hazards import HazardLog
from gpasim.checks.race_report import fix_of, message_of, steps_of
from gpasim.checks.ranges import RangeMap
from gpasim.kernel.subjects import Subject
from gpasim.timeline.records import SubmissionRecord
from gpasim.world.entity import Witness
from gpasim.world.world import World

Clock: TypeAlias = dict[Subject, int]
Signals: TypeAlias = dict[Subject, list[tuple[int, Clock]]]
"""For a fence, or a submission at the value 0, each value that it gets to, and after what."""

_HOST: Final = Subject("host", "host")


class _Actor:
    """The host or a queue. A swapchain counts as a queue with no commands."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.time = 0
        self.clock: Clock = {}
        """What comes before its next access. A queue's own entry moves only at a barrier."""
        self.submission: SubmissionRecord | None = None
        self.start = 0
        """The submission that it started last, and its time then."""

    def clock_after(self, place: int | None = None) -> Clock:
        """Return the clock of one who has waited for it to get to `place`, or to its end."""
        # The commands of a submission that started before the check did are not counted.
        time = self.time if place is None else min(self.start + place, self.time)
        return {**self.clock, self.subject: time}


class RaceCheck:
    """Listens from the first buffer or use of an image. What ran before has accessed nothing."""

    def __init__(self, world: World) -> None:
        self._tasks = world.kernel.tasks
        self._log = world.component(HazardLog)
        self._invariants = world.component(Invariants)
        self._host = _Actor(_HOST)
        self._queues: dict[Subject, _Actor] = {}
        self._sent: dict[Subject, Clock] = {}
        """The host's clock at each submission and present that has not started."""
        self._dropped: list[deque[Contents | Present]] = []
        """What each queue still held when it was stopped, unless the host has gone on since."""
        instruments = world.instruments
        instruments.submitted += (self._submitted,)
        instruments.started += (self._started,)
        instruments.stopped += (self._stopped,)
        instruments.accessed += (self._accessed,)
        instruments.released += (self._released,)
        instruments.acquired += (self._acquired,)
        world.hooks.final_checks.append(self._check_dropped)

    def _queue(self, subject: Subject | None) -> _Actor:
        assert subject is not None
        if subject not in self._queues:
            self._queues[subject] = _Actor(subject)
        return self._queues[subject]

    def _acting(self) -> _Actor:
        actor = self._tasks.current()
        return self._queue(actor.parent) if actor.on_device and actor.parent else self._host

    # Order

    def _released(self, witness: Witness, place: int | None) -> None:
        clock = self._acting().clock_after(place)
        _join(clock, witness.stamp or {})
        witness.stamp = clock

    def _acquired(self, witness: Witness) -> None:
        if witness.stamp and not self._invariants.checking:
            _join(self._acting().clock, witness.stamp)

    def _host_acts(self) -> int:
        host = self._host
        host.time = host.clock[_HOST] = host.time + 1
        self._dropped.clear()
        return host.time

    def _submitted(self, record: Subject) -> None:
        self._host_acts()
        self._sent[record] = self._host.clock_after()

    def _stopped(self, queue: Subject, dropped: Sequence[Contents]) -> None:
        # Nothing of it runs any more, so to clean up after a lost device is no race.
        _join(self._host.clock, self._queue(queue).clock_after())
        self._dropped.append(deque(dropped))

    # Accesses

    def _accessed(self, use: Use) -> None:
        time = self._host_acts()
        access = Access(use, time, time)
        self._check(self._host, [access])
        if use.verb == "free" and use.memory.freed is None:
            use.memory.freed = access

    def _started(self, contents: Contents) -> None:
        record = contents.record
        queue = self._queue(record.parent)
        clock, sent = queue.clock, self._sent.pop(record, {})
        _join(clock, sent)
        if contents.is_ordered:
            clock[queue.subject] = queue.time
        queue.submission, queue.start = record, queue.time
        issued = sent.get(_HOST, 0)
        for subject, length, commands in contents.lists:
            for command in commands:
                time = queue.time + command.place + 1
                if command.is_barrier:  # what it accesses itself lies between the two sides
                    clock[queue.subject] = time
                uses = command.uses
                self._check(
                    queue, [Access(u, time, issued, record, subject, command) for u in uses]
                )
            queue.time += length

    def _check(self, actor: _Actor, accesses: Sequence[Access]) -> None:
        """Check the accesses of one command, which do not race with each other, and keep them."""
        for access in accesses:
            use = access.use
            if use.memory.freed is not None:
                self._report(use.memory.freed, access)
            elif use.start < use.stop:
                for (other, wrote), ranges in use.memory.latest.items():
                    known = actor.clock.get(other, 0)
                    if (wrote or use.writes) and ranges.newest.time > known:
                        for earlier in ranges.within(use.start, use.stop):
                            # A queue keeps draws into one target in order, with no barrier.
                            if earlier.time > known and not (
                                other is actor.subject and earlier.use.verb == use.verb == "draw"
                            ):
                                self._report(earlier, access)
        # To come after an actor's access is to come after its earlier ones, so the last will do.
        for access in accesses:
            use = access.use
            if use.start < use.stop:
                latest, key = use.memory.latest, (actor.subject, use.writes)
                if key in latest:
                    latest[key].put(use.start, use.stop, access)
                else:
                    latest[key] = RangeMap(use.start, use.stop, access)

    def _report(self, earlier: Access, access: Access) -> None:
        race = Race(earlier, access) if earlier.issued <= access.issued else Race(access, earlier)
        lines = tuple(
            (use.site, use.verb, sent and sent.parent, command and command.label)
            for use, _, _, sent, _, command in race
        )
        if lines not in access.use.memory.reported:
            access.use.memory.reported.add(lines)
            subject = access.submission or access.use.task
            message, steps = message_of(race), steps_of(race)
            self._log.report("data-race", subject, message, *steps, data=race, fix=fix_of(race))

    # Swapchains

    def presented(self, present: Present) -> None:
        """The host makes `present`."""
        self._submitted(present.subject)

    def may_show(self, present: Present) -> None:
        """All that `present` waits for is met, so its image is read from now on."""
        image = present.use.memory
        assert isinstance(image, ImageMemory)
        chain, sent = self._queue(present.subject.parent), self._sent.pop(present.subject, {})
        _join(chain.clock, sent)
        image.presents += 1
        display = _Actor(image.display)
        display.clock = chain.clock
        self._check(display, [Access(present.use, image.presents, sent.get(_HOST, 0))])

    def reacquired(self, image: ImageMemory) -> None:
        """The host has `image` back."""
        self._host.clock[image.display] = image.presents

    def presents_dropped(self, presents: Sequence[Present]) -> None:
        """A swapchain was stopped while these still waited."""
        self._dropped.append(deque(presents))

    # The end of the run

    def _check_dropped(self) -> None:
        """Check the work that would have run, had the scenario not ended first."""
        signals: Signals = {}
        progress = True
        while progress:
            progress = False
            for dropped in self._dropped:
                while dropped and self._run_dropped(dropped[0], signals):
                    dropped.popleft()
                    progress = True

    def _run_dropped(self, contents: Contents | Present, signals: Signals) -> bool:
        """Go through a submission or a present, unless it would wait for ever."""
        if isinstance(contents, Present):
            if is_met := _pass_waits(self._queue(contents.subject.parent), contents.after, signals):
                self.may_show(contents)
            return is_met
        record = contents.record
        queue = self._queue(record.parent)
        if queue.submission is not record:
            if not _pass_waits(queue, contents.after, signals):
                return False
            self._started(contents)
        for subject, value in ((record, 0), *record.signals):
            signals.setdefault(subject, []).append((value, queue.clock_after()))
        return True


def _pass_waits(queue: _Actor, after: Sequence[Awaited], signals: Signals) -> bool:
    for awaited in after:
        if (clock := _clock_of(awaited, signals)) is None:
            return False
        _join(queue.clock, clock)
    return True


def _clock_of(awaited: Awaited, signals: Signals) -> Clock | None:
    if awaited.is_met():
        return next((cause.stamp for cause in awaited.causes() if cause.stamp), {})
    subject, value = awaited.link()
    return next((clock for to, clock in signals.get(subject, ()) if to >= value), None)


def _join(clock: Clock, other: Clock) -> None:
    for actor, time in other.items():
        if time > clock.get(actor, 0):
            clock[actor] = time
