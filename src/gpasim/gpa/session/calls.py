"""The calls of a session, as users make them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Self

from gpasim._faces import face_of
from gpasim.counters.catalogue import Catalogue
from gpasim.counters.counter import Counter
from gpasim.errors import Status
from gpasim.gpa.recording import Recorder, SessionPass
from gpasim.gpa.results import Results, SampleResult
from gpasim.gpa.sample_type import SampleType
from gpasim.gpa.session.session import SessionImpl, SessionState
from gpasim.gpa.session.waiting import RESULT_TIMEOUT
from gpasim.gpu.device import CommandList, owned_by
from gpasim.world.stateful import Stateful


class SessionCalls(Stateful[SessionState, SessionImpl]):
    """All of a `Session` but its `context`."""

    @property
    def sample_type(self) -> SampleType:
        """What it records."""
        return self._impl.sample_type

    @property
    def deleted(self) -> bool:
        """Whether it is gone. It keeps the state that it had then."""
        return self._impl.deleted

    @property
    def passes(self) -> tuple[SessionPass, ...]:
        """Its passes, once it has begun."""
        return tuple(face_of(SessionPass, one_pass) for one_pass in self._impl.passes)

    # Counters

    @property
    def counters(self) -> Catalogue:
        """The counters that it can enable: for a session that streams, the streaming ones."""
        return self._impl.counters()

    @property
    def enabled(self) -> tuple[str, ...]:
        """The names of the enabled counters, in the order of enabling."""
        self._impl.check_exists()
        return tuple(counter.name for counter in self._impl.enabled.values())

    def enable(self, *names: str | int | Counter) -> None:
        """Enable counters by name, in any case, or by index. If one fails, none is enabled."""
        self._impl.enable(*names)

    def disable(self, *names: str | int | Counter) -> None:
        """Disable counters. If one fails, none is disabled."""
        self._impl.disable(*names)

    def disable_all(self) -> None:
        """Disable every counter."""
        self._impl.disable_all()

    @property
    def pass_count(self) -> int:
        """How many times the work must be submitted. 0 with no counter, but always 1 for SQTT."""
        return self._impl.pass_count()

    # Life

    def begin(self) -> None:
        """Become the context's active session."""
        self._impl.begin()

    def end(self) -> None:
        """End the recording and free the context. If this fails, the session stays active."""
        self._impl.end()

    @contextlib.contextmanager
    def running(self) -> Iterator[Self]:
        """Begin, and end after the block. On any error it aborts, so the context is never stuck."""
        self.begin()
        try:
            yield self
            if self._impl.is_active() and not self.deleted:
                self.end()
        finally:
            if self._impl.is_active() and not self.deleted:
                self.abort()

    def abort(self) -> Status:
        """Try to end, and free the context either way. Returns the status of the attempt."""
        return self._impl.abort()

    def reset(self) -> None:
        """Go back to NOT_STARTED, with no counters. This does not free the context."""
        self._impl.reset()

    def delete(self) -> None:
        """Delete the session. Results that were read stay valid."""
        self._impl.delete()

    def record(self, pass_index: int, commands: CommandList) -> Recorder:
        """Begin `commands` for one pass, and return the recorder that marks samples on it."""
        session = self._impl
        session.check_started()
        rule = "record() takes a pass index and a command list"
        recorded = owned_by(session.device, commands, CommandList, rule)
        return Recorder(session.record(pass_index, recorded), commands)

    # Polling

    def is_pass_complete(self, pass_index: int) -> bool:
        """Poll one pass. Once this says True, samples that are added to the pass are lost."""
        return self._impl.is_pass_complete(pass_index)

    def is_complete(self) -> bool:
        """Poll every pass of a session that has ended."""
        return self._impl.is_complete()

    @property
    def sample_count(self) -> int:
        """The number of samples in pass 0, those of secondary lists included."""
        return self._impl.sample_count()

    def sample_id(self, index: int) -> int:
        """Return the id of the sample at this position in pass 0."""
        return self._impl.sample_id(index)

    def result_size(self, sample_id: int) -> int:
        """Return the bytes in a sample's result: 8 for each enabled counter."""
        return self._impl.result_size(sample_id)

    # Waiting

    async def wait_pass(self, pass_index: int, *, timeout: float | None = None) -> None:
        """Wait until the pass has a list, and all its lists have ended and run.

        Unlike a poll this trips no latch, so more lists can be added to the pass afterwards.
        """
        await self._impl.wait_pass(pass_index, timeout)

    async def wait_result(
        self, sample_id: int, *, timeout: float | None = RESULT_TIMEOUT
    ) -> SampleResult:
        """Wait until the whole session has run, and return one sample's counters."""
        return await self._impl.wait_result(sample_id, timeout)

    async def wait_results(self, *, timeout: float | None = RESULT_TIMEOUT) -> Results:
        """Wait until the whole session has run, and return every sample that has a result."""
        return await self._impl.wait_results(timeout)

    async def reached(self, state: SessionState, *, timeout: float | None = None) -> None:
        """Wait for a state. Waiting for RESULT_COLLECTED collects the results when they are in."""
        await self._impl.reach(state, timeout)
