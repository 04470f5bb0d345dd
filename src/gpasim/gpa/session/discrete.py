"""The kind of session that reads counters for each sample."""

from __future__ import annotations

from gpasim.counters.plan import Plan
from gpasim.gpa.sample_type import SampleType
from gpasim.gpa.session.passes import PassImpl
from gpasim.gpa.session.session import SessionImpl


class DiscreteSession(SessionImpl):
    """Has as many passes as its counters need."""

    sample_type = SampleType.DISCRETE

    def check_takes_samples(self) -> None:
        """It does."""

    def _make_passes(self, plan: Plan) -> list[PassImpl]:
        return [PassImpl(self, self.hazards, one.index, one.events, one.timing) for one in plan]
