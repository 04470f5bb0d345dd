"""Notices the hazards of sessions. It only reports: no answer of the library depends on it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs

from gpasim.gpu.clocks import ClockMode
from gpasim.gpu.work import Work
from gpasim.kernel.units import format_ticks
from gpasim.timeline.hazards import HazardLog, Step, step_here

if TYPE_CHECKING:
    from gpasim.gpa.passes import SessionPass
    from gpasim.gpa.samples import Part, Reading
    from gpasim.gpa.session import Session
    from gpasim.gpu.submission import Submission


class SharedPlanner:
    """Whose plan the context's one planner holds."""

    def __init__(self) -> None:
        self.holder: Watchdog | None = None


class Watchdog:
    """Watches one session, and reports each kind of hazard once for each time that it begins."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._loop = session._timeline._loop
        self._reported: list[str] = []
        self._planned: Step | None = None
        self._ended: Step | None = None
        self._changed: Step | None = None
        self._compared = False

    def _report(self, name: str, message: str, *steps: Step | None) -> None:
        if name not in self._reported:
            self._reported.append(name)
            known = [step for step in steps if step is not None]
            self._loop.part(HazardLog).report(name, self._session._subject, message, *known)

    def _here(self, what: str) -> Step:
        return step_here(self._loop, what)

    def planned(self) -> None:
        """The session worked out its passes, which replaces the plan in the shared planner."""
        context = self._session.context
        self._planned = self._here(f"worked out the pass count of {self._session}")
        context._planner.holder = self
        active = context._active
        if active is not None and active is not self._session and active._is_running():
            active._watchdog._lost_plan(self)

    def began(self) -> None:
        """The session began, with the plan that it had worked out before."""
        self._reported.clear()
        self._compared = False
        holder = self._session.context._planner.holder
        if holder is not None and holder is not self and self._session._plan:
            self._lost_plan(holder)

    def _lost_plan(self, other: Watchdog) -> None:
        session = self._session
        if session._plan and not session.deleted:
            self._report(
                "shared-planner",
                f"{other._session} worked out its pass count after {session} had, and before "
                f"{session} ended. Sessions share their context's planner, so the real library "
                "would look for results in the other's places, and fail or crash.",
                self._planned,
                other._planned,
                session.context._activated,
            )

    def deleting(self) -> None:
        """The application is deleting the session."""
        context = self._session.context
        if context._active is self._session:
            self._report(
                "deleted-while-active",
                f"{self._session} was deleted before it ended. {context} stays taken, so every "
                "later begin gives OTHER_SESSION_ACTIVE.",
                context._activated,
                self._here(f"deleted {self._session}"),
            )

    def ended(self) -> None:
        """The session ended."""
        self._ended = self._here(f"ended {self._session}")
        self._changed = None
        self.compare_passes()

    def counters_changed(self) -> None:
        """The application changed the counters of a session that had ended."""
        self._changed = self._changed or self._here(f"changed the counters of {self._session}")

    def reading(self) -> None:
        """The application reads results."""
        session = self._session
        if self._changed and tuple(session._enabled.values()) != session._recorded_counters():
            self._report(
                "counters-changed-after-end",
                f"the counters of {session} were changed between its end and the reading of its "
                "results. What the real library then returns is undefined.",
                self._ended,
                self._changed,
                self._here("read results"),
            )

    def part_added(self, one_pass: SessionPass, part: Part) -> None:
        """A sample, or one more part of a sample, was added to a pass."""
        self._compared = False
        if one_pass._collected is not None:
            self._report(
                "early-poll",
                f"sample {part.sample.id} was added to {one_pass} after a poll had found that pass "
                "complete. The library never looks at a pass again, so this will not be read.",
                one_pass._collected_by,
                part.step(),
            )

    def part_ran(self, one_pass: SessionPass, part: Part, reading: Reading, on: Submission) -> None:
        """A part of a sample has run on the GPU."""
        clock = on.queue.gpu._clock
        if reading.probe is None:
            unpinned = clock.state is ClockMode.NONE or clock._unpinned_until > reading.start
            if unpinned and "unstable-clocks" not in self._reported:
                self._report(
                    "unstable-clocks",
                    f"{part.sample} was timed while the clocks were not pinned, so its time "
                    "drifts from run to run.",
                    clock._unpinned_by,
                    part.step(),
                    on._step(f"submitted it to {on.queue}"),
                )
        elif "queue-overlap" not in self._reported:
            for interval in reading.probe.intervals:
                for piece in interval.pieces:
                    other = piece.submission
                    if other.queue is not on.queue and piece.end > piece.begin:
                        self._report(
                            "queue-overlap",
                            f"{other} ran on {other.queue} during {part.sample}, from "
                            f"{format_ticks(interval.start)}. Counters are global to the GPU, so "
                            "the sample counts that work too.",
                            part.step(),
                            on._step(f"submitted the sample to {on.queue}"),
                            other._step(f"submitted {other.name!r} to {other.queue}"),
                        )
                        return

    def compare_passes(self) -> None:
        """Check that each sample covers the same work in every pass."""
        passes = self._session._passes
        if self._compared or len(passes) < 2:
            return
        self._compared = True
        for sample_id, first in passes[0]._samples.items():
            expected = first._work()
            for later in passes[1:]:
                sample = later._samples.get(sample_id)
                if sample is not None and (difference := _difference(expected, sample._work())):
                    self._report(
                        "diverged-passes",
                        f"sample {sample_id} of {self._session} covers different work in pass 0 "
                        f"and pass {later.index}: {difference}. Its counters mix the two.",
                        first._parts[0].step(),
                        sample._parts[0].step(),
                    )
                    return


def _difference(first: Sequence[Work], second: Sequence[Work]) -> str:
    """Say how two stretches of work differ, or return "". Names are only labels."""
    if first == second:
        return ""
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other and attrs.evolve(one, name=None) != attrs.evolve(other, name=None):
            return f"command {index} is {one!r} in one and {other!r} in the other"
    return "" if len(first) == len(second) else f"{len(first)} commands against {len(second)}"
