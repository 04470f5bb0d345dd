"""Sessions: counters are enabled, passes recorded, and results awaited.

Each call makes the real library's checks in the real library's order, and raises `GpaError` with
the status of the first that fails.
"""

from __future__ import annotations

import contextlib
import enum
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Final, Self

from gpasim.counters.catalogue import Catalogue, Counter, Plan
from gpasim.errors import GpaError, GpaTimeout, InputError, Status, is_whole
from gpasim.gpa.passes import SessionPass
from gpasim.gpa.readout import read_out, why_unreadable
from gpasim.gpa.recorder import Recorder, checked_sample_id
from gpasim.gpa.results import Results, SampleResult
from gpasim.gpa.sample_type import SampleType
from gpasim.gpa.waiting import first_failure, until_collected, until_run
from gpasim.gpa.watchdog import Watchdog
from gpasim.gpu.commands import CommandList
from gpasim.kernel.waits import counted, listing
from gpasim.timeline.entries import Mark, State, Subject
from gpasim.timeline.hazards import step_here
from gpasim.timeline.stateful import Stateful

if TYPE_CHECKING:
    from gpasim.gpa.context import Context

RESULT_TIMEOUT: Final = 5.0
"""How long the real library waits for a result, in seconds."""


class SessionState(State):
    """The real library's four states."""

    NOT_STARTED = enum.auto()
    STARTED = enum.auto()
    ENDED_PENDING_RESULTS = enum.auto()
    RESULT_COLLECTED = enum.auto()


_NOT_STARTED, _STARTED, _ENDED, _COLLECTED = SessionState


