"""The reports of searches that did not pass, and that nothing has looked at. pytest asks for them.

pytest loads this module in every run, so it imports nothing of gpasim's.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Protocol


class Report(Protocol):
    def check(self) -> None: ...


_collections: list[list[Report]] = []


@contextlib.contextmanager
def collecting() -> Iterator[list[Report]]:
    """Give a list of those that are made in the block."""
    reports: list[Report] = []
    _collections.append(reports)
    try:
        yield reports
    finally:
        _collections.pop()


def add(report: Report) -> None:
    if _collections:
        _collections[-1].append(report)


def discard(report: Report) -> None:
    for reports in _collections:
        if report in reports:
            reports.remove(report)
