"""Command lists: recorded on the host, run by a queue."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol, Self

from gpasim.errors import InputError, UsageError
from gpasim.gpu.engine import Marker
from gpasim.gpu.model.cost import Cost
from gpasim.gpu.program import Program, program_of
from gpasim.gpu.work import Work
from gpasim.kernel.waits import Reason
from gpasim.timeline.entries import State, Subject
from gpasim.timeline.stateful import Job

if TYPE_CHECKING:
    from gpasim.gpu.device import Gpu
    from gpasim.gpu.submission import Submission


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


_RECORDING = CommandListState.RECORDING
_IN_FLIGHT = (CommandListState.PENDING, CommandListState.RUNNING)


class Passenger(Protocol):
    """Something that has put markers on a list, and needs to hear what becomes of the list."""

    def _list_closing(self) -> None:
        """Take the last chance to add markers."""

    def _list_aborted(self) -> None:
        """Give up: markers that have not been reached never will be."""


class CommandList(Job[CommandListState]):
    """Work in the order in which it will run. Get one from `Gpu.command_list`.

    A list closes when it is submitted or executed. Once it has run, it can be submitted again as
    it is, or `reset`. Awaiting it waits until it has run.
    """

    __slots__ = (
        "_callees",
        "_caller",
        "_calls_due",
        "_costs",
        "_gpu",
        "_markers",
        "_passengers",
        "_program",
        "_ran_on",
        "_secondary",
        "_submission",
    )

    _BUSY = (CommandListState.RUNNING,)
    _DONE = (CommandListState.COMPLETE,)

    def __init__(self, gpu: Gpu, name: str, secondary: bool) -> None:
        self._gpu = gpu
        self._secondary = secondary
        self._clear()
        Job.__init__(self, gpu._timeline, Subject("list", name, gpu._subject), _RECORDING)

    def _clear(self) -> None:
        self._costs: list[Cost] = []
        self._markers: list[tuple[int, Marker]] = []
        """Each with the number of commands that come before it."""
        self._passengers: list[Passenger] = []
        self._callees: list[tuple[CommandList, list[Cost]]] = []
        """Each list that it executes, with what that held then."""
        self._caller: CommandList | None = None
        self._calls_due = 0
        """How many calls of this secondary list have been submitted and have not finished."""
        self._program: Program | None = None
        self._submission: Submission | None = None
        self._ran_on: object = None

    @property
    def gpu(self) -> Gpu:
        """The GPU that it was made for."""
        return self._gpu

    @property
    def secondary(self) -> bool:
        """Whether it is called from other lists (a bundle, in DX12) rather than submitted."""
        return self._secondary

    def add(self, *work: Work | Iterable[Work]) -> Self:
        """Append draws, dispatches, copies and barriers, or collections of them."""
        if self._program is not None:
            raise self._closed("add work")
        model = self._gpu._model
        if len(work) == 1:
            (only,) = work
            if isinstance(only, Work):
                self._costs.append(model.cost(only))
                return self
            if type(only) in (list, tuple) and (known := model.known_costs(only)):
                self._costs += known
                return self
        self._costs += list(map(model.cost, flattened(work)))
        return self

    def execute(self, secondary: CommandList) -> Self:
        """Append a call of a secondary list, which closes that list."""
        if self._program is not None:
            raise self._closed("execute another list")
        self._gpu._check_owns(secondary, CommandList, "execute() takes a secondary command list")
        if self._secondary or not secondary._secondary:
            raise UsageError(
                f"{self} cannot execute {secondary}: only a primary list can execute another, and "
                "only one made with gpu.command_list(secondary=True)."
            )
        secondary._close()
        if secondary._state is CommandListState.RECORDING:
            secondary._enter(CommandListState.CLOSED)
        base = len(self._costs)
        self._add_marker(lambda _: secondary._enter(CommandListState.RUNNING))
        self._costs += secondary._costs
        self._markers += [(base + index, marker) for index, marker in secondary._markers]
        self._add_marker(secondary._call_finished)
        self._callees.append((secondary, secondary._costs))
        secondary._caller = self
        return self

    def reset(self) -> None:
        """Empty the list, to record it anew. It must not be in flight."""
        self._check_idle("be reset")
        for callee, _ in self._callees:
            if callee._caller is self:
                callee._caller = None
        passengers = self._passengers
        self._clear()
        for passenger in passengers:
            passenger._list_aborted()
        self._enter(CommandListState.RECORDING)

    def _add_marker(self, marker: Marker) -> None:
        self._markers.append((len(self._costs), marker))

    def _call_submitted(self, caller: CommandList) -> None:
        self._caller = caller
        self._calls_due += 1
        if self._state not in _IN_FLIGHT:
            self._enter(CommandListState.PENDING)

    def _call_finished(self, _: object) -> None:
        self._calls_due = max(self._calls_due - 1, 0)  # an abort has written all calls off
        self._enter(CommandListState.PENDING if self._calls_due else CommandListState.COMPLETE)

    def _close(self, program: Program | None = None) -> Program:
        if self._program is None:
            for passenger in self._passengers:
                passenger._list_closing()
            self._program = program or program_of(self._costs)
        return self._program

    def _checked_for(self, kind: str) -> Program:
        """Return what a queue of this kind would run, or say why it cannot. Changes nothing."""
        if self._secondary:
            raise UsageError(
                f"{self} is secondary and cannot be submitted. Call it from a primary list with "
                "commands.execute(secondary), and submit that."
            )
        self._check_idle("be submitted again")
        for callee, costs in self._callees:
            if callee._costs is not costs:
                raise UsageError(f"{self} calls {callee}, which has been reset. Record it anew.")
        program = self._program or program_of(self._costs)
        if kind not in program.queues:
            work = next(cost.work for cost in self._costs if kind not in cost.work.queues)
            raise UsageError(
                f"{self} holds a {type(work).__name__}, which a {kind} queue cannot "
                f"run. Submit it to a {' or '.join(work.queues)} queue."
            )
        return program

    def _check_idle(self, action: str) -> None:
        if self._state in _IN_FLIGHT:
            sent = self._submission
            where = "" if sent is None else f" on {sent.queue}, submitted at {sent._site}"
            raise UsageError(
                f"{self} is still in flight ({self._state}{where}) and cannot {action}. "
                "Await it or a fence first, or use another list."
            )

    def _closed(self, action: str) -> UsageError:
        return UsageError(
            f"Cannot {action}: {self} closed when it was "
            f"{'executed' if self._secondary else 'submitted'}. Use a new list, or reset() this "
            "one once it has run."
        )

    def _abort(self) -> None:
        self._enter(CommandListState.ABORTED)
        for passenger in self._passengers:
            passenger._list_aborted()
        for callee, _ in self._callees:
            if callee._state in _IN_FLIGHT:
                callee._calls_due = 0
                callee._abort()

    def _failure(self) -> Exception | None:
        if self._state is CommandListState.COMPLETE:
            return None
        if self._state is CommandListState.ABORTED:
            return self._gpu._abort_error(self)
        return self._gpu._loss(self)

    def _dead_end(self) -> Exception | None:
        return self._gpu._loss(self)

    def _waiting_for(self) -> Reason | None:
        if self._state is CommandListState.RECORDING:
            never = "executed" if self._secondary else "submitted"
            return Reason(f"was recorded but never {never}")
        if self._state is CommandListState.COMPLETE:
            return None
        if self._state is CommandListState.ABORTED:
            return Reason("was aborted")
        if self._submission is not None:
            return Reason(f"is {self._state} in {self._submission}", [self._submission])
        if self._caller is None:
            return Reason("was executed by a list that has been reset since")
        return Reason(f"runs as part of {self._caller}", [self._caller])


def flattened(work: Iterable[object]) -> list[Work]:
    """Return the work in `work`, whose items may be collections of work."""
    found = []
    for item in work:
        single = isinstance(item, (Work, str)) or not isinstance(item, Iterable)
        for part in (item,) if single else item:  # type: ignore[attr-defined]
            if not isinstance(part, Work):
                raise InputError(
                    f"Work is a Draw, Dispatch, Copy or Barrier, such as "
                    f"Dispatch(duration=250 * us), not {part!r}."
                )
            found.append(part)
    return found
