"""Where each counter of a plan finds its inputs, among the events of all passes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from gpasim._words import listing
from gpasim.counters.plan import Plan
from gpasim.gpa.results import Columns


class Wiring:
    """The events of all passes are the rows of one table, and counters are columns of results."""

    def __init__(self, plan: Plan) -> None:
        starts = list(accumulate((len(one_pass.events) for one_pass in plan), initial=0))
        self.size = starts[-1]
        self.rows_of_pass = [range(low, high) for low, high in pairwise(starts)]
        sources = [plan.sources(counter) for counter in plan.counters]
        self.order = list(dict.fromkeys(index for found in sources for index, _ in found))
        """The passes, in the order in which the counters first read them."""
        self.untimed: dict[int, NDArray[np.intp]] = {}
        """For each counter that reads no timestamp, by its column, the rows of its inputs."""
        self.timed: dict[int, list[int]] = {}
        """The same for the others."""
        for column, found in enumerate(sources):
            rows = [starts[index] + at for index, at in found]
            if any(plan[index].timing for index, _ in found):
                self.timed[column] = rows
            else:
                self.untimed[column] = np.array(rows, np.intp)
        self.timed_rows = sorted({row for rows in self.timed.values() for row in rows})
        clocked = [
            plan.counters[column].name
            for column in self.timed
            if all(plan[index].timing for index, _ in sources[column])
        ]
        self.columns = Columns(plan.counters, clocked, _notes(plan, clocked))


def _notes(plan: Plan, clocked: Sequence[str]) -> list[str]:
    """Say so if a sample's start and its end are those of different runs of its work."""
    ends = [name for name in clocked if name.casefold().endswith(("start", "end"))]
    passes = {name: plan.sources(name)[0][0] for name in ends}
    if len(set(passes.values())) < 2:
        return []
    named = listing([f"{name} (pass {index})" for name, index in passes.items()])
    return [f"{named} come from different passes, so their difference is not a sample's duration."]


wiring_of = functools.lru_cache(maxsize=128)(Wiring)
