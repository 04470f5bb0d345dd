"""Command lists: recorded on the host, run by a queue."""

from __future__ import annotations

import enum
from bisect import bisect_left
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any, Protocol

from gpasim._messages import Message
from gpasim.checks.accesses import CommandAccesses, ListContents, Use
from gpasim.errors import UsageError
from gpasim.gpu.execution.compiled import CompiledList, compiled_list
from gpasim.gpu.execution.device import Device
from gpasim.gpu.execution.engine import Execution, Marker
from gpasim.gpu.model.cost import Cost
from gpasim.gpu.work import Barrier
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import State, Subject
from gpasim.timeline.records import SubmissionRecord
from gpasim.world.entity import JobImpl


class CommandListState(State):
    """Where a command list is between recording and having run."""

    RECORDING = enum.auto()
    CLOSED = enum.auto()
    """A secondary list that a primary one calls. It goes on from here when that is submitted."""
    PENDING = enum.auto()
    RUNNING = enum.auto()
    COMPLETE = enum.auto()
    ABORTED = enum.auto()
    """The device was lost, or the run ended, first."""


_IN_FLIGHT = (CommandListState.PENDING, CommandListState.RUNNING)


class ListObserver(Protocol):
    """Something that has put markers on a list, and needs to hear what becomes of the list."""

    def list_closing(self) -> None:
        """Take the last chance to add markers."""

    def list_aborted(self) -> None:
        """Give up: markers that have not been reached never will be."""


class Query(Protocol):
    """Something that a list writes each time that it runs."""

    def check_queue(self, kind: str) -> None:
        """Refuse a kind of queue that cannot write it."""

    def submitted_in(self, submission: JobImpl[Any], queue: Subject, kind: str) -> None:
        """Expect to be written once more."""


