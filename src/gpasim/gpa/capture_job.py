"""Captures: what a session records between a begin command and an end command."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from gpasim.errors import GpaError, Status
from gpasim.gpa.passes import SessionPass
from gpasim.gpu.capture.trains import Window
from gpasim.gpu.commands import CommandList, CommandListState
from gpasim.gpu.engine import Execution
from gpasim.kernel.source import caller_site
from gpasim.kernel.units import format_ticks
from gpasim.kernel.waits import Node, Reason
from gpasim.timeline.entries import State, Subject
from gpasim.timeline.stateful import Job, Stateful

if TYPE_CHECKING:
    from gpasim.gpa.capture_session import CaptureSession

R = TypeVar("R")


class CaptureState(State):
    """How far a capture has got."""

    RECORDING = enum.auto()
    RECORDED = enum.auto()
    """Both its commands are on lists."""
    RUNNING = enum.auto()
    STOPPED = enum.auto()
    """Its end has run, and a fault keeps the result from the host."""
    COMPLETE = enum.auto()
    ABORTED = enum.auto()


_RECORDING, _RECORDED, _RUNNING, _STOPPED, _COMPLETE, _ABORTED = CaptureState


class _Command:
    """The begin or the end of a capture, on its list. It acts the first time that it runs."""

    def __init__(
        self, capture: Capture[Any], commands: CommandList, word: str, act: Callable[[], None]
    ) -> None:
        self.commands = commands
        self.word = word
        self.site = caller_site()
        self._capture = capture
        self._act: Callable[[], None] | None = act
        commands._passengers.append(self)
        commands._add_marker(self._run)

    def _run(self, _: Execution) -> None:
        act, self._act = self._act, None
        if act is not None and self._capture._state is not _ABORTED:
            act()

    def _list_closing(self) -> None:
        pass

    def _list_aborted(self) -> None:
        if self._act is None:
            return
        capture, commands = self._capture, self.commands
        if commands.state is CommandListState.ABORTED:
            capture._abort(lambda: commands._gpu._abort_error(capture))
        else:
            capture._fail(f"lost its {self.word}: {commands} was reset before it ran")


class Capture(Job[CaptureState], Generic[R]):
    """One streaming or SQTT capture. Awaiting it waits until its result can be read."""

    _BUSY = (_RUNNING,)
    _DONE = (_COMPLETE,)
    _FRESH = _RECORDING
    _FINAL = (_COMPLETE, _ABORTED)

    def __init__(
        self, session: CaptureSession, kind: str, commands: CommandList, read: Callable[[Window], R]
    ) -> None:
        self._session = session
        self._gpu = session.context.gpu
        self._kind = kind
        self._read = read
        self._window: Window | None = None
        self._result: R | None = None
        self._error: Callable[[], Exception] | None = None
        name = session._timeline._name(f"{session.name} {kind}", None)
        super().__init__(session._timeline, Subject("capture", name, session._subject), _RECORDING)
        self._begin = _Command(self, commands, "begin", self._start)
        self._end: _Command | None = None

    def _record_end(self, commands: CommandList) -> None:
        self._end = _Command(self, commands, "end", self._stop)
        if self._state is _RECORDING:
            self._enter(_RECORDED)

    def _start(self) -> None:
        self._window = Window(self._timeline._loop.ticks, self._gpu._engine.open_probe())
        self._enter(_RUNNING)

    def _stop(self) -> None:
        assert self._end is not None
        commands, loop = self._end.commands, self._timeline._loop
        if self._window is None:
            self._fail(
                f"has no data: its end on {commands} ran at {format_ticks(loop.ticks)}, before its "
                f"begin on {self._begin.commands}. Submit them in order, or order them with a fence"
            )
            return
        self._gpu._engine.close_probe(self._window.probe)
        if delay := self._gpu._mishaps.result_delay(commands._subject):
            self._enter(_STOPPED)
            loop.call_at_tick(loop.ticks + delay, self._arrive, self.name)
        else:
            self._arrive()

    def _arrive(self) -> None:
        if self._state is not _ABORTED:
            self._enter(_COMPLETE)
            self._session._capture_changed()

    def _fail(self, problem: str) -> None:
        self._abort(lambda: GpaError(Status.FAILED, f"{self} {problem}."))

    def _abort(self, error: Callable[[], Exception]) -> None:
        if self._state not in self._FINAL:
            if self._window is not None:
                self._gpu._engine.close_probe(self._window.probe)
            self._window, self._error = None, error
            self._enter(_ABORTED)
            self._session._capture_changed()

    def _take_result(self) -> R:
        if self._result is None:
            assert self._window is not None
            self._result, self._window = self._read(self._window), None
        return self._result

    def _failure(self) -> Exception | None:
        if self._error is not None:
            return self._error()
        return None if self._state is _COMPLETE else self._gpu._loss(self)

    def _waiting_for(self) -> Reason | None:
        if self._state in self._FINAL:
            return None
        if self._state is _STOPPED:
            return Reason("has run; its result is late")
        if self._end is None:
            text = f"was begun on {self._begin.commands}, and end_{self._kind}() was never called"
            return Reason(text, (), self._begin.site)
        due = self._end if self._state is _RUNNING else self._begin
        return Reason(f"waits for its {due.word} on {due.commands}", [due.commands], due.site)


class CapturePass(SessionPass):
    """The one pass of a streaming or SQTT session. It is complete when its captures are."""

    _session: CaptureSession

    def _is_collectable(self) -> bool:
        ran = all(capture._state is _COMPLETE for capture in self._session._captures)
        return self._collected is not None or (ran and super()._is_collectable())

    def _dead_end(self) -> Exception | None:
        captures = self._session._captures
        if self._discarded or not captures:
            return super()._dead_end()
        if self._is_collectable():
            return Stateful._dead_end(self)
        failures = (capture._failure() for capture in captures)
        return next(filter(None, failures), None) or super()._dead_end()

    def _missing(self) -> tuple[list[str], list[Node]]:
        captures = self._session._captures
        lines, blockers = super()._missing() if self._recorders or not captures else ([], [])
        for capture in captures:
            if reason := capture._waiting_for():
                lines.append(f"{capture} {reason.text}")
                blockers += reason.blockers
        return lines, blockers
