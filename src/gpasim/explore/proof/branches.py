"""Finds the places at which a run could have gone on otherwise.

A run's *course* is who took each step, how far the GPU had got wherever a step looked, what came
of each comparison of times, and each choice. Runs with one course do the same. A hash of the
course so far names each place, so a branch is known again from whichever run offers it.
"""

from __future__ import annotations

import enum
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple

from gpasim.explore.proof.trace import EVERY_LANE, Choice, Comparison, Event, Point, Trace

_MOST_STRIKES: Final = 16
_STEP, _TIE, _LOOK, _AT_LEAST, _CHOICE, _COMPARISON = range(6)


class Precedence(NamedTuple):
    """One event is to come before another. A tie between them is used only if nothing else does."""

    before: int
    after: int
    least: int
    """The ticks between them that may be enough."""
    safe: int


class Prospect(enum.Enum):
    """Whether a run that is planned for a branch will take it."""

    CERTAIN = enum.auto()
    UNSEEN = enum.auto()
    """It rests on a move that the GPU never made, and which may turn out to be ordered."""
    DOUBTFUL = enum.auto()
    """The run may well turn off before the place, which is as good."""


class Branch(NamedTuple):
    """The course of a run up to some place, and another way to go on from there."""

    key: int
    kept: int
    """How many of the course's `orders` lead to the place."""
    choices: int
    steps: int
    orders: Sequence[Precedence] = ()
    actor: int | None = None
    """Who is to take the next step."""
    choice: tuple[Choice, int] | None = None
    is_free: bool = False
    """Whether it departs by a tie or a choice, and not by lateness."""
    prospect: Prospect = Prospect.CERTAIN


