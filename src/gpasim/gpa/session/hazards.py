"""Notices the hazards of sessions. It only reports: no answer of the library depends on it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Final, NamedTuple, Protocol

from gpasim._words import listing
from gpasim.checks.hazards import HazardLog, Step, step_here, step_of
from gpasim.counters.counter import Counter
from gpasim.counters.plan import Plan
from gpasim.gpa.session.context import ContextImpl
from gpasim.gpa.session.divergence import divergence, outline
from gpasim.gpa.session.memory import ResultMemory
from gpasim.gpa.session.meters import Reading, Timing
from gpasim.gpa.session.passes import PassImpl
from gpasim.gpa.session.samples import Part, SampleImpl
from gpasim.gpu.clock_modes import ClockMode
from gpasim.gpu.execution.device import GpuState
from gpasim.gpu.execution.device_clock import DeviceClockImpl
from gpasim.gpu.execution.probe import Probe
from gpasim.kernel.subjects import Subject
from gpasim.kernel.units import TICKS_PER_SECOND, format_ticks
from gpasim.timeline.records import SubmissionRecord

_MOST_NAMED: Final = 4


class Overlap(NamedTuple):
    """What ran on other queues during a sample. It is the data of a hazard's mark."""

    sample: Subject
    start: int
    end: int
    others: Sequence[SubmissionRecord]


class WatchedSession(Protocol):
    """What there is to see of a session."""

    subject: Subject
    context: ContextImpl
    enabled: dict[int, Counter]
    plan: Plan | None
    passes: list[PassImpl]
    deleted: bool

    def is_active(self) -> bool: ...
    def is_running(self) -> bool: ...
    def recorded_counters(self) -> tuple[Counter, ...]: ...


