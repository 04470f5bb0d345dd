"""One hash of all that happened in a run."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from itertools import islice

from gpasim.timeline.entries import Mark
from gpasim.timeline.journey import Journey
from gpasim.timeline.timeline import Timeline


def digest_of(timeline: Timeline) -> str:
    """Return a hash of the entries, the commands run, the decisions taken and the time reached.

    It depends on no address, path or hash seed, so equal runs agree across processes.
    """
    hasher = hashlib.blake2b(digest_size=16)
    lines = _lines(timeline)
    while batch := list(islice(lines, 4096)):
        hasher.update("\n".join(batch).encode(errors="backslashreplace") + b"\n")
    return hasher.hexdigest()


def _lines(timeline: Timeline) -> Iterator[str]:
    loop = timeline._loop
    yield f"{loop.ticks} {loop.steps} {timeline.dropped}"
    for index, choice in enumerate(loop.choices.log if loop.choices else ()):
        if choice.picked:
            yield f"{index} {choice.kind} {choice.picked}"
    described = set()
    for ticks, subject, what in timeline._rows():
        text = what if isinstance(what, Mark) else what._name_
        yield f"{ticks} {subject.kind} {subject.name} {text}"
        if isinstance(subject, Journey) and subject not in described:
            described.add(subject)
            for stretch in subject.stretches():
                yield f"{list(stretch.labels)} {list(stretch.offsets)}"
