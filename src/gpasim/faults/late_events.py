"""The three things that a busy machine makes late: wake-ups, submissions and results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, NamedTuple

import attrs

from gpasim.kernel.decisions import Span
from gpasim.kernel.subjects import HOST_KINDS, Actor, Mark, Subject, actor_for
from gpasim.kernel.units import format_ticks
from gpasim.world.world import World

WAKE_UP: Final = Span("fault:late wake-up")
SUBMISSION: Final = Span("fault:late submission")
RESULTS: Final = Span("fault:late results")


class Lateness(NamedTuple):
    """When a late event was due and when it comes, in ticks. It is the data of its mark."""

    due: int
    comes: int


class LateEvents:
    """Decides how many ticks late each event is, marks those that are, and tells `listener`."""

    def __init__(
        self, world: World, on_host: int, on_gpu: int, listener: Callable[[Lateness], object]
    ) -> None:
        self._kernel = world.kernel
        self._run = world.timeline.run_subject
        self._on_host, self._on_gpu = on_host, on_gpu
        self._listener = listener

    def wake_up(self, actor: Actor, due: int) -> int:
        if late := self._decide(WAKE_UP, actor, self._on_host, due):
            text = f"wakes {format_ticks(late)} late"
            mark = Mark("fault", text, data=Lateness(due, due + late))
            if actor.kind in HOST_KINDS:  # whose name can yet change
                self._kernel.note(actor, mark)
            else:
                self._kernel.note(self._run, attrs.evolve(mark, text=f"{actor.name} {text}"))
        return late

    def submission(self, queue: Actor, name: str) -> int:
        if late := self._decide(SUBMISSION, queue, self._on_gpu, self._kernel.ticks):
            text = f"submission {name!r} reaches it {format_ticks(late)} late"
            self._kernel.note(queue, Mark("fault", text))
        return late

    def results(self, commands: Subject) -> int:
        now = self._kernel.ticks
        if late := self._decide(RESULTS, actor_for(commands), self._on_gpu, now):
            text = f"its results are seen {format_ticks(late)} late"
            self._kernel.note(commands, Mark("fault", text, data=Lateness(now, now + late)))
        return late

    def _decide(self, kind: Span, actor: Actor, most: int, due: int) -> int:
        if late := self._kernel.decisions.span(kind, actor, most, due):
            self._listener(Lateness(due, due + late))
        return late
