"""Things that go wrong, at a time that you set or wherever the search finds that they hurt.

Pass them as `faults=[...]` to `run`, `stress` or the pytest marker, or `inject` one from inside a
scenario. With `at=`, a fault strikes once, at that simulated time or at its first opportunity
from then on. Without, it strikes each opportunity with probability `chance`, as the seed decides.
Every strike is marked on the timeline.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable
from typing import Any

import attrs

from gpasim.errors import InputError, did_you_mean
from gpasim.gpa.drivers import ALL_CALLS, checked_calls
from gpasim.gpu.clock import clock_mode_named
from gpasim.gpu.clocks import ClockMode
from gpasim.gpu.device import Gpu
from gpasim.gpu.mishaps import Mishaps
from gpasim.gpu.queue import Queue
from gpasim.gpu.submission import Submission
from gpasim.kernel.choices import FAULT
from gpasim.kernel.loop import SimLoop, current_loop
from gpasim.kernel.units import TICKS_PER_SECOND, format_seconds, format_ticks, to_ticks
from gpasim.timeline.entries import Subject
from gpasim.timeline.hazards import Step
from gpasim.timeline.timeline import Timeline

__all__ = [
    "AllocationFailure",
    "ClockChange",
    "DeviceLoss",
    "DriverFailure",
    "Fault",
    "GpuHang",
    "Jitter",
    "LateResults",
    "QueueStall",
    "inject",
]


class MisplacedFault(InputError):
    """A fault names something that the scenario does not have."""


def _span(fault: object, field: attrs.Attribute[Any], value: object) -> None:
    to_ticks(value, f"{type(fault).__name__}({field.name}=)")


_optional_span: Any = attrs.validators.optional(_span)


def _probability(fault: object, _: object, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{type(fault).__name__}(chance=) must be from 0 to 1, not {value!r}.")


@attrs.frozen
class Fault:
    """What every fault has."""

    at: float | None = attrs.field(default=None, kw_only=True, validator=_optional_span)
    chance: float = attrs.field(default=0.1, kw_only=True, validator=_probability)

    @property
    def _kind(self) -> str:
        return FAULT + type(self).__name__

    def _install(self, loop: SimLoop) -> None:
        raise InputError("Fault is only a base class. Use one such as Jitter or DeviceLoss.")

    def _trigger(self, loop: SimLoop) -> Callable[[str], bool]:
        """Return a function that tells, at each opportunity, whether to strike."""
        if self.at is None:
            choices = loop.choices_for_faults()
            return lambda actor: choices.strikes(self._kind, actor, self.chance)
        due, struck = to_ticks(self.at, "at"), False

        def strikes(_: str) -> bool:
            nonlocal struck
            if struck or loop.ticks < due:
                return False
            struck = True
            return True

        return strikes

    def _mark(self, loop: SimLoop, subject: Subject | None, text: str) -> None:
        timeline = loop.part(Timeline)
        timeline._mark(subject or timeline._run, "fault", f"{type(self).__name__}: {text}")

    def _set_timer(self, loop: SimLoop, ticks: int, strike: Callable[[], None]) -> None:
        loop.call_at_tick(ticks, strike, type(self).__name__)


@attrs.frozen
class Jitter(Fault):
    """A busy host: timers fire late, and tasks are slow to wake when the GPU is done.

    Each wake-up is late by up to `up_to` seconds. With `at=`, one is, by all of it.
    """

    up_to: float = attrs.field(validator=_span)
    chance: float = attrs.field(default=1.0, kw_only=True, validator=_probability)

    def _install(self, loop: SimLoop) -> None:
        longest, strikes = to_ticks(self.up_to, "up_to"), self._trigger(loop)

        def lateness(actor: str) -> int:
            if self.at is not None:
                late = longest * strikes(actor)
            elif self.chance == 1 or strikes(actor):
                late = loop.choices_for_faults().delay(f"{self._kind} delay", actor, longest)
            else:
                late = 0
            if late:
                self._mark(loop, None, f"task {actor!r} will wake {format_ticks(late)} late")
            return late

        loop.set_lateness(lateness)


@attrs.frozen
class QueueStall(Fault):
    """A queue starts no submission for `duration` seconds, as when another process has the GPU.

    `queue` is the name or kind of the queues that it may strike; None stands for all.
    """

    duration: float = attrs.field(validator=_span)
    queue: str | None = attrs.field(default=None, kw_only=True)

    @queue.validator
    def _check_queue(self, _: object, value: object) -> None:
        if value is not None and not isinstance(value, str):
            raise InputError(f"QueueStall(queue=) takes a queue's name or kind, not {value!r}.")

    def _install(self, loop: SimLoop) -> None:
        mishaps = loop.part(Mishaps)

        def stall(queue: Queue) -> None:
            until = loop.ticks + to_ticks(self.duration, "duration")
            queue._stalled_until = max(queue._stalled_until, until)
            self._mark(loop, queue._subject, f"stalled for {format_seconds(self.duration)}")

        def matching() -> list[Queue]:
            return [
                queue for gpu in mishaps.gpus for queue in gpu.queues if self._may_strike(queue)
            ]

        def stall_on_time() -> None:
            if (queues := matching()) and strikes("all"):
                for queue in queues:
                    stall(queue)

        def maybe_stall(submission: Submission) -> None:
            if self.at is not None:  # the timer found no queue, or has yet to run at this instant
                stall_on_time()
            elif self._may_strike(submission.queue) and strikes(submission.queue.name):
                stall(submission.queue)

        def check_queue() -> Exception | None:
            names = [queue.name for gpu in mishaps.gpus for queue in gpu.queues]
            if names and not matching():
                hint = did_you_mean(str(self.queue), names)
                return MisplacedFault(f"QueueStall found no queue {self.queue!r}.{hint}")
            return None

        strikes = self._trigger(loop)
        mishaps.before_submission.append(maybe_stall)
        mishaps.final_checks.append(check_queue)
        if self.at is not None:
            self._set_timer(loop, to_ticks(self.at, "at"), stall_on_time)

    def _may_strike(self, queue: Queue) -> bool:
        return self.queue in (None, queue.name, queue.kind)


@attrs.frozen
class LateResults(Fault):
    """A list has run, but its session sees the results only `by` seconds later."""

    by: float = attrs.field(validator=_span)

    def _install(self, loop: SimLoop) -> None:
        strikes = self._trigger(loop)

        def delay(subject: Subject) -> int:
            if not strikes(subject.name):
                return 0
            self._mark(loop, subject, f"results come {format_seconds(self.by)} late")
            return to_ticks(self.by, "by")

        loop.part(Mishaps).result_delays.append(delay)


@attrs.frozen
class _DeviceFault(Fault):
    """Strikes every GPU at its time, or else one GPU at some point while a submission runs."""

    def _install(self, loop: SimLoop) -> None:
        mishaps = loop.part(Mishaps)

        def strike_on_time() -> None:
            if mishaps.gpus and strikes("all"):
                for gpu in mishaps.gpus:
                    self._strike(loop, gpu)

        def strike_if_overdue(_: Submission) -> None:
            # There was no GPU at its time. A queue's own task must not be the one to strike.
            if loop.ticks >= to_ticks(self.at, "at"):
                mishaps.before_submission = [
                    hook for hook in mishaps.before_submission if hook is not strike_if_overdue
                ]
                self._set_timer(loop, loop.ticks, strike_on_time)

        def maybe_strike(submission: Submission) -> None:
            queue = submission.queue
            if strikes(queue.name):
                length = sum(commands._close().offsets[-1] for commands in submission._lists)
                wait = loop.choices_for_faults().delay(f"{self._kind} delay", queue.name, length)
                self._set_timer(loop, loop.ticks + wait, lambda: self._strike(loop, queue.gpu))

        strikes = self._trigger(loop)
        mishaps.before_submission.append(maybe_strike if self.at is None else strike_if_overdue)
        if self.at is not None:
            self._set_timer(loop, to_ticks(self.at, "at"), strike_on_time)

    def _strike(self, loop: SimLoop, gpu: Gpu) -> None:
        raise NotImplementedError


@attrs.frozen
class ClockChange(_DeviceFault):
    """Another process sets the device's clock mode. The default, "none", unpins the clocks."""

    mode: ClockMode = attrs.field(default=ClockMode.NONE, converter=clock_mode_named)

    def _strike(self, loop: SimLoop, gpu: Gpu) -> None:
        what = f"set the clock mode to {self.mode.value!r}"
        self._mark(loop, gpu._subject, f"another process {what}")
        gpu.clock._set(
            self.mode, Step(what, loop.ticks / TICKS_PER_SECOND, "another process", None)
        )


