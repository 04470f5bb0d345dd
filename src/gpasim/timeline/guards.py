"""`within` and `always`: conditions that are watched while a scenario goes on."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable
from types import TracebackType
from typing import Self

import anyio

from gpasim.errors import GpaTimeout, InputError, UsageError
from gpasim.kernel.source import caller_site, caller_traceback
from gpasim.kernel.units import format_ticks, to_ticks
from gpasim.kernel.waits import Census, explain
from gpasim.timeline.excerpt import excerpt
from gpasim.timeline.expectations import ExpectationError
from gpasim.timeline.stateful import spelled_out
from gpasim.timeline.timeline import Timeline, current_timeline


class DeadlineMissed(GpaTimeout, AssertionError):
    """A `within` block did not finish in time."""


class _Block:
    """Works as `with` and as `async with`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        raise NotImplementedError

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        __tracebackhide__ = True
        self.__exit__(kind, error, traceback)


class Deadline(_Block):
    """What `within` returns."""

    def __init__(self, seconds: float) -> None:
        self._span = to_ticks(seconds, "within(seconds)")
        self._timeline = current_timeline("within()")
        self._excuse = ""

    def __enter__(self) -> Self:
        loop = self._timeline._loop
        self._start = loop.ticks
        self._task = asyncio.current_task()
        self._scope = anyio.CancelScope().__enter__()
        deadline = loop.ticks + self._span
        self._timer = loop.call_at_tick(deadline, self._last_chance, loop.actor(), last=True)
        return self

    def _last_chance(self) -> None:
        # A timeout inside the block can be due at this instant too, and may let it finish.
        loop = self._timeline._loop
        self._timer = loop.call_at_tick(loop.ticks, self._expire, self._timer.actor, last=True)

    def _expire(self) -> None:
        assert self._task is not None
        loop = self._timeline._loop
        reason = explain(self._task, Census(loop.tasks.alive(), loop.unfinished()))
        where = f"\n  at {reason.site.quoted()}" if reason.site else ""
        self._excuse = f"the task still {spelled_out(reason)}{where}"
        self._scope.cancel()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        __tracebackhide__ = True
        self._timer.cancel()
        cut_short = self._scope.__exit__(kind, error, traceback)
        if cut_short or (self._excuse and error is None):  # a shield can outlast the deadline
            timeline, span = self._timeline, format_ticks(self._span)
            timeline._mark(timeline._host() or timeline._run, "timeout", f"not within {span}")
            raise DeadlineMissed(
                f"expected: the block to finish within {span}, by "
                f"{format_ticks(self._start + self._span)}\n  actual: {self._excuse}"
                + excerpt(timeline, since=self._start)
            ) from None


def within(seconds: float) -> Deadline:
    """Return a `with` block that must finish in `seconds` of simulated time, or exactly then.

    Otherwise it is cancelled, and raises an error that is both an `AssertionError` and a
    `TimeoutError` and says what the task was still waiting for. It is an anyio cancel scope, so
    an `await` in a `finally` inside it is cancelled too, unless it is shielded.
    """
    return Deadline(seconds)


class Invariant(_Block):
    """What `always` returns."""

    def __init__(self, condition: Callable[[], object], description: str | None) -> None:
        if not callable(condition) or inspect.iscoroutinefunction(condition):
            raise InputError(
                f"always() takes a plain function to call at each transition, not {condition!r}. "
                "Write always(lambda: ...)."
            )
        self._timeline = current_timeline("always()")
        self._condition = condition
        site = caller_site()
        self._claim = f"{description or site.code or 'the condition'} ({site})"
        self._traceback = caller_traceback()
        self._checking = False
        if (error := self._violation()) is not None:
            raise error
        self._timeline._watchers.append(self._check)

    def __exit__(self, *exc_info: object) -> None:
        self._retire()

    def _retire(self) -> None:
        self._timeline._watchers[:] = [w for w in self._timeline._watchers if w != self._check]

    def _check(self) -> None:
        if not self._checking and (error := self._violation()) is not None:
            self._retire()
            self._timeline._loop.fail(error.with_traceback(self._traceback))

    def _violation(self) -> ExpectationError | None:
        cause = None
        self._checking = True  # a condition that polls can itself cause a transition
        try:
            outcome = self._condition()
            if outcome is None:
                raise UsageError("the condition returned None. Return True when it holds")
            if outcome:
                return None
        except Exception as error:
            cause = error
        finally:
            self._checking = False
        violation = ExpectationError(
            f"expected: always {self._claim}\n  actual: "
            f"{'false' if cause is None else f'it raised {cause!r}'} at "
            f"{format_ticks(self._timeline._loop.ticks)}, after the last entry below"
            + excerpt(self._timeline)
        )
        violation.__cause__ = cause
        return violation


def always(condition: Callable[[], object], description: str | None = None) -> Invariant:
    """Check `condition()` now and at every transition, and fail the run the moment it is false.

    It holds until the scenario ends, or, as a `with` block, until the block does.
    """
    __tracebackhide__ = True
    return Invariant(condition, description)


def retire_invariants(timeline: Timeline) -> None:
    """Stop every `always`: the scenario is over, and its clean-up is not held to them."""
    for watcher in tuple(timeline._watchers):
        if isinstance(invariant := getattr(watcher, "__self__", None), Invariant):
            invariant._retire()
