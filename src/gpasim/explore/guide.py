"""Chooses the schedules of a search, one generation at a time.

Each generation comes from what the earlier ones have shown, so the outcome does not depend on who
makes which run.
"""

from __future__ import annotations

from typing import Final, Protocol

import attrs

from gpasim.explore.config import SearchConfig
from gpasim.explore.tally import Tally

_FIRST_GENERATION: Final = 8
"""Each later one is about as long as all before it."""


class Guide(Protocol):
    """That of one search."""

    is_exhausted: bool
    """Whether nothing is left to try."""

    def begin(self, config: SearchConfig) -> SearchConfig:
        """Return the settings for the plain run."""

    def go_on(self, tally: Tally, config: SearchConfig, most: int) -> tuple[SearchConfig, int]:
        """Take in all runs so far. Return the settings for the next, and up to which run."""

    def runs_left(self) -> int | None:
        """Return about how many more runs it needs, if it can tell."""


class Sampler:
    """The guide of `stress`."""

    def __init__(self) -> None:
        self.is_exhausted = False

    def begin(self, config: SearchConfig) -> SearchConfig:
        return config

    def go_on(self, tally: Tally, config: SearchConfig, most: int) -> tuple[SearchConfig, int]:
        end, planned = 2 * tally.runs + _FIRST_GENERATION - 1, {}
        # The first generation is made anyway, to see whether the scenario is deterministic.
        untried = tally.tree.untried(end - tally.runs) if tally.runs > 1 else None
        if untried is not None:
            self.is_exhausted = not untried
            end, planned = tally.runs + len(untried), dict(enumerate(untried, tally.runs))
        elif not tally.tree.is_small:
            end = most
        return attrs.evolve(config, planned=planned), end

    def runs_left(self) -> int | None:
        return None
