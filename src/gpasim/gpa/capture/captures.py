"""Captures: what a session records between a begin command and an end command."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from gpasim.errors import GpaError, Status
from gpasim.gpa.session.memory import ResultMemory, ResultWrite
from gpasim.gpa.session.passes import PassImpl, PassSession, PassState
from gpasim.gpa.session.samples import PartObserver
from gpasim.gpa.session.waiting import RESULT_TIMEOUT
from gpasim.gpu.capture.trains import Window
from gpasim.gpu.execution.commands import CommandListImpl, CommandListState
from gpasim.gpu.execution.engine import Execution
from gpasim.kernel.hangs.reasons import Node, Reason
from gpasim.kernel.source import caller_site
from gpasim.kernel.subjects import State, Subject, actor_for
from gpasim.kernel.units import format_ticks
from gpasim.world.entity import Entity, JobImpl, Witness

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


class _Command:
    """The begin or the end of a capture, on its list. It acts the first time that it runs."""

    def __init__(
        self,
        capture: CaptureImpl[Any],
        commands: CommandListImpl,
        word: str,
        act: Callable[[Execution], None],
    ) -> None:
        self.commands = commands
        self.word = word
        self.site = caller_site()
        self._capture = capture
        self._act: Callable[[Execution], None] | None = act
        commands.observers.append(self)
        commands.add_marker(ResultWrite(capture.memory, commands))
        commands.add_marker(self._run)

    def _run(self, run: Execution) -> None:
        act, self._act = self._act, None
        if act is not None and self._capture.state is not CaptureState.ABORTED:
            self._capture.show_progress(run.place())
            act(run)

    def list_closing(self) -> None:
        pass

    def list_aborted(self) -> None:
        if self._act is None:
            return
        capture, commands = self._capture, self.commands
        if commands.state is CommandListState.ABORTED:
            capture.abort(lambda: commands.device.abort_error(capture))
        else:
            capture.fail(f"lost its {self.word}: {commands} was reset before it ran")


class CaptureImpl(JobImpl[CaptureState], Generic[R]):
    """One streaming or SQTT capture. `on_end` is called when it completes or is aborted."""

    LONGEST_WAIT = RESULT_TIMEOUT
    BUSY = (CaptureState.RUNNING,)
    DONE = CaptureState.COMPLETE
    RAN = (CaptureState.STOPPED, CaptureState.COMPLETE)
    FRESH = CaptureState.RECORDING
    FINAL = (CaptureState.COMPLETE, CaptureState.ABORTED)

    def __init__(
        self,
        session: Subject,
        memory: ResultMemory,
        kind: str,
        commands: CommandListImpl,
        read: Callable[[Window], R],
        on_end: Callable[[], None],
    ) -> None:
        self.result: R | None = None
        """What it gave, once that has been read."""
        self.memory = memory
        self.ran = 0, 0
        """When its begin and its end ran, once both have."""
        self._device = commands.device
        self._kind = kind
        self._read = read
        self._on_end = on_end
        self._window: Window | None = None
        self._error: Callable[[], Exception] | None = None
        name = commands.world.name(f"{session.name} {kind}")
        super().__init__(commands.world, Subject("capture", name, session), CaptureState.RECORDING)
        self._begin = _Command(self, commands, "begin", self._start)
        self.end: _Command | None = None

    def record_end(self, commands: CommandListImpl) -> None:
        self.end = _Command(self, commands, "end", self._stop)
        if self.state is CaptureState.RECORDING:
            self.enter(CaptureState.RECORDED)

    def _start(self, run: Execution) -> None:
        self.memory.running[self.subject] = run.submission
        self._window = Window(self.kernel.ticks, self._device.engine.open_probe())
        self.enter(CaptureState.RUNNING)

    def _stop(self, _: Execution) -> None:
        assert self.end is not None
        self.memory.running.pop(self.subject, None)
        commands, kernel = self.end.commands, self.kernel
        if self._window is None:
            self.fail(
                f"has no data: its end on {commands} ran at {format_ticks(kernel.ticks)}, before "
                f"its begin on {self._begin.commands}. Submit them in order, or order them with a "
                "fence"
            )
            return
        self._device.engine.close_probe(self._window.probe)
        self.ran = self._window.start, kernel.ticks
        if delay := self.world.hooks.result_delay(commands.subject):
            self.enter(CaptureState.STOPPED)
            kernel.call_at_tick(kernel.ticks + delay, self._arrive, actor_for(self.subject))
        else:
            self._arrive()

    def _arrive(self) -> None:
        if self.state is not CaptureState.ABORTED:
            self.enter(CaptureState.COMPLETE)
            self._on_end()

    def fail(self, problem: str) -> None:
        self.abort(lambda: GpaError(Status.FAILED, f"{self} {problem}."))

    def abort(self, error: Callable[[], Exception]) -> None:
        if self.state not in self.FINAL:
            if self._window is not None:
                self._device.engine.close_probe(self._window.probe)
            self.memory.running.pop(self.subject, None)
            self._window, self._error = None, error
            self.enter(CaptureState.ABORTED)
            self._on_end()

    def take_result(self) -> R:
        if self.result is None:
            assert self._window is not None
            self.result, self._window = self._read(self._window), None
        return self.result

    def error(self) -> Exception | None:
        if self._error is not None:
            return self._error()
        return None if self.state is CaptureState.COMPLETE else self._device.loss(self)

    def waiting_for(self) -> Reason | None:
        if self.state in self.FINAL:
            return None
        if self.state is CaptureState.STOPPED:
            return Reason("has run; its result is late")
        if self.end is None:
            text = f"was begun on {self._begin.commands}, and end_{self._kind}() was never called"
            return Reason(text, (), self._begin.site)
        due = self.end if self.state is CaptureState.RUNNING else self._begin
        return Reason(f"waits for its {due.word} on {due.commands}", [due.commands], due.site)


class CapturePass(PassImpl):
    """The one pass of a streaming or SQTT session. It is complete when its captures are."""

    def __init__(
        self, session: PassSession, observer: PartObserver, captures: list[CaptureImpl[Any]]
    ) -> None:
        self._captures = captures
        """The session's own list, which it keeps up to date."""
        super().__init__(session, observer, 0, (), False)

    def witnesses(self, state: PassState) -> Sequence[Witness]:
        return (self, *self._captures) if state in self.RAN else ()

    def is_collectable(self) -> bool:
        ran = all(capture.state is CaptureState.COMPLETE for capture in self._captures)
        return self.collected is not None or (ran and super().is_collectable())

    def terminal_error(self) -> Exception | None:
        captures = self._captures
        if self.discarded or not captures:
            return super().terminal_error()
        if self.is_collectable():
            return Entity.terminal_error(self)
        failures = (capture.error() for capture in captures)
        return next(filter(None, failures), None) or super().terminal_error()

    def missing(self) -> tuple[list[str], list[Node]]:
        captures = self._captures
        lines, blockers = super().missing() if self.recorders or not captures else ([], [])
        for capture in captures:
            if reason := capture.waiting_for():
                lines.append(f"{capture} {reason.text}")
                blockers += reason.blockers
        return lines, blockers
