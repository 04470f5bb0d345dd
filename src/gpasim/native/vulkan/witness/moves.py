"""Which writes can come on the other side of a command than they really did."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpasim.native.vulkan.ordering import Stage
from gpasim.native.vulkan.witness.history import CommandRun, HostWrite, Write
from gpasim.native.vulkan.witness.pages import Edits, within
from gpasim.native.vulkan.witness.releases import Spoiling


class Move(NamedTuple):
    """A write, or a part of one, that nothing orders with a command."""

    command: CommandRun
    write: HostWrite | CommandRun | Spoiling
    edits: Edits
    is_held_back: bool
    """Whether the write really came first. Otherwise it is brought forward."""


class Places(NamedTuple):
    """The addresses of some kinds of resource."""

    buffers: Sequence[range]
    vertex_buffers: Sequence[range]
    """Those that no shader can read."""


def held_back(command: CommandRun, earlier: Sequence[Write], places: Places) -> Iterator[Move]:
    """Yield the earlier writes that a command need not see, the latest first."""
    flight, past = command.flight, command.past
    for write in reversed(earlier):
        if isinstance(write, HostWrite):
            if write.time > flight.since:
                yield Move(command, write, write.edits, True)
        elif isinstance(write, CommandRun) and not write.flight.is_known_to(flight):
            if write.bit & past.visible_to_input or not write.edits:
                continue
            edits = _that_counts(command, write, places)
            if write.bit & past.visible:
                edits = within(edits, places.vertex_buffers)
            if edits:
                yield Move(command, write, edits, True)


def brought_forward(command: CommandRun, later: Sequence[Write], places: Places) -> Iterator[Move]:
    """Yield the later writes that can overtake a command, the earliest first."""
    for write in later:
        if isinstance(write, HostWrite):
            yield Move(command, write, write.edits, False)
        elif isinstance(write, CommandRun):
            is_ordered = command.bit & write.past.finished
            if not is_ordered and (edits := _that_counts(command, write, places)):
                yield Move(command, write, edits, False)


def are_atomic(move: Move) -> bool:
    """Tell whether both sides have atomics, which may come in any order."""
    write = move.write
    is_atomic = isinstance(write, CommandRun) and write.command.has_atomics()
    return is_atomic and move.command.command.has_atomics()


def _that_counts(one: CommandRun, other: CommandRun, places: Places) -> Edits:
    """Between the render passes of a queue, attachments are a matter for the validation layer."""
    are_passes = one.command.stage is other.command.stage is Stage.GRAPHICS
    if are_passes and one.flight.batch.queue is other.flight.batch.queue:
        return within(other.edits, places.buffers)
    return other.edits