class SessionHazards:
    """Watches one session, and reports each kind of hazard once for each time that it begins."""

    def __init__(self, session: WatchedSession) -> None:
        self._session = session
        self._world = session.context.world
        self._reported: list[str] = []
        self._planned: Step | None = None
        self._ended: Step | None = None
        self._changed: Step | None = None
        self._compared = False
        self._suspects: set[int] = set()
        """The ids of samples that differed between passes when it was too early to say so."""

    def _report(
        self,
        name: str,
        message: str,
        *steps: Step | None,
        data: object = None,
        yields: bool = False,
    ) -> None:
        if name not in self._reported:
            self._reported.append(name)
            known = [step for step in steps if step is not None]
            self._world.component(HazardLog).report(
                name, self._session.subject, message, *known, data=data, yields=yields
            )

    def _here(self, what: str) -> Step:
        return step_here(self._world, what)

    def planned(self) -> None:
        """The session worked out its passes, which replaces the plan in the shared planner."""
        context = self._session.context
        self._planned = self._here(f"worked out the pass count of {self._session}")
        context.last_planned = self._session.subject, self._planned
        if context.active is not None:
            context.active.plan_replaced()

    def began(self) -> None:
        """The session began, with the plan that it had worked out before."""
        self._reported.clear()
        self._suspects.clear()
        self._compared = False
        self.check_planner()

    def check_planner(self) -> None:
        """Check that the shared planner still holds the plan of the session, which is running."""
        session = self._session
        if session.context.last_planned is None or not session.plan or session.deleted:
            return
        other, how = session.context.last_planned
        if other is not session.subject:
            self._report(
                "shared-planner",
                f"{other} worked out its pass count after {session} had, and before "
                f"{session} ended. Sessions share their context's planner, so the real library "
                f"would read {session} by the other's plan, and fail or crash.",
                self._planned,
                how,
                session.context.activated,
            )

    def deleting(self) -> None:
        """The application is deleting the session."""
        context = self._session.context
        if self._session.is_active():
            self._report(
                "deleted-while-active",
                f"{self._session} was deleted before it ended, so {context} stays taken and every "
                "later begin gives OTHER_SESSION_ACTIVE.",
                context.activated,
                self._here(f"deleted {self._session}"),
            )

    def freeing(self, memory: ResultMemory, deed: str) -> None:
        """The library frees `memory`, because of what the application does now."""
        session, world = self._session, self._world
        if world.kernel.is_closing:
            return  # as when a process exits
        memory.freed = self._here(deed)
        if session.context.device.state is GpuState.READY and (writer := memory.writer()):
            writing, submission = writer
            self._report(
                "deleted-in-flight",
                f"the memory for the results of {session} was freed while {writing} on "
                f"{submission.parent} had yet to write to it. The real library does not wait, so "
                "the GPU would fault, or write over whatever has that memory next.",
                step_of(submission, f"submitted {submission.name!r} to {submission.parent}"),
                memory.freed,
                yields=sys.exception() is not None or world.component(HazardLog).has_failed,
            )

    def submitted_after_free(self, commands: Subject, freed: Step) -> None:
        """A list is being submitted that writes to memory which the session no longer has."""
        self._report(
            "deleted-in-flight",
            f"{commands} was submitted after the memory for the results of {self._session} had "
            "been freed. It still writes there, so the GPU would fault, or write over whatever "
            "has that memory now.",
            freed,
            self._here(f"submitted {commands}"),
        )

    def ended(self) -> None:
        """The session ended."""
        self._ended = self._here(f"ended {self._session}")
        self._changed = None
        self.compare_passes(final=False)

    def counters_changed(self) -> None:
        """The application changed the counters of a session that had ended."""
        self._changed = self._changed or self._here(f"changed the counters of {self._session}")

    def reading(self) -> None:
        """The application reads results."""
        session = self._session
        if self._changed is None:
            return
        recorded = [counter.name for counter in session.recorded_counters()]
        enabled = [counter.name for counter in session.enabled.values()]
        if enabled != recorded:
            self._report(
                "counters-changed-after-end",
                f"{session} recorded {listing(recorded)}, but had {listing(enabled) or 'nothing'} "
                "enabled when its results were read. What the real library then returns is "
                "undefined.",
                self._ended,
                self._changed,
                self._here("read results"),
            )

    def list_added(self) -> None:
        """A pass got one more list, which may change what its samples cover."""
        self._compared = False

    def part_added_late(self, part: Part) -> None:
        """A sample, or one more part of a sample, was added to a pass that has been collected."""
        sample = part.sample
        if sample.late:
            deed, loss = "added to", "asking for its result gives FAILED"
        else:
            deed, loss = "continued in", "its result leaves this part out"
        self._report(
            "early-poll",
            f"sample {sample.id} was {deed} {sample.owner} after a poll had found that pass "
            f"complete. The library never reads a pass again, so {loss}.",
            sample.owner.collected_by,
            part.step(),
        )

    def is_doubtful(self, reading: Reading) -> bool:
        """Tell whether a reading may be a hazard, whichever part it is of."""
        if isinstance(reading, Timing):
            return _instability(self._session.context.device.clock, *reading) is not None
        return isinstance(reading, Probe)

    def part_ran(self, part: Part, reading: Reading, on: SubmissionRecord) -> None:
        """A part of a sample has run on the GPU."""
        if type(reading) is tuple and not self._suspects:
            return  # it ran alone, and is like its twins in the other passes
        session = self._session
        aborted = session.is_running() and not session.is_active()
        if aborted or part.sample.owner.collected is not None:
            return  # nobody can read what it measured
        if part.sample.id in self._suspects:
            self._compare(part.sample.id, session.passes[1:], final=False)
        if isinstance(reading, Timing):
            if "unstable-clocks" not in self._reported:
                self._check_clocks(part, reading, on)
        elif isinstance(reading, Probe) and "queue-overlap" not in self._reported:
            self._check_alone(part, reading, on)

    def _check_clocks(self, part: Part, reading: Timing, on: SubmissionRecord) -> None:
        if found := _instability(self._session.context.device.clock, reading.start, reading.end):
            problem, cause = found
            self._report(
                "unstable-clocks",
                f"{part.sample} was timed while {problem}.",
                cause,
                part.step(),
                step_of(on, f"submitted the sample to {on.parent}"),
            )

    def _check_alone(self, part: Part, probe: Probe, on: SubmissionRecord) -> None:
        others: dict[SubmissionRecord, dict[str, None]] = {}
        for burst in probe.bursts():
            if burst.submission.parent is not on.parent and burst.end > burst.start:
                others.setdefault(burst.submission, {})[burst.cost.work.label] = None
        if not others:
            return
        ran = [
            f"{other} ({listing([*labels])}) ran on {other.parent} from "
            f"{format_ticks(other.lists[0].start)}"
            for other, labels in others.items()
        ]
        times = probe.intervals[0].start, probe.intervals[-1].end
        self._report(
            "queue-overlap",
            f"{listing(ran)}, during {part.sample}. Counters are global to the GPU, "
            "so the sample counts that work too.",
            part.step(),
            step_of(on, f"submitted the sample to {on.parent}"),
            *(
                step_of(other, f"submitted {other.name!r} to {other.parent}")
                for other in [*others][:_MOST_NAMED]
            ),
            data=Overlap(part.sample.subject, *times, tuple(others)),
        )

    def compare_passes(self, *, final: bool = True) -> None:
        """Check that each sample covers the same work in every pass.

        Until the check is `final`, it leaves samples that may yet grow, or never be submitted,
        for later: an error while the last pass is recorded also ends a session.
        """
        passes = self._session.passes
        if not self._compared and len(passes) > 1:
            self._compared = not any(one_pass.open_lists for one_pass in passes)
            first = outline(passes[0])
            if others := [later for later in passes[1:] if outline(later) != first]:
                for sample_id in passes[0].samples:
                    self._compare(sample_id, others, final)

    def _compare(self, sample_id: int, others: list[PassImpl], final: bool) -> None:
        if "diverged-passes" in self._reported:
            return
        first = self._session.passes[0].samples[sample_id]
        for later in others:
            sample = later.samples.get(sample_id)
            # Only the copies of a secondary list's samples are ever read.
            if sample is None or first.secondary or sample.secondary:
                continue
            if (found := divergence(first, sample)) is None:
                continue
            if final or (_is_submitted(first) and _is_submitted(sample)):
                self._report(
                    "diverged-passes",
                    f"sample {sample_id} of {self._session} covers different work in two passes: "
                    f"{found.text}. Its values mix the two, and mean nothing.",
                    *(part.step() for part in found.parts),
                )
                return
            self._compared = False
            self._suspects.add(sample_id)


