"""All that it takes to repeat a run, and to tell whether it has been repeated."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple, Protocol

import attrs

from gpasim._words import counted
from gpasim.checks.hazards import allowed_hazards
from gpasim.errors import InputError
from gpasim.faults.base import Fault, added_up, checked_faults
from gpasim.faults.busy_machine import Timing
from gpasim.kernel.decisions import Decision
from gpasim.kernel.limits import DEFAULT_LIMITS, Limits, checked_limits
from gpasim.runner.schedules import Schedule, short_hash
from gpasim.timeline.timeline import TimelineImpl

PYTHON: Final = sys.version_info.minor


class ReplayMismatch(InputError):
    """The scenario no longer takes the course that a replay string recorded."""


@attrs.frozen
class Setup:
    """What a run is given besides its schedule."""

    faults: tuple[Fault, ...] = ()
    allowed: tuple[str, ...] = ()
    limits: Limits = DEFAULT_LIMITS
    runaway_steps: int = 0
    """The steps past which a search takes a run with a stuck task for a hang. 0: there are none."""
    late: bool = False
    """Whether things can be as late as a search makes them by default."""
    late_by: int = 0
    """The ticks by which they can be late where that is more, as it can be in a proof."""

    @classmethod
    def checked(
        cls,
        faults: Fault | Iterable[Fault],
        allow_hazards: Iterable[str] | bool,
        limits: Limits,
        timing: bool = False,
    ) -> Setup:
        """Return the set-up for a user's arguments, or say which of them is wrong."""
        limits, faults = checked_limits(limits), checked_faults(faults)
        late = checked_timing(timing) and not any(isinstance(each, Timing) for each in faults)
        return cls(faults, allowed_hazards(allow_hazards), limits, late=late)

    def adding(self, faults: Iterable[Fault]) -> Setup:
        """Return it with more faults."""
        return Setup.checked(added_up(self.faults, faults), self.allowed, self.limits, self.late)


def checked_timing(timing: object) -> bool:
    """Return a `timing` argument, or say that it is none."""
    if not isinstance(timing, bool):
        raise InputError(
            f"timing is True or False, not {timing!r}. To set how late things can be, pass "
            "faults=[faults.timing(up_to=...)]."
        )
    return timing


class Check(Protocol):
    """Tells whether a run is the one that was recorded."""

    def mismatch(self, timeline: TimelineImpl, ended: bool) -> ReplayMismatch | None:
        """Return the error for a run that is not, as far as that is known by now."""


@attrs.frozen
class Fingerprint:
    """A hash of a run's departures: for whom each came up, and when.

    Plain decisions are left out, so that a string outlives new kinds of decision, and a replay can
    show that a fix further on works.
    """

    departures: int
    check: int
    python: int = PYTHON
    """The minor version of Python."""

    @classmethod
    def of(cls, log: Sequence[Decision]) -> Fingerprint:
        """Return the fingerprint of a run. If that never departed, it fits any scenario."""
        lines = [
            f"{each.kind} {each.identities} {each.picked} {each.ticks}"
            for each in log
            if each.picked
        ]
        return cls(len(lines), short_hash("\n".join(lines)))

    def mismatch(self, timeline: TimelineImpl, ended: bool) -> ReplayMismatch | None:
        found = Fingerprint.of(timeline.kernel.decisions.log)
        has = f"The string has {counted(self.departures, 'departure')}"
        if found.departures < self.departures:
            how = f"{has}, of which {found.departures:,} came up in this run"
            return misfit(how, self.python) if ended else None
        how = f"{has}, and in this run they came at other times, or for other tasks or queues"
        return None if found.check == self.check else misfit(how, self.python)


def misfit(how: str, python: int = PYTHON) -> ReplayMismatch:
    """Return the error for a string from that minor version of `python`, which says `how`."""
    cause = (
        "The string is for another scenario, or the scenario or gpasim has changed, or the "
        "scenario is not deterministic. Run"
    )
    if python != PYTHON:
        cause = (
            f"The Python versions differ: it was recorded on 3.{python}, and this is "
            f"3.{PYTHON}, whose asyncio may start other tasks and timers. Replay it on "
            f"3.{python}, or run"
        )
    return ReplayMismatch(
        "The replay string does not fit this scenario, so this run says nothing about the "
        f"one that was recorded. {how}. {cause} stress again for a new string."
    )


class Replay(NamedTuple):
    """One run, ready to be made. With no `schedule`, it is that of `run()` with no seed."""

    schedule: Schedule | None
    setup: Setup
    fingerprint: Check | None = None

    def under(self, given: Setup) -> Replay:
        """Return this replay with the hazards and limits that were given beside its string."""
        own = self.setup
        for fault in given.faults:
            if fault not in own.faults:
                raise ReplayMismatch(
                    f"The replay string does not fit: it was recorded without {fault!r}. It "
                    "carries its own faults, so leave this one out, or run stress again."
                )
        allowed = tuple(dict.fromkeys(own.allowed + given.allowed))
        limits = own.limits if given.limits == DEFAULT_LIMITS else given.limits
        return self._replace(setup=attrs.evolve(own, allowed=allowed, limits=limits))
