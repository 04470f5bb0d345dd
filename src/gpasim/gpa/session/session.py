"""Sessions: counters are enabled, passes recorded, and results awaited.

Each call makes the real library's checks in the real library's order, and raises `GpaError` with
the status of the first that fails.
"""

from __future__ import annotations

import abc
import enum
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

from gpasim._messages import Message
from gpasim._words import counted, listing
from gpasim.checks.hazards import step_here
from gpasim.counters.catalogue import Catalogue
from gpasim.counters.counter import Counter
from gpasim.counters.plan import Plan
from gpasim.errors import GpaError, GpaTimeout, InputError, Status, is_whole
from gpasim.gpa.results import Results, SampleResult
from gpasim.gpa.sample_type import SampleType
from gpasim.gpa.session.context import ContextImpl, ContextState
from gpasim.gpa.session.hazards import SessionHazards
from gpasim.gpa.session.memory import ResultMemory
from gpasim.gpa.session.passes import PassImpl
from gpasim.gpa.session.readout import read_out, unreadable
from gpasim.gpa.session.recorder import RecorderImpl, checked_sample_id
from gpasim.gpa.session.waiting import RESULT_TIMEOUT, first_failure, until_collected, until_run
from gpasim.gpu.execution.commands import CommandListImpl
from gpasim.kernel.hangs.reasons import Blocker
from gpasim.kernel.subjects import Mark, State, Subject
from gpasim.world.entity import Entity, Witness


class SessionState(State):
    """The real library's four states."""

    NOT_STARTED = enum.auto()
    STARTED = enum.auto()
    ENDED_PENDING_RESULTS = enum.auto()
    RESULT_COLLECTED = enum.auto()


