"""Finds those that wait for each other, with no way out that the waits themselves show."""

from __future__ import annotations

import graphlib
from collections.abc import Iterable, Mapping
from typing import Final

from gpasim._faces import Face, impl_of
from gpasim._words import listing
from gpasim.compat.bytecode import receivers_ahead
from gpasim.kernel.hangs.census import Census, title
from gpasim.kernel.hangs.reasons import Node, Reason

_SIGNALS: Final = ("set", "signal", "release")


def find_cycle(reasons: Mapping[Node, Reason]) -> list[Node]:
    """Return some of `reasons` of which each waits for the next, or none."""
    graph: graphlib.TopologicalSorter[Node] = graphlib.TopologicalSorter(dict.fromkeys(reasons, ()))
    for node, reason in reasons.items():
        for blocker in reason.blockers:
            graph.add(blocker, node)
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        cycle: list[Node] = error.args[1]
        return cycle[:-1]
    return []


def deadlocked(census: Census, held_work: Mapping[Node, Reason]) -> dict[Node, Reason]:
    """Return all that is in a cycle or waits for one, each with only such others as blockers.

    `held_work` has the work that will never start unless the host acts, and what it will lack.
    """
    reasons: dict[Node, Reason] = {}
    signallers = _signallers(census)
    unseen = [*census.actors, *held_work]
    for node in unseen:  # grows as blockers turn up
        if node not in reasons:
            reason = held_work.get(node) or census.reason_of(node) or Reason("has finished")
            if node in census.actors and _has_way_out(census, node, reason):
                reason = reason._replace(blockers=())
            elif others := signallers.get(id(reason.on or census.awaited_object(node))):
                reason = _with_signallers(reason, others)
            reasons[node] = reason
            unseen += reason.blockers
    waiters: dict[Node, list[Node]] = {node: [] for node in reasons}
    lacking: dict[Node, int] = {}
    """How many more of its blockers must get on, for each to get on."""
    for node, reason in reasons.items():
        lacking[node] = len(reason.blockers) if reason.needs_all else min(len(reason.blockers), 1)
        for blocker in reason.blockers:
            waiters[blocker].append(node)
    free = [node for node, count in lacking.items() if not count]
    for node in free:  # grows
        for waiter in waiters[node]:
            lacking[waiter] -= 1
            if not lacking[waiter]:
                free.append(waiter)
    return {
        node: reason._replace(blockers=[each for each in reason.blockers if lacking[each] > 0])
        for node, reason in reasons.items()
        if lacking[node] > 0
    }


def _signallers(census: Census) -> dict[int, dict[Node, None]]:
    """Return, by the address of each event, fence and semaphore, whose code has yet to signal it.

    Those in loops are left out: workers signal each other, and are idle between jobs.
    """
    found: dict[int, dict[Node, None]] = {}
    for node in census.actors:
        frames = census.users_frames(node)
        ahead = [each for frame in frames for each in receivers_ahead(frame, _SIGNALS)]
        if ahead and census.loop_of(node) is None:
            wanted = [each for frame in frames for each in receivers_ahead(frame, ["acquire"])]
            wanted.append(census.awaited_object(node))
            for thing in (impl_of(each) if isinstance(each, Face) else each for each in ahead):
                if not any(thing is each for each in wanted):
                    found.setdefault(id(thing), {})[node] = None
    return found


def _with_signallers(reason: Reason, signallers: Iterable[Node]) -> Reason:
    if not (others := [each for each in signallers if each not in reason.blockers]):
        return reason
    text = f"{reason.text}. That is left to {listing([title(each) for each in others])}"
    return reason._replace(text=text, blockers=[*reason.blockers, *others])


def _has_way_out(census: Census, node: Node, reason: Reason) -> bool:
    if list(reason.blockers) == [node] and census.loop_of(node) is not None:
        return True  # a worker that takes a lock for each job, which whoever has a job releases
    return census.has_deadline(node)
