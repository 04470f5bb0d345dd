"""Reports the hazards of a `SimLoop` that is used on its own, where no runner gives a verdict."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Final, Protocol

from gpasim.kernel.kernel import Kernel
from gpasim.kernel.shutdown import end_tasks
from gpasim.world.hooks import FaultHooks

_ADVICE: Final = "A SimLoop on its own allows no hazard: allow_hazards belongs to gpasim.run."


class Log(Protocol):
    """What this needs of the log of hazards."""

    found: list[Any]

    def before_verdict(self, error: BaseException | None) -> None: ...


class BareLoop:
    """Has the loop raise each hazard once: when it stops, or at the latest when it is closed."""

    def __init__(self, kernel: Kernel, hooks: FaultHooks) -> None:
        self._kernel, self._hooks = kernel, hooks
        self._log: Log | None = None
        self._error_of: Callable[[Sequence[Any]], Exception] = Exception
        self._judged = 0
        self._is_closing = False
        if kernel.loop.is_running():  # a runner makes the world before it starts the loop
            kernel.verdict, kernel.before_close = self._verdict, self._close

    def watch(self, log: Log, error_of: Callable[[Sequence[Any]], Exception]) -> None:
        """Judge the hazards that will be added to `log`."""
        self._log, self._error_of = log, error_of

    def _verdict(self, failure: BaseException | None) -> BaseException | None:
        if self._log is None or self._is_closing:
            return failure
        self._log.before_verdict(failure)
        fresh = self._log.found[self._judged :]
        if not fresh or not isinstance(failure, Exception | None):
            return failure
        self._judged += len(fresh)
        error = self._error_of(fresh)
        error.__cause__ = failure  # which is likely to be the hazard's effect
        error.add_note(_ADVICE)
        return error

    def _close(self) -> None:
        kernel = self._kernel
        kernel.before_close, self._is_closing = int, True
        failure = end_tasks(kernel) if kernel.tasks.device else None
        for check in self._hooks.final_checks:
            failure = failure or check()
        self._is_closing = False
        if (failure := self._verdict(failure)) is not None:
            raise failure
