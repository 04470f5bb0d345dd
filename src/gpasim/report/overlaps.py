"""The work on other queues that a sample has counted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from gpasim.gpa.session.hazards import Overlap
from gpasim.kernel.subjects import Subject
from gpasim.report.chart import Flag, Span
from gpasim.report.record import Record


def link_overlaps(record: Record, spans: Mapping[Subject, Span], flags: Sequence[Flag]) -> None:
    """Colour each command that ran during a sample, and link the hazard to it and to the sample.

    `flags` begins with those of the marks.
    """
    for (_, _, mark), hazard in zip(record.marks, flags, strict=False):
        if not isinstance(overlap := mark.data, Overlap):
            continue
        commands = [
            command
            for other in overlap.others
            for each in (spans[other].children if other in spans else ())
            for command in each.children
            if command.start < overlap.end and command.end > overlap.start
        ]
        for command in commands:
            command.tone, command.facts = "bad", [("ran during", str(overlap.sample))]
        sample = [("sample", spans[overlap.sample])] if overlap.sample in spans else []
        hazard.links = [*sample, *(("overlaps", each) for each in commands), *hazard.links]
