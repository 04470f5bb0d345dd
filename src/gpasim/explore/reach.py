"""What the runs of a search have reached, and so what they have not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Final

import attrs

from gpasim._words import NOT_REACHED, listing
from gpasim.checks.goals import Goals
from gpasim.explore.trial import Trial
from gpasim.kernel.source import Site

_TOLD_KINDS: Final = ("session", "list")
_OF_SECONDARY_LISTS: Final = "CLOSED"
"""A list that is submitted passes this state by."""


class Reach:
    """Adds up in any order. Places are texts, for their folders differ between machines."""

    def __init__(self) -> None:
        self.goals: Counter[str] = Counter()
        """In how many runs each `sometimes` came true."""
        self._goal_sites: dict[str, str] = {}
        self._timeouts: Counter[Site] = Counter()
        """In how many runs each has fired."""

    def add(self, trial: Trial) -> None:
        """Count one run."""
        goals = trial.simulation.world.component(Goals)
        self.goals.update({name: int(is_true) for name, is_true in goals.reached.items()})
        self._goal_sites.update((site.brief(), name) for site, name in goals.sites.items())
        timeouts = trial.simulation.kernel.deadlines.sites or {}
        self._timeouts.update({site: int(has_fired) for site, has_fired in timeouts.items()})

    def merge(self, other: Reach) -> None:
        """Count the runs of `other` too."""
        self.goals.update(other.goals)
        self._goal_sites |= other._goal_sites
        self._timeouts.update(other._timeouts)

    def unmet_goals(self) -> Iterator[str]:
        """Yield a line for each `sometimes` that was tried, and never true."""
        for name in sorted(name for name, runs in self.goals.items() if not runs):
            places = sorted(site for site, its in self._goal_sites.items() if its == name)
            where = f" at {listing(places)}" if places else ""
            yield f"The sometimes {name!r}{where} never came true."

    def untried_goals(self, written: Iterable[Site]) -> Iterator[str]:
        """Yield a line for each of these lines with a `sometimes` that no run has got to."""
        for site in written:
            is_met_elsewhere = any(runs and name in site.code for name, runs in self.goals.items())
            if site.brief() not in self._goal_sites and not is_met_elsewhere:
                yield f"No run got to the sometimes at {site.brief()}: {site.code}"

    def unreached(self, states: Mapping[str, Collection[str]]) -> Unreached:
        """Return what no run has reached, given the `states` that none has entered."""
        fired = {site.brief() for site, runs in self._timeouts.items() if runs}
        places = dict.fromkeys(site.brief() for site in sorted(self._timeouts, key=_by_place))
        timeouts = tuple(each for each in places if each not in fired)
        return Unreached({kind: tuple(names) for kind, names in states.items()}, timeouts)


@attrs.frozen
class Unreached:
    """What no run of a search has reached."""

    states: Mapping[str, Sequence[str]] = attrs.field(factory=dict)
    """For each kind of object that the scenario has, those that none entered."""
    timeouts: Sequence[str] = ()
    """The file and line of each that was set, and never fired."""

    def lines(self) -> Iterator[str]:
        """Yield the part that is worth a reader's time."""
        untried = {
            kind: [state for state in self.states.get(kind, ()) if state != _OF_SECONDARY_LISTS]
            for kind in _TOLD_KINDS
        }
        if told := [f"no {kind} was ever {' or '.join(s)}" for kind, s in untried.items() if s]:
            yield f"{NOT_REACHED} {', and '.join(told)}."
        if self.timeouts:
            yield f"{NOT_REACHED} no timeout fired at {listing(self.timeouts)}."

    def to_json(self) -> dict[str, Any]:
        """Return all of it as plain data."""
        states = {kind: list(names) for kind, names in self.states.items()}
        return {"states": states, "timeouts": list(self.timeouts)}


def _by_place(site: Site) -> tuple[str, int]:
    return site.brief().rpartition(":")[0], site.line
