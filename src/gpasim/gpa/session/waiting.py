"""Sleeps until passes have run, and says what they still lack. None of it trips a latch early."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from enum import Enum
from typing import Final, Protocol

from gpasim.gpa.session.passes import PassImpl, PassState
from gpasim.kernel.hangs.reasons import Node, Reason
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.units import TICKS_PER_SECOND, to_ticks

RESULT_TIMEOUT: Final = 5.0
"""How long the real library waits for a result, in seconds."""

_RAN: Final = (PassState.READY, PassState.COLLECTED)


class WaitedSession(Protocol):
    """What these waits need of a session."""

    kernel: Kernel
    passes: list[PassImpl]

    @property
    def state(self) -> Enum: ...
    def is_running(self) -> bool: ...
    def has_ended(self) -> bool: ...
    def poll(self) -> bool: ...
    def terminal_error(self) -> Exception | None: ...
    def wait_until(
        self, ready: Callable[[], bool], why: Callable[[], Reason], timeout: float | None
    ) -> Awaitable[None]: ...


async def until_run(session: WaitedSession, one_pass: PassImpl, timeout: float | None) -> None:
    """Wait until a pass has run, or will stay empty because its session has ended."""
    done = False

    def ready() -> bool:
        nonlocal done  # another list can make the pass pending again before this task wakes
        stays_empty = one_pass.state is PassState.EMPTY and not session.is_running()
        done = done or (not one_pass.discarded and (stays_empty or one_pass.state in _RAN))
        return done or one_pass.terminal_error() is not None

    await session.wait_until(ready, lambda: _why(session, one_pass, [one_pass]), timeout)
    if not done and (error := one_pass.terminal_error()):
        raise error
    one_pass.observe(PassState.READY)


async def until_collected(session: WaitedSession, timeout: float | None) -> None:
    """Wait until a session has ended and every pass has run, and then collect them."""
    begun = session.passes  # a reset replaces the list, and its passes then say so

    def failure() -> Exception | None:
        error = first_failure(begun or session.passes)
        return error if error or session.has_ended() else session.terminal_error()

    def complete() -> bool:
        return session.has_ended() and all(one.is_collectable() for one in session.passes)

    def why() -> Reason:
        return _why(session, f"the results of {session}", session.passes)

    kernel = session.kernel
    deadline = None if timeout is None else kernel.ticks + to_ticks(timeout, "timeout")
    while True:
        await session.wait_until(lambda: complete() or failure() is not None, why, timeout)
        if error := failure():
            raise error
        if complete() and session.poll():  # a list can be added before this task gets to run
            return
        if deadline is not None:
            timeout = max(deadline - kernel.ticks, 0) / TICKS_PER_SECOND


def first_failure(passes: Sequence[PassImpl]) -> Exception | None:
    """Return why one of `passes` can never give results, if one cannot."""
    for one_pass in passes:
        if (one_pass.discarded or not one_pass.is_collectable()) and (
            error := one_pass.terminal_error()
        ):
            return error
    return None


def _why(session: WaitedSession, goal: object, passes: Sequence[PassImpl]) -> Reason:
    lines: list[str] = []
    blockers: list[Node] = []
    for one_pass in passes:
        if one_pass.state not in _RAN and len(lines) < 6:
            more_lines, more_blockers = one_pass.missing()
            lines += more_lines
            blockers += more_blockers
    lines = lines or [f"{session} is {session.state} and has not ended"]
    return Reason("\n    ".join([f"waits for {goal}:", *lines]), blockers)
