"""`expect`: assertions on states, times and counters that explain themselves."""

from __future__ import annotations

import contextlib
import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from typing import Any, NoReturn, Self, overload

import attrs

from gpasim._faces import impl_of
from gpasim.errors import GpasimError, InputError, UsageError
from gpasim.kernel.units import format_ticks, to_ticks
from gpasim.timeline.excerpt import excerpt
from gpasim.timeline.history import History
from gpasim.world.entity import Entity
from gpasim.world.stateful import Stateful


class ExpectationError(GpasimError, AssertionError):
    """An `expect` or an `always` did not hold."""

    is_about_time = False
    """Whether it is a claim on when something happens, or for how long."""


@attrs.frozen
class _Range:
    low: float
    high: float
    show: Callable[[Any], str]

    @classmethod
    def of(
        cls,
        exactly: float | None,
        at_least: float | None,
        at_most: float | None,
        tolerance: float,
        *,
        times: bool,
    ) -> _Range:
        read = to_ticks if times else _number
        show: Callable[[Any], str] = format_ticks if times else "{:,.10g}".format
        if (exactly is None) == (at_least is None and at_most is None):
            raise InputError("Give either an exact value, or one or both of at_least and at_most.")
        if exactly is not None:
            at_least = at_most = exactly
        slack = read(tolerance, "tolerance")
        low = -math.inf if at_least is None else read(at_least, "The expected value") - slack
        high = math.inf if at_most is None else read(at_most, "The expected value") + slack
        if low > high:
            raise InputError(f"No value is at least {show(low)} and at most {show(high)}.")
        return cls(low, high, show)

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high

    def __str__(self) -> str:
        if self.low == self.high:
            return self.show(self.low)
        if self.low == -math.inf:
            return f"at most {self.show(self.high)}"
        if self.high == math.inf:
            return f"at least {self.show(self.low)}"
        return f"from {self.show(self.low)} to {self.show(self.high)}"


