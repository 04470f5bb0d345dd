"""Tells, in a run that goes on, who gets nowhere: those that wait long, and those that poll."""

from __future__ import annotations

import enum
from typing import NamedTuple

from gpasim.compat.bytecode import Loop
from gpasim.kernel.hangs.activity import Activity
from gpasim.kernel.hangs.census import Census, kind_of
from gpasim.kernel.hangs.reasons import Node


class Suspicion(enum.IntEnum):
    """How likely a stall is to be why the run does not end."""

    NONE = enum.auto()
    """It has a deadline, or waits for the end of others, who speak for themselves."""
    WEAK = enum.auto()
    """It may be an idle worker, or a loop that gives up or gets somewhere by itself."""
    STRONG = enum.auto()


class Stall(NamedTuple):
    """A task or thread that has got nowhere `since` then."""

    node: Node
    since: int
    suspicion: Suspicion
    is_needed: bool
    """Whether it is the scenario's own task, or that waits for it."""
    poll: Loop | None = None
    """The loop that it goes round, unless it is in one long wait."""


def stalls(census: Census, activity: Activity, after: int) -> list[Stall]:
    """Return those that have got nowhere since `after` or longer, the likeliest cause first."""
    needed = census.needed()
    blocked = census.blocked_task()
    # No other task can run meanwhile, which is not their fault.
    is_starved = blocked is not None and (census.since(blocked) or 0) <= after
    found = []
    for node, actor in census.actors.items():
        if is_starved and node is not blocked and census.is_task(node):
            continue
        is_needed, loop, since = node in needed, census.loop_of(node), census.since(node)
        is_long = since is not None and since <= after
        if is_long and not census.has_deadline(node):
            assert since is not None
            found.append(Stall(node, since, _of_wait(census, node, loop, is_needed), is_needed))
        elif loop is not None and loop.has_exit:
            idle = activity.idle_since(actor, loop)
            if idle is not None and idle <= after and not census.joined(node):
                found.append(Stall(node, idle, _of_poll(loop), is_needed, loop))
        elif is_long and since is not None:
            found.append(Stall(node, since, Suspicion.NONE, is_needed))

    def rank(stall: Stall) -> tuple[int, ...]:
        size = 0 if stall.poll is None else stall.poll.size
        joins = bool(census.joined(stall.node))
        return -stall.suspicion, joins, not stall.is_needed, size, stall.since

    return sorted(found, key=rank)


def _of_wait(census: Census, node: Node, loop: Loop | None, is_needed: bool) -> Suspicion:
    if census.joined(node):
        return Suspicion.NONE
    if kind_of(node) == "program":  # whose threads speak for themselves, unless they poll
        return Suspicion.WEAK
    serves = loop is not None and not loop.counts and not is_needed
    return Suspicion.WEAK if serves and census.waits_for_work(node) else Suspicion.STRONG


def _of_poll(loop: Loop) -> Suspicion:
    is_plain = loop.is_plain_poll and loop.pauses and loop.returns and not loop.reads_clock
    return Suspicion.STRONG if is_plain else Suspicion.WEAK
