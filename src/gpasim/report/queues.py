"""What the queues ran, and the arrows that lead to it."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence

from gpasim.kernel.waits import listing
from gpasim.report.chart import Arrow, Flag, Lane, Span, Track, packed
from gpasim.report.record import Change, Record
from gpasim.timeline.entries import Journey, Subject


def queue_lanes(record: Record, queue: Subject, submissions: Sequence[Subject]) -> list[Lane]:
    """Return a queue's lane, and one for its submissions that never ran, if there are any."""
    pauses = record.life(queue)
    starts = [pause.start for pause in pauses]
    ran, stuck = [], []
    for submission in submissions:
        changes, journey = record.changes[submission], submission.detail
        assert journey is not None
        if span := _ran(record, submission, journey):
            ran.append(span)
        else:
            end = changes[-1].ticks if changes[-1].state == "ABORTED" else record.end
            start = changes[0].ticks if changes[0].state == "QUEUED" else record.start
            stuck.append([Span(start, end, submission.name, "submission", submission, "wait")])
            stuck[-1][0].unfinished = True
        if (held := _entered(changes, "WAITING")) and (at := bisect_right(starts, held.ticks)):
            pause = pauses[at - 1]
            if pause.tone == "bad" and at > 1:  # a stall that began as the wait ended
                pause = pauses[at - 2]
            pause.subject, pause.kind = submission, "wait"
            pause.name = f"{submission.name} waits for {listing(list(map(str, journey.waits)))}"
    for pause in pauses:
        if pause.subject is queue:
            pause.name = "stalled" if pause.tone == "bad" else "submit latency"
        pause.state = ""
    spans = [*ran, *(pause for pause in pauses if pause.end > pause.start)]
    spans.sort(key=lambda span: (span.start, span.end))
    lanes = [Lane(queue.name, [Track(spans)], ("lists", "commands"))] if spans else []
    return [*lanes, Lane(f"{queue.name}, never ran", packed(stuck))] if stuck else lanes


def _entered(changes: Sequence[Change], state: str) -> Change | None:
    return next((change for change in changes if change.state == state), None)


def _ran(record: Record, submission: Subject, journey: Journey) -> Span | None:
    changes = record.changes[submission]
    running, done = _entered(changes, "RUNNING"), changes[-1].state == "COMPLETE"
    if not (running or done or journey.stretches):
        return None
    start = running.ticks if running else record.start
    end = record.end if changes[-1] is running else changes[-1].ticks
    lists = _lists(journey, start)
    if lists and not done:
        lists[-1].end, lists[-1].unfinished = end, True
        if commands := lists[-1].children:
            commands[-1].unfinished = True
    name = submission.name
    return Span(start, end, name, "submission", submission, unfinished=not done, children=lists)


def _lists(journey: Journey, since: int) -> list[Span]:
    lists: list[Span] = []
    commands: list[Span] = []
    for stretch in journey.stretches:
        subject, start, end = stretch.commands, max(stretch.knots[0], since), stretch.knots[-2]
        if end < since:
            continue
        fresh = [
            Span(max(begun, since), ended, label, "command", subject)
            for label, begun, ended in stretch.commands_run()
            if ended >= since
        ]
        if not lists or lists[-1].subject is not subject:
            commands = []
            lists.append(Span(start, end, subject.name, "list", subject, children=commands))
        elif commands and fresh and stretch.knots[1] not in stretch.offsets:
            commands[-1].end = fresh.pop(0).end  # the clocks changed in the middle of it
        lists[-1].end = end
        commands += fresh
    return lists


def arrows(
    record: Record, spans: Mapping[Subject, Span], signals: Mapping[int, Flag]
) -> Iterator[Arrow]:
    """Yield the arrows to each submission in `spans`. `signals` has fences' flags, by order."""
    fences = _Fences(record, spans, signals)
    for subject, target in spans.items():
        if (journey := subject.detail) is None or subject not in record.changes:
            continue
        changes = record.changes[subject]
        if journey.origin and journey.origin in spans and changes[0].state == "QUEUED":
            yield Arrow("submit", spans[journey.origin], changes[0].ticks, target)
        if (running := _entered(changes, "RUNNING")) is None:
            continue
        values = getattr(journey, "wait_values", ()) or [1] * len(journey.waits)
        for wait, value in zip(journey.waits, values, strict=True):
            if wait.kind != "fence":
                if wait in spans:
                    yield Arrow("wait", spans[wait], spans[wait].end, target)
            elif source := fences.source(wait, value, running.order):
                time = source.time if isinstance(source, Flag) else source.end
                yield Arrow("fence", source, time, target)


class _Fences:
    """Finds out who raised a fence to a value: a submission, or else the host."""

    def __init__(
        self, record: Record, spans: Mapping[Subject, Span], flags: Mapping[int, Flag]
    ) -> None:
        self._record, self._flags = record, flags
        self._raised: dict[int, tuple[int, Span]] = {}
        """The value and the submission behind each signal from the GPU, by its order."""
        for subject, span in spans.items():
            if (journey := subject.detail) is None or span.unfinished:
                continue
            # Nothing comes between a submission's end and its signals.
            order = record.changes[subject][-1].order + 1
            values = getattr(journey, "signal_values", ()) or [1] * len(journey.signals)
            for fence, value in zip(journey.signals, values, strict=True):
                if order in flags and flags[order].subject is fence:
                    self._raised[order] = value, span
                    order += 1

    def source(self, fence: Subject, value: int, before: int) -> Span | Flag | None:
        """Return what brought `fence` to `value`, for work that started at order `before`."""
        changes = self._record.changes.get(fence, [])
        at = bisect_left(changes, before, key=lambda change: change.order)
        while at and changes[at - 1].state != "SIGNALED":  # reset as soon as it was signalled
            at -= 1
        found: Span | Flag | None = None
        while value and at and changes[at - 1].state == "SIGNALED":
            at -= 1
            if changes[at].order not in self._raised:
                return found or self._flags[changes[at].order]
            reached, span = self._raised[changes[at].order]
            if reached < value:
                break
            found = span
            if reached == value:
                break
        return found