@attrs.frozen
class GpuHang(_DeviceFault):
    """The GPU stops. After `lost_after` seconds the system resets it, which loses the device.

    Windows waits 2 seconds. With None, the GPU stays hung.
    """

    lost_after: float | None = attrs.field(default=2.0, validator=_optional_span)

    def _strike(self, loop: SimLoop, gpu: Gpu) -> None:
        self._mark(loop, gpu._subject, "the GPU hangs")
        gpu._hang()
        if self.lost_after is not None:
            cause = f"it had hung for {format_seconds(self.lost_after)}"
            reset = loop.ticks + to_ticks(self.lost_after, "lost_after")
            self._set_timer(loop, reset, lambda: gpu._lose(cause))


@attrs.frozen
class DeviceLoss(_DeviceFault):
    """The device is lost. All that waits for it, or uses it later, gets `DeviceLost`."""

    def _strike(self, loop: SimLoop, gpu: Gpu) -> None:
        self._mark(loop, gpu._subject, "the device is lost")
        gpu._lose("a DeviceLoss fault")


@attrs.frozen
class AllocationFailure(Fault):
    """The driver has no memory for a list's results, a capture or a trace buffer."""

    def _install(self, loop: SimLoop) -> None:
        strikes = self._trigger(loop)

        def fails(subject: Subject, what: str) -> bool:
            if struck := strikes(subject.name):
                self._mark(loop, subject, f"no memory for {what}")
            return struck

        loop.part(Mishaps).allocations.append(fails)


