"""The report of a run that cannot end: who waits for what, where, and in which cycle."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Final

import attrs

from gpasim._messages import Message
from gpasim.compat.handles import Handle
from gpasim.errors import GpasimError
from gpasim.kernel.hangs.activity import Activity
from gpasim.kernel.hangs.census import READY, Census, kind_of, title
from gpasim.kernel.hangs.cycles import find_cycle
from gpasim.kernel.hangs.reasons import Blocker, Node, Reason
from gpasim.kernel.hangs.stalls import stalls
from gpasim.kernel.source import Site
from gpasim.kernel.units import TICKS_PER_SECOND, format_ticks

_MOST_SHOWN: Final = 30
_MOST_LONGEST: Final = 3
_SPINS: Final = "spins: it yields, but never waits for time"
_POLLS: Final = "polls: it goes round a loop, and gives the GPU no work"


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
        lines = ["", *filter(None, [longest])]
        lines += [f"  {waiter}" for waiter in waiters[:_MOST_SHOWN]]
        if len(waiters) > _MOST_SHOWN:
            lines.append(f"  ... and {len(waiters) - _MOST_SHOWN:,} more (see Hang.waiters)")
        if cycle:
            lines.append(f"These wait for each other in a cycle: {' -> '.join([*cycle, cycle[0]])}")
        advice = ""
        if limit:
            template = "\nIf nothing is wrong, raise the limit: limits=Limits({limit}=...)."
            advice = Message("raise-limit", template, limit=limit)
        fields = {"headline": headline, "waiters": "\n".join(lines), "advice": advice}
        template = "At {time}, {headline}.{waiters}{advice}"
        super().__init__(Message("hang", template, time=format_ticks(ticks), **fields))
        self.time = ticks / TICKS_PER_SECOND
        self.waiters = tuple(waiters)
        self.cycle = tuple(cycle)
        self.limit = limit


def hang_of(
    headline: str,
    ticks: int,
    limit: str | None,
    census: Census,
    activity: Activity,
    others: Sequence[Blocker],
    callbacks: Sequence[Waiter],
) -> Hang:
    """Return the report on the tasks, `others` and all that they wait for."""
    # Where a run would have gone on, most of it is healthy, and what stands still is the news.
    longest = _longest(census, activity, ticks) if limit not in (None, "spins") else {}
    reasons: dict[Node, Reason] = {}
    unseen = [*census.nodes, *others]
    for node in unseen:  # grows as blockers turn up
        if node not in reasons and (reason := census.reason_of(node)) is not None:
            spins = limit == "spins" and reason.text == READY
            reasons[node] = reason._replace(text=_SPINS) if spins else reason
            unseen.extend(reason.blockers)
    reasons.update({node: reason for node, (reason, _) in longest.items()})
    cycle = find_cycle(reasons)
    order = list(dict.fromkeys([*longest, *reasons]))
    if len(order) > _MOST_SHOWN:
        # In a crowd, the culprits must be among those that are shown.
        culprits = {*cycle, *longest}
        order.sort(key=lambda node: node not in culprits and reasons[node].text != _SPINS)
    waiters = [_waiter(node, reasons[node]) for node in order]
    names = [title(node) for node in cycle]
    are_threads = {kind_of(node) for node in census.nodes} == {"thread"}
    if limit == "polls" and are_threads and headline.startswith("tasks"):
        headline = f"threads{headline.removeprefix('tasks')}"
    return Hang(headline, ticks, [*waiters, *callbacks], names, limit, longest=_lead(longest))


def hang_of_cycle(ticks: int, reasons: Mapping[Node, Reason]) -> Hang:
    """Return the report on what a scenario has left waiting in a cycle, or for one."""
    cycle = find_cycle(reasons)
    waiters = [_waiter(node, reasons[node]) for node in dict.fromkeys([*cycle, *reasons])]
    headline = "the scenario returned, and left a deadlock behind"
    return Hang(headline, ticks, waiters, [title(node) for node in cycle])


def longest_waits(census: Census, activity: Activity, ticks: int) -> str:
    """Return those that have waited or polled longest, and for what, or "" if none has."""
    longest = _longest(census, activity, ticks)
    lines = [f"  {_waiter(node, reason)}" for node, (reason, _) in longest.items()]
    return "\n".join([_lead(longest), *lines])


def ready_callbacks(ready: Iterable[Handle]) -> list[Waiter]:
    """Return the first few callbacks in `ready` that are no step of a task."""
    return [
        Waiter(f"callback {name}", READY, None)
        for function in map(users_callback, islice(ready, 5))
        if (name := getattr(function, "__qualname__", None))
        and not isinstance(getattr(function, "__self__", None), asyncio.Future)
    ]


def users_callback(handle: Handle) -> object:
    """Look through a callback of the loop's own to the one that it calls, if it calls one."""
    is_ours = str(getattr(handle.callback, "__module__", "")).startswith("gpasim.kernel.")
    return next(filter(callable, handle.args), None) if is_ours else handle.callback


def _waiter(node: Node, reason: Reason) -> Waiter:
    return Waiter(title(node), reason.text, reason.site)


def _longest(census: Census, activity: Activity, ticks: int) -> dict[Node, tuple[Reason, int]]:
    """Return the few that are likeliest to be stuck, with why, and for how long at least."""
    # Less than this is part of a frame, and no sign of anything.
    found = stalls(census, activity, ticks - max(min(ticks // 8, TICKS_PER_SECOND), 1))
    found = [stall for stall in found if kind_of(stall.node) != "program"]
    found = [stall for stall in found if stall.suspicion is found[0].suspicion]
    most = max((ticks - stall.since for stall in found), default=0)
    longest: dict[Node, tuple[Reason, int]] = {}
    has_poll = False
    for node, since, _, is_needed, poll in found:
        # A loop that draws without the GPU can look like a poll, so a second one is left out.
        is_news = (is_needed or ticks - since > most / 2) and not (poll and has_poll)
        if is_news and len(longest) < _MOST_LONGEST and (reason := census.reason_of(node)):
            has_poll = has_poll or poll is not None
            longest[node] = reason._replace(text=_POLLS) if poll else reason, ticks - since
    return longest


def _lead(longest: Mapping[Node, tuple[Reason, int]]) -> str:
    told = [f"{title(node)} ({format_ticks(span)} or more)" for node, (_, span) in longest.items()]
    return f"Waiting longest: {', '.join(told)}." if told else ""
