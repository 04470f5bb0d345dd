"""Hazards: programs that the real libraries accept and then mishandle."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

import attrs

from gpasim._messages import Message
from gpasim.errors import GpasimError, InputError, did_you_mean
from gpasim.kernel.source import Site, caller_site
from gpasim.kernel.subjects import Mark, Subject, title_of
from gpasim.kernel.units import TICKS_PER_SECOND, format_seconds
from gpasim.timeline.records import SubmissionRecord
from gpasim.world.world import World

FIXES: Final = {
    "shared-planner": (
        "Let one session at a time go from its first pass_count to its end, for example under a "
        "lock. To count passes beforehand, use context.counters.plan(names)."
    ),
    "deleted-while-active": (
        "End or abort the session before deleting it. `with session.running():` does so even on "
        "an error or a cancellation."
    ),
    "deleted-in-flight": (
        "Wait for the session's results, or for every submission with one of its lists, before "
        "you delete or reset it or close its context. After that, record those lists anew."
    ),
    "early-poll": (
        "Poll a pass only after all its lists are recorded, or use `await session.wait_pass(i)`."
    ),
    "counters-changed-after-end": (
        "Read the results before changing counters, or use a new session for the new counters."
    ),
    "diverged-passes": (
        "Record the same work under each sample id in every pass: freeze animation, streaming "
        "and anything random until the last pass is recorded."
    ),
    "queue-overlap": (
        "Keep other queues idle while counters are sampled: order them with a fence, or wait for "
        "them first. Samples of timing counters alone may overlap."
    ),
    "unstable-clocks": (
        "Take timings with a pinned clock mode, and keep every context on the GPU open until the "
        "last sample has run."
    ),
    "truncated-capture": (
        "Check `.truncated` on each result, as in `assert not result.truncated`. To make the "
        "capture fit, give it more memory, or capture less."
    ),
    "trace-order": (
        "Enqueue all of a trace's commands on one queue, or put the event of each command in the "
        "wait list of the next."
    ),
    "data-race": (
        "Order the two accesses as the message says, or give each its own buffer or slice. Time "
        "alone, such as a sleep, orders nothing."
    ),
    "missing-barrier": (
        "Put a vkCmdPipelineBarrier between the two commands, from the stage and the access of the "
        "first to those of the second. The order of recording or submitting alone orders nothing."
    ),
    "used-in-flight": (
        "Wait for that submission's fence first, or put the object on a list that is emptied once "
        "the fence has signalled. Time alone, such as a sleep or a count of frames, shows nothing."
    ),
    "invalid-signal": (
        "Wait for a fence and reset it before you submit it again. Give each signal of a timeline "
        "semaphore a higher value than the last, and order signals from different queues."
    ),
    "unsynchronized-object": (
        "Hold one mutex for the object around both calls, or give each thread an object of its own."
    ),
    "validation": "Do as the message of Khronos's validation layer says.",
    "context-outlives-device": "Call GpaCloseContext before vkDestroyDevice.",
}


@attrs.frozen
class Step:
    """One thing that a task or a thread did, as part of a hazard."""

    what: str
    time: float
    task: str
    site: Site | None
    _actor: Subject | None = attrs.field(default=None, kw_only=True, repr=False, eq=False)

    @property
    def who(self) -> str:
        """Such as "task 'render'" or "thread 'loader'", by the name that it has now."""
        actor = self._actor or Subject("task", self.task)
        return title_of(actor.kind, actor.name)

    def __str__(self) -> str:
        text = f"at {format_seconds(self.time)}, {self.who} {self.what}"
        if self.site is None:
            return text
        return f"{text}\n      {self.site.quoted()}"


@attrs.frozen
class Hazard:
    """A mistake that loses data or crashes on real hardware, without an error where it is made."""

    name: str
    time: float
    """When it was found, in simulated seconds."""
    message: str
    steps: tuple[Step, ...]
    """Who did what, and on which lines."""
    _fix: str = attrs.field(default="", kw_only=True, repr=False)
    """Where the usual one does not fit."""

    @property
    def fix(self) -> str:
        """How to avoid it."""
        return self._fix or FIXES[self.name]

    def __str__(self) -> str:
        lines = [f"{self.name} at {format_seconds(self.time)}: {self.message}"]
        return "\n".join([*lines, *(f"  - {step}" for step in self.steps), f"  Fix: {self.fix}"])


class HazardError(GpasimError):
    """The run met `hazards` that `allow_hazards` does not name."""

    def __init__(self, hazards: Iterable[Hazard]) -> None:
        # Where both see one mistake, gpasim's own account of it says more.
        self.hazards = tuple(sorted(hazards, key=lambda hazard: hazard.name == "validation"))
        firsts: dict[str, Hazard] = {}
        for hazard in self.hazards:
            firsts.setdefault(hazard.name, hazard)
        lines = [str(hazard) for hazard in firsts.values()]
        rest = ""
        if more := len(self.hazards) - len(firsts):
            rest = Message(
                "more-hazards",
                "{more} in HazardError.hazards.\n",
                more=f"{more:,} more {'is' if more == 1 else 'are'}",
            )
        template = "{report}\n{rest}If this is on purpose, pass allow_hazards={as_list}."
        names = {"as_list": str(list(firsts)), "names": ",".join(firsts)}
        super().__init__(Message("hazard", template, report="\n".join(lines), rest=rest, **names))


class HazardLog:
    """The hazards that one simulation has met."""

    def __init__(self, world: World) -> None:
        self.found: list[Hazard] = []
        self.allowed: tuple[str, ...] = ()
        self.has_failed = False
        """Whether the run has ended with an error of its own."""
        self._kernel = world.kernel
        self._yielding: list[int] = []
        """The places in `found` of those that yield, and have not been judged."""
        world.bare_loop.watch(self, HazardError)

    def report(
        self,
        name: str,
        subject: Subject,
        message: str,
        *steps: Step,
        data: object = None,
        fix: str = "",
        yields: bool = False,
    ) -> None:
        """Record a hazard. The program goes on, as it does on the real library.

        One that `yields` counts only if the run has no error of its own, whose effect it may be.
        """
        if yields:
            if self.has_failed:
                return
            self._yielding.append(len(self.found))
        ordered = tuple(sorted(steps, key=lambda step: step.time))
        time = self._kernel.ticks / TICKS_PER_SECOND
        self.found.append(Hazard(name, time, message, ordered, fix=fix))
        site = ordered[-1].site if ordered else None
        self._kernel.note(subject, Mark("hazard", f"{name}: {message}", site, data))

    def before_verdict(self, error: BaseException | None) -> None:
        """Take the run's own `error`, if it has one, and turn what yields into notes on that."""
        yielding, self._yielding = self._yielding, []
        if error is not None:
            self.has_failed = True
            withdrawn = [self.found.pop(place) for place in reversed(yielding)]
            for name, first in {hazard.name: hazard for hazard in withdrawn}.items():
                error.add_note(f"Also, {name} at {format_seconds(first.time)}: {first.message}")


