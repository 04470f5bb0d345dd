"""What the stress search of one test came to."""

from __future__ import annotations

from typing import Literal

import attrs

from gpasim.explore.causes import Inconclusive, NotDeterministic, RunStuck
from gpasim.explore.findings import StressReport
from gpasim.runner.outcome import Run

Phase = Literal["setup", "call", "teardown"]


@attrs.frozen(kw_only=True)
class Finding:
    """What a search came to."""

    report: StressReport
    recalled: bool
    """Whether the search ended at the last session's failure."""
    phase: Phase
    """The phase by whose end the reported run should have failed, if any run did."""
    seconds: float
    plain: Run[None] | None
    """The run to show beside the failing one."""

    @property
    def unshowable(self) -> BaseException | None:
        """The failure, if it is of a kind that one more run cannot show."""
        error = self.report.failures[0].error if self.report.failures else None
        return error if isinstance(error, RunStuck | NotDeterministic) else None

    def unrepeated(self, phase: str) -> BaseException | None:
        """Return the error for a reported run that has passed `phase`, if it should not have."""
        if phase == "call" and self.report.why_inconclusive:
            return Inconclusive(str(self.report))
        if phase != self.phase or not self.report.failures:
            return None
        error = self.report.failures[0].error
        error.add_note(
            "This failure did not repeat on the same schedule, so the test depends on "
            "something outside the simulation, such as a global or a wider-scoped fixture."
        )
        return error