def _number(value: object, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or math.isnan(value):
        raise InputError(f"{what} must be a number, not {value!r}.")
    return float(value)


@contextlib.contextmanager
def _about_time(is_so: bool = True) -> Iterator[None]:
    __tracebackhide__ = True
    try:
        yield
    except ExpectationError as error:
        error.is_about_time = is_so
        raise


class StateExpectation:
    """Checks on a stateful object. Each raises `ExpectationError` or returns this, to chain."""

    def __init__(self, thing: Entity[Any]) -> None:
        self._thing = thing

    def is_in(self, state: Enum) -> Self:
        """It is in `state` now."""
        __tracebackhide__ = True
        self._thing.check_state(state)
        if self._thing.state is not state:
            self._fail(f"to be {state}", f"it is {self._thing.state}")
        return self

    def went_through(self, *states: Enum) -> Self:
        """It entered `states` in this order. Others may lie between."""
        __tracebackhide__ = True
        if not states:
            raise InputError("went_through needs at least one state.")
        for state in states:
            self._thing.check_state(state)
        rows = _history(self._thing).rows
        rest = (state for _, state in rows)
        if not all(state in rest for state in states):
            actual = [state for _, state in rows]
            self._fail(f"to go through {_path(states)}", f"it went through {_path(actual)}")
        return self

    def never_entered(self, state: Enum) -> Self:
        """It has never been in `state`."""
        __tracebackhide__ = True
        if (ticks := self._first_entered(state)) is not None:
            self._fail(f"never to be {state}", f"it entered {state} at {format_ticks(ticks)}")
        return self

    def entered(
        self,
        state: Enum,
        *,
        at: float | None = None,
        after: float | None = None,
        by: float | None = None,
    ) -> Self:
        """It entered `state`, the first time exactly `at`, or from `after` up to `by`."""
        __tracebackhide__ = True
        timed = (at, after, by) != (None, None, None)
        wanted = _Range.of(at, after, by, 0, times=True) if timed else None
        ticks = self._first_entered(state)
        if ticks is None or (wanted is not None and ticks not in wanted):
            actual = "it never did" if ticks is None else f"it did at {format_ticks(ticks)}"
            with _about_time(timed):
                self._fail(f"to enter {state}" + f", at a time of {wanted}" * timed, actual)
        return self

    @_about_time()
    def spent(
        self,
        state: Enum,
        seconds: float | None = None,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        tolerance: float = 0.0,
    ) -> Self:
        """Its time in `state` so far, all visits together, is `seconds` or in the range."""
        __tracebackhide__ = True
        self._thing.check_state(state)
        wanted = _Range.of(seconds, at_least, at_most, tolerance, times=True)
        total = _history(self._thing).spent((state,), self._thing.kernel.ticks)
        if total not in wanted:
            self._fail(f"to spend {wanted} in {state}", f"it spent {format_ticks(total)}")
        return self

    @_about_time()
    def took(
        self,
        seconds: float | None = None,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        tolerance: float = 0.0,
    ) -> Self:
        """It has finished, and was at work for `seconds` or a time in the range.

        Time at work leaves out queueing: it is RUNNING for lists, submissions, samples and
        queues, and from begin until the results were collected for a session.
        """
        __tracebackhide__ = True
        wanted = _Range.of(seconds, at_least, at_most, tolerance, times=True)
        goal = f"to take {wanted}"
        self._extent(self._thing, goal, finished=True)
        total = _history(self._thing).spent(self._thing.BUSY, self._thing.kernel.ticks)
        if total not in wanted:
            self._fail(goal, f"it took {format_ticks(total)}")
        return self

    def ran_before(self, other: Stateful[Any, Any]) -> Self:
        """It finished no later than `other` started."""
        __tracebackhide__ = True
        return self._in_order(self._thing, _worker(other), f"to finish before {other} started")

    def ran_after(self, other: Stateful[Any, Any]) -> Self:
        """It started no earlier than `other` finished."""
        __tracebackhide__ = True
        return self._in_order(_worker(other), self._thing, f"to start after {other} finished")

    @_about_time()
    def overlapped(self, other: Stateful[Any, Any], *, at_least: float = 1e-9) -> Self:
        """It and `other` were at work together, for `at_least` so long."""
        __tracebackhide__ = True
        least = to_ticks(at_least, "at_least")
        goal = f"to overlap {other}" + (f" for at least {format_ticks(least)}" * (least > 1))
        if (shared := self._overlap(_worker(other), goal)) < least:
            self._fail(goal, f"they overlapped for {format_ticks(shared)}", _worker(other))
        return self

    def did_not_overlap(self, other: Stateful[Any, Any]) -> Self:
        """It and `other` have both run, and never at the same time."""
        __tracebackhide__ = True
        goal = f"not to overlap {other}"
        if shared := self._overlap(_worker(other), goal):
            self._fail(goal, f"they overlapped for {format_ticks(shared)}", _worker(other))
        return self

    def _first_entered(self, state: Enum) -> int | None:
        self._thing.check_state(state)
        return _history(self._thing).first_entered.get(state)

    def _extent(self, thing: Entity[Any], goal: str, *, finished: bool = False) -> tuple[int, int]:
        """Return when `thing` started work and when it was last at it."""
        __tracebackhide__ = True
        if not thing.BUSY:
            raise _does_no_work(thing)
        extent = _history(thing).extent(thing.BUSY, thing.kernel.ticks)
        if extent is None:
            self._fail(goal, f"{thing} has not started: it is {thing.state}", thing)
        if finished and (thing.state in thing.BUSY or thing.state in thing.RESTING):
            self._fail(goal, f"{thing} has not finished: it is {thing.state}", thing)
        return extent

    def _in_order(self, first: Entity[Any], second: Entity[Any], goal: str) -> Self:
        __tracebackhide__ = True
        end = self._extent(first, goal, finished=True)[1]
        start = self._extent(second, goal)[0]
        if end > start:
            times = format_ticks(end), format_ticks(start)
            actual = f"{first} finished at {times[0]}, and {second} started at {times[1]}"
            self._fail(goal, actual, first, second)
        return self

    def _overlap(self, other: Entity[Any], goal: str) -> int:
        __tracebackhide__ = True
        spans: list[tuple[int, int]] = []
        for thing in (self._thing, other):
            self._extent(thing, goal)
            spans += _history(thing).spans(thing.BUSY, thing.kernel.ticks)
        shared = covered_to = 0
        # Neither overlaps itself, so whatever is covered twice is covered by both.
        for start, end in sorted(spans):
            shared += max(min(end, covered_to) - start, 0)
            covered_to = max(covered_to, end)
        return shared

    def _fail(self, goal: str, actual: str, *others: Entity[Any]) -> NoReturn:
        __tracebackhide__ = True
        about = [thing.subject for thing in (self._thing, *others)]
        raise ExpectationError(
            f"expected: {self._thing} {goal}\n  actual: {actual}"
            + excerpt(self._thing.world.timeline, about)
        )


class CounterExpectation:
    """Checks on one sample's result, or on every sample of a set of results."""

    def __init__(self, results: Mapping[Any, Any]) -> None:
        self._results = results

    def has(
        self,
        counter: str,
        value: float | None = None,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        tolerance: float = 0.0,
    ) -> Self:
        """`counter` is `value`, or in the range, in the counter's own unit."""
        __tracebackhide__ = True
        wanted = _Range.of(value, at_least, at_most, tolerance, times=False)
        return self._check(counter, wanted, lambda result: result[counter])

    def took(
        self,
        seconds: float | None = None,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        tolerance: float = 0.0,
        counter: str = "GPUTime",
    ) -> Self:
        """`counter` is so many `seconds`, or in the range, whichever unit the card has it in."""
        __tracebackhide__ = True
        wanted = _Range.of(seconds, at_least, at_most, tolerance, times=True)

        def ticks(result: Any) -> int:
            if not hasattr(result, "seconds"):
                raise InputError("took() takes the results of samples. For others, use has().")
            return to_ticks(result.seconds(counter), counter)

        return self._check(counter, wanted, ticks)

    def _check(self, counter: str, wanted: _Range, read: Callable[[Any], Any]) -> Self:
        __tracebackhide__ = True
        if not self._results:
            raise ExpectationError(f"expected: {counter} to be {wanted}\n  actual: no samples")
        samples = self._results
        if isinstance(next(iter(samples)), str):
            samples = {None: samples}
        found = [each for key, result in samples.items() for each in _values(read(result), key)]
        if not found:
            raise ExpectationError(f"expected: {counter} to be {wanted}\n  actual: no intervals")
        wrong = [wanted.show(value) + where for where, value in found if value not in wanted]
        if wrong:
            more = f", and wrong in {len(wrong) - 5:,} more" * (len(wrong) > 5)
            raise ExpectationError(
                f"expected: {counter} to be {wanted}\n  actual: {', '.join(wrong[:5])}{more}"
            )
        return self


@overload
def expect(thing: Stateful[Any, Any]) -> StateExpectation: ...
@overload
def expect(thing: Mapping[Any, Any]) -> CounterExpectation: ...
def expect(thing: object) -> StateExpectation | CounterExpectation:
    """Start a check on something with a state, or on results."""
    if isinstance(thing, Stateful):
        return StateExpectation(impl_of(thing))
    if isinstance(thing, Mapping):
        return CounterExpectation(thing)
    raise InputError(
        f"expect() takes something with a state, such as a session, queue or sample, or takes "
        f"results. For {thing!r}, use a plain assert."
    )


def _worker(other: object) -> Entity[Any]:
    if not isinstance(other, Stateful):
        raise _does_no_work(other)
    entity: Entity[Any] = impl_of(other)
    return entity


def _does_no_work(thing: object) -> InputError:
    return InputError(f"{thing} does no work. Use a queue, list, sample, session or such.")


def _history(thing: Entity[Any]) -> History:
    if hasattr(thing.subject, "forgotten"):
        raise UsageError(
            f"The start of the history of {thing} has left the bounded timeline, so it cannot be "
            "checked. Raise keep=, check sooner, or use always()."
        )
    return thing.world.timeline.history_of(thing.subject)


def _values(found: Any, sample: object) -> list[tuple[str, float]]:
    """Return one value, or each of a series, with where it is."""
    if isinstance(found, Iterable):
        return [(f" in interval {index}", value) for index, value in enumerate(found)]
    return [("" if sample is None else f" in sample {sample}", found)]


def _path(states: Any) -> str:
    names = [str(state) for state in states]
    return " -> ".join(names if len(names) <= 12 else [*names[:6], "...", *names[-5:]])
