"""Faults that make something late."""

from __future__ import annotations

import attrs

from gpasim.errors import InputError, did_you_mean
from gpasim.faults.base import (
    ALL,
    Fault,
    check_probability,
    check_span,
)
from gpasim.gpu.execution.device import DeviceQueue, Devices
from gpasim.gpu.execution.queue import SubmissionImpl
from gpasim.kernel.subjects import Actor, Subject, actor_for
from gpasim.kernel.units import format_seconds, format_ticks, to_ticks
from gpasim.world.world import World


@attrs.frozen
class Jitter(Fault):
    """A busy host: timers fire late, and tasks are slow to wake when the GPU is done.

    Each wake-up is late by up to `up_to` seconds. With `at=`, one is, by all of it.
    """

    up_to: float = attrs.field(validator=check_span)
    chance: float = attrs.field(default=1.0, kw_only=True, validator=check_probability)

    _OPPORTUNITY = "a wake-up of a task or a thread"

    def _install(self, world: World) -> None:
        longest, strikes = to_ticks(self.up_to, "up_to"), self._trigger(world)

        def lateness(actor: Actor, due: int) -> int:
            if self.at is not None:
                late = longest * strikes(actor)
            elif strikes(actor):
                late = self._delay(world, actor, longest)
            else:
                late = 0
            if late:
                who = actor if actor.kind in ("task", "thread") else None
                whose = "it" if who else actor.title
                self._mark(world, who, f"{whose} will wake {format_ticks(late)} late")
            return late

        world.kernel.lateness.append(lateness)


@attrs.frozen
class QueueStall(Fault):
    """A queue starts no submission for `duration` seconds, as when another process has the GPU.

    `queue` is the name or kind of the queues that it may strike; None stands for all.
    """

    duration: float = attrs.field(validator=check_span)
    queue: str | None = attrs.field(default=None, kw_only=True)

    @queue.validator
    def _check_queue(self, _: object, value: object) -> None:
        if value is not None and not isinstance(value, str):
            raise InputError(f"QueueStall(queue=) takes a queue's name or kind, not {value!r}.")

    _OPPORTUNITY = "a submission to a queue that it may stall"

    def _install(self, world: World) -> None:
        hooks = world.hooks

        def stall(queue: DeviceQueue) -> None:
            queue.stall_until(world.kernel.ticks + to_ticks(self.duration, "duration"))
            self._mark(world, queue.actor, f"stalled for {format_seconds(self.duration)}")

        def stall_on_time() -> None:
            if (queues := list(filter(self._may_strike, _queues(world)))) and strikes(ALL):
                for queue in queues:
                    stall(queue)

        def maybe_stall(submission: SubmissionImpl) -> None:
            if self.at is not None:  # the timer found no queue, or has yet to run at this instant
                stall_on_time()
            elif self._may_strike(submission.queue) and strikes(submission.queue.actor):
                stall(submission.queue)

        strikes = self._trigger(world)
        hooks.before_submission.append(maybe_stall)
        if self.at is not None:
            self._set_timer(world, to_ticks(self.at, "at"), stall_on_time)

    def _misplacement(self, world: World) -> str | None:
        if not (queues := _queues(world)) or any(map(self._may_strike, queues)):
            return None
        hint = did_you_mean(str(self.queue), [queue.actor.name for queue in queues])
        return f"QueueStall found no queue {self.queue!r}.{hint}"

    def _may_strike(self, queue: DeviceQueue) -> bool:
        return self.queue in (None, queue.actor.name, queue.kind)


def _queues(world: World) -> list[DeviceQueue]:
    return [queue for gpu in world.component(Devices) for queue in gpu.queues]


@attrs.frozen
class LateResults(Fault):
    """A list has run, but its session sees the results only `by` seconds later."""

    by: float = attrs.field(validator=check_span)

    _OPPORTUNITY = "a list that a session profiles"

    def _install(self, world: World) -> None:
        strikes = self._trigger(world)

        def delay(subject: Subject) -> int:
            if not strikes(actor_for(subject)):
                return 0
            self._mark(world, subject, f"results come {format_seconds(self.by)} late")
            return to_ticks(self.by, "by")

        world.hooks.result_delays.append(delay)
