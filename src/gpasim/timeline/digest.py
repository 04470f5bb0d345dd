"""One hash of all that happened in a run."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from itertools import islice

from gpasim.kernel.subjects import Mark
from gpasim.timeline.records import SubmissionRecord
from gpasim.timeline.timeline import TimelineImpl


def digest_of(timeline: TimelineImpl) -> str:
    """Return a hash of the entries, the commands run, the departures and the time reached.

    It depends on no address, path or hash seed, so equal runs agree across processes.
    """
    hasher = hashlib.blake2b(digest_size=16)
    lines = _lines(timeline)
    while batch := list(islice(lines, 4096)):
        hasher.update("\n".join(batch).encode(errors="backslashreplace") + b"\n")
    return hasher.hexdigest()


def _lines(timeline: TimelineImpl) -> Iterator[str]:
    kernel = timeline.kernel
    yield f"{kernel.ticks} {kernel.steps} {timeline.dropped}"
    for decision in kernel.decisions.log:
        if decision.picked:
            yield f"{decision.ticks} {decision.kind} {decision.names} {decision.picked}"
    described = set()
    for ticks, subject, what in timeline.rows():
        text = what if isinstance(what, Mark) else what._name_
        yield f"{ticks} {subject.kind} {subject.name} {text}"
        if isinstance(subject, SubmissionRecord) and subject not in described:
            described.add(subject)
            for ran in subject.lists:
                yield f"{list(ran.labels)} {list(ran.offsets)}"