class Course:
    """That of one run, with all its branches."""

    def __init__(self, trace: Trace) -> None:
        self.key = 0
        self.taken: list[int] = []
        """The key of each branch that the run took."""
        self.branches: list[Branch] = []
        self.orders: list[Precedence] = []
        self.choices: list[tuple[Point, int]] = []
        self.steps: list[int] = []
        self._trace, self._events = trace, trace.events
        self._lanes: defaultdict[int, list[int]] = defaultdict(list)
        self._places: dict[int, int] = {}
        """For each move, how many of its lane's are made with it."""
        self._progress: dict[int, int] = {}
        """For each lane that has moves left, how many it is known to have made."""
        self._known: set[int] = set()
        self._possible_from: list[int] = []
        """For each event, how many ordered ones it needs before it."""
        self._strikes = 0
        self._has_switched = False
        self._follow(self._survey(), _where_the_gpu_matters(trace.events))

    def _survey(self) -> dict[int, list[int]]:
        """Return the ordered events by when they become possible."""
        becoming: defaultdict[int, list[int]] = defaultdict(list)
        needs: list[int] = []
        count = 0
        for at, event in enumerate(self._events):
            self._possible_from.append(need := max([needs[c] for c, _ in event.causes], default=0))
            if event.is_ordered:
                becoming[need].append(at)
                need = count = count + (not event.is_called_off)
            needs.append(need)
            if event.lane is not None:
                self._lanes[event.lane].append(at)
                self._places[at] = len(self._lanes[event.lane])
        self._progress = dict.fromkeys(sorted(self._lanes), 0)
        return becoming

    def _follow(self, becoming: dict[int, list[int]], gpu_matters_at: set[int]) -> None:
        choices, count = deque(self._trace.choices), 0
        possible = becoming.get(0, [])
        for at in range(len(self._events) + 1):
            while choices and choices[0].at <= at:
                if isinstance(choice := choices.popleft(), Comparison):
                    self._compare(choice)
                else:
                    self._choose(choice, choice.time in gpu_matters_at)
            event = self._events[at] if at < len(self._events) else None
            if event is not None and event.is_ordered:
                possible = [each for each in possible if each != at]
                if not event.is_called_off:
                    self._step(at, possible)
                    self._look(at, count)
                    count += 1
                    possible += becoming.get(count, ())

    def _offer(self, key: int, orders: Sequence[Precedence] = (), **more: object) -> None:
        lengths = len(self.orders), len(self.choices), len(self.steps)
        self.branches.append(Branch(key, *lengths, orders, **more))  # type: ignore[arg-type]

    def _take(self, *what: int) -> None:
        self.key = hash((self.key, *what))
        self.taken.append(self.key)

    # Who goes next

    def _step(self, at: int, others: Sequence[int]) -> None:
        event = self._events[at]
        for other in others if not self._has_switched else ():
            if (rival := self._events[other]).is_last_resort:
                continue
            passed = [at, *(each for each in others if each != other)]
            is_free = rival.time == event.time and _can_swap(rival, event)
            key = hash((self.key, _STEP, rival.label))
            self._offer(key, self._before(other, passed), actor=rival.actor, is_free=is_free)
            if self._trace.has_threads and rival.on_thread != event.on_thread:
                # A thread that wakes just then can take the turn in the middle of a task's step.
                tie = [Precedence(at, other, 0, 0), Precedence(other, at, 0, 0)]
                if rival.time != event.time:
                    key = hash((self.key, _TIE, event.label + rival.label))
                    self._offer(
                        key, [*tie, *self._before(at, passed[1:])], prospect=Prospect.DOUBTFUL
                    )
        self._has_switched = False
        self.orders += self._before(at, others)
        self._take(_STEP, event.label)
        if event.actor is not None:
            self.steps.append(event.actor)

    def _before(self, first: int, others: Iterable[int]) -> list[Precedence]:
        one, orders = self._events[first], []
        for at in others:
            other = self._events[at]
            was_first = first < at or other.is_called_off
            was_first &= not one.is_called_off
            can_swap, is_tied = _can_swap(one, other), one.time == other.time
            if one.is_deadline and not (was_first and is_tied):
                gap = not other.is_deadline  # it loses every tie, but those with other deadlines
                orders.append(Precedence(first, at, gap, gap))
            elif was_first:
                orders.append(Precedence(first, at, not (is_tied or can_swap), not is_tied))
            else:
                orders.append(Precedence(first, at, is_tied and not can_swap, 1))
        return orders

    # How far the GPU is

    def _look(self, at: int, count: int) -> None:
        self._learn_from(at)
        event = self._events[at]
        for lane, least in list(self._progress.items()) if event.looks_at else ():
            if event.looks_at.isdisjoint([lane, EVERY_LANE]):
                continue
            moves, most, made = self._lanes[lane], least, least
            while most < len(moves) and self._can_come_before(moves[most], count):
                made += moves[most] < at and not self._events[moves[most]].is_called_off
                most += 1
            if most == least:
                continue
            # What follows the last move that is known may well come at the same instant.
            for other in range(least, most + 1):
                key = hash((self.key, _AT_LEAST if other == most else _LOOK, lane, other))
                if other != made:
                    orders = self._amid(at, moves, other, least, most)
                    prospect = self._prospect(event, moves[made:other])
                    self._offer(key, orders, prospect=prospect)
            self.orders += self._amid(at, moves, made, least, most)
            self.taken += [hash((self.key, _AT_LEAST, lane, n)) for n in range(least + 1, made + 1)]
            self.taken.append(hash((self.key, _LOOK, lane, made)))
            if made > least:
                self.key = self.taken[-1]
                self._learn_from(moves[made - 1])

    def _prospect(self, look: Event, more: Sequence[int]) -> Prospect:
        if more and look.gives_up:
            return Prospect.DOUBTFUL
        is_unseen = more and self._events[more[-1]].is_called_off
        return Prospect.UNSEEN if is_unseen else Prospect.CERTAIN

    def _can_come_before(self, move: int, count: int) -> bool:
        return not self._events[move].is_ordered and self._possible_from[move] <= count

    def _amid(
        self, look: int, moves: Sequence[int], made: int, least: int, most: int
    ) -> list[Precedence]:
        """Return that a look comes after so many moves of a lane, and before the next."""
        orders = [self._apart(moves[made - 1], look)] if made > least else []
        return [*orders, self._apart(look, moves[made])] if made < most else orders

    def _apart(self, before: int, after: int) -> Precedence:
        one, other = self._events[before], self._events[after]
        gap = one.time != other.time or before > after or one.is_called_off
        gap = gap and not other.is_deadline  # what comes exactly at a deadline is in time
        may_tie = before < after and self._follows_waker(one, other)
        return Precedence(before, after, gap and not may_tie, gap)

    def _follows_waker(self, move: Event, step: Event) -> bool:
        """A queue that wakes a task goes on to its next submission before that task runs."""
        events = self._events
        triggers = (events[at] for at, _ in step.causes if events[at].point is not None)
        wakers = {at for trigger in triggers for at, _ in trigger.causes}
        return move.lane is not None and any(
            at in wakers and not delay and events[at].lane == move.lane for at, delay in move.causes
        )

    def _learn_from(self, at: int) -> None:
        """Take note that all causes of an event have happened."""
        behind = [at]
        for each in behind:  # grows as causes turn up
            if each not in self._known:
                self._known.add(each)
                event = self._events[each]
                behind += [cause for cause, _ in event.causes]
                if event.lane in self._progress:
                    self._progress[event.lane] = max(self._progress[event.lane], self._places[each])
                    if self._places[each] == len(self._lanes[event.lane]):
                        del self._progress[event.lane]

    # What else is left open

    def _choose(self, choice: Choice, gpu_matters: bool) -> None:
        is_endless = self._strikes >= _MOST_STRIKES and not (choice.is_tie or choice.is_switch)
        if is_endless:
            self._trace.looper = self._trace.looper or "a retry after a fault"
        elif not (choice.is_tie and choice.only_of_gpu) or gpu_matters:
            for option in range(choice.options):
                if option != choice.picked:
                    key = hash((self.key, _CHOICE, choice.point, option))
                    self._offer(key, choice=(choice, option), is_free=True)
        self.taken.append(hash((self.key, _CHOICE, choice.point, choice.picked)))
        if choice.picked:
            self.choices.append((choice.point, choice.picked))
            self.choices += [(each, 1) for each in choice.victories]
        if choice.picked and not choice.is_tie:
            self.key = self.taken[-1]
            self._has_switched |= choice.is_switch
            self._strikes += not choice.is_switch

    def _compare(self, comparison: Comparison) -> None:
        _, since, until, edge, side, asks_equal = comparison
        past = self._events[until].time - self._events[since].time - edge

        def orders(side: int, margin: int) -> list[Precedence]:
            less = Precedence(until, since, margin - edge, margin - edge)
            more = Precedence(since, until, edge + margin, edge + margin)
            return [more] if side > 0 else [less] if side else [more, less]

        for other in (-1, 0, 1) if asks_equal else (-1, 1):
            if other != side:
                self._offer(hash((self.key, _COMPARISON, other + 1)), orders(other, abs(other)))
        self.orders += orders(side, min(abs(past), abs(side)))
        self._take(_COMPARISON, side + 1)


def _where_the_gpu_matters(events: Iterable[Event]) -> set[int]:
    """Return the instants at which a step can tell which way a tie with a move of the GPU went."""
    instants, from_timers, from_others = set(), Counter[int](), Counter[int]()
    for event in events:
        if event.looks_at or (event.is_ordered and event.lane is not None):
            instants.add(event.time)
        elif event.from_timer and event.is_ordered:
            from_timers[event.time] += 1
        elif event.is_ordered and (event.woken_by or event.on_thread or event.label != event.actor):
            from_others[event.time] += 1
    return instants | {time for time, count in from_others.items() if count + from_timers[time] > 1}


def _can_swap(one: Event, other: Event) -> bool:
    """Tell whether a tie between two steps can go either way."""
    has_one_waker = one.woken_by is not None and one.woken_by == other.woken_by
    are_deadlines = one.is_deadline and other.is_deadline
    return (one.from_timer and other.from_timer) or are_deadlines or has_one_waker
