"""What a run leaves behind."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import attrs

from gpasim.timeline.digest import digest_of
from gpasim.timeline.entries import Mark
from gpasim.timeline.hazards import Hazard
from gpasim.timeline.timeline import Timeline

T = TypeVar("T")


@attrs.frozen(eq=False, kw_only=True)
class Run(Generic[T]):
    """One run of a scenario."""

    name: str
    """The scenario's name."""
    value: T
    """What the scenario returned. None if it failed."""
    error: BaseException | None
    """Why it failed. Only `run(..., check=False)` returns a run that did."""
    elapsed: float
    """The simulated seconds from its start to its end."""
    seed: int | None
    hazards: tuple[Hazard, ...]
    """Every hazard that it met, allowed or not."""
    timeline: Timeline
    _replay: Callable[[], str] = attrs.field(default=str, repr=False)

    @functools.cached_property
    def replay(self) -> str:
        """A short string with which `run(replay=...)` repeats this run, faults and all."""
        return self._replay()

    @property
    def results(self) -> tuple[tuple[str, Any], ...]:
        """Each result that the scenario read, with the name of its session or trace."""
        return tuple(
            (subject.name, what.data)
            for _, subject, what in self.timeline._rows()
            if isinstance(what, Mark) and what.category == "result"
        )

    @functools.cached_property
    def digest(self) -> str:
        """A hash of all that happened. Equal runs have equal digests, in any process."""
        return digest_of(self.timeline)
