"""The branches that no run has taken yet, from the fewest departures to the most."""

from __future__ import annotations

import contextlib
import heapq
import itertools
import pickle
import zlib
from collections import Counter, deque
from collections.abc import Generator, Iterator, Sequence
from typing import Final, NamedTuple

import attrs

from gpasim.explore.proof.branches import Course, Prospect
from gpasim.explore.proof.delays import ANY_NUMBER, OutOfTime
from gpasim.explore.proof.plan import RunPlan, Usual
from gpasim.explore.proof.planner import MOST_EXACT, BranchPlanner
from gpasim.explore.proof.trace import Trace
from gpasim.faults.default_lateness import ON_GPU

_MOST_TRIES: Final = 3


class Offer(NamedTuple):
    """A branch, and its index among those of its run."""

    key: int
    number: int


class Survey(NamedTuple):
    """What the frontier needs of one run, small enough to keep and to send."""

    trace: bytes
    key: int
    taken: Sequence[int]
    by_lateness: Sequence[Offer]
    by_choice: Sequence[Offer]
    late: int
    departures: int
    usual: Usual
    looper: str | None
    is_too_long: bool
    has_missed_deadline: bool

    @classmethod
    def of(cls, trace: Trace, departures: int, *, has_missed_deadline: bool) -> Survey:
        course, late = Course(trace), sum(bool(each.late) for each in trace.events)
        offers: tuple[list[Offer], list[Offer]] = [], []
        for number, branch in enumerate(course.branches):
            offers[branch.is_free].append(Offer(branch.key, number))
        packed = zlib.compress(pickle.dumps(trace), 1)
        return cls(
            packed,
            course.key,
            course.taken,
            *offers,
            late,
            max(departures, late),
            Usual(Counter(course.steps), trace.ordered_lanes),
            trace.looper,
            trace.is_too_long,
            has_missed_deadline,
        )


@attrs.frozen
class _Group:
    """Branches of one run that are to be tried with so many late events."""

    trace: bytes
    offers: deque[Offer]
    late: int
    free: int
    """How many other departures the run had."""
    departures: int
    avoids_ties: bool = False


class _Attempt(NamedTuple):
    plan: RunPlan
    group: _Group | None = None
    """None for a run from which nothing branches."""
    offer: Offer | None = None
    needs_tie: bool = False
    prospect: Prospect = Prospect.CERTAIN


