"""The done callbacks of jobs. It listens only while there are some."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import Context
from typing import Any, NamedTuple

from gpasim.kernel.instruments import without
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.subjects import Row, Subject


class Callback(NamedTuple):
    """A function that is to be called with a job."""

    function: Callable[[Any], object]
    job: object
    context: Context
    witness: object
    """What shows the function that the work has run."""


class DoneCallbacks:
    """Schedules a job's callbacks, in the order of adding, before any task that awaits it wakes."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._pending: dict[Subject, tuple[Callable[[], bool], list[Callback]]] = {}

    def add(self, subject: Subject, is_done: Callable[[], bool], callback: Callback) -> None:
        if not self._pending:
            self._kernel.instruments.entered += (self._entered,)
        self._pending.setdefault(subject, (is_done, []))[1].append(callback)
        self._schedule_if_done(subject)

    def remove(self, subject: Subject, function: object) -> int:
        """Take out every callback of `subject` that is `function`, and return how many were."""
        if subject not in self._pending:
            return 0
        callbacks = self._pending[subject][1]
        before = len(callbacks)
        callbacks[:] = [callback for callback in callbacks if callback.function != function]
        if not callbacks:
            self._forget(subject)
        return before - len(callbacks)

    def look_again(self) -> None:
        """Look at every job, after something that can end one with no change of its state."""
        for subject in list(self._pending):
            self._schedule_if_done(subject)

    def _entered(self, row: Row) -> None:
        if row[1] in self._pending:
            self._schedule_if_done(row[1])

    def _schedule_if_done(self, subject: Subject) -> None:
        is_done, callbacks = self._pending[subject]
        if is_done():
            self._forget(subject)
            loop = self._kernel.loop
            for callback in callbacks:
                if self._kernel.instruments.acquired:
                    loop.call_soon(self._announce_and_call, callback, context=callback.context)
                else:
                    loop.call_soon(callback.function, callback.job, context=callback.context)

    def _announce_and_call(self, callback: Callback) -> None:
        for acquired in self._kernel.instruments.acquired:
            acquired(callback.witness)
        callback.function(callback.job)

    def _forget(self, subject: Subject) -> None:
        del self._pending[subject]
        if not self._pending:
            instruments = self._kernel.instruments
            instruments.entered = without(instruments.entered, self._entered)