def step_by(actor: Subject, what: str, ticks: int, site: Site | None) -> Step:
    """Return a step that `actor` took."""
    return Step(what, ticks / TICKS_PER_SECOND, actor.name, site, actor=actor)


def actor_of(step: Step) -> Subject | None:
    """Return who took `step`, if that is part of the run."""
    return step._actor


def step_here(world: World, what: str) -> Step:
    """Return the step that the running task is taking now."""
    kernel = world.kernel
    return step_by(kernel.tasks.current(), what, kernel.ticks, caller_site(2))


def step_of(submission: SubmissionRecord, what: str) -> Step:
    """Return a call of `submit` as a step."""
    return step_by(submission.origin, what, submission.submitted, submission.site)


def allowed_hazards(allow: Iterable[str] | bool) -> tuple[str, ...]:
    """Return the names that an `allow_hazards` argument stands for."""
    if isinstance(allow, bool):
        return tuple(FIXES) if allow else ()
    if not isinstance(allow, Iterable):
        raise InputError(f"allow_hazards must be a list of names, or True, not {allow!r}.")
    names = (allow,) if isinstance(allow, str) else tuple(allow)
    for name in names:
        if not isinstance(name, str) or name not in FIXES:
            hint = did_you_mean(str(name), FIXES) or f" The hazards are {', '.join(FIXES)}."
            raise InputError(f"There is no hazard named {name!r}.{hint}")
    return names
