"""How many iterations a loop takes."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, Final, NamedTuple

from gpasim.native.spirv.function import Function
from gpasim.native.spirv.opcodes import ADDITIONS, Op

LOOP_ESTIMATE: Final = 16
"""The iterations of a loop with unknown bounds, and the most of one that can also be left early."""

_STEPS: Final = 64  # enough for a counter that doubles or halves


class _Counter(NamedTuple):
    """A loop's variable, or its OpPhi."""

    id: int
    first: int
    next: int
    """The ids of its value before the loop, and after an iteration."""
    changes_at: float
    """Loads after this place see the next value."""


class Loop:
    """The blocks from a header up to its merge block."""

    def __init__(self, function: Function, header: int, merge: int, continuing: int) -> None:
        self._function = function
        self._header, self._merge, self._continuing = header, merge, continuing
        self._start, self._end = function.places[header], function.places[merge]

    def iterations(self) -> int:
        """Return what its constant bounds say, or else the estimate."""
        function = self._function
        if not self._can_repeat():
            return 1
        exits = function.jumps[self._merge]
        if not exits or function.body[exits[0]][0] == Op.BRANCH:
            return LOOP_ESTIMATE
        test, *targets = function.body[exits[0]][1][:3]
        passes = self._passes(test, to_stay=targets[0] != self._merge)
        if passes is None:
            return LOOP_ESTIMATE
        # A test at the bottom comes after an iteration.
        iterations = passes + (self._header in targets)
        returns = function.returns
        if len(exits) > 1 or bisect_left(returns, self._start) < bisect_left(returns, self._end):
            return min(iterations, LOOP_ESTIMATE)
        return iterations

    def _can_repeat(self) -> bool:
        """Tell it from the loops that compilers write only to have something to break out of."""
        function = self._function
        op, words = function.body[function.jumps[self._header][-1]]
        if op == Op.BRANCH_CONDITIONAL:
            return bool(function.value(words[0], {}) != (words[1] != self._header))
        return bool(function.jumps[self._continuing])

    def _passes(self, test: int, to_stay: bool) -> int | None:
        """Return how often the loop's test lets it go on, by stepping its counter."""
        function = self._function
        if function.value(test, {}) == (not to_stay):
            return 0
        counter = next(filter(None, map(self._counter, self._sources(test))), None)
        first = counter and function.value(counter.first, {})
        if counter is None or not isinstance(first, int | float):
            return None
        sources = [*self._sources(test), *self._sources(counter.next)]
        reads = [source for source in sources if self._read_by(source) == counter.id]
        wanted = (test, *function.body[function.places[test]][1][2:4])

        def iteration(value: Any) -> list[Any]:
            """Return the counter's next value, the test's outcome, and the test's two sides."""
            after = function.value(counter.next, dict.fromkeys(reads, value))
            changed = counter.changes_at
            known = {read: after if function.places[read] > changed else value for read in reads}
            return [after, *(function.value(each, known) for each in wanted)]

        value, gaps = first, []
        for passes in range(_STEPS):
            value, outcome, *sides = iteration(value)
            if outcome is None or value is None:
                return None
            if outcome != to_stay:
                return passes
            gaps.append(sides[0] - sides[-1])
        # A long loop that adds a constant ends about where the two sides of its test meet.
        step = function.definition(counter.next)
        if step and step[0] in ADDITIONS and (closing := gaps[0] - gaps[1]):
            meet, stride = gaps[0] / closing, (value - first) / _STEPS
            if _STEPS - 1 <= meet < math.inf:
                for passes in range(math.floor(meet), math.floor(meet) + 3):
                    if iteration(type(first)(first + passes * stride))[1] == (not to_stay):
                        return passes
        return None

    def _sources(self, result: int, depth: int = 4) -> Iterator[int]:
        """Yield the loads and phis that `result` is worked out from."""
        match self._function.definition(result):
            case (Op.LOAD | Op.PHI, _):
                yield result
            case (_, words) if depth:
                for operand in words[2:4]:
                    yield from self._sources(operand, depth - 1)

    def _read_by(self, source: int) -> int:
        op, words = self._function.body[self._function.places[source]]
        return words[2] if op == Op.LOAD else source

    def _counter(self, source: int) -> _Counter | None:
        """Return the counter that a load or phi reads, if the loop changes it just once."""
        function, start = self._function, self._start
        match function.definition(source):
            case (Op.PHI, (_, _, one, its_block, other, _)) if function.places[source] > start:
                first, after = (one, other) if function.places[its_block] < start else (other, one)
                return _Counter(source, first, after, math.inf)
            case (Op.LOAD, (_, _, pointer, *_)):
                stores = function.stores_to(pointer)
                inside = bisect_left(stores, start)
                if inside and bisect_left(stores, self._end) == inside + 1:
                    first, after = stores[inside - 1 : inside + 1]
                    return _Counter(pointer, function.stored(first), function.stored(after), after)
        return None
