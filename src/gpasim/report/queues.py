"""What each queue ran, and what held it up."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence

from gpasim._words import listing
from gpasim.kernel.subjects import Subject
from gpasim.report.chart import Lane, Span, Track, packed
from gpasim.report.record import Record
from gpasim.timeline.records import SubmissionRecord


def queue_lanes(
    record: Record, queue: Subject, submissions: Sequence[SubmissionRecord]
) -> list[Lane]:
    """Return a queue's lane, and any for submissions that stood in line or never ran."""
    pauses = record.life(queue)
    starts = [pause.start for pause in pauses]
    ran: list[Span] = []
    queued, stuck = [], []
    for submission in submissions:
        changes = record.changes[submission]
        if span := _ran(record, submission):
            if ran and changes[0].state == "QUEUED" and changes[0].ticks < ran[-1].end:
                behind = f"behind {ran[-1].name}"
                line = changes[0].ticks, ran[-1].end, submission.name, "wait", submission
                queued.append([Span(*line, "wait", behind)])
            ran.append(span)
        else:
            end = changes[-1].ticks if changes[-1].state == "ABORTED" else record.end
            start = changes[0].ticks if changes[0].state == "QUEUED" else record.start
            span = Span(start, end, submission.name, "submission", submission, "wait", "", True)
            stuck.append([span])
            _hold_for_ever(span, record)
        span.facts = [("line", record.quoted(submission.site))]
        if (held := record.entered(submission, "WAITING")) and (
            at := bisect_right(starts, held.ticks)
        ):
            pause = pauses[at - 1]
            if pause.tone == "bad" and at > 1:  # a stall that began as the wait ended
                pause = pauses[at - 2]
            pause.subject, pause.kind = submission, "wait"
            pause.name = f"{submission.name} waits for {_awaited(submission)}"
            if span.endless:
                _hold_for_ever(pause, record)
                pause.tone = (
                    "bad" if record.hang and str(submission) in record.hang.cycle else "wait"
                )
    for pause in pauses:
        if pause.subject is queue:
            pause.name = "stalled" if pause.tone == "bad" else "submit latency"
        pause.state = ""
    spans = [*ran, *(pause for pause in pauses if pause.end > pause.start or pause.endless)]
    spans.sort(key=lambda span: (span.start, span.end))
    lanes = [Lane(queue.name, [Track(spans)], ("lists", "commands"))] if spans else []
    others = {f"{queue.name}, queued": queued, f"{queue.name}, never ran": stuck}
    return [*lanes, *(Lane(name, packed(lives)) for name, lives in others.items() if lives)]


def _hold_for_ever(span: Span, record: Record) -> None:
    """If the run has hung during `span`, let that end at the hang, and be drawn on from there."""
    if record.hang is not None and span.start <= record.finish <= span.end:
        span.end, span.endless, span.unfinished = record.finish, True, False


def _awaited(submission: SubmissionRecord) -> str:
    waits = submission.waits
    return listing([f"{wait} at {value}" if value > 1 else str(wait) for wait, value in waits])


def _ran(record: Record, submission: SubmissionRecord) -> Span | None:
    changes = record.changes[submission]
    running, done = record.entered(submission, "RUNNING"), changes[-1].state == "COMPLETE"
    if not (running or done or submission.lists):
        return None
    start = running.ticks if running else record.start
    end = record.end if changes[-1] is running else changes[-1].ticks
    lists = _lists(submission, start)
    if lists and not done:
        lists[-1].end, lists[-1].unfinished = end, True
        if commands := lists[-1].children:
            commands[-1].unfinished = True
    name = submission.name
    return Span(start, end, name, "submission", submission, unfinished=not done, children=lists)


def _lists(submission: SubmissionRecord, since: int) -> list[Span]:
    lists: list[Span] = []
    commands: list[Span] = []
    for ran in submission.lists:
        end = ran.knots()[-1][0] if ran.end is None else ran.end
        subject, start = ran.commands, max(ran.start, since)
        if end < since:
            continue
        fresh = [
            Span(max(begun, since), ended, label, "command", subject)
            for label, begun, ended in ran.commands_run()
            if ended >= since
        ]
        if not lists or lists[-1].subject is not subject:
            commands = []
            lists.append(Span(start, end, subject.name, "list", subject, children=commands))
        elif commands and fresh and ran.first not in ran.offsets:
            commands[-1].end = fresh.pop(0).end  # the clocks changed in the middle of it
        lists[-1].end = end
        commands += fresh
    return lists
