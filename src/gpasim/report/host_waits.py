"""What the host's tasks and threads waited for, and who ended each wait."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from typing import Final

import attrs

from gpasim._words import listing
from gpasim.kernel.hangs.report import Hang, Waiter
from gpasim.kernel.source import Site
from gpasim.kernel.subjects import Actor, Subject
from gpasim.kernel.tasks import CALLBACK
from gpasim.kernel.wait_watcher import LibraryWaitRecord
from gpasim.report.chart import Span
from gpasim.report.record import Record
from gpasim.timeline.timeline import WaitRecord

_MOST_NAMED: Final = 4
_NATIVE_PAUSES: Final = {"SLEEP": "polls, or keeps busy", "FUTURE": "is held up by a busy machine"}
_BLOCKING: Final = frozenset(
    {
        "clock",
        "lock",
        "event",
        "condition",
        "semaphore",
        "barrier",
        "queue",
        "future",
        "set of futures",
    }
)
"""The kinds of thing that a whole thread waits for, even if it is the loop's."""
_WORDS: Final = {
    "SLEEP": "sleeps",
    "LOCK": "waits for a lock",
    "SEMAPHORE": "waits for a semaphore",
    "EVENT": "waits for an event",
    "CONDITION": "waits on a condition",
    "BARRIER": "waits at a barrier",
    "TASK_START": "waits for a task to start",
    "QUEUE_GET": "waits for an item from a queue",
    "QUEUE_PUT": "waits for room in a queue",
    "QUEUE_JOIN": "waits for a queue's items to be done",
    "STREAM_RECEIVE": "waits for an item from a stream",
    "STREAM_SEND": "waits for room in a stream",
    "LIMITER": "waits for a capacity limiter",
    "TASK_GROUP": "waits for its task group",
}


@attrs.define(eq=False)
class HostWait:
    """One wait, whichever library it was in. Times are in ticks."""

    text: str
    since: int
    until: int
    site: Site | None
    ending: str
    """One of "woken", "due", "timed out", "cancelled" or "never"."""
    by: Subject | None = None
    awaited: Subject | None = None
    in_cycle: bool = False

    def span(self, actor: Subject, life: Span, record: Record) -> Span:
        """Return its span, cut to fit within `life`."""
        start, end = (min(max(ticks, life.start), life.end) for ticks in (self.since, self.until))
        span = Span(start, end, self.text, "host wait", actor, "wait")
        span.tone = "bad" if self.in_cycle else "idle" if self.text.startswith("sleeps") else "wait"
        span.unfinished = self.ending in ("timed out", "cancelled")
        span.endless = self.ending == "never"
        facts = [("line", record.quoted(self.site))] if self.site else []
        if self.ending == "woken" and self.by is not None:
            facts.append(("woken by", str(self.by)))
        elif span.unfinished:
            facts.append(("ended", self.ending + (f" by {self.by}" if self.by else "")))
        span.facts = facts
        return span


def host_waits(record: Record) -> dict[Subject, list[HostWait]]:
    """Return the waits of each actor on the host, in order."""
    found: dict[Subject, list[HostWait]] = {}
    for actor, wait in _all_waits(record):
        if wait.until >= record.start and actor in record.changes:
            found.setdefault(actor, []).append(wait)
    for waits in found.values():
        waits.sort(key=lambda wait: (wait.since, wait.until, wait.ending == "cancelled"))
    if record.hang is not None:
        _add_hang(found, record.hang, record)
    return found


def _all_waits(record: Record) -> Iterator[tuple[Actor, HostWait]]:
    watcher = record.timeline.watcher
    begun = {key: iter(each) for key, each in watcher.begun.items()} if watcher else {}
    for own in record.timeline.waits():
        if not own.actor.on_device and own.actor.kind != "program":
            site, level = next(begun.get((own.actor, own.since), iter(())), (None, 0))
            yield own.actor, _of_gpasim(own, site, _words(own, level, record))
    for other in () if watcher is None else watcher.waits:
        if other.until is not None or (watcher and watcher.stopped_at is None):
            wait = _of_library(other, record.end)
            if other.actor in record.native:  # these are gpasim's doing, not the program's
                wait.text = _NATIVE_PAUSES.get(other.primitive.name, wait.text)
            yield other.actor, wait


