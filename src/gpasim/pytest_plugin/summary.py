"""Says, at the end of the session, how much the stressed tests that passed have covered."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Final

import pytest

from gpasim._words import NOT_REACHED

_MOST_LISTED: Final = 10


def write_summary(terminal: pytest.TerminalReporter, reports: Sequence[Any]) -> None:
    """Write a line for each test, or, for many tests and no -v, their total."""
    terminal.section("gpasim")
    for report in filter(attrgetter("gpasim_proof"), reports):
        terminal.line(f"{report.nodeid}: {report.gpasim_proof}")
    lines = [(report.nodeid, *report.gpasim_runs) for report in reports if not report.gpasim_proof]
    if len(lines) > _MOST_LISTED and terminal.config.get_verbosity() < 1:
        _, all_runs, all_distinct = zip(*lines, strict=True)
        lines = [
            (f"{len(lines):,} stressed tests (-v lists them)", sum(all_runs), sum(all_distinct))
        ]
    for name, runs, distinct in lines:
        variety = "all the same" if distinct == 1 else f"{distinct:,} different"
        terminal.line(f"{name}: {runs:,} runs passed, {variety}")
    by_note: dict[str, list[str]] = {}
    for report in reports:
        for note in report.gpasim_notes:
            by_note.setdefault(note, []).append(report.nodeid)
    notes = list(by_note.items())
    if len(reports) > _MOST_LISTED and terminal.config.get_verbosity() < 1:
        notes = [each for each in notes if not each[0].startswith(NOT_REACHED)]
        if len(notes) < len(by_note):
            terminal.line("-v also says which states and timeouts no run reached.")
    for note, names in notes:
        which = names[0] if len(names) == 1 else f"{len(names):,} of these tests"
        terminal.line(note if len(names) == len(reports) else f"{which}: {note}")
