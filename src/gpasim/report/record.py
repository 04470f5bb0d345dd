"""A timeline sorted by subject, and the spans that a subject's states make."""

from __future__ import annotations

import functools
from bisect import bisect_right
from typing import Final, NamedTuple

from gpasim._faces import impl_of
from gpasim.kernel.source import Site
from gpasim.kernel.subjects import Mark, Subject
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.report.chart import Span, Tone
from gpasim.report.native_threads import NativeThreads
from gpasim.report.source import Reportable, hang_in
from gpasim.timeline.timeline import rows_of

# States go by name, so that a kind of subject that is new here still gets a fair picture.
_AT_REST: Final = frozenset(
    {"IDLE", "EMPTY", "COMPLETE", "DONE", "CLOSED", "ENDED", "COLLECTED", "RESULT_COLLECTED"}
    | {"ABORTED", "CANCELLED", "FAILED", "UNDEFINED", "END"}
)
_CUT_SHORT: Final = frozenset({"ABORTED", "CANCELLED", "FAILED"})
_TONES: Final[dict[str, Tone]] = {
    **dict.fromkeys(("NOT_STARTED", "READY", "NONE", "MEMORY_BOUND"), "idle"),
    **dict.fromkeys(("QUEUED", "SUBMITTED", "WAITING", "ENDED_PENDING_RESULTS"), "wait"),
    **dict.fromkeys(("PAUSED", "PAUSE", "STOPPED"), "wait"),
    **dict.fromkeys(("STALLED", "HUNG", "LOST"), "bad"),
}
_NOT_DRAWN: Final = {
    "gpu": ("READY",),
    "queue": ("RUNNING",),
    "sample": ("RECORDING", "RECORDED"),
    "capture": ("RECORDING", "RECORDED"),
    "timestamp": ("RECORDED", "PENDING"),
}
_ENDLESS: Final = ("gpu", "clock", "context")
"""Kinds that have nothing to finish."""


class Change(NamedTuple):
    """A subject entered `state`. `order` tells apart changes at one instant."""

    ticks: int
    state: str
    order: int


class Record:
    """Each subject's changes of state, the marks, and the stretch of time that they cover."""

    def __init__(self, run: Reportable) -> None:
        self.timeline = impl_of(run.timeline)
        self.hang = hang_in(run.error)
        self.native = NativeThreads(self.timeline)
        self.quoted = functools.cache(Site.quoted)
        """Returns a place with its line of code. A loop has few places, and many spans."""
        self.changes: dict[Subject, list[Change]] = {}
        self.marks: list[tuple[int, Subject, Mark]] = []
        self.results: list[tuple[int, Subject, object]] = []
        """Each result with its owner, and its place in the order of the changes."""
        self._endings: dict[Subject, list[Change]] = {}
        """When a session or a context gave up all its parts, which tell nothing of it."""
        self._originals: dict[Subject, Subject] = {}
        """For each copy of a sample on a secondary list, that sample."""
        first = None
        ticks = 0
        for order, (ticks, subject, what) in enumerate(rows_of(run.timeline)):
            first = ticks if first is None else first
            if isinstance(what, Mark):
                self.marks.append((ticks, subject, what))
                if what.category == "result":
                    self.results.append((order, subject, what.data))
                elif subject.kind == "sample" and isinstance(what.data, Subject):
                    self._originals[subject] = what.data
                elif (what.category, what.text) == ("call", "deleted"):
                    self._endings.setdefault(subject, []).append(Change(ticks, "", order))
            else:
                change = Change(ticks, what._name_, order)
                self.changes.setdefault(subject, []).append(change)
                if change.state in ("NOT_STARTED", "CLOSED"):
                    self._endings.setdefault(subject, []).append(change)
        self.finish = round(run.elapsed * TICKS_PER_SECOND)
        """When the scenario returned or failed. Cleaning up can go on after that."""
        self.start = min(first or 0, self.finish) if run.timeline.dropped else 0
        self.end = max(ticks, self.finish)

    def life(self, subject: Subject) -> list[Span]:
        """Return a span for each state in which `subject` was under way."""
        if subject in self._originals:
            return self._life_of_copy(subject, self._originals[subject])
        changes = self.changes.get(subject, [])
        hidden = _NOT_DRAWN.get(subject.kind, ())
        name = short_name(subject)
        spans = []
        for at, (start, state, order) in enumerate(changes, 1):
            if state in _AT_REST or state in hidden:
                continue
            tone = _TONES.get(state, "busy")
            if at < len(changes):
                end, cut = changes[at].ticks, changes[at].state in _CUT_SHORT
            else:
                given_up = self._given_up(subject, order)
                end = self.end if given_up is None else given_up
                cut = given_up is None and tone != "idle" and subject.kind not in _ENDLESS
            if end > start or tone != "idle":
                shown = "" if state == "RUNNING" else state
                spans.append(Span(start, end, name, subject.kind, subject, tone, shown, cut))
        return spans

    def _life_of_copy(self, copy: Subject, original: Subject) -> list[Span]:
        """A copy does not run. It stands for the last run of its original before it."""
        spans, runs = [], self.changes.get(original, [])
        for change in self.changes.get(copy, ()):
            at = bisect_right(runs, change.order, key=lambda each: each.order)
            if change.state == "COMPLETE" and at > 1 and runs[at - 2].state == "RUNNING":
                span = Span(
                    runs[at - 2].ticks, runs[at - 1].ticks, short_name(copy), "sample", copy
                )
                span.facts = [("copy of", short_name(original))]
                spans.append(span)
        return spans

    def entered(self, subject: Subject, state: str) -> Change | None:
        """Return the first time that `subject` entered `state`."""
        return next((change for change in self.changes[subject] if change.state == state), None)

    def _given_up(self, subject: Subject | None, after: int) -> int | None:
        """Return when `subject` or an owner was first deleted, reset or closed after an entry."""
        times = []
        while subject is not None:
            endings = self._endings.get(subject, [])
            at = bisect_right(endings, after, key=lambda change: change.order)
            times += [change.ticks for change in endings[at : at + 1]]
            subject = subject.parent
        return min(times, default=None)


def root_of(subject: Subject) -> Subject:
    """Return what `subject` belongs to in the end. For most, that is their GPU."""
    return subject if subject.parent is None else root_of(subject.parent)


def short_name(subject: Subject) -> str:
    """Return what to write on a subject's span."""
    if subject.kind == "pass" and subject.parent is not None:
        return f"{subject.parent.name} pass {subject.name}"
    return f"sample {subject.name}" if subject.kind == "sample" else subject.name
