"""The report of a run that cannot end: who waits for what, where, and in which cycle."""

from __future__ import annotations

import asyncio
import graphlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Final

import attrs

from gpasim.compat.asyncio_ import Task
from gpasim.compat.handles import Handle
from gpasim.errors import GpasimError
from gpasim.kernel.hangs.census import READY, Census, kind_of, title
from gpasim.kernel.hangs.reasons import Blocker, Node, Reason
from gpasim.kernel.source import Site
from gpasim.kernel.units import TICKS_PER_SECOND, format_ticks

_MOST_SHOWN: Final = 30
_MOST_LONGEST: Final = 3
_SPINS: Final = "spins: it yields, but never waits for time"


@attrs.frozen
class Waiter:
    """A task, queue, submission or sample that had not finished."""

    name: str
    reason: str
    site: Site | None

    def __str__(self) -> str:
        if self.site is None:
            return f"{self.name} {self.reason}"
        return f"{self.name} {self.reason}\n    at {self.site.quoted()}"


class Hang(GpasimError):
    """Nothing can ever run again, or the run went past one of its `Limits`.

    `waiters` has everything that was unfinished, `cycle` the names of those that wait for each
    other, `time` the simulated seconds, and `limit` the field of `Limits` that was passed, if any.
    """

    def __init__(
        self,
        headline: str,
        ticks: int,
        waiters: Sequence[Waiter],
        cycle: Sequence[str] = (),
        limit: str | None = None,
        *,
        longest: str = "",
    ) -> None:
        lines = [f"At {format_ticks(ticks)}, {headline}.", *filter(None, [longest])]
        lines += [f"  {waiter}" for waiter in waiters[:_MOST_SHOWN]]
        if len(waiters) > _MOST_SHOWN:
            lines.append(f"  ... and {len(waiters) - _MOST_SHOWN:,} more (see Hang.waiters)")
        if cycle:
            lines.append(f"These wait for each other in a cycle: {' -> '.join([*cycle, cycle[0]])}")
        if limit:
            lines.append(f"If nothing is wrong, raise the limit: limits=Limits({limit}=...).")
        super().__init__("\n".join(lines))
        self.time = ticks / TICKS_PER_SECOND
        self.waiters = tuple(waiters)
        self.cycle = tuple(cycle)
        self.limit = limit


def hang_of(
    headline: str,
    ticks: int,
    limit: str | None,
    census: Census,
    others: Sequence[Blocker],
    callbacks: Sequence[Waiter],
) -> Hang:
    """Return the report on the tasks, `others` and all that they wait for."""
    reasons: dict[Node, Reason] = {}
    unseen = [*census.nodes, *others]
    for node in unseen:  # grows as blockers turn up
        if node not in reasons:
            reason = node.waiting_for() if isinstance(node, Blocker) else census.explain(node)
            if reason is not None:
                spins = limit == "spins" and reason.text == READY
                reasons[node] = reason._replace(text=_SPINS) if spins else reason
                unseen.extend(reason.blockers)
    cycle = _find_cycle(reasons)
    # Where a run would have gone on, most of it is healthy, and what stands still is the news.
    longest = _longest(census, ticks) if limit not in (None, "spins") else {}
    order = list(dict.fromkeys([*longest, *reasons]))
    if len(order) > _MOST_SHOWN:
        # In a crowd, the culprits must be among those that are shown.
        culprits = {*cycle, *longest}
        order.sort(key=lambda node: node not in culprits and reasons[node].text != _SPINS)
    waiters = [_waiter(node, reasons[node]) for node in order]
    names = [title(node) for node in cycle]
    if limit == "polls" and {kind_of(node) for node in census.nodes} == {"thread"}:
        headline = f"threads{headline.removeprefix('tasks')}"
    return Hang(headline, ticks, [*waiters, *callbacks], names, limit, longest=_lead(longest))


def longest_waits(census: Census, ticks: int) -> str:
    """Return the tasks that have waited longest, and for what, or "" if none has waited."""
    longest = _longest(census, ticks)
    lines = [f"  {_waiter(task, census.explain(task))}" for task in longest]
    return "\n".join([_lead(longest), *lines])


def ready_callbacks(ready: Iterable[Handle]) -> list[Waiter]:
    """Return the first few callbacks in `ready` that are no step of a task."""
    return [
        Waiter(f"callback {name}", READY, None)
        for function in map(_users_callback, islice(ready, 5))
        if (name := getattr(function, "__qualname__", None))
        and not isinstance(getattr(function, "__self__", None), asyncio.Future)
    ]


def _users_callback(handle: Handle) -> object:
    """Look through a callback of the loop's own to the one that it calls, if it calls one."""
    is_ours = str(getattr(handle.callback, "__module__", "")).startswith("gpasim.kernel.")
    return next(filter(callable, handle.args), None) if is_ours else handle.callback


def _waiter(node: Node, reason: Reason) -> Waiter:
    return Waiter(title(node), reason.text, reason.site)


def _longest(census: Census, ticks: int) -> dict[Task, int]:
    """Return the few tasks that have waited longest, with how long at least."""
    waited = {
        task: ticks - since
        for task in census.nodes
        if not isinstance(task, Blocker) and (since := census.since(task)) is not None
    }
    most = max(waited.values(), default=0)
    long_waits = [task for task, span in waited.items() if span > most / 2]

    def rank(task: Task) -> tuple[bool, int]:
        # A task that waits for another one is seldom the cause.
        return bool(census.joined_tasks(task)), -waited[task]

    return {task: waited[task] for task in sorted(long_waits, key=rank)[:_MOST_LONGEST]}


def _lead(longest: Mapping[Task, int]) -> str:
    told = [f"{title(task)} ({format_ticks(span)} or more)" for task, span in longest.items()]
    return f"Waiting longest: {', '.join(told)}." if told else ""


def _find_cycle(reasons: Mapping[Node, Reason]) -> list[Node]:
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
