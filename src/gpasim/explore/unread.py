"""The reports of a test's searches that did not pass, and that nothing has looked at yet."""

from __future__ import annotations

import os
from typing import Protocol


class Report(Protocol):
    def check(self) -> None: ...


_reports: dict[Report, None] = {}


def add(report: Report) -> None:
    """Keep `report`, if it is made in the body of a test that pytest runs."""
    if os.environ.get("PYTEST_CURRENT_TEST", "").endswith("(call)"):
        _reports[report] = None


def discard(report: Report) -> None:
    _reports.pop(report, None)


def take() -> list[Report]:
    """Return all that are kept, oldest first, and forget them."""
    reports = list(_reports)
    _reports.clear()
    return reports
