"""Faults that strike a whole GPU."""

from __future__ import annotations

import attrs

from gpasim.checks.hazards import Step
from gpasim.faults.base import (
    ALL,
    Fault,
    check_optional_span,
)
from gpasim.gpu.clock_modes import ClockMode, clock_mode_named
from gpasim.gpu.execution.device import Device, Devices
from gpasim.gpu.execution.queue import SubmissionImpl
from gpasim.kernel.units import TICKS_PER_SECOND, format_seconds, to_ticks
from gpasim.world.world import World


@attrs.frozen
class DeviceFault(Fault):
    """Strikes every GPU at its time, or else one GPU at some point while a submission runs."""

    def _install(self, world: World) -> None:
        hooks = world.hooks

        def strike_on_time() -> None:
            if world.component(Devices) and strikes(ALL):
                for gpu in world.component(Devices):
                    self._strike(world, gpu)

        def strike_if_overdue(_: SubmissionImpl) -> None:
            # There was no GPU at its time. A queue's own task must not be the one to strike.
            if world.kernel.ticks >= to_ticks(self.at, "at"):
                hooks.before_submission = [
                    hook for hook in hooks.before_submission if hook is not strike_if_overdue
                ]
                self._set_timer(world, world.kernel.ticks, strike_on_time)

        def maybe_strike(submission: SubmissionImpl) -> None:
            queue = submission.queue
            if strikes(queue.actor):
                length = sum(commands.close().offsets[-1] for commands in submission.lists)
                wait = self._delay(world, queue.actor, length)
                self._set_timer(
                    world, world.kernel.ticks + wait, lambda: self._strike(world, queue.device)
                )

        strikes = self._trigger(world)
        hooks.before_submission.append(maybe_strike if self.at is None else strike_if_overdue)
        if self.at is not None:
            self._set_timer(world, to_ticks(self.at, "at"), strike_on_time)

    def _strike(self, world: World, gpu: Device) -> None:
        raise NotImplementedError


@attrs.frozen
class ClockChange(DeviceFault):
    """Another process sets the device's clock mode. The default, "none", unpins the clocks."""

    mode: ClockMode = attrs.field(default=ClockMode.NONE, converter=clock_mode_named)

    def _strike(self, world: World, gpu: Device) -> None:
        what = f"set the clock mode to {self.mode.value!r}"
        self._mark(world, gpu.subject, f"another process {what}")
        gpu.clock.set_mode(
            self.mode, Step(what, world.kernel.ticks / TICKS_PER_SECOND, "another process", None)
        )


@attrs.frozen
class GpuHang(DeviceFault):
    """The GPU stops. After `lost_after` seconds the system resets it, which loses the device.

    Windows waits 2 seconds. With None, the GPU stays hung.
    """

    lost_after: float | None = attrs.field(default=2.0, validator=check_optional_span)

    def _strike(self, world: World, gpu: Device) -> None:
        self._mark(world, gpu.subject, "the GPU hangs")
        gpu.hang()
        if self.lost_after is not None:
            cause = f"it had hung for {format_seconds(self.lost_after)}"
            reset = world.kernel.ticks + to_ticks(self.lost_after, "lost_after")
            self._set_timer(world, reset, lambda: gpu.lose(cause))


@attrs.frozen
class DeviceLoss(DeviceFault):
    """The device is lost. All that waits for it, or uses it later, gets `DeviceLost`."""

    def _strike(self, world: World, gpu: Device) -> None:
        self._mark(world, gpu.subject, "the device is lost")
        gpu.lose("a DeviceLoss fault")