def _of_gpasim(wait: WaitRecord, site: Site | None, text: str) -> HostWait:
    ending = "woken"
    if wait.ended_by is None and wait.subject.kind != "program":  # which ends by nobody's act
        ending = "cancelled"
        if wait.deadline is not None and wait.until >= wait.deadline:
            ending = "due" if text.endswith("sleeps") else "timed out"
    return HostWait(text, wait.since, wait.until, site, ending, _who(wait.ended_by), wait.subject)


def _words(wait: WaitRecord, level: int, record: Record) -> str:
    subject = wait.subject
    if subject.kind == "call":  # of a native program
        return f"{'sleeps,' if 'sleep' in subject.name else 'waits'} in {subject.name}"
    if subject.kind == "thread":
        text = f"joins {subject}"
    elif subject.kind in _BLOCKING and subject.parent is None and subject not in record.changes:
        text = "sleeps" if subject.kind == "clock" else f"waits for {subject}"
    else:
        return f"waits for {subject}" + (f" at {level}" if level > 1 else "")
    return f"blocks the loop while it {text}" if wait.actor.kind == "task" else text


def _of_library(wait: LibraryWaitRecord, end: int) -> HostWait:
    name = wait.primitive.name
    others = listing([str(other) for other in wait.others], _MOST_NAMED)
    text = _WORDS.get(name, f"waits for {others or 'a future'}")
    if others and name in _WORDS:
        text += f" held by {others}" if name == "LOCK" else f": {others}"
    cut = wait.cancelled or wait.until is None
    ending = "cancelled" if cut else "due" if name == "SLEEP" else "woken"
    until = end if wait.until is None else wait.until
    return HostWait(wait.job or text, wait.since, until, wait.site, ending, _who(wait.ended_by))


def _who(actor: Actor | None) -> Subject | None:
    """Return the queue or the swapchain in place of the task that serves it."""
    if actor is None or actor is CALLBACK:
        return None
    return actor.parent if actor.on_device and actor.kind == "task" else actor


def _add_hang(found: dict[Subject, list[HostWait]], hang: Hang, record: Record) -> None:
    """Tell each wait that never ends as the hang does, and leave out those of the clearing up."""
    waiters: dict[str, deque[Waiter]] = {}
    for waiter in hang.waiters:
        waiters.setdefault(waiter.name, deque()).append(waiter)
    cycle, finish = set(hang.cycle), record.finish
    for actor, changes in record.changes.items():
        is_alive = changes[-1].state != "DONE" or changes[-1].ticks >= finish
        if not isinstance(actor, Actor) or actor.on_device or not is_alive:
            continue
        if not (own := waiters.get(str(actor))):
            continue
        waiter, waits = own.popleft(), found.setdefault(actor, [])
        last = [at for at, wait in enumerate(waits) if wait.since <= finish <= wait.until]
        # The clearing up cancels a wait, or ends it in passing, as by letting go of a lock.
        cut = [at for at in last if waits[at].ending == "cancelled"]
        same = [at for at in last if waits[at].site == waiter.site]
        at = next(iter(cut or same[::-1]), None)
        since = finish if at is None else waits[at].since
        waits[:] = [wait for wait in waits[:at] if wait.until <= since]
        text = re.sub(r"^is in (\w+), and (.*)", r"\2, in \1", waiter.reason)  # a span is short
        stuck = HostWait(text, since, finish, waiter.site, "never")
        stuck.in_cycle = waiter.name in cycle
        waits.append(stuck)
