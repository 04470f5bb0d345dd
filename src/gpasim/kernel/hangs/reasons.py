"""What holds something up."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from types import FrameType
from typing import Any, NamedTuple, Protocol, TypeAlias

from gpasim.kernel.source import Site
from gpasim.kernel.subjects import Actor


class Blocker:
    """Something other than a host task that can be waited for, and can itself be waiting."""

    __slots__ = ()

    def waiting_for(self) -> Reason | None:
        """Say what holds this up, or None if nothing does."""
        return None


Node: TypeAlias = asyncio.Task[Any] | Blocker


class Reason(NamedTuple):
    """What something waits for."""

    text: str
    """Completes a sentence that starts with the waiter's name, as in "waits for fence 'x'"."""
    blockers: Sequence[Node] = ()
    site: Site | None = None
    needs_all: bool = False
    """Whether it is known to need every one of `blockers`, where one of them often does."""
    on: object = None
    """For work on the GPU, the fence that it waits for."""


class Thread(Protocol):
    """What reports need of a simulated thread, which is also a `Blocker`."""

    actor: Actor
    frame: FrameType | None
    wait: Any


def spelled_out(reason: Reason) -> str:
    """Return `reason`, then a line for each thing on the GPU that is behind it."""
    lines = [reason.text]
    seen: set[Blocker] = set()
    behind = list(reason.blockers)
    for node in behind:  # grows as causes turn up
        if isinstance(node, Blocker) and node not in seen and len(lines) <= 8:
            seen.add(node)
            if (cause := node.waiting_for()) is not None:
                lines.append(f"  {node} {cause.text}")
                behind.extend(cause.blockers)
    return "\n".join(lines)
