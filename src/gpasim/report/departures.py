"""The decisions in which a run left the plain schedule."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from gpasim._words import listing
from gpasim.gpu.execution.queue import SUBMIT_LATENCY
from gpasim.kernel.decisions import Decision, Order
from gpasim.kernel.subjects import Actor, Subject
from gpasim.kernel.threads.turns import LOSES_TURN, LOSES_TURN_AFTER_CALL
from gpasim.kernel.units import format_ticks
from gpasim.report.chart import Flag
from gpasim.report.record import Record
from gpasim.timeline.records import SubmissionRecord


def departures(record: Record) -> Iterator[Flag]:
    """Yield a flag for each departure, but for those of a fault that has its mark at that time.

    A thread that loses its turn has a mark too, which becomes the flag.
    """
    log = record.timeline.kernel.decisions.log
    if not any(decision.picked for decision in log):
        return
    actors = {each.identity: each for each in record.changes if isinstance(each, Actor)}
    struck = {ticks for ticks, _, mark in record.marks if mark.category == "fault"}
    submitted: dict[tuple[int, Subject | None], deque[SubmissionRecord]] = {}
    for each in record.changes:
        if isinstance(each, SubmissionRecord):
            submitted.setdefault((each.submitted, each.parent), deque()).append(each)
    turns = deque(row for row in record.marks if row[2].category == "turn")
    for decision in log:
        if decision.kind in (LOSES_TURN, LOSES_TURN_AFTER_CALL):
            if decision.picked and turns and turns[0][0] == decision.ticks:
                ticks, who, mark = turns.popleft()
                site = record.quoted(mark.site) if mark.site else ""
                yield Flag(ticks, "departure", f"{who} {mark.text}", who, site)
            continue
        winner = decision.picked if isinstance(decision.kind, Order) else 0
        subject: Subject = actors.get(decision.identities[winner], record.timeline.run_subject)
        if decision.kind == SUBMIT_LATENCY and (own := submitted.get((decision.ticks, subject))):
            subject = own.popleft()
        is_marked = decision.kind.of_fault and decision.ticks in struck
        if decision.picked and decision.ticks >= record.start and not is_marked:
            yield Flag(
                decision.ticks, "departure", _told(decision.renamed(actors), subject), subject
            )


def _told(decision: Decision, subject: Subject) -> str:
    kind, names = decision.kind, [repr(name) for name in decision.names]
    if isinstance(kind, Order):
        return kind.wording.format(
            winner=names[decision.picked], passed=listing(names[: decision.picked])
        )
    longer = format_ticks(decision.delay)
    if isinstance(subject, SubmissionRecord):
        return f"{subject} takes {longer} longer to reach {subject.parent}"
    what = kind.name.removeprefix("fault:")
    if decision.delay:
        return f"the {what} of {names[0]} is {longer} longer"
    return f"{what} is chosen for {names[0]}"
