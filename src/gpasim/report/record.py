"""A timeline sorted by subject, and the spans that a subject's states make."""

from __future__ import annotations

from typing import Final, NamedTuple

from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.report.chart import Span, Tone
from gpasim.report.source import Reportable
from gpasim.timeline.entries import Mark, Subject

# States go by name, so that a kind of subject that is new here still gets a fair picture.
_AT_REST: Final = frozenset(
    {"IDLE", "EMPTY", "COMPLETE", "DONE", "CLOSED", "ENDED", "COLLECTED", "RESULT_COLLECTED"}
    | {"RELEASED", "DELETED", "ABORTED", "CANCELLED", "FAILED", "ERROR"}
)
_CUT_SHORT: Final = frozenset({"ABORTED", "CANCELLED"})
_TONES: Final[dict[str, Tone]] = {
    **dict.fromkeys(("NOT_STARTED", "READY", "NONE", "CREATED", "BOUND", "ARMED"), "idle"),
    **dict.fromkeys(("QUEUED", "SUBMITTED", "WAITING", "PAUSED", "ENDED_PENDING_RESULTS"), "wait"),
    **dict.fromkeys(("STALLED", "HUNG", "LOST"), "bad"),
}
_NOT_DRAWN: Final = {
    "gpu": ("READY",),
    "queue": ("RUNNING",),
    "sample": ("RECORDING", "RECORDED"),
}


class Change(NamedTuple):
    """A subject entered `state`. `order` tells apart changes at one instant."""

    ticks: int
    state: str
    order: int


class Record:
    """Each subject's changes of state, the marks, and the stretch of time that they cover."""

    def __init__(self, run: Reportable) -> None:
        self.changes: dict[Subject, list[Change]] = {}
        self.marks: list[tuple[int, Subject, Mark]] = []
        self._deleted: dict[Subject, int] = {}
        first = None
        ticks = 0
        for order, (ticks, subject, what) in enumerate(run.timeline._rows()):
            first = ticks if first is None else first
            if not isinstance(what, Mark):
                self.changes.setdefault(subject, []).append(Change(ticks, what._name_, order))
                continue
            self.marks.append((ticks, subject, what))
            if (what.category, what.text) == ("call", "deleted"):
                self._deleted[subject] = ticks
        self.finish = round(run.elapsed * TICKS_PER_SECOND)
        """When the scenario returned or failed. Cleaning up can go on after that."""
        self.start = min(first or 0, self.finish) if run.timeline.dropped else 0
        self.end = max(ticks, self.finish)

    def life(self, subject: Subject) -> list[Span]:
        """Return a span for each state in which `subject` was under way."""
        changes = self.changes.get(subject, [])
        hidden = _NOT_DRAWN.get(subject.kind, ())
        name = short_name(subject)
        spans = []
        for at, (start, state, _) in enumerate(changes, 1):
            if state in _AT_REST or state in hidden:
                continue
            tone = _TONES.get(state, "busy")
            if at < len(changes):
                end, cut = changes[at].ticks, changes[at].state in _CUT_SHORT
                tone = "bad" if changes[at].state == "FAILED" else tone
            else:
                deleted = self._deleted_at(subject)
                end = self.end if deleted is None else max(start, deleted)
                cut = deleted is None and tone != "idle" and subject.kind != "clock"
            if end > start or tone != "idle":
                shown = "" if state == "RUNNING" else state
                spans.append(Span(start, end, name, subject.kind, subject, tone, shown, cut))
        return spans

    def _deleted_at(self, subject: Subject | None) -> int | None:
        while subject is not None and subject not in self._deleted:
            subject = subject.parent
        return None if subject is None else self._deleted[subject]


def short_name(subject: Subject) -> str:
    """Return what to write on a subject's span."""
    if subject.kind == "pass" and subject.parent is not None:
        return f"{subject.parent.name} pass {subject.name}"
    return f"sample {subject.name}" if subject.kind == "sample" else subject.name
