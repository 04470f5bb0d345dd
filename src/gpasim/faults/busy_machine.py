"""The whole of a busy machine, as one fault."""

from __future__ import annotations

from typing import Final, NamedTuple

import attrs

from gpasim.faults.base import Fault, check_span
from gpasim.kernel.decisions import Span
from gpasim.kernel.subjects import Actor, Mark, Subject, actor_for
from gpasim.kernel.units import format_ticks, ms, to_ticks
from gpasim.world.world import World

WAKE_UP: Final = Span("fault:late wake-up")
SUBMISSION: Final = Span("fault:late submission")
RESULTS: Final = Span("fault:late results")
LONGER_WORK: Final = Span("fault:longer work", in_ticks=False)
SHORTER_WORK: Final = Span("fault:shorter work", in_ticks=False)

_MOST_PER_MILLE: Final = 100


class Lateness(NamedTuple):
    """The data of the mark of a late event: when it was due and when it comes, in ticks."""

    due: int
    comes: int


@attrs.frozen(repr=False)
class Timing(Fault):
    """What `timing` returns."""

    up_to: float = attrs.field(validator=check_span)

    def __repr__(self) -> str:
        return f"timing(up_to={self.up_to!r})"

    def _install(self, world: World) -> None:
        kernel, decisions, most = world.kernel, world.decisions, to_ticks(self.up_to, "up_to")

        def mark(subject: Subject, text: str, data: Lateness | None = None) -> None:
            kernel.note(subject, Mark("fault", text, data=data))

        def wake_up(task: Actor, due: int) -> int:
            if late := decisions.span(WAKE_UP, task, most, due):
                who = task if task.kind in ("task", "thread") else task.name
                text = f"{who} wakes {format_ticks(late)} late"
                mark(world.timeline.run_subject, text, Lateness(due, due + late))
            return late

        def submission(queue: Actor, name: str) -> int:
            if late := decisions.span(SUBMISSION, queue, most, kernel.ticks):
                mark(queue, f"submission {name!r} reaches it {format_ticks(late)} late")
            return late

        def results(commands: Subject) -> int:
            now = kernel.ticks
            if late := decisions.span(RESULTS, actor_for(commands), most, now):
                text = f"its results are seen {format_ticks(late)} late"
                mark(commands, text, Lateness(now, now + late))
            return late

        def work(queue: Actor, commands: Subject) -> int:
            change = decisions.span(LONGER_WORK, queue, _MOST_PER_MILLE, kernel.ticks)
            change -= decisions.span(SHORTER_WORK, queue, _MOST_PER_MILLE, kernel.ticks)
            if change:
                mark(
                    commands, f"takes {abs(change) / 10:g}% {'more' if change > 0 else 'less'} time"
                )
            return change

        kernel.decide_about_faults()
        kernel.lateness.append(wake_up)
        world.hooks.submission_delays.append(submission)
        world.hooks.result_delays.append(results)
        world.hooks.work_changes.append(work)


def timing(up_to: float = 50 * ms) -> Fault:
    """Vary all that a busy machine varies. `stress` aims the delays where they change an order.

    Any wake-up of a task or a thread, any submission's way to its queue and the sight of any result
    can be late, by up to `up_to` seconds each, and work takes up to 10% more or less than stated.
    Nothing is ever early, `call_soon` keeps its order, and no task runs between another's awaits.
    """
    to_ticks(up_to, "timing(up_to=)")
    return Timing(up_to)