class Session(Stateful[SessionState]):
    """One set of counters, measured over one or more passes. See `Context.create_session`."""

    _BUSY = (_STARTED, _ENDED)
    _FRESH = _NOT_STARTED

    def __init__(self, context: Context, sample_type: SampleType, name: str) -> None:
        self._context = context
        self._sample_type = sample_type
        self._enabled: dict[int, Counter] = {}
        self._planned: Plan | None = None
        """The plan for the enabled counters, once it has been worked out."""
        self._plan: Plan | None = None
        """The plan that it began with."""
        self._passes: list[SessionPass] = []
        self._highest_pass = 0
        self._results: Results | None = None
        self._ids: list[int] = []
        self._deleted = False
        self._vain_polls = 0
        super().__init__(
            context._timeline, Subject("session", name, context._subject), _NOT_STARTED
        )
        self._watchdog = Watchdog(self)

    @property
    def context(self) -> Context:
        """The context that it belongs to."""
        return self._context

    @property
    def sample_type(self) -> SampleType:
        """What it records."""
        return self._sample_type

    @property
    def deleted(self) -> bool:
        """Whether it is gone. It keeps the state that it had then."""
        return self._deleted

    @property
    def passes(self) -> tuple[SessionPass, ...]:
        """Its passes, once it has begun."""
        return tuple(self._passes)

    # Counters

    @property
    def counters(self) -> Catalogue:
        """The counters that it can enable."""
        return self._context.counters

    @property
    def enabled(self) -> tuple[str, ...]:
        """The names of the enabled counters, in the order of enabling."""
        self._check_exists()
        return tuple(counter.name for counter in self._enabled.values())

    def enable(self, *names: str | int | Counter) -> None:
        """Enable counters by name, in any case, or by index. If one fails, none is enabled."""
        changed = self._changeable()
        for counter in self._look_up(names):
            if counter.index in changed:
                raise GpaError(Status.ALREADY_ENABLED, f"{counter.name} is enabled already.")
            changed[counter.index] = counter
        self._set_counters(changed)

    def disable(self, *names: str | int | Counter) -> None:
        """Disable counters. If one fails, none is disabled."""
        changed = self._changeable()
        for counter in self._look_up(names):
            if changed.pop(counter.index, None) is None:
                raise GpaError(Status.NOT_ENABLED, f"{counter.name} is not enabled.")
        self._set_counters(changed)

    def disable_all(self) -> None:
        """Disable every counter."""
        self._changeable()
        self._set_counters({})

    @property
    def pass_count(self) -> int:
        """How many times the work must be submitted. 0 with no counter."""
        self._check_exists()
        return len(self._work_out_plan())

    def _look_up(self, names: Iterable[Any]) -> Iterator[Counter]:
        for name in names:
            if isinstance(name, list | tuple | Catalogue):
                yield from self._look_up(name)
            else:
                yield self.counters[name.name if isinstance(name, Counter) else name]

    def _changeable(self) -> dict[int, Counter]:
        self._check_exists()
        if self._is_running():
            raise GpaError(
                Status.CANNOT_CHANGE_COUNTERS_WHEN_SAMPLING,
                f"{self} has begun. Choose its counters before begin().",
            )
        return dict(self._enabled)

    def _set_counters(self, counters: dict[int, Counter]) -> None:
        self._enabled = counters
        self._planned = None
        if self._state is not _NOT_STARTED:
            self._watchdog.counters_changed()

    def _work_out_plan(self) -> Plan:
        # Like the real library, plan again only after the counters have changed.
        if self._planned is None:
            self._planned = self.counters.plan(self._enabled)
            if self._enabled:
                self._watchdog.planned()
        return self._planned

    def _recorded_counters(self) -> tuple[Counter, ...]:
        return self._plan.counters if self._plan is not None else ()

    # Life

    def begin(self) -> None:
        """Become the context's active session."""
        self._check_exists()
        context = self._context
        self._check_no_other_is_active()
        if self._state is not _NOT_STARTED or context._active is self:
            fix = "Abort it" if self._state is _NOT_STARTED else "Use a new session, or reset it"
            raise GpaError(Status.SESSION_ALREADY_STARTED, f"{self} has begun before. {fix}.")
        context.gpu._check_usable(self)
        self._passes = self._make_passes()
        context._active = self
        context._activated = step_here(self._timeline._loop, f"began {self}")
        self._enter(_STARTED)
        self._watchdog.began()

    def _make_passes(self) -> list[SessionPass]:
        if not self._enabled:
            raise GpaError(Status.NO_COUNTERS_ENABLED, f"{self} has no counter. Enable one first.")
        self._plan = self._work_out_plan()
        return [SessionPass(self, one.index, one.events, one.timing) for one in self._plan]

    def end(self) -> None:
        """End the recording and free the context. If this fails, the session stays active."""
        self._check_exists()
        if self._context._active is None:
            raise GpaError(Status.SESSION_NOT_STARTED, f"{self} is not active, nor is any other.")
        self._check_no_other_is_active()
        self._check_can_end()
        self._end()

    def _check_can_end(self) -> None:
        if not self._is_running():
            raise GpaError(Status.SESSION_NOT_STARTED, f"{self} is {self._state}.")
        passes = self._passes
        if self._highest_pass != len(passes) - 1:
            raise GpaError(
                Status.NOT_ENOUGH_PASSES,
                f"{self} needs {len(passes)} passes, and pass {len(passes) - 1} has no list. "
                "Record the same work once for each of range(session.pass_count).",
            )
        for one_pass in passes if len(passes) > 1 else ():
            count, first = len(one_pass._samples), len(passes[0]._samples)
            if (fault := one_pass._recording_fault()) or count != first:
                uneven = f"pass {one_pass.index} has {count} samples, and pass 0 has {first}"
                raise GpaError(
                    Status.VARIABLE_NUMBER_OF_SAMPLES_IN_PASSES,
                    f"{self} cannot end: {fault.message if fault else uneven}.",
                )

    def _end(self) -> None:
        self._context._active = None
        self._enter(_ENDED)
        self._watchdog.ended()

    @contextlib.contextmanager
    def running(self) -> Iterator[Self]:
        """Begin, and end after the block. On any error it aborts, so the context is never stuck."""
        self.begin()
        try:
            yield self
            if self._context._active is self and not self._deleted:
                self.end()
        finally:
            if self._context._active is self and not self._deleted:
                self.abort()

    def abort(self) -> Status:
        """Try to end, and free the context either way. Returns the status of the attempt."""
        self._check_exists()
        self._context._active = None
        try:
            self._check_can_end()
        except GpaError as error:
            self._mark("call", f"aborted: {error.status.name}")
            return error.status
        self._end()
        return Status.OK

    def reset(self) -> None:
        """Go back to NOT_STARTED, with no counters. This does not free the context."""
        self._check_exists()
        self._enabled, self._planned = {}, None
        self._drop_passes()
        self._enter(_NOT_STARTED)

    def delete(self) -> None:
        """Delete the session. Results that were read stay valid."""
        self._check_exists()
        self._watchdog.deleting()
        self._mark("call", "deleted")
        self._discard()

    def _discard(self) -> None:
        self._deleted = True
        del self._context._sessions[self]
        passes = self._passes
        self._drop_passes()
        self._passes = passes  # for their histories

    def _drop_passes(self) -> None:
        for one_pass in self._passes:
            one_pass._discard()
        self._passes, self._plan, self._results, self._highest_pass = [], None, None, 0
        self._ids = []
        self._wake()

    # Recording

    def record(self, pass_index: int, commands: CommandList) -> Recorder:
        """Begin `commands` for one pass, and return the recorder that marks samples on it."""
        self._check_started()
        gpu = self._context.gpu
        gpu._check_owns(commands, CommandList, "record() takes a pass index and a command list")
        index = _whole(pass_index, "A pass index")
        if not 0 <= index < len(self._passes):
            raise GpaError(Status.FAILED, self._no_such_pass(index))
        if any(isinstance(passenger, Recorder) for passenger in commands._passengers):
            raise GpaError(
                Status.COMMAND_LIST_ALREADY_STARTED,
                f"{commands} carries the counter set-up of one pass and cannot serve another. "
                "Record it anew for each pass, on a new list or after commands.reset().",
            )
        if commands._program is not None:
            raise GpaError(Status.FAILED, str(commands._closed("record samples")))
        gpu._check_usable(self)
        if gpu._mishaps.fails_allocation(self._subject, f"the results of {commands}"):
            raise GpaError(
                Status.FAILED, f"The driver has no memory for the results of {commands}."
            )
        self._highest_pass = max(self._highest_pass, index)
        return Recorder(self._passes[index], commands)

    def _check_takes_samples(self) -> None:
        if self._sample_type is not SampleType.DISCRETE:
            problem = f"{self} is {self._sample_type.name.lower()} and takes no discrete samples."
            raise GpaError(Status.INCOMPATIBLE_SAMPLE_TYPES, problem)

    # Polling

    def is_pass_complete(self, pass_index: int) -> bool:
        """Poll one pass. Once this says True, samples that are added to the pass are lost."""
        self._check_started()
        index = _whole(pass_index, "A pass index")
        if not 0 <= index <= self._highest_pass:
            unused = f"pass {index} of {self} has no list yet."
            problem = unused if 0 <= index < len(self._passes) else self._no_such_pass(index)
            raise GpaError(Status.INDEX_OUT_OF_RANGE, problem)
        one_pass = self._passes[index]
        if fault := one_pass._recording_fault():
            raise fault
        return one_pass._poll() or self._not_ready([one_pass])

    def is_complete(self) -> bool:
        """Poll every pass of a session that has ended."""
        self._check_started()
        self._check_not_running()
        return self._poll() or self._not_ready(self._passes)

    def _poll(self) -> bool:
        if self._state is not _ENDED:
            return self._state is _COLLECTED
        collected = [one_pass._poll() for one_pass in self._passes]  # each, even after a False
        if all(collected):
            self._watchdog.compare_passes()
            self._enter(_COLLECTED)
        return all(collected)

    def _not_ready(self, passes: Sequence[SessionPass]) -> bool:
        if error := first_failure(passes):
            raise error
        loop = self._timeline._loop
        loop.count_poll()
        # Frames that go on being drawn count as progress, so this kind of hang has its own limit.
        in_vain = any(one_pass._lacks_a_list() for one_pass in passes)
        self._vain_polls = self._vain_polls + 1 if in_vain else 0
        loop.polled_in_vain(self._vain_polls, self)
        return False

    @property
    def sample_count(self) -> int:
        """The number of samples in pass 0, those of secondary lists included."""
        self._check_not_running()
        return len(self._passes[0]._samples) if self._passes else 0

    def sample_id(self, index: int) -> int:
        """Return the id of the sample at this position in pass 0."""
        count = self.sample_count
        if not 0 <= _whole(index, "A sample index") < count:
            raise GpaError(Status.SAMPLE_NOT_FOUND, f"{self} has {count} samples, none at {index}.")
        if len(self._ids) != count:
            self._ids = list(self._passes[0]._samples)
        return self._ids[index]

    def result_size(self, sample_id: int) -> int:
        """Return the bytes in a sample's result: 8 for each enabled counter."""
        self._check_exists()
        sample_id = checked_sample_id(sample_id)
        if not self._passes or sample_id not in self._passes[0]._samples:
            raise GpaError(Status.SAMPLE_NOT_FOUND, f"Pass 0 of {self} has no sample {sample_id}.")
        self._check_not_running()
        return 8 * len(self._enabled)

    # Waiting

    async def wait_pass(self, pass_index: int, *, timeout: float | None = None) -> None:
        """Wait until the pass has a list, and all its lists have ended and run.

        Unlike a poll this trips no latch, so more lists can be added to the pass afterwards.
        """
        self._check_started()
        index = _whole(pass_index, "A pass index")
        if not 0 <= index < len(self._passes):
            raise GpaError(Status.INDEX_OUT_OF_RANGE, self._no_such_pass(index))
        await until_run(self, self._passes[index], timeout)

    async def wait_result(
        self, sample_id: int, *, timeout: float | None = RESULT_TIMEOUT
    ) -> SampleResult:
        """Wait until the whole session has run, and return one sample's counters."""
        self.result_size(sample_id)
        sample = self._passes[0]._samples[sample_id]
        if sample._secondary:
            raise GpaError(
                Status.SAMPLE_IN_SECONDARY_COMMAND_LIST,
                f"{sample} is on a secondary list. Read the id that copy_samples gave its copy.",
            )
        try:
            plan = await self._collect(timeout)
        except GpaTimeout:
            self._poll()  # the real call polls while it waits
            raise
        if error := why_unreadable(plan, self._passes, sample_id):
            raise error
        return self._read(plan)[sample_id]

    async def wait_results(self, *, timeout: float | None = RESULT_TIMEOUT) -> Results:
        """Wait until the whole session has run, and return every sample that has a result."""
        self._check_started()
        self._check_not_running()
        self._check_takes_samples()
        plan = await self._collect(timeout)
        results = self._read(plan)
        for sample_id, sample in self._passes[0]._samples.items():
            if not sample._secondary and sample_id not in results._rows:
                raise why_unreadable(plan, self._passes, sample_id) or KeyError(sample_id)
        return results

    async def reached(self, state: SessionState, *, timeout: float | None = None) -> None:
        """Wait for a state. Waiting for RESULT_COLLECTED collects the results when they are in."""
        if state is _COLLECTED and not self._has_passed(state) and self._state is not state:
            await self._collect(timeout)
        else:
            await super().reached(state, timeout=timeout)

    async def _collect(self, timeout: float | None) -> Plan:
        await until_collected(self, timeout)
        assert self._plan is not None
        return self._plan

    def _read(self, plan: Plan) -> Results:
        self._watchdog.reading()
        if self._results is None:
            self._results = read_out(plan, self._passes, self._context.device)
            self._publish(self._results, counted(len(self._results), "sample"))
        return self._results

    def _publish(self, result: object, size: str) -> None:
        """Put a result on the timeline, which is where reports find it."""
        text = f"{size} of {listing([c.name for c in self._recorded_counters()]) or 'thread trace'}"
        self._timeline._chat(self._subject, Mark("result", text, data=result))

    # Checks

    def _is_running(self) -> bool:
        return self._state is _STARTED

    def _has_ended(self) -> bool:
        return self._state in (_ENDED, _COLLECTED)

    def _gone(self) -> GpaError | None:
        if not self._deleted:
            return None
        closed = self._context.state.name == "CLOSED"
        cause = f", and {self._context} is closed" if closed else ""
        return GpaError(Status.SESSION_NOT_FOUND, f"{self} has been deleted{cause}.")

    def _dead_end(self) -> Exception | None:
        return self._gone() or self._context.gpu._loss(self)

    def _check_exists(self) -> None:
        if self._deleted and (error := self._gone()):
            raise error

    def _check_started(self) -> None:
        self._check_exists()
        if self._state is _NOT_STARTED:
            raise GpaError(Status.SESSION_NOT_STARTED, f"{self} has not begun. Call begin() first.")

    def _check_not_running(self) -> None:
        self._check_exists()
        if self._is_running():
            raise GpaError(Status.SESSION_NOT_ENDED, f"{self} is still running. End it first.")

    def _check_no_other_is_active(self) -> None:
        context = self._context
        if context._active is not None and context._active is not self:
            begun, deleted = context._activated, " (since deleted)" * context._active._deleted
            who = "" if begun is None else f", begun by task {begun.task!r} at {begun.site}"
            raise GpaError(
                Status.OTHER_SESSION_ACTIVE,
                f"{context._active}{deleted} is active{who}. A context runs one session at a "
                f"time, so {self} must wait until that one has ended.",
            )

    def _no_such_pass(self, index: int) -> str:
        return f"{self} has the passes 0 to {len(self._passes) - 1}, and no pass {index}."


def _whole(value: Any, what: str) -> int:
    if not is_whole(value):
        raise InputError(f"{what} must be a whole number, not {value!r}.")
    return operator.index(value)
