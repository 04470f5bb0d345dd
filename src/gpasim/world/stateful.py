"""What users can do with every stateful object, and with every job."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Generator
from contextvars import Context, copy_context
from typing import Any, Generic, Self, TypeVar

from gpasim._faces import Face
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.kernel.waitable import awaitable
from gpasim.timeline.entries import S, Transition
from gpasim.world.callbacks import Callback
from gpasim.world.entity import Entity, JobImpl

E = TypeVar("E", bound=Entity[Any])
J = TypeVar("J", bound=JobImpl[Any])


class Stateful(Face[E], Generic[S, E]):
    """An object whose every change of state is on the timeline."""

    __slots__ = ()

    @property
    def name(self) -> str:
        """What timelines and reports call it."""
        return self._impl.subject.name

    @property
    def state(self) -> S:
        """The present state."""
        self._impl.observe()
        self._impl.kernel.announce_poll()
        state: S = self._impl.state
        return state

    @property
    def history(self) -> tuple[Transition[S], ...]:
        """Each state that it has entered, with the time, oldest first."""
        self._impl.observe()
        rows = self._impl.world.timeline.states_of(self._impl.subject)
        return tuple(Transition(ticks / TICKS_PER_SECOND, state) for ticks, state in rows)

    async def reached(self, state: S, *, timeout: float | None = None) -> None:
        """Wait until it enters `state`, however briefly. Returns at once if it is there.

        Sessions, samples and submissions move one way, so for them a state that they have passed
        counts as reached. Raises if it ends in another state.
        """
        await self._impl.reach(state, timeout)

    def __hash__(self) -> int:
        return self._impl.number

    def __str__(self) -> str:
        return str(self._impl)

    def __repr__(self) -> str:
        return repr(self._impl)


class Job(Stateful[S, J]):
    """A named task on the simulated GPU, which answers as an asyncio task does.

    Awaiting it waits until it has finished. Cancelling the waiter does not stop the job, because
    submitted work cannot be called back. For that reason it is no future to `asyncio.isfuture`.
    """

    __slots__ = ("_error",)

    _error: Exception

    def __await__(self) -> Generator[Any, None, None]:
        return self._impl.join()

    async def wait(self, *, timeout: float | None = None) -> None:
        """Wait until it has finished, and raise its error if it failed."""
        await awaitable(self._impl.join(timeout))

    def done(self) -> bool:
        """Tell whether it has finished or failed. A list that is reset or sent again has not."""
        if self._impl.is_over():
            self._impl.observe()
            return True
        self._impl.kernel.count_poll()
        return False

    def result(self) -> None:
        """Return None, as awaiting it does, or raise its error."""
        if (error := self.exception()) is not None:
            raise error

    def exception(self) -> Exception | None:
        """Return the error that ended it, or None. `InvalidStateError` until it is done."""
        if not self._impl.is_over():
            raise asyncio.InvalidStateError(f"{self} is {self.state}, and has not finished.")
        self._impl.observe()
        if (error := self._impl.error()) is None:
            return None
        if getattr(self, "_error", None) is None or self._error.args != error.args:
            self._error = error
        return self._error

    def cancel(self, msg: object = None) -> bool:
        """Return False: submitted work cannot be called back."""
        return False

    def cancelled(self) -> bool:
        """Return False. Work that is aborted has an exception."""
        return False

    def get_name(self) -> str:
        """Return `name`."""
        return self.name

    def add_done_callback(
        self, fn: Callable[[Self], object], /, *, context: Context | None = None
    ) -> None:
        """Have the loop call `fn` with this job, once, as soon as it is done."""
        job = self._impl
        callback = Callback(fn, self, copy_context() if context is None else context, job)
        job.world.done_callbacks.add(job.subject, job.is_over, callback)

    def remove_done_callback(self, fn: Callable[[Self], object], /) -> int:
        """Take `fn` out of the callbacks, and return how often it was there."""
        return self._impl.world.done_callbacks.remove(self._impl.subject, fn)
