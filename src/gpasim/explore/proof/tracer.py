"""Follows a run, and notes what causes each of its events. It changes nothing in the run.

A *step* is what a task, a thread or a callback does in one piece. The program's own state is
opaque, so any two steps may depend on each other.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from types import FrameType
from typing import Any, Final

from gpasim.compat.handles import Handle, TimerHandle
from gpasim.explore.proof import callbacks
from gpasim.explore.proof.lanes import QueueLanes
from gpasim.explore.proof.looks import lanes_of, look_of
from gpasim.explore.proof.plan import TIES, Points, Usual, is_task
from gpasim.explore.proof.readings import Clock, Reading, anchor_of
from gpasim.explore.proof.trace import EVERY_LANE, START, Choice, Comparison, Event, Rule, Trace
from gpasim.faults.late_events import RESULTS, SUBMISSION, WAKE_UP
from gpasim.faults.lazy_gpu import LAZY
from gpasim.gpa.session.passes import PassImpl
from gpasim.gpu.execution.queue import SUBMIT_LATENCY
from gpasim.kernel.decisions import Decision, Span
from gpasim.kernel.instruments import without
from gpasim.kernel.subjects import Actor
from gpasim.kernel.tasks import CALLBACK
from gpasim.kernel.waits import WaitRow
from gpasim.world.world import World

MOST_EVENTS: Final = 5000
SPARE_STEPS: Final = 16
"""An actor that takes this many steps more than twice its usual ones is taken to be in a loop."""
_MOST_COMPARISONS: Final = 8
"""In one step."""
_ALL: Final = frozenset([EVERY_LANE])


class Tracer:
    """Make it before the run starts, and call `finish` when that is over."""

    def __init__(self, world: World, points: Points, usual: Usual | None) -> None:
        self.trace = Trace()
        self.current = START
        """The event that is under way."""
        self._world, self._kernel = world, (kernel := world.kernel)
        self._events, self._points = self.trace.events, points
        self._usual = usual
        self._lanes = lanes = QueueLanes(world, self)
        lanes.keep_in_order(usual.ordered_lanes if usual else frozenset())
        self._step = START
        self._last_steps: dict[Actor, int] = {}
        self._wakers: dict[Actor, int] = {}
        """The trigger of each actor's next step, where that is not what the loop shows."""
        self._untimed: list[tuple[Actor | None, int]] = []
        """The triggers whose timers are about to be set. That of results is nobody's."""
        self._timers: list[tuple[TimerHandle, bool]] = []
        self._timers_set: Counter[int] = Counter()
        self._shown: dict[object, int] = {}
        self._compared: set[tuple[int, int, int]] = set()
        self._has_just_woken = self._is_over = False
        self._woken: dict[Actor, int] = {}
        """The trigger of the latest end of each actor's waits."""
        self._clock = Clock(self._compare)
        self._listeners: dict[str, Any] = {
            "running": self._run,
            "resumed": self._resume,
            "decided": self._decide,
            "timed": self._anchor,
            "touched": self._touch,
            "released": self._release,
            "acquired": self._acquire,
            "wait_ended": self._end_wait,
            "submitted": lanes.submitted,
            "entered": lanes.entered,
            "stopped": self._queue_stops,
        }
        for name, listener in self._listeners.items():
            setattr(kernel.instruments, name, (*getattr(kernel.instruments, name), listener))
        world.hooks.active = True
        world.hooks.before_submission.insert(0, lanes.starts)
        kernel.reading = lambda seconds: Reading.of(seconds, self._clock, {self.current: 1})

    def finish(self) -> Trace:
        """Stop following, and add what was still to come."""
        if not self._is_over:
            self._is_over, instruments = True, self._kernel.instruments
            self._catch_up()
            for timer, acts in self._timers:
                self._call_off(timer, acts)
            self._lanes.end()
            self._lanes.finish()
            for name, listener in self._listeners.items():
                setattr(instruments, name, without(getattr(instruments, name), listener))
            hooks = self._world.hooks
            hooks.before_submission = [*without((*hooks.before_submission,), self._lanes.starts)]
            self._kernel.reading, self._clock.compared = float, None
        return self.trace

    def move_to(self, event: int) -> None:
        """Go on to another event. Whatever is new in the loop comes from the one until now."""
        self._catch_up()
        self.current = event

    # The loop

    def _catch_up(self) -> None:
        kernel = self._kernel
        for handle in (*kernel.ready, *kernel.pending_timers()):
            if not hasattr(handle, "cause"):
                self._note(handle)
        self._untimed.clear()
        if any(timer.callback is None for timer, _ in self._timers):
            for timer, acts in self._timers:
                if timer.callback is None:
                    self._call_off(timer, acts)
            self._timers = [each for each in self._timers if each[0].callback is not None]

    def _note(self, handle: Handle) -> None:
        cause = self.current
        if callbacks.is_timer(handle) and handle.callback and not callbacks.is_of_queues(handle):
            cause = self._trigger_of(handle)
            self._events[cause].is_last_resort = callbacks.is_last_resort(handle)
            if callbacks.is_of_host(handle) or self._lanes.brings_results(cause):
                self._timers.append((handle, callbacks.acts(handle, self._kernel)))
        handle.cause = cause  # type: ignore[misc]

    def _trigger_of(self, timer: TimerHandle) -> int:
        cause, time, actor = self.current, timer.key >> 1, timer.actor
        owner = actor if callbacks.is_of_host(timer) else None
        found = next((each for each in self._untimed if each[0] is owner), None)
        if found is not None and timer.callback != self._kernel.deadlines.expire:  # never late
            self._untimed.remove(found)
            if self._events[cause := found[1]].time == time or owner is None:
                return cause
        self._timers_set[actor.identity] += 1
        label = hash((actor.identity, self._timers_set[actor.identity]))
        return self.trace.add(Event(time, [(cause, 0)], label))

    def _anchor(self, timer: TimerHandle, seconds: object, is_absolute: bool) -> None:
        anchor = anchor_of(seconds, None if is_absolute else self.current)
        if anchor is not None and callbacks.is_timer(timer):
            self._catch_up()
            trigger = self._events[timer.cause]
            after = trigger.time - trigger.late - self._events[anchor].time
            trigger.causes = [(self.current, 0), (anchor, after)]

    def _call_off(self, timer: TimerHandle, acts: bool) -> None:
        trigger, time, actor = timer.cause, timer.key >> 1, timer.actor
        if self._lanes.brings_results(trigger):
            at = self._lanes.add_results(trigger, time)
        else:
            label = self._events[trigger].label if acts else actor.identity
            event = Event(time, [(trigger, 0)], label, actor=actor.identity, is_ordered=True)
            event.from_timer = is_task(actor) and not timer.key & 1
            event.is_deadline = is_task(actor) and bool(timer.key & 1)
            event.on_thread = actor.kind == "thread"
            event.is_last_resort = self._events[trigger].is_last_resort
            at = self.trace.add(event)
        self._events[at].is_called_off = True

    def _run(self, handle: Handle) -> None:
        if not hasattr(handle, "cause"):
            self._note(handle)
        self.move_to(self._step if callbacks.only_watches(handle) else handle.cause)
        if (task := callbacks.task_of(handle)) is not None:
            self._step_of(
                getattr(task, "actor", None) or self._kernel.tasks.host.get(task, CALLBACK)
            )
        elif callbacks.is_timer(handle):
            self._fire(handle)
        elif not callbacks.only_passes_on(handle):
            self._add_step(CALLBACK, hash((0, self._events[self.current].label)), [])

    def _fire(self, timer: TimerHandle) -> None:
        acts = next((acts for each, acts in self._timers if each is timer), None)
        if acts is None:
            return
        self._timers = [each for each in self._timers if each[0] is not timer]
        trigger, actor = self.current, timer.actor
        if self._lanes.brings_results(trigger):
            self._lanes.results_arrive(trigger, on_time=False)
            return
        self._events[trigger].from_timer = not timer.key & 1
        if acts:
            step = self._add_step(actor, self._events[trigger].label, [])
            step.looks_at = _ALL if actor.kind == "fault" else self._awaited_by(actor)
            step.gives_up, step.is_deadline = True, is_task(actor) and bool(timer.key & 1)
        if actor.kind == "thread" or (not acts and timer.context is self._kernel.own_context):
            self._wakers[actor] = self.current

    def _awaited_by(self, actor: Actor) -> frozenset[int]:
        waits = self._kernel.waits.values()
        lanes = (lanes_of(on, self._lanes.movers) for on, wait in waits if wait.actor is actor)
        return frozenset[int]().union(*lanes)

    # Steps

    def _step_of(self, actor: Actor, *causes: int) -> None:
        if actor.on_device and isinstance(actor.parent, Actor) and actor.parent.kind == "queue":
            self._lanes.queue_wakes(actor.parent)
            return
        if (waker := self._wakers.pop(actor, None)) is not None:
            causes = (*causes, waker)
        step = self._add_step(actor, actor.identity, [self._last_steps.get(actor, START), *causes])
        self._last_steps[actor] = self._step
        if is_task(actor) or actor in self._kernel.tasks.native:
            self._overtake_wake_up(actor)
        if actor.on_device or actor in self._kernel.tasks.native:
            step.looks_at = _ALL
        if waker is not None and is_task(actor) and self._events[waker].point is not None:
            step.woken_by = self._events[waker].causes[-1][0]

    def _overtake_wake_up(self, actor: Actor) -> None:
        """A task that is cancelled while its wake-up is late leaves the timer of that behind."""
        for each in [each for each in self._timers if each[0].actor is actor and not each[1]]:
            if each[0].context is self._kernel.own_context:
                self._timers = [other for other in self._timers if other is not each]
                self._call_off(*each)

    def _resume(self) -> None:
        self.trace.has_threads = True
        actor = self._kernel.tasks.current()
        last = self._last_steps.get(actor)
        if actor in self._wakers:  # then whoever had the turn is no cause
            self.move_to(self._wakers[actor])
        elif last is not None and self._events[last].time == self._kernel.ticks:
            self.move_to(self._step if self._kernel.is_closing else last)
        self._step_of(actor)

    def _add_step(self, actor: Actor, label: int, causes: Sequence[int]) -> Event:
        now, trigger = self._kernel.ticks, self._events[self.current]
        step = Event(now, [(each, 0) for each in (*causes, self.current)], label, is_ordered=True)
        step.actor, step.on_thread = actor.identity, actor.kind == "thread"
        step.from_timer = trigger.from_timer and trigger.actor is None and is_task(actor)
        self.move_to(self.trace.add(step))
        self._step = self.current
        self._has_just_woken = False
        self._compared.clear()
        self._points.steps[actor.identity] += 1
        self._check_length(actor)
        return step

    def _check_length(self, actor: Actor) -> None:
        if self._usual is not None:
            own = self._usual.steps.get(actor.identity) or max(
                self._usual.steps.values(), default=0
            )
            if self._points.steps[actor.identity] > 2 * own + SPARE_STEPS:
                self.trace.looper = actor.title
        self.trace.is_too_long = len(self._events) > MOST_EVENTS
        if self.trace.looper or self.trace.is_too_long:
            self.finish()

    # Decisions

    def _decide(self, decision: Decision, actors: Sequence[Actor]) -> None:
        kind = decision.kind
        point = self._points.take(kind, actors)
        if isinstance(kind, Span):
            if kind.in_ticks:
                self._can_be_late(decision, actors[0], point)
        elif kind not in (LAZY, SUBMIT_LATENCY) and actors[0].kind != "random":
            self._choose(decision, actors, point)

    def _choose(self, decision: Decision, actors: Sequence[Actor], point: int) -> None:
        kind = decision.kind
        is_tie = kind in TIES
        others = [each for each in actors if not is_task(each)]
        is_distinct = len({each.identity for each in actors}) == len(actors)
        if is_tie and is_distinct and not others:
            return  # the order of their steps says it all
        of_gpu = is_distinct and all(each.on_device or each.kind == "gpu" for each in others)
        at, picked, time = len(self._events), decision.picked, decision.ticks
        won = self._points.victories(actors[picked], actors) if is_tie and picked else []
        choice = Choice(
            at, point, picked, decision.options, is_tie, kind.among_threads, of_gpu, time, won
        )
        self.trace.choices.append(choice)
        if not is_tie and (event := self._events[self.current]).lane is not None:
            event.is_ordered = True

    def _can_be_late(self, decision: Decision, actor: Actor, point: int) -> None:
        late, at = decision.picked, len(self._events)
        event = Event(decision.due + late, [(self.current, 0)], point, point, late)
        if self._kernel.default_lateness is None:  # so `timing()` says how late
            longest = decision.due - self._events[self.current].time + decision.most
            event.conditions = (Rule(at, self.current, -longest),)
        self.trace.add(event)
        if decision.kind == SUBMISSION:
            self._lanes.arrival = at
        elif decision.kind == RESULTS:
            self._lanes.expect_results(at)
            if late:
                self._untimed.append((None, at))
            else:
                self._lanes.results_arrive(at, on_time=True)
        else:
            actor = actor.parent if isinstance(actor.parent, Actor) else actor  # of a stand-in
            self._wake(actor, at, is_now=decision.due == decision.ticks)

    def _wake(self, actor: Actor, trigger: int, *, is_now: bool) -> None:
        event, last = self._events[trigger], self._last_steps.get(actor)
        if is_now and last is not None and self._events[self.current].lane is not None:
            event.conditions += (self._blocks(last, self.current),)
            self._woken[actor] = trigger
        if event.late or not is_now:
            self._untimed.append((actor, trigger))
        elif actor is self._kernel.tasks.current() and last == self.current:  # it can be held up
            self._step_of(actor, trigger)
        else:
            self._wakers[actor] = trigger

    def _blocks(self, step: int, awaited: int) -> Rule:
        """Only a wait that blocks can wake late."""
        return Rule(step, awaited, self._events[step].time != self._events[awaited].time)

    # What the program sees

    def _touch(self, impl: object, frame: FrameType) -> None:
        self._has_just_woken = False
        if (look := look_of(impl, frame, self._lanes.movers)) is not None:
            self._look_at(look.lanes)
            if look.looks_back:
                self._lanes.keep_in_order(look.lanes)

    def _look_at(self, lanes: frozenset[int]) -> None:
        event = self._events[self.current]
        if event.lane is None:
            event = self._events[self._step]
        event.is_ordered = event is not self._events[START]  # a move looks through an `always`
        event.looks_at |= lanes

    def _end_wait(self, wait: WaitRow) -> None:
        actor, subject, *_, ended_by = wait
        if not actor.on_device:
            self._has_just_woken = ended_by is not None
            if ended_by is None and self._kernel.tasks.thread is None:
                queue = subject.parent if subject.kind == "submission" else None
                self._look_at(frozenset([queue.identity]) if isinstance(queue, Actor) else _ALL)
                self._events[self._step].gives_up = True

    def _queue_stops(self, *_: object) -> None:
        if self._kernel.is_closing:
            self._lanes.end()

    def _release(self, witness: object, _: object) -> None:
        self._shown[witness] = self.current
        if isinstance(witness, PassImpl):
            self._lanes.pass_has_run(witness)

    def _acquire(self, witness: object) -> None:
        """A wait that does not block ends a step too, or the two ways would be two orders."""
        actor, step = self._kernel.tasks.current(), self._events[self.current]
        if (shown := self._shown.get(witness)) is None:
            return
        if self._has_just_woken and (waker := self._woken.get(actor)) is not None:
            # The last of a session's results has woken it, but it has waited for them all.
            results = (at for at in self._lanes.results_of(witness) if at < waker)
            self._events[waker].causes[:0] = [(at, 0) for at in results]
        if actor.on_device and isinstance(actor.parent, Actor):
            self._lanes.queue_has_waited(actor.parent, shown)
        elif (lane := self._events[shown].lane) is not None and not self._has_just_woken:
            is_seen = not step.looks_at.isdisjoint([lane, EVERY_LANE])
            if not is_seen and self._last_steps.get(actor) == self.current:
                point = self._points.next(WAKE_UP, [actor])
                wake = Event(self._events[shown].time, [(shown, 0)], point)
                if self._kernel.default_lateness is not None:
                    wake.point, wake.conditions = point, (Rule(self.current, shown, 1),)
                self._step_of(actor, self.trace.add(wake))

    def _compare(self, since: int, until: int, past: int, side: int, asks_equal: bool) -> None:
        edge = self._events[until].time - self._events[since].time - past
        if len(self._compared) < _MOST_COMPARISONS and (since, until, edge) not in self._compared:
            self._compared.add((since, until, edge))
            at = len(self._events)
            self.trace.choices.append(Comparison(at, since, until, edge, side, asks_equal))
