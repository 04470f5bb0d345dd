"""All that it takes to repeat a run, and to tell whether it has been repeated."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple

import attrs

from gpasim._words import counted
from gpasim.checks.hazards import allowed_hazards
from gpasim.errors import InputError
from gpasim.faults.base import Fault, checked_faults
from gpasim.kernel.decisions import EDITION, Decision
from gpasim.kernel.limits import DEFAULT_LIMITS, Limits, checked_limits
from gpasim.runner.schedules import Schedule, Scripted, Searched, short_hash

PYTHON: Final = sys.version_info.minor

_LONGEST_SCRIPT: Final = 24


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

    @classmethod
    def checked(
        cls, faults: Fault | Iterable[Fault], allow_hazards: Iterable[str] | bool, limits: Limits
    ) -> Setup:
        """Return the set-up for a user's arguments, or say which of them is wrong."""
        limits = checked_limits(limits)
        return cls(checked_faults(faults), allowed_hazards(allow_hazards), limits)


@attrs.frozen
class Fingerprint:
    """A hash of which decisions came up, and when, up to the last departure.

    What follows is left out, so that a replay can show that a fix further on works.
    """

    length: int
    check: int
    python: int | None = PYTHON
    """The minor version of Python. None: the string is of version 1, whose hash is of names."""

    @classmethod
    def of(cls, log: Sequence[Decision]) -> Fingerprint | None:
        """Return the fingerprint of a run, or None if it never departed: that fits any scenario."""
        length = next((n for n in range(len(log), 0, -1) if log[n - 1].picked), 0)
        return cls(length, _check(log[:length], by_name=False)) if length else None

    def mismatch(self, log: Sequence[Decision], ended: bool) -> ReplayMismatch | None:
        """Return the error for a run that does not have this fingerprint."""
        if len(log) < self.length:
            if not ended:
                return None
            how = f"this run ended after {len(log):,}"
        elif _check(log[: self.length], by_name=self.python is None) == self.check:
            return None
        else:
            how = "in this run they came at other times, or for other tasks or queues"
        cause = (
            "The string is for another scenario, or the scenario or gpasim has changed, or the "
            "scenario is not deterministic. Run"
        )
        if self.python not in (None, PYTHON):
            cause = (
                f"The Python versions differ: it was recorded on 3.{self.python}, and this is "
                f"3.{PYTHON}, whose asyncio may start other tasks and timers. Replay it on "
                f"3.{self.python}, or run"
            )
        return ReplayMismatch(
            "The replay string does not fit this scenario, so this run says nothing about the "
            f"one that was recorded. The string covers {counted(self.length, 'decision')} of the "
            f"scheduler, and {how}. {cause} stress again for a new string."
        )


def _check(log: Sequence[Decision], *, by_name: bool) -> int:
    lines = (
        f"{kind} {' '.join(names if by_name else map(str, identities))} {picked} {ticks}"
        for kind, names, identities, picked, ticks, *_ in log
    )
    return short_hash("\n".join(lines))


class Replay(NamedTuple):
    """One run, ready to be repeated. With no `schedule`, it is that of `run()` with no seed."""

    schedule: Schedule | None
    setup: Setup
    fingerprint: Fingerprint | None = None
    edition: int = EDITION
    """Kinds of decision of a later edition stay plain."""

    def as_taken(self, log: Sequence[Decision]) -> Replay:
        """Return the replay of a run of this one that took the decisions in `log`."""
        schedule = self.schedule
        few = sum(1 for decision in log if decision.picked) <= _LONGEST_SCRIPT
        if isinstance(schedule, Scripted) or (isinstance(schedule, Searched) and few):
            schedule = Scripted.of(log)
        return Replay(schedule, self.setup, Fingerprint.of(log), self.edition)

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