class CommandListImpl(JobImpl[CommandListState]):
    """The costs of a list's work, and the markers between them."""

    __slots__ = (
        "_callees",
        "_caller",
        "_calls_due",
        "costs",
        "device",
        "markers",
        "observers",
        "places",
        "program",
        "queries",
        "runs",
        "secondary",
        "simultaneous",
        "submissions",
        "uses",
    )

    BUSY = (CommandListState.RUNNING,)
    DONE = CommandListState.COMPLETE
    RAN = (CommandListState.COMPLETE,)

    def __init__(
        self, device: Device, name: str | None, secondary: bool = False, simultaneous: bool = False
    ) -> None:
        self.device = device
        self.secondary = secondary
        self.simultaneous = simultaneous
        self._clear()
        subject = Subject("list", device.world.name("list", name), device.subject)
        super().__init__(device.world, subject, CommandListState.RECORDING)

    def _clear(self) -> None:
        self.costs: list[Cost] = []
        self.markers: list[Marker] = []
        self.places: list[int] = []
        """For each marker, the number of commands that come before it."""
        self.uses: dict[int, Sequence[Use]] = {}
        """What commands read and write, by their place."""
        self.observers: list[ListObserver] = []
        self.program: CompiledList | None = None
        """What it runs, once it has closed."""
        self.queries: list[Query] = []
        self.submissions: list[JobImpl[Any]] = []
        """Those that it is in flight in, oldest first."""
        self.runs = 0
        """On how many queues it is running."""
        self._callees: list[tuple[CommandListImpl, list[Cost]]] = []
        """Each list that it executes, with what that held then."""
        self._caller: CommandListImpl | None = None
        self._calls_due = 0
        """How many calls of this secondary list have been submitted and have not finished."""

    # Recording

    def closed_error(self, action: str) -> UsageError:
        """Return the error for an `action` that only an open list allows."""
        return UsageError(
            Message(
                "list-closed",
                "Cannot {action}: {list} closed when it was {sent}. Use a new list, or reset() "
                "this one once it has run.",
                action=action,
                list=self,
                sent="executed" if self.secondary else "submitted",
            )
        )

    def add_marker(self, marker: Marker) -> int:
        """Return the present end of the list, and have `marker` called when a queue gets there."""
        self.markers.append(marker)
        self.places.append(place := len(self.costs))
        return place

    def add_marker_from(self, place: int, marker: Marker) -> None:
        """Put `marker` before the first one at or after `place`, so that a queue stops no more."""
        at = bisect_left(self.places, place)
        self.markers.insert(at, marker)
        self.places.insert(at, self.places[at])

    def add_markers_around_each(self, before: Marker, after: Marker) -> None:
        """Put two markers around every command of a list that has no marker yet."""
        self.markers += [before, after] * len(self.costs)
        self.places += chain.from_iterable(pairwise(range(len(self.costs) + 1)))

    def execute(self, callee: CommandListImpl) -> None:
        """Append a call of a secondary list, which closes that list."""
        if self.secondary or not callee.secondary:
            raise UsageError(
                Message(
                    "not-secondary",
                    "{list} cannot execute {callee}: only a primary list can execute another, "
                    "and only one made with gpu.command_list(secondary=True).",
                    list=self,
                    callee=callee,
                )
            )
        callee.close()
        if callee.state is CommandListState.RECORDING:
            callee.enter(CommandListState.CLOSED)
        base = len(self.costs)
        self.add_marker(lambda _: callee.enter(CommandListState.RUNNING))
        self.costs += callee.costs
        self.markers += callee.markers
        self.places += [base + place for place in callee.places]
        self.queries += callee.queries
        for index, uses in callee.uses.items():
            self.uses[base + index] = uses
        self.add_marker(callee._call_finished)
        self._callees.append((callee, callee.costs))
        callee._caller = self

    def reset(self) -> None:
        if self.state in _IN_FLIGHT:
            raise self._in_flight_error("reset-in-flight", "be reset")
        for callee, _ in self._callees:
            if callee._caller is self:
                callee._caller = None
        observers = self.observers
        self._clear()
        for observer in observers:
            observer.list_aborted()
        self.enter(CommandListState.RECORDING)

    def close(self, compiled: CompiledList | None = None) -> CompiledList:
        """End the recording, if it has not ended, and return what the list runs."""
        if self.program is None:
            for observer in self.observers:
                observer.list_closing()
            self.program = compiled or compiled_list(self.costs)
        return self.program

    # Running

    def checked_for(self, kind: str) -> CompiledList:
        """Return what a queue of this kind would run, or say why it cannot. Changes nothing."""
        if self.secondary:
            raise UsageError(
                Message(
                    "secondary-submitted",
                    "{list} is secondary and cannot be submitted. Call it from a primary list "
                    "with commands.execute(secondary), and submit that.",
                    list=self,
                )
            )
        if self.state in _IN_FLIGHT and not self.simultaneous:
            raise self._in_flight_error("submitted-in-flight", "be submitted again")
        for query in self.queries:
            query.check_queue(kind)
        for callee, costs in self._callees:
            if callee.costs is not costs:
                raise UsageError(f"{self} calls {callee}, which has been reset. Record it anew.")
        compiled = self.program or compiled_list(self.costs)
        if kind not in compiled.queues:
            work = next(cost.work for cost in self.costs if kind not in cost.work.queues)
            raise UsageError(
                f"{self} holds a {type(work).__name__}, which a {kind} queue cannot "
                f"run. Submit it to a {' or '.join(work.queues)} queue."
            )
        return compiled

    def contents(self) -> ListContents:
        """Return its barriers, and its commands that use buffers."""
        commands = [
            CommandAccesses(place, cost.label, is_barrier, self.uses.get(place, ()))
            for place, cost in enumerate(self.costs)
            if (is_barrier := isinstance(cost.work, Barrier)) or place in self.uses
        ]
        return ListContents(self.subject, len(self.costs), commands)

    def submitted_in(self, submission: JobImpl[Any], queue: Subject, kind: str) -> None:
        """Go into flight, and take the lists that it calls along."""
        self.submissions.append(submission)
        if self.state not in _IN_FLIGHT:
            self.enter(CommandListState.PENDING)
        for query in self.queries:
            query.submitted_in(submission, queue, kind)
        for callee, _ in self._callees:
            callee._call_submitted(self)

    def run_began(self) -> None:
        self.runs += 1
        if self.runs == 1:
            self.enter(CommandListState.RUNNING)

    def run_ended(self, submission: JobImpl[Any], run: Execution) -> None:
        if self.kernel.instruments.released:
            self.show_progress(run.place())
        if submission in self.submissions:  # or an abort has written it off
            self.submissions.remove(submission)
        if self.runs > 1:
            self.runs -= 1
        else:
            self.runs = 0
            self.enter(CommandListState.PENDING if self.submissions else CommandListState.COMPLETE)

    def abort(self) -> None:
        """Never get to the end, and tell all who counted on that."""
        self.submissions.clear()
        self._calls_due = self.runs = 0
        self.enter(CommandListState.ABORTED)
        for observer in self.observers:
            observer.list_aborted()
        for callee, _ in self._callees:
            if callee.state in _IN_FLIGHT:
                callee.abort()

    def _call_submitted(self, caller: CommandListImpl) -> None:
        self._caller = caller
        self._calls_due += 1
        if self.state not in _IN_FLIGHT:
            self.enter(CommandListState.PENDING)

    def _call_finished(self, run: Execution) -> None:
        self.show_progress(run.place())
        self._calls_due = max(self._calls_due - 1, 0)  # an abort has written all calls off
        self.enter(CommandListState.PENDING if self._calls_due else CommandListState.COMPLETE)

    def _in_flight_error(self, code: str, action: str) -> UsageError:
        where = ""
        if self.submissions and isinstance(sent := self.submissions[0].subject, SubmissionRecord):
            where = f" on {sent.parent}, submitted at {sent.site}"
        return UsageError(
            Message(
                code,
                "{list} is still in flight ({state}{where}) and cannot {action}. "
                "Await it or a fence first, or use another list.",
                list=self,
                state=self.state,
                where=where,
                action=action,
            )
        )

    # Waiting

    def error(self) -> Exception | None:
        if self.state is CommandListState.COMPLETE:
            return None
        return (
            self.device.abort_error(self)
            if self.state is CommandListState.ABORTED
            else self.device.loss(self)
        )

    def terminal_error(self) -> Exception | None:
        return self.device.loss(self)

    def waiting_for(self) -> Reason | None:
        if self.state is CommandListState.RECORDING:
            return Reason(f"was recorded but never {'executed' if self.secondary else 'submitted'}")
        if self.state is CommandListState.COMPLETE:
            return None
        if self.state is CommandListState.ABORTED:
            return Reason("was aborted")
        if self.submissions:
            return Reason(f"is {self.state} in {self.submissions[0]}", self.submissions[:])
        if self._caller is None:
            return Reason("was executed by a list that has been reset since")
        return Reason(f"runs as part of {self._caller}", [self._caller])
