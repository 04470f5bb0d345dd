"""The state machine of a thread trace, which the host and the device each go through."""

from __future__ import annotations

import enum
from typing import Final, NamedTuple

from gpasim.kernel.subjects import State


class TraceState(State):
    """The states of AMD's runtime."""

    UNDEFINED = enum.auto()
    MEMORY_BOUND = enum.auto()
    BEGIN = enum.auto()
    """Tracing, after a begin or a resume."""
    END = enum.auto()
    PAUSE = enum.auto()


class Move(NamedTuple):
    """A command, as the state machine sees it."""

    name: str
    allowed_from: tuple[TraceState, ...]
    leads_to: TraceState


BIND: Final = Move("bind", tuple(TraceState), TraceState.MEMORY_BOUND)
BEGIN: Final = Move("begin", (TraceState.MEMORY_BOUND, TraceState.END), TraceState.BEGIN)
END: Final = Move("end", (TraceState.BEGIN, TraceState.PAUSE), TraceState.END)
PAUSE: Final = Move("pause", (TraceState.BEGIN,), TraceState.PAUSE)
RESUME: Final = Move("resume", (TraceState.PAUSE,), TraceState.BEGIN)


def numbered(number: object) -> Move | None:
    """Return the command with this number, if there is one."""
    moves = enumerate((BEGIN, END, PAUSE, RESUME))
    return next((move for index, move in moves if index == number), None)