class SessionImpl(Entity[SessionState], abc.ABC):
    """The life that all sessions share. There is a subclass for each `SampleType`.

    `SessionCalls` says what each call does.
    """

    LONGEST_WAIT = RESULT_TIMEOUT
    BUSY = (SessionState.STARTED, SessionState.ENDED_PENDING_RESULTS)
    FRESH = SessionState.NOT_STARTED

    sample_type: ClassVar[SampleType]

    def __init__(self, context: ContextImpl, name: str | None) -> None:
        self.context = context
        self.device = context.device
        self.enabled: dict[int, Counter] = {}
        self.plan: Plan | None = None
        """The plan that it began with."""
        self.passes: list[PassImpl] = []
        self.deleted = False
        self.hazards = SessionHazards(self)
        self.memory = ResultMemory(self.hazards.submitted_after_free)
        """That of its passes."""
        self._planned: Plan | None = None
        """The plan for the enabled counters, once it has been worked out."""
        self._highest_pass = self._vain_polls = 0
        self._results: Results | None = None
        self._ids: list[int] = []
        subject = Subject("session", context.world.name("session", name), context.subject)
        super().__init__(context.world, subject, SessionState.NOT_STARTED)
        context.sessions[self] = None

    @abc.abstractmethod
    def check_takes_samples(self) -> None:
        """Refuse discrete samples, unless it takes them."""

    @abc.abstractmethod
    def _make_passes(self, plan: Plan) -> list[PassImpl]:
        """Return the passes of a session that begins with `plan`."""

    # Counters

    def counters(self) -> Catalogue:
        return self.context.counters

    def enable(self, *names: str | int | Counter) -> None:
        changed = self._changeable()
        for counter in self._look_up(names):
            if counter.index in changed:
                raise GpaError(Status.ALREADY_ENABLED, f"{counter.name} is enabled already.")
            changed[counter.index] = counter
        self._set_counters(changed)

    def disable(self, *names: str | int | Counter) -> None:
        changed = self._changeable()
        for counter in self._look_up(names):
            if changed.pop(counter.index, None) is None:
                raise GpaError(Status.NOT_ENABLED, f"{counter.name} is not enabled.")
        self._set_counters(changed)

    def disable_all(self) -> None:
        self._changeable()
        self._set_counters({})

    def pass_count(self) -> int:
        self.check_exists()
        return len(self._work_out_plan())

    def _look_up(self, names: Iterable[Any]) -> Iterator[Counter]:
        for name in names:
            if isinstance(name, list | tuple | Catalogue):
                yield from self._look_up(name)
            else:
                yield self.counters()[name.name if isinstance(name, Counter) else name]

    def _changeable(self) -> dict[int, Counter]:
        self.check_exists()
        if self.is_running():
            raise GpaError(
                Status.CANNOT_CHANGE_COUNTERS_WHEN_SAMPLING,
                Message(
                    "counters-after-begin",
                    "{session} has begun. Choose its counters before begin().",
                    session=self,
                ),
            )
        return dict(self.enabled)

    def _set_counters(self, counters: dict[int, Counter]) -> None:
        self.enabled = counters
        self._planned = None
        if self.state is not SessionState.NOT_STARTED:
            self.hazards.counters_changed()

    def _work_out_plan(self) -> Plan:
        # Like the real library, plan again only after the counters have changed.
        if self._planned is None:
            self._planned = self.counters().plan(self.enabled)
            if self.enabled:
                self.hazards.planned()
        return self._planned

    def _plan_to_begin_with(self) -> Plan:
        if not self.enabled:
            raise GpaError(Status.NO_COUNTERS_ENABLED, f"{self} has no counter. Enable one first.")
        return self._work_out_plan()

    def plan_replaced(self) -> None:
        """Take note that some session has worked out a plan in the context's planner."""
        if self.is_running():
            self.hazards.check_planner()

    def recorded_counters(self) -> tuple[Counter, ...]:
        return self.plan.counters if self.plan is not None else ()

    # Life

    def begin(self) -> None:
        self.check_exists()
        context = self.context
        self._check_no_other_is_active()
        if self.state is not SessionState.NOT_STARTED or self.is_active():
            fix = (
                "Abort it"
                if self.state is SessionState.NOT_STARTED
                else "Use a new session, or reset it"
            )
            raise GpaError(Status.SESSION_ALREADY_STARTED, f"{self} has begun before. {fix}.")
        self.device.check_usable(self)
        self.plan = self._plan_to_begin_with()
        self.passes = self._make_passes(self.plan)
        context.active = self
        context.activated = step_here(self.world, f"began {self}")
        self.enter(SessionState.STARTED)
        self.hazards.began()

    def end(self) -> None:
        self.check_exists()
        if self.context.active is None:
            raise GpaError(Status.SESSION_NOT_STARTED, f"{self} is not active, nor is any other.")
        self._check_no_other_is_active()
        self._check_can_end()
        self._end()

    def _check_can_end(self) -> None:
        if not self.is_running():
            raise GpaError(Status.SESSION_NOT_STARTED, f"{self} is {self.state}.")
        passes = self.passes
        if self._highest_pass != len(passes) - 1:
            raise GpaError(
                Status.NOT_ENOUGH_PASSES,
                Message(
                    "pass-missing",
                    "{session} needs {passes} passes, and pass {last} has no list. "
                    "Record the same work once for each of range(session.pass_count).",
                    session=self,
                    passes=len(passes),
                    last=len(passes) - 1,
                ),
            )
        for one_pass in passes if len(passes) > 1 else ():
            count, first = one_pass.sample_count(), passes[0].sample_count()
            if (fault := one_pass.recording_fault()) or count != first:
                uneven = f"pass {one_pass.index} has {count} samples, and pass 0 has {first}"
                raise GpaError(
                    Status.VARIABLE_NUMBER_OF_SAMPLES_IN_PASSES,
                    f"{self} cannot end: {fault.message if fault else uneven}.",
                )

    def _end(self) -> None:
        self.context.active = None
        self.enter(SessionState.ENDED_PENDING_RESULTS)
        self.hazards.ended()

    def abort(self) -> Status:
        self.check_exists()
        self.context.active = None
        try:
            self._check_can_end()
        except GpaError as error:
            self.mark("call", f"aborted: {error.status.name}")
            return error.status
        self._end()
        return Status.OK

    def reset(self) -> None:
        self.check_exists()
        self.hazards.freeing(self.memory, f"reset {self}")
        self.memory = ResultMemory(self.hazards.submitted_after_free)
        self.enabled, self._planned = {}, None
        self._drop_passes()
        self.enter(SessionState.NOT_STARTED)

    def delete(self, *, frees: bool = True) -> None:
        """Unless it `frees` the memory for results, work in flight may go on writing there."""
        self.check_exists()
        self.hazards.deleting()
        if frees:
            self.free(f"deleted {self}")
        self.mark("call", "deleted")
        self.discard()

    def free(self, deed: str) -> None:
        """Free all its memory for results, because of what the application does now."""
        self.hazards.freeing(self.memory, deed)

    def discard(self) -> None:
        self.deleted = True
        del self.context.sessions[self]
        passes = self.passes
        self._drop_passes()
        self.passes = passes  # for their histories

    def _drop_passes(self) -> None:
        for one_pass in self.passes:
            one_pass.discard()
        self.passes, self.plan, self._results, self._highest_pass = [], None, None, 0
        self._ids = []
        self.wake()

    def unfinished(self) -> Iterator[Blocker]:
        """Yield what a hang report should look at."""
        for one_pass in self.passes:
            yield from one_pass.samples.values()
            yield from (each.commands for each in one_pass.recorders if not each.ran)

    # Recording

    def record(self, pass_index: int, commands: CommandListImpl) -> RecorderImpl:
        index = _whole(pass_index, "A pass index")
        if not 0 <= index < len(self.passes):
            raise GpaError(Status.FAILED, self._no_such_pass(index))
        if any(isinstance(observer, RecorderImpl) for observer in commands.observers):
            raise GpaError(
                Status.COMMAND_LIST_ALREADY_STARTED,
                Message(
                    "list-in-two-passes",
                    "{list} carries the counter set-up of one pass and cannot serve another. "
                    "Record it anew for each pass, on a new list or after commands.reset().",
                    list=commands,
                ),
            )
        if commands.program is not None:
            raise GpaError(Status.FAILED, commands.closed_error("record samples").args[0])
        self.device.check_usable(self)
        if self.world.hooks.fails_allocation(self.subject, f"the results of {commands}"):
            raise GpaError(
                Status.FAILED, f"The driver has no memory for the results of {commands}."
            )
        self._highest_pass = max(self._highest_pass, index)
        return RecorderImpl(self.passes[index], commands)

    # Polling

    def is_pass_complete(self, pass_index: int) -> bool:
        self.check_started()
        index = _whole(pass_index, "A pass index")
        if not 0 <= index <= self._highest_pass:
            unused = f"pass {index} of {self} has no list yet."
            problem = unused if 0 <= index < len(self.passes) else self._no_such_pass(index)
            raise GpaError(Status.INDEX_OUT_OF_RANGE, problem)
        one_pass = self.passes[index]
        if fault := one_pass.recording_fault():
            raise fault
        if not one_pass.poll():
            return self._not_ready([one_pass])
        one_pass.observe()
        return True

    def is_complete(self) -> bool:
        self.check_started()
        self.check_not_running()
        if not self.poll():
            return self._not_ready(self.passes)
        self.observe()
        return True

    def witnesses(self, state: SessionState) -> Sequence[Witness]:
        passes = self.passes if state is SessionState.RESULT_COLLECTED else ()
        return [witness for one_pass in passes for witness in one_pass.witnesses(one_pass.state)]

    def poll(self) -> bool:
        if self.state is not SessionState.ENDED_PENDING_RESULTS:
            return self.state is SessionState.RESULT_COLLECTED
        collected = [one_pass.poll() for one_pass in self.passes]  # each, even after a False
        if all(collected):
            self.hazards.compare_passes()
            self.enter(SessionState.RESULT_COLLECTED)
        return all(collected)

    def _not_ready(self, passes: Sequence[PassImpl]) -> bool:
        if error := first_failure(passes):
            raise error
        self.kernel.count_poll()
        # Frames that go on being drawn count as progress, so this kind of hang has its own limit.
        in_vain = any(one_pass.lacks_a_list() for one_pass in passes)
        self._vain_polls = self._vain_polls + 1 if in_vain else 0
        if self._vain_polls > (most := self.kernel.limits.vain_polls):
            lacking = "while it lacked a list that was not submitted"
            headline = f"{self} was polled {most:,} times {lacking}"
            self.kernel.fail(self.kernel.hang(headline, "vain_polls"))
        return False

    def sample_count(self) -> int:
        self.check_not_running()
        return self.passes[0].sample_count() if self.passes else 0

    def sample_id(self, index: int) -> int:
        count = self.sample_count()
        if not 0 <= _whole(index, "A sample index") < count:
            raise GpaError(Status.SAMPLE_NOT_FOUND, f"{self} has {count} samples, none at {index}.")
        if len(self._ids) != count:
            self._ids = list(self.passes[0].samples)
        return self._ids[index]

    def result_size(self, sample_id: int) -> int:
        self.check_exists()
        sample_id = checked_sample_id(sample_id)
        if not self.passes or sample_id not in self.passes[0].samples:
            raise GpaError(Status.SAMPLE_NOT_FOUND, f"Pass 0 of {self} has no sample {sample_id}.")
        self.check_not_running()
        return 8 * len(self.enabled)

    # Waiting

    async def wait_pass(self, pass_index: int, timeout: float | None) -> None:
        self.check_started()
        index = _whole(pass_index, "A pass index")
        if not 0 <= index < len(self.passes):
            raise GpaError(Status.INDEX_OUT_OF_RANGE, self._no_such_pass(index))
        await until_run(self, self.passes[index], timeout)

    async def wait_result(self, sample_id: int, timeout: float | None) -> SampleResult:
        self.result_size(sample_id)
        sample = self.passes[0].samples[sample_id]
        if sample.secondary:
            raise GpaError(
                Status.SAMPLE_IN_SECONDARY_COMMAND_LIST,
                Message(
                    "sample-not-copied",
                    "{sample} is on a secondary list. Read the id that copy_samples gave its copy.",
                    sample=sample,
                ),
            )
        try:
            plan = await self._collect(timeout)
        except GpaTimeout:
            self.poll()  # the real call polls while it waits
            raise
        if error := unreadable(plan, self.passes, [sample_id]).get(sample_id):
            raise error
        return self._read(plan)[sample_id]

    async def wait_results(self, timeout: float | None) -> Results:
        self.check_started()
        self.check_not_running()
        self.check_takes_samples()
        plan = await self._collect(timeout)
        results = self._read(plan)
        for sample_id, sample in self.passes[0].samples.items():
            if not sample.secondary and sample_id not in results:
                raise unreadable(plan, self.passes, [sample_id])[sample_id]
        return results

    async def reach(self, state: SessionState, timeout: float | None) -> None:
        if (
            state is SessionState.RESULT_COLLECTED
            and not self.has_passed(state)
            and self.state is not state
        ):
            await self._collect(timeout)
        else:
            await super().reach(state, timeout)

    async def _collect(self, timeout: float | None) -> Plan:
        await until_collected(self, timeout)
        self.observe()
        assert self.plan is not None
        return self.plan

    def _read(self, plan: Plan) -> Results:
        self.hazards.reading()
        if self._results is None:
            self._results = read_out(plan, self.passes, self.context.driver, self.counters().blocks)
            self._publish(self._results, counted(len(self._results), "sample"))
        return self._results

    def _publish(self, result: object, size: str) -> None:
        """Put a result on the timeline, which is where reports find it."""
        text = f"{size} of {listing([c.name for c in self.recorded_counters()]) or 'thread trace'}"
        self.kernel.note(self.subject, Mark("result", text, data=result))

    # Checks

    def is_active(self) -> bool:
        """Tell whether it has the context's turn. One that was reset or deleted can still."""
        return self.context.active is self

    def is_running(self) -> bool:
        return self.state is SessionState.STARTED

    def has_ended(self) -> bool:
        return self.state in (SessionState.ENDED_PENDING_RESULTS, SessionState.RESULT_COLLECTED)

    def gone(self) -> GpaError | None:
        if not self.deleted:
            return None
        closed = self.context.state is ContextState.CLOSED
        cause = f", and {self.context} is closed" if closed else ""
        return GpaError(Status.SESSION_NOT_FOUND, f"{self} has been deleted{cause}.")

    def terminal_error(self) -> Exception | None:
        return self.gone() or self.device.loss(self)

    def check_exists(self) -> None:
        if self.deleted and (error := self.gone()):
            raise error

    def check_started(self) -> None:
        self.check_exists()
        if self.state is SessionState.NOT_STARTED:
            problem = Message(
                "not-begun", "{session} has not begun. Call begin() first.", session=self
            )
            raise GpaError(Status.SESSION_NOT_STARTED, problem)

    def check_not_running(self) -> None:
        self.check_exists()
        if self.is_running():
            raise GpaError(Status.SESSION_NOT_ENDED, f"{self} is still running. End it first.")

    def _check_no_other_is_active(self) -> None:
        context = self.context
        if context.active is not None and context.active is not self:
            begun, deleted = context.activated, " (since deleted)" * context.active.deleted
            who = "" if begun is None else f", begun by {begun.who} at {begun.site}"
            raise GpaError(
                Status.OTHER_SESSION_ACTIVE,
                f"{context.active}{deleted} is active{who}. A context runs one session at a "
                f"time, so {self} must wait until that one has ended.",
            )

    def _no_such_pass(self, index: int) -> str:
        return f"{self} has the passes 0 to {len(self.passes) - 1}, and no pass {index}."


def _whole(value: Any, what: str) -> int:
    if not is_whole(value):
        raise InputError(f"{what} must be a whole number, not {value!r}.")
    return operator.index(value)
