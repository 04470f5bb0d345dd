"""A test's faults, by where they were given. They add up, and only `none` drops any."""

from __future__ import annotations

import attrs
import pytest

from gpasim.faults.base import Fault, added_up, checked_faults
from gpasim.faults.busy_machine import Timing
from gpasim.runner.typed_values import parse_faults

_NONE = "none"


@attrs.frozen(kw_only=True)
class FaultSources:
    """From the widest source to the closest, and then those of the command line."""

    ini: tuple[Fault, ...] = ()
    group: tuple[Fault, ...] = ()
    """Those of the markers of its module and its class."""
    own: tuple[Fault, ...] = ()
    """Those of its own markers. Only these were given for this very test."""
    option: tuple[Fault, ...] = ()
    drops_wider: bool = False
    """Whether a marker or the command line says `none`."""

    @classmethod
    def of_markers(cls, test: pytest.Function) -> FaultSources:
        sources = cls()
        for node in test.listchain():
            for mark in node.own_markers:
                if mark.name == "gpasim" and "faults" in mark.kwargs:
                    sources = sources._with_marker(mark.kwargs["faults"], is_own=node is test)
        return sources

    def _with_marker(self, given: object, *, is_own: bool) -> FaultSources:
        items = list(given) if isinstance(given, list | tuple) else [given] * (given == _NONE)
        if _NONE in items:
            rest = [each for each in items if each != _NONE]
            return FaultSources(drops_wider=True)._with_marker(rest, is_own=is_own)
        faults = checked_faults(given)  # type: ignore[arg-type]
        if is_own:
            return attrs.evolve(self, own=added_up(self.own, faults))
        return attrs.evolve(self, group=added_up(self.group, faults))

    def with_those_of(self, config: pytest.Config) -> FaultSources:
        """Return these with the faults of the ini file and the command line."""
        texts = config.option.gpasim_fault or ()
        kept = FaultSources(drops_wider=True) if _NONE in texts else self
        ini = parse_faults(config.getini("gpasim_faults"), "gpasim_faults")
        option = parse_faults(texts, "--gpasim-fault")
        return attrs.evolve(kept, ini=() if kept.drops_wider else ini, option=option)

    def of_search(self, *, timing: bool) -> tuple[Fault, ...]:
        """Return those of a search. Without `timing`, the suite's `timing()` is left out too."""
        return self._with_those_of_suite(self.ini + self.option, timing)

    def of_single_run(self, *, is_seeded: bool, timing: bool) -> tuple[Fault, ...]:
        """Return those of a single run, which the suite's `timing()` leaves plain with no seed."""
        return self._with_those_of_suite(self.option, timing and is_seeded)

    def _with_those_of_suite(self, faults: tuple[Fault, ...], timing: bool) -> tuple[Fault, ...]:
        wanted = ([fault] for fault in faults if timing or not isinstance(fault, Timing))
        return added_up(self.group, self.own, *wanted)

    def may_arm(self, fault: Fault, *, timing: bool) -> bool:
        """Tell whether an entry of the corpus may bring `fault` with it."""
        return not self.drops_wider and (timing or not isinstance(fault, Timing))
