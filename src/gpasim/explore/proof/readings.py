"""Readings of the clock that remember which events they were worked out from.

So a sleep *until* a time is known not to move when the task is late, and a comparison of times
is known as a place at which lateness changes the program's course.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from gpasim.explore.proof.trace import START
from gpasim.kernel.units import TICKS_PER_SECOND

Weights: TypeAlias = Mapping[int, float]
"""For each event, by how much a number grows if that comes a second later."""


class Clock:
    """That of one run."""

    def __init__(self, compared: Callable[[int, int, int, int, bool], object]) -> None:
        self.compared: Callable[[int, int, int, int, bool], object] | None = compared
        """Is given two events, the ticks by which the time between them is past the edge of a
        comparison, and the rest of a `Comparison`. None once the run is over."""


def _sum(sign: int, operation: Callable[[float, float], float]) -> Callable[..., Any]:
    def method(self: Reading, other: object) -> Any:
        if not isinstance(other, int | float):
            return operation(float(self), other)  # type: ignore[arg-type]
        return self._like(operation(float(self), float(other)), self._plus(other, sign))

    return method


def _scaling(operation: Callable[[float, Any], float]) -> Callable[..., Any]:
    def method(self: Reading, other: object) -> Any:
        value = operation(float(self), float(other) if isinstance(other, Reading) else other)
        if type(other) not in (int, float):
            return value
        return self._like(value, {at: operation(each, other) for at, each in self.weights.items()})

    return method


def _comparing(operation: Callable[[float, Any], Any], side_of_equal: int) -> Callable[..., Any]:
    def method(self: Reading, other: object) -> Any:
        if not isinstance(other, int | float):
            return operation(float(self), other)
        answer = operation(float(self), float(other) if isinstance(other, Reading) else other)
        if not isinstance(other, Reading) or other.clock is self.clock:
            self._tell(other, side_of_equal)
        return answer

    return method


class Reading(float):
    """A float in all that the program can do with it."""

    __slots__ = ("clock", "weights")

    clock: Clock
    weights: Weights

    @classmethod
    def of(cls, value: float, clock: Clock, weights: Weights) -> Reading:
        reading = cls(value)
        reading.clock, reading.weights = clock, weights
        return reading

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)

    __add__ = __radd__ = _sum(1, operator.add)
    __sub__ = _sum(-1, operator.sub)
    __mul__ = __rmul__ = _scaling(operator.mul)
    __truediv__ = _scaling(operator.truediv)
    __lt__, __ge__ = _comparing(operator.lt, 1), _comparing(operator.ge, 1)
    __le__, __gt__ = _comparing(operator.le, -1), _comparing(operator.gt, -1)
    __eq__, __ne__ = _comparing(operator.eq, 0), _comparing(operator.ne, 0)
    __hash__ = float.__hash__

    def __neg__(self) -> float:
        return self._like(-float(self), {at: -each for at, each in self.weights.items()})

    def __rsub__(self, other: float) -> float:
        return -self + other

    def _like(self, value: float, weights: Weights) -> float:
        is_live = weights and self.clock.compared is not None and math.isfinite(value)
        return Reading.of(value, self.clock, weights) if is_live else value

    def _plus(self, other: float, sign: int) -> Weights:
        if not isinstance(other, Reading) or other.clock is not self.clock:
            return self.weights
        weights = dict(self.weights)
        for at, each in other.weights.items():
            weights[at] = weights.get(at, 0) + sign * each
        return {at: each for at, each in weights.items() if each}

    def _tell(self, other: float, side_of_equal: int) -> None:
        weights = self._plus(other, -1)
        if self.clock.compared is None or not (span := _span_of(weights)) or abs(other) > 1e18:
            return
        since, until = span
        if math.isfinite(past := (float(self) - float(other)) / weights[until]):
            side = (past > 0) - (past < 0) or side_of_equal * (1 if weights[until] > 0 else -1)
            ticks = round(past * TICKS_PER_SECOND)
            self.clock.compared(since, until, ticks, side, not side_of_equal)


def _span_of(weights: Weights) -> tuple[int, int] | None:
    """Return two events, if a number follows only the time between them."""
    if len(weights) == 1:
        return START, *weights  # type: ignore[return-value]
    if len(weights) == 2 and not sum(weights.values()):
        return min(weights), max(weights)
    return None


def anchor_of(seconds: object, now: int | None) -> int | None:
    """Return the event with which a time moves, or a delay from the event `now`, if one does."""
    weights = dict(seconds.weights) if isinstance(seconds, Reading) else {}
    if now is not None:
        weights[now] = weights.get(now, 0) + 1
    moving = [at for at, each in weights.items() if abs(each) > 1e-9]
    if not moving:
        return START
    return moving[0] if len(moving) == 1 and math.isclose(weights[moving[0]], 1) else None
