"""`within` and `always`: conditions that are watched while a scenario goes on."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable
from contextvars import Context
from types import TracebackType
from typing import Self

import anyio

from gpasim.checks.expectations import ExpectationError
from gpasim.compat.asyncio_ import running_task
from gpasim.errors import GpaTimeout, InputError, UsageError
from gpasim.kernel.hangs.reasons import Reason, spelled_out
from gpasim.kernel.instruments import without
from gpasim.kernel.source import caller_site, caller_traceback
from gpasim.kernel.threads.turns import LockIsHeld
from gpasim.kernel.units import format_ticks, to_ticks
from gpasim.timeline.excerpt import excerpt
from gpasim.world.world import World, current_world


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
        self._world = current_world("within()")
        self._excuse = ""

    def __enter__(self) -> Self:
        kernel = self._world.kernel
        self._start = kernel.ticks
        self._actor = kernel.tasks.current()
        # Nothing can cut a thread or a callback short, so there the block is judged at its end.
        is_task = kernel.tasks.thread is None and running_task(kernel.loop) is not None
        self._scope = anyio.CancelScope().__enter__() if is_task else None
        self._cancellation: asyncio.Handle | None = None
        deadline, self._site = kernel.ticks + self._span, kernel.deadlines.announce()
        self._timer = kernel.call_at_tick(deadline, self._last_chance, self._actor, last=True)
        return self

    def _last_chance(self) -> None:
        # A timeout inside the block can be due at this instant too, and may let it finish.
        kernel = self._world.kernel
        actor = self._timer.actor
        self._timer = kernel.set_deadline(
            kernel.ticks, self._expire, actor, "within", last=True, site=self._site
        )

    def _expire(self) -> None:
        kernel = self._world.kernel
        census = kernel.census()
        nodes = (node for node, actor in census.actors.items() if actor is self._actor)
        reason = next(filter(None, map(census.reason_of, nodes)), Reason("is in the block"))
        where = f"\n  at {reason.site.quoted()}" if reason.site else ""
        self._excuse = f"the {self._actor.kind} still {spelled_out(reason)}{where}"
        # A scope cancels again in every iteration. As a callback of the simulation's own, that
        # would go on while the loop's thread is blocked, and time would stand still.
        if self._scope is not None and kernel.is_blocked:
            self._cancellation = kernel.loop.call_soon(self._scope.cancel, context=Context())
        elif self._scope is not None:
            Context().run(self._scope.cancel)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        __tracebackhide__ = True
        self._timer.cancel()
        if self._cancellation is not None:
            self._cancellation.cancel()
        cut_short = self._scope is not None and self._scope.__exit__(kind, error, traceback)
        if cut_short or (self._excuse and error is None):  # a shield can outlast the deadline
            span = format_ticks(self._span)
            self._world.mark_task("timeout", f"not within {span}")
            raise DeadlineMissed(
                f"expected: the block to finish within {span}, by "
                f"{format_ticks(self._start + self._span)}\n  actual: {self._excuse}"
                + excerpt(self._world.timeline, since=self._start)
            ) from None


def within(seconds: float) -> Deadline:
    """Return a `with` block that must finish in `seconds` of simulated time, or exactly then.

    Otherwise it is cancelled, and raises an error that is both an `AssertionError` and a
    `TimeoutError` and says what the task was still waiting for. It is an anyio cancel scope, so
    an `await` in a `finally` inside it is cancelled too, unless it is shielded. Code that blocks,
    and code on a thread, cannot be cancelled: it goes on, and the error comes when the block ends.
    """
    return Deadline(seconds)


class Invariants:
    """The checks of every `always` that is in force."""

    def __init__(self, world: World) -> None:
        self._kernel = world.kernel
        self._instruments = world.instruments
        self._context = world.kernel.own_context.copy()
        self._checks: dict[Callable[[], None], None] = {}
        self.checking = 0
        """How many conditions are being tried. What they see, the program has not seen."""

    def add(self, check: Callable[[], None]) -> None:
        self._checks[check] = None
        self._instruments.settled += (check,)
        self._kernel.check_between_callbacks(self._check_all)

    def retire(self, check: Callable[[], None]) -> None:
        self._checks.pop(check, None)
        self._instruments.settled = without(self._instruments.settled, check)
        if not self._checks:
            self._kernel.check_between_callbacks(None)

    def _check_all(self) -> None:
        for check in list(self._checks):
            self._context.run(check)

    def has(self, check: Callable[[], None]) -> bool:
        return check in self._checks

    def retire_all(self) -> None:
        for check in list(self._checks):
            self.retire(check)


class Invariant(_Block):
    """What `always` returns."""

    def __init__(self, condition: Callable[[], object], description: str | None) -> None:
        if not callable(condition) or inspect.iscoroutinefunction(condition):
            raise InputError(
                f"always() takes a plain function to call at each transition, not {condition!r}. "
                "Write always(lambda: ...)."
            )
        self._world = current_world("always()")
        self._condition = condition
        site = caller_site()
        self._claim = f"{description or site.code or 'the condition'} ({site})"
        self._traceback = caller_traceback()
        self._checking = False
        self._all = self._world.component(Invariants)
        if (error := self._violation()) is not None:
            raise error
        self._all.add(self._check)

    def __exit__(self, kind: type[BaseException] | None, *exc_info: object) -> None:
        if kind is None and self._all.has(self._check):
            self._check()
        self._retire()

    def _retire(self) -> None:
        self._all.retire(self._check)

    def _check(self) -> None:
        if not self._checking and (error := self._violation()) is not None:
            self._retire()
            self._world.kernel.fail(error.with_traceback(self._traceback))

    def _violation(self) -> ExpectationError | None:
        cause = None
        self._checking = True  # a condition that polls can itself cause a transition
        self._all.checking += 1
        try:
            with self._world.kernel.polls_unseen():
                outcome = self._condition()
            if outcome is None:
                raise UsageError("the condition returned None. Return True when it holds")
            if outcome:
                return None
        except LockIsHeld:  # it is tried again when that thread next gives up its turn
            return None
        except Exception as error:
            cause = error
        finally:
            self._checking = False
            self._all.checking -= 1
        violation = ExpectationError(
            f"expected: always {self._claim}\n  actual: "
            f"{'false' if cause is None else f'it raised {cause!r}'} at "
            f"{format_ticks(self._world.kernel.ticks)}, after the last entry below"
            + excerpt(self._world.timeline)
        )
        violation.__cause__ = cause
        return violation


def always(condition: Callable[[], object], description: str | None = None) -> Invariant:
    """Check `condition()` whenever anything has happened, and fail the run the moment it is false.

    That is now, at every transition, and each time that a task, thread or callback has run.
    It holds until the scenario ends, or, as a `with` block, until the block does.
    """
    __tracebackhide__ = True
    return Invariant(condition, description)