def _is_submitted(sample: SampleImpl) -> bool:
    """Tell whether a sample has ended, and all of it has gone to a queue."""
    parts = sample.parts
    return parts[-1].ended and all(part.reading or part.commands.submissions for part in parts)


def _instability(clock: DeviceClockImpl, start: int, end: int) -> tuple[str, Step | None] | None:
    """Say how the clocks were not steady between two times, and who is behind it.

    Only the last change at each instant counts, and none at `end`, because no work feels those.
    """
    mode, cause = ClockMode.NONE, None
    inside: dict[int, tuple[ClockMode, Step]] = {}
    for ticks, new, by in reversed(clock.changes):
        if ticks <= start:
            mode, cause = new, by
            break
        if ticks < end:
            inside.setdefault(ticks, (new, by))
    drifts = "the clocks were not pinned, so its time drifts from run to run"
    if mode is ClockMode.NONE:
        # An attempt to pin them that failed, or a context that made none, is the nearer cause.
        latest = clock.unpinned_by
        is_earlier = latest is not None and latest.time <= start / TICKS_PER_SECOND
        return drifts, latest if is_earlier else cause
    for new, by in reversed(inside.values()):
        if new is not mode:
            mixed = (
                f"the clocks went from {mode.value!r} to {new.value!r}, so its time fits neither"
            )
            return drifts if new is ClockMode.NONE else mixed, by
    return None