class Frontier:
    """What it hands out depends only on the runs that it has been told of, and on their order."""

    def __init__(self, late: int | None) -> None:
        self.courses: set[int] = set()
        self.loopers: dict[str, None] = {}
        """Who kept going round while something was late, so that the later rounds are left out."""
        self.is_too_long = False
        self._bound = ANY_NUMBER if late is None else late
        self._heap: list[tuple[int, int, _Group]] = []
        self._ages = itertools.count()
        self._taken: set[int] = set()
        self._offered: set[int] = set()
        self._missed: set[int] = set()
        self._tries: Counter[int] = Counter()
        self._usual: Usual | None = None
        self._under_way = {0: _Attempt(RunPlan(), _Group(b"", deque(), 0, 0, 0))}
        self._extremes: dict[object, RunPlan | None] = {}
        """Those beyond the bounds of a course. None once it has been handed out."""
        self._planner: tuple[_Group, BranchPlanner] | None = None
        self._tried = self._planned = 1

    def tell(self, index: int, survey: Survey | None) -> None:
        """Take the outcome of a plan. There is no survey of a run that never came back."""
        plan, group, offer, needs_tie, prospect = self._under_way.pop(index)
        if survey is None or group is None:
            return
        self._usual = self._usual or survey.usual
        self._taken.update(survey.taken)
        self.courses.add(survey.key)
        self._note_bounds(plan, survey)
        is_missed = offer is not None and offer.key not in self._taken and not survey.looper
        if offer is not None and is_missed and prospect is not Prospect.DOUBTFUL:
            self._try_again(group, offer, needs_tie)
            if prospect is Prospect.CERTAIN and not needs_tie:
                self._missed.add(offer.key)
        free = survey.departures - survey.late
        for offers, more in (survey.by_lateness, 0), (survey.by_choice, 1):
            fresh = [o for o in offers if o.key not in self._taken and o.key not in self._offered]
            self._offered.update(each.key for each in fresh)
            self._add(
                _Group(survey.trace, deque(fresh), survey.late, free, survey.departures + more)
            )

    def plans(self, first: int, count: int, deadline: float) -> list[RunPlan]:
        """Return up to `count` plans, for the runs from `first` on. With none, all is tried."""
        plans: list[RunPlan] = []
        with contextlib.suppress(OutOfTime), contextlib.closing(self._attempts(deadline)) as found:
            for attempt in itertools.islice(found, count):
                self._under_way[first + len(plans)] = attempt
                plans.append(attempt.plan)
        return plans

    @property
    def is_empty(self) -> bool:
        return not (self._heap or self._under_way or any(self._extremes.values()))

    def missed(self) -> int:
        """Return how many branches had a plan, and no run has taken all the same."""
        return len(self._missed - self._taken)

    def complete(self) -> tuple[int, int]:
        """Return up to how many late events, and departures of any kind, all has been tried."""
        groups = [group for *_, group in self._heap if group.offers]
        groups += [each.group for each in self._under_way.values() if each.group]
        late = min((group.late for group in groups), default=ANY_NUMBER)
        departures = min((group.departures for group in groups), default=ANY_NUMBER)
        most = min(MOST_EXACT, self._bound)
        return min(late - 1, most), min(departures - 1, most)

    def estimate(self) -> int:
        """Return about how many runs the known branches need. Each run can bring more."""
        return sum(len(group.offers) for *_, group in self._heap) * self._planned // self._tried

    def _add(self, group: _Group) -> None:
        if group.offers:
            heapq.heappush(self._heap, (group.departures, next(self._ages), group))

    def _note_bounds(self, plan: RunPlan, survey: Survey) -> None:
        self.is_too_long |= survey.is_too_long and not survey.looper
        if survey.looper:
            self.loopers[survey.looper] = None
            later = {point: ticks + ON_GPU for point, ticks in plan.late.items()}
            self._extremes.setdefault(frozenset(later), attrs.evolve(plan, late=later))
        if survey.has_missed_deadline:  # the driver's own latency is no excuse
            self._extremes.setdefault(None, RunPlan(usual=self._usual, slow_driver=True))

    def _try_again(self, group: _Group, offer: Offer, needs_tie: bool) -> None:
        """A plan has led elsewhere: a tie went the other way, or work took another time."""
        if needs_tie and not group.avoids_ties:
            self._add(attrs.evolve(group, offers=deque([offer]), avoids_ties=True))
            return
        self._tries[offer.key] += 1
        if self._tries[offer.key] < _MOST_TRIES:
            self._offered.discard(offer.key)  # for the next run that offers it, with its times

    def _attempts(self, deadline: float) -> Generator[_Attempt, None, None]:
        for key, plan in self._extremes.items():
            if plan is not None:
                self._extremes[key] = None
                yield _Attempt(plan)
        level = None
        while self._heap:
            departures, _, group = self._heap[0]
            if level is not None and departures > level:
                return  # the runs under way can bring more with fewer
            later: list[Offer] = []
            try:
                for attempt in self._attempts_of(group, later, deadline):
                    level = departures
                    yield attempt
            finally:
                if not group.offers:
                    heapq.heappop(self._heap)
                departures = max(departures, group.free + group.late + 1)
                self._add(
                    attrs.evolve(
                        group, offers=deque(later), late=group.late + 1, departures=departures
                    )
                )

    def _attempts_of(
        self, group: _Group, later: list[Offer], deadline: float
    ) -> Iterator[_Attempt]:
        """Yield a plan for each branch, or put it in `later` if it needs more late events."""
        while group.offers:
            if (offer := group.offers[0]).key in self._taken:
                group.offers.popleft()
                continue
            most = group.late if group.late <= MOST_EXACT else self._bound
            planner = self._planner_of(group, most, deadline)
            branch = planner.course.branches[offer.number]
            planned = planner.plan(branch)
            if planned is None and most < self._bound and planner.may_be_possible(branch):
                later.append(offer)
            group.offers.popleft()
            self._tried += 1
            if planned is not None:
                self._planned += 1
                yield _Attempt(planned.plan, group, offer, planned.needs_tie, branch.prospect)

    def _planner_of(self, group: _Group, most: int, deadline: float) -> BranchPlanner:
        if self._planner is None or self._planner[0] is not group:
            planner = BranchPlanner(
                pickle.loads(zlib.decompress(group.trace)),
                most,
                avoids_ties=group.avoids_ties,
                usual=self._usual,
                deadline=deadline,
            )
            self._planner = group, planner
        return self._planner[1]
