"""A failure as what had to be late and past what, and how that fits a program that has changed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Final

import attrs
from attrs.validators import ge, instance_of, optional

from gpasim.explore.aim import aimed, observe
from gpasim.explore.trial import Trial
from gpasim.explore.trials import Trials
from gpasim.kernel.decisions import Decision, Order, Span
from gpasim.kernel.subjects import Mark
from gpasim.runner.schedules import PLAIN, Place, Scripted, with_options

_MOST_ROUNDS: Final = 6
_MOST_SHIFTS: Final = 8
_MOST_FITS: Final = 40
_RUNS_AROUND: Final = 30
_WHOLE: Final = (instance_of(int), ge(0))


@attrs.frozen(kw_only=True)
class Departure:
    """One decision that was not plain, told so that it can be found in another run."""

    kind: str = attrs.field(validator=instance_of(str))
    actor: str = attrs.field(validator=instance_of(str))
    identity: int = attrs.field(validator=_WHOLE)
    decided_ns: int = attrs.field(validator=_WHOLE)
    due_ns: int = attrs.field(validator=_WHOLE)
    nth: int = attrs.field(validator=_WHOLE)
    """How many such decisions the actor had before it, at the same times."""
    amount: int = attrs.field(validator=_WHOLE)
    past: str | None = attrs.field(default=None, validator=optional(instance_of(str)))
    """The last event that a late one let go ahead of it."""


def departures_of(trial: Trial) -> list[Departure]:
    """Return the departures of a run, in order."""
    events = list(_events(trial))
    counts: Counter[object] = Counter()
    found = []
    for decision in trial.log:
        kind, due = decision.kind, decision.due
        if decision.picked:
            at = decision.picked if isinstance(kind, Order) else 0
            late = decision.picked if isinstance(kind, Span) and kind.in_ticks else 0
            passed = (text for ticks, text in reversed(events) if due < ticks < due + late)
            departure = Departure(
                kind=kind.name,
                actor=decision.names[at],
                identity=decision.identities[at],
                decided_ns=decision.ticks,
                due_ns=due,
                nth=counts[kind, decision.identities[at], decision.ticks, due],
                amount=decision.picked,
                past=next(passed, None),
            )
            found.append(departure)
        counts.update((kind, each, decision.ticks, due) for each in decision.identities)
    return found


def fitted_runs(trials: Trials, departures: Sequence[Departure]) -> Iterator[tuple[Trial, bool]]:
    """Yield runs that are like the one with `departures`, each with whether it has them all.

    They are placed at their own times first, then as if all had moved by some time. Last comes a
    brief search around the nearest fit.
    """
    plain = nearest = trials.run(PLAIN)
    yield plain, not departures
    if not departures:
        return
    shifts = [0, *_shifts(departures[0], plain)[:_MOST_SHIFTS]]
    moved = ([_shifted(each, shift) for each in departures] for shift in shifts)
    fits = (trial for each in moved for trial in _approaching(trials, each, plain))
    for trial in islice(fits, _MOST_FITS):
        has_all = trial.departures >= len(departures)
        nearest = trial if has_all and nearest is plain else nearest
        yield trial, has_all
    known = observe(nearest.log, nearest.simulation.timeline.rows())
    for index in range(_RUNS_AROUND):
        yield trials.run(aimed(known, 0, index)), False


def _approaching(trials: Trials, departures: Sequence[Departure], trial: Trial) -> Iterator[Trial]:
    """A departure moves what follows it, so each run shows where the next one belongs."""
    script: dict[Place, int] = {}
    for stretch in (False, True):
        for _ in range(min(len(departures), _MOST_ROUNDS)):
            if (placed := dict(_placed(departures, trial, stretch))) == script:
                break
            trial = trials.run(Scripted(script := placed))
            yield trial


def _shifts(first: Departure, plain: Trial) -> list[int]:
    """Return the ticks by which the program may have moved, the likeliest first.

    What has been put before it ends at an instant at which something happens.
    """
    instants = {each.ticks for each in plain.log} | {ticks for ticks, _ in _events(plain)}
    shifts = dict.fromkeys(
        each.ticks - first.decided_ns
        for each in plain.log
        if each.kind.name == first.kind
        and (first.identity in each.identities or first.actor in each.names)
    )
    return sorted(shifts, key=lambda shift: (shift not in instants, abs(shift)))


def _shifted(departure: Departure, shift: int) -> Departure:
    due = max(departure.due_ns + shift, 0)
    return attrs.evolve(departure, decided_ns=max(departure.decided_ns + shift, 0), due_ns=due)


def _placed(
    departures: Sequence[Departure], trial: Trial, stretch: bool
) -> Iterator[tuple[Place, int]]:
    """Yield the nearest decision of `trial` to each departure, with the value to give it.

    With `stretch`, a delay goes on until just past its event as that now falls, or a bit longer.
    """
    options = list(with_options(trial.log))
    times = {text: ticks for ticks, text in _events(trial)} if stretch else {}
    for departure in departures:
        candidates = [
            (_distance(departure, decision, at), decision, choices[at])
            for decision, choices in options
            if decision.kind.name == departure.kind
            for at in range(len(choices))
        ]
        least = min((distance for distance, _, _ in candidates), default=None)
        if nearest := [each for each in candidates if each[0] == least]:
            _, decision, (place, value) = nearest[min(departure.nth, len(nearest) - 1)]
            if not isinstance(decision.kind, Order):
                value = departure.amount
            if stretch and isinstance(decision.kind, Span):
                value = max(
                    value + value // 8, times.get(departure.past or "", 0) - decision.due + 1
                )
            yield place, value


def _distance(departure: Departure, decision: Decision, at: int) -> tuple[bool, bool, int]:
    apart = abs(decision.ticks - departure.decided_ns)
    if isinstance(decision.kind, Span):
        apart += abs(decision.due - departure.due_ns)
    return (
        decision.identities[at] != departure.identity,
        decision.names[at] != departure.actor,
        apart,
    )


def _events(trial: Trial) -> Iterator[tuple[int, str]]:
    counts: Counter[str] = Counter()
    for ticks, subject, what in trial.simulation.timeline.rows():
        if not isinstance(what, Mark):
            counts[text := f"{subject} is {what.name}"] += 1
            yield ticks, text if counts[text] == 1 else f"{text} (time {counts[text]})"
