"""The whole of a busy machine, as one fault."""

from __future__ import annotations

from typing import Final

import attrs

from gpasim.faults.base import Fault, FaultCounts, check_span
from gpasim.faults.default_lateness import DefaultLateness
from gpasim.faults.late_events import LateEvents
from gpasim.kernel.decisions import Span
from gpasim.kernel.subjects import Actor, Mark, Subject
from gpasim.kernel.units import ms, to_ticks
from gpasim.world.world import World

LONGER_WORK: Final = Span("fault:longer work", in_ticks=False)
SHORTER_WORK: Final = Span("fault:shorter work", in_ticks=False)

_MOST_PER_MILLE: Final = 100


@attrs.frozen(repr=False)
class Timing(Fault):
    """What `timing` returns."""

    up_to: float = attrs.field(validator=check_span)

    def __repr__(self) -> str:
        return f"timing(up_to={self.up_to!r})"

    def _install(self, world: World) -> None:
        kernel, decisions, most = world.kernel, world.decisions, to_ticks(self.up_to, "up_to")
        counts = world.component(FaultCounts)

        def work(queue: Actor, commands: Subject) -> int:
            change = decisions.span(LONGER_WORK, queue, _MOST_PER_MILLE, kernel.ticks)
            change -= decisions.span(SHORTER_WORK, queue, _MOST_PER_MILLE, kernel.ticks)
            if change:
                text = f"takes {abs(change) / 10:g}% {'more' if change > 0 else 'less'} time"
                kernel.note(commands, Mark("fault", text))
                counts.struck(self)
            return change

        late = LateEvents(world, most, most, lambda _: counts.struck(self))
        counts.had_opportunity(self)  # where nothing can be late, there is nothing to miss
        world.component(DefaultLateness).switch_off()
        kernel.decide_about_faults()
        kernel.lateness.append(late.wake_up)
        world.hooks.submission_delays.append(late.submission)
        world.hooks.result_delays.append(late.results)
        world.hooks.work_changes.append(work)


def timing(up_to: float = 50 * ms) -> Fault:
    """Vary all that a busy machine varies, in place of a search's default lateness.

    Any wake-up of a task or a thread, any submission's way to its queue and the sight of any result
    can be late, by up to `up_to` seconds each, and work takes up to 10% more or less than stated.
    Nothing is ever early, `call_soon` keeps its order, and no task runs between another's awaits.
    A deadline that is missed under it fails the run.
    """
    to_ticks(up_to, "timing(up_to=)")
    return Timing(up_to)
