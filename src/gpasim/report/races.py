"""The two accesses of each data race, and the arrow that joins them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Final

from gpasim.checks.accesses import Access, Race
from gpasim.checks.race_report import described
from gpasim.kernel.subjects import Subject
from gpasim.report.chart import Arrow, Flag, Span
from gpasim.report.record import Record

_MOST_FACTS: Final = 8


def race_arrows(
    record: Record,
    spans: Mapping[Subject, Span],
    flags: Sequence[Flag],
    plant: Callable[[Flag], Flag],
) -> Iterator[Arrow]:
    """Colour each command that races, `plant` a flag for each access of the host, and join them.

    `flags` begins with those of the marks.
    """
    for (_, _, mark), hazard in zip(record.marks, flags, strict=False):
        if not isinstance(mark.data, Race):
            continue
        ends: list[Span | Flag] = []
        for access in mark.data:
            use = access.use
            if access.submission is None and use.ticks >= record.start:
                site = record.quoted(use.site)
                flag = Flag(use.ticks, "access", described(access), use.task, site)
                ends.insert(0, plant(flag))
            elif access.submission is not None and access.submission in spans:
                ends.append(span := _span_of(access, spans[access.submission]))
                span.tone = "bad"
                facts = [("access", described(access)), ("recorded at", record.quoted(use.site))]
                span.facts = list(dict.fromkeys([*span.facts, *facts]))[:_MOST_FACTS]
        hazard.links = [("access", end) for end in ends]
        if len(ends) == 2 and isinstance(target := ends[1], Span):
            source = ends[0]
            time = source.time if isinstance(source, Flag) else (source.start + source.end) // 2
            yield Arrow("race", source, time, target)


def _span_of(access: Access, submission: Span) -> Span:
    """Return the span of the command, or that of its submission if the command has none."""
    assert access.submission is not None
    if access.command is None:  # a native program's race is known only by its bytes
        return submission
    place = access.command.place
    for commands in submission.children:
        if commands.subject is access.commands and place < len(commands.children):
            ran = next(ran for ran in access.submission.lists if ran.commands is access.commands)
            if ran.start == commands.start:  # or a bounded timeline has let its first commands go
                return commands.children[place]
    return submission
