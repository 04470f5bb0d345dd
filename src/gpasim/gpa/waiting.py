"""Sleeps until passes have run, and says what they still lack. None of it trips a latch early."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Final

from gpasim.gpa.passes import PassState, SessionPass
from gpasim.kernel.units import TICKS_PER_SECOND, to_ticks
from gpasim.kernel.waits import Node, Reason

if TYPE_CHECKING:
    from gpasim.gpa.session import Session

_RAN: Final = (PassState.READY, PassState.COLLECTED)


async def until_run(session: Session, one_pass: SessionPass, timeout: float | None) -> None:
    """Wait until a pass has run, or will stay empty because its session has ended."""
    done = False

    def ready() -> bool:
        nonlocal done  # another list can make the pass pending again before this task wakes
        stays_empty = one_pass._state is PassState.EMPTY and not session._is_running()
        done = done or (not one_pass._discarded and (stays_empty or one_pass._state in _RAN))
        return done or one_pass._dead_end() is not None

    await session._until(ready, lambda: _why(session, one_pass, [one_pass]), timeout)
    if not done and (error := one_pass._dead_end()):
        raise error


async def until_collected(session: Session, timeout: float | None) -> None:
    """Wait until a session has ended and every pass has run, and then collect them."""
    begun = session._passes  # a reset replaces the list, and its passes then say so

    def failure() -> Exception | None:
        error = first_failure(begun or session._passes)
        return error if error or session._has_ended() else session._dead_end()

    def complete() -> bool:
        return session._has_ended() and all(one._is_collectable() for one in session._passes)

    def why() -> Reason:
        return _why(session, f"the results of {session}", session._passes)

    loop = session._timeline._loop
    deadline = None if timeout is None else loop.ticks + to_ticks(timeout, "timeout")
    while True:
        await session._until(lambda: complete() or failure() is not None, why, timeout)
        if error := failure():
            raise error
        if complete() and session._poll():  # a list can be added before this task gets to run
            return
        if deadline is not None:
            timeout = max(deadline - loop.ticks, 0) / TICKS_PER_SECOND


def first_failure(passes: Sequence[SessionPass]) -> Exception | None:
    """Return why one of `passes` can never give results, if one cannot."""
    for one_pass in passes:
        if (one_pass._discarded or not one_pass._is_collectable()) and (
            error := one_pass._dead_end()
        ):
            return error
    return None


def _why(session: Session, goal: object, passes: Sequence[SessionPass]) -> Reason:
    lines: list[str] = []
    blockers: list[Node] = []
    for one_pass in passes:
        if one_pass._state not in _RAN and len(lines) < 6:
            more_lines, more_blockers = one_pass._missing()
            lines += more_lines
            blockers += more_blockers
    lines = lines or [f"{session} is {session.state} and has not ended"]
    return Reason("\n    ".join([f"waits for {goal}:", *lines]), blockers)
