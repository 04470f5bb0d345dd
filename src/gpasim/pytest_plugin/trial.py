"""One run of a test: one simulation, from its first fixture to its last teardown."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextvars import Context
from typing import Any, TypeVar

import pytest

from gpasim.compat.asyncio_ import as_running
from gpasim.errors import UsageError
from gpasim.faults.base import Fault, FaultCounts, MisplacedFault
from gpasim.kernel.loop import threads_at_hand
from gpasim.runner.outcome import Run
from gpasim.runner.replay import ReplayMismatch
from gpasim.runner.simulation import Simulation

T = TypeVar("T")
__tracebackhide__ = True


@contextlib.contextmanager
def as_exception(who: str) -> Iterator[None]:
    """Turn a stray cancellation or the like in a fixture into an error that pytest cleans up after.

    Otherwise it skips the remaining teardowns, and hands stale fixtures to the next run.
    """
    try:
        yield
    except (Exception, KeyboardInterrupt, SystemExit, pytest.fail.Exception, pytest.skip.Exception):
        raise
    except BaseException as error:
        stand_in = UsageError(f"The {who} ended with {type(error).__name__}.")
        raise stand_in.with_traceback(error.__traceback__) from None


class SimulatedRunner:
    """Stands in for the `asyncio.Runner` on which pytest-asyncio runs a test and its fixtures."""

    def __init__(self, name: str, simulation: Simulation) -> None:
        self.simulation = simulation
        self.loop = simulation.loop
        self.error: BaseException | None = None
        """The first failure, in whichever phase."""
        self.fixtures: set[str] = set()
        """The names of the fixtures that were set up inside the simulation."""
        self._name = self._task_name = name
        self._cleanups = 0
        self._ended_at: int | None = None

    def run(self, coroutine: Coroutine[Any, Any, T], *, context: Context) -> T:
        """Step the simulation until `coroutine` is done."""
        with as_running(None):
            task = self.loop.create_task(coroutine, name=self._task_name, context=context)
            try:
                # A later fixture, the test or a teardown may yet await a task that has failed.
                return self.simulation.kernel.run_until_complete(task, more_to_come=True)
            finally:
                task.cancel()  # after Ctrl-C, it must not go on while fixtures are torn down

    @contextlib.contextmanager
    def inside(self, task_name: str) -> Iterator[None]:
        """Let sync code use the simulation's objects, and name any task that `run` makes."""
        before, self._task_name = self._task_name, task_name
        try:
            with as_running(self.loop):
                yield
        finally:
            self._task_name = before

    def adopt_finalizers(self, request: pytest.FixtureRequest, task_name: str) -> None:
        """Make the clean-up that `request` registers, now or later, run inside the simulation."""
        register = request.addfinalizer

        def addfinalizer(finalizer: Callable[[], object]) -> None:
            def finalize() -> None:
                with self.inside(task_name), as_exception(task_name), threads_at_hand(self.loop):
                    finalizer()

            self._cleanups += 1
            register(finalize)

        request.addfinalizer = addfinalizer  # type: ignore[method-assign]

    def test_returned(self, passed: bool) -> None:
        """End the simulation now if nothing needs it, so that what this brings out fails the test.

        After a failure it is left as it is, for the debugger.
        """
        self.simulation.retire_invariants()
        if passed and not self._cleanups:
            self.end()

    def end(self) -> None:
        """Cancel what is left. An error in that is raised, unless the test has failed already."""
        if self._ended_at is None:
            self._ended_at = self.loop.ticks
            late_error = self.simulation.end()
            if late_error is not None and self.error is None:
                raise late_error

    def verdict(self, error: BaseException | None) -> BaseException | None:
        """Return why a phase fails, given its own `error`, or None if it passes."""
        verdict = self.simulation.verdict(error)
        if self.error is not None and isinstance(verdict, ReplayMismatch):
            return verdict.__cause__  # a test that stopped early has left decisions over
        return verdict

    def unused_fault(self, faults: Iterable[Fault]) -> Exception | None:
        """Return the error for a run that is over, if one of `faults` had no opportunity in it."""
        lines = self.simulation.world.component(FaultCounts).unused(faults)
        return MisplacedFault("\n".join(lines)) if lines and self._ended_at is not None else None

    @property
    def started(self) -> bool:
        """Whether anything has happened in the simulation."""
        return len(self.simulation.timeline) > 0

    @property
    def ticks(self) -> int:
        """The simulated time that the test has reached."""
        return self.loop.ticks if self._ended_at is None else self._ended_at

    def outcome(self) -> Run[None]:
        """Return the record of the run so far."""
        return self.simulation.outcome(self._name, None, self.error, self.ticks)