@attrs.frozen
class DriverFailure(Fault):
    """A call to the DX12 or Vulkan driver fails: the one named `call`, or any."""

    call: str | None = attrs.field(default=None)

    @call.validator
    def _check_call(self, _: object, value: str | None) -> None:
        if value is not None:
            checked_calls([value], ALL_CALLS)

    def _install(self, loop: SimLoop) -> None:
        strikes = self._trigger(loop)

        def fails(subject: Subject, call: str) -> bool:
            if struck := self.call in (None, call) and strikes(call):
                self._mark(loop, subject, f"{call} fails")
            return struck

        loop.part(Mishaps).driver_calls.append(fails)


def checked_faults(faults: Fault | Iterable[Fault]) -> tuple[Fault, ...]:
    """Return a `faults` argument as a tuple, or say what in it is no fault."""
    many = isinstance(faults, Iterable) and not isinstance(faults, str)
    found: tuple[Any, ...] = tuple(faults) if many else (faults,)  # type: ignore[arg-type]
    for fault in found:
        if not isinstance(fault, Fault):
            raise InputError(
                f"faults takes values from gpasim.faults, such as [Jitter(up_to=1 * ms)] or "
                f"[DeviceLoss()], not {fault!r}."
            )
    return found


def install(loop: SimLoop, faults: Iterable[Fault]) -> None:
    """Arm `faults` in a simulation."""
    for fault in faults:
        loop.part(Mishaps).active = True
        fault._install(loop)


def inject(*faults: Fault) -> None:
    """Arm faults from inside a scenario. `DeviceLoss(at=now())` strikes at the next await."""
    install(current_loop("inject()"), checked_faults(faults))
