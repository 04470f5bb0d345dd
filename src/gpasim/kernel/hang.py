"""The report of a run that cannot end: who waits for what, where, and in which cycle."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any, Final

import attrs

from gpasim.errors import GpasimError
from gpasim.kernel.source import Site
from gpasim.kernel.units import TICKS_PER_SECOND, format_ticks
from gpasim.kernel.waits import Blocker, Census, Node, Reason, explain, title

_MOST_SHOWN: Final = 30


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
    ) -> None:
        lines = [f"At {format_ticks(ticks)}, {headline}."]
        lines += [f"  {waiter}" for waiter in waiters[:_MOST_SHOWN]]
        if len(waiters) > _MOST_SHOWN:
            lines.append(f"  ... and {len(waiters) - _MOST_SHOWN:,} more (see Hang.waiters)")
        if cycle:
            lines.append(f"These wait for each other in a cycle: {' -> '.join([*cycle, cycle[0]])}")
        if limit:
            lines.append(f"If the scenario is right, raise the limit: limits=Limits({limit}=...).")
        super().__init__("\n".join(lines))
        self.time = ticks / TICKS_PER_SECOND
        self.waiters = tuple(waiters)
        self.cycle = tuple(cycle)
        self.limit = limit


def survey(
    tasks: Sequence[asyncio.Task[Any]], others: Sequence[Blocker], limit: str | None
) -> tuple[list[Waiter], list[str]]:
    """Return what `tasks`, `others` and all that they wait for are doing, and one cycle."""
    alive = Census(tasks, others)
    reasons: dict[Node, Reason] = {}
    unseen: list[Node] = [*tasks, *others]
    for node in unseen:  # grows as blockers turn up
        if node not in reasons:
            reason = explain(node, alive) if isinstance(node, asyncio.Task) else node._waiting_for()
            if reason is not None:
                if limit == "spins" and reason.text == "is ready to run":
                    reason = reason._replace(text="spins: it yields, but never waits for time")
                reasons[node] = reason
                unseen.extend(reason.blockers)
    cycle = _find_cycle(reasons)
    order = list(reasons)
    if len(order) > _MOST_SHOWN:
        # In a crowd, the culprits must be among those that are shown.
        culprits = set(cycle)
        order.sort(key=lambda n: n not in culprits and not reasons[n].text.startswith("spins"))
    waiters = [Waiter(title(node), reasons[node].text, reasons[node].site) for node in order]
    return waiters, [title(node) for node in cycle]


def _find_cycle(reasons: Mapping[Node, Reason]) -> list[Node]:
    cleared: set[Node] = set()
    for start in reasons:
        path = {start: iter(reasons[start].blockers)}
        while path:
            node = next(reversed(path))
            blocker = next(path[node], None)
            if blocker is None:
                cleared.add(node)
                path.popitem()
            elif blocker in path:
                nodes = list(path)
                return nodes[nodes.index(blocker) :]
            elif blocker in reasons and blocker not in cleared:
                path[blocker] = iter(reasons[blocker].blockers)
    return []
