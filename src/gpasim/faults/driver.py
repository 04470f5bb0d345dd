"""Faults of the driver."""

from __future__ import annotations

import attrs

from gpasim.faults.base import (
    Fault,
)
from gpasim.gpa.apis.defaults import ALL_CALLS
from gpasim.gpa.apis.driver import checked_calls
from gpasim.kernel.subjects import Actor, Subject, actor_for
from gpasim.world.world import World


@attrs.frozen
class AllocationFailure(Fault):
    """The driver has no memory for a list's results, a capture or a trace buffer."""

    _OPPORTUNITY = "an allocation for a session or a trace"

    def _install(self, world: World) -> None:
        strikes = self._trigger(world)

        def fails(subject: Subject, what: str) -> bool:
            if struck := strikes(actor_for(subject)):
                self._mark(world, subject, f"no memory for {what}")
            return struck

        world.hooks.allocations.append(fails)


@attrs.frozen
class DriverFailure(Fault):
    """A call to the DX12 or Vulkan driver fails: the one named `call`, or any."""

    call: str | None = attrs.field(default=None)

    _OPPORTUNITY = "a call to the driver that it may fail"

    @call.validator
    def _check_call(self, _: object, value: str | None) -> None:
        if value is not None:
            checked_calls([value], ALL_CALLS)

    def _install(self, world: World) -> None:
        strikes = self._trigger(world)

        def fails(subject: Subject, call: str) -> bool:
            if struck := self.call in (None, call) and strikes(Actor("call", call)):
                self._mark(world, subject, f"{call} fails")
            return struck

        world.hooks.driver_calls.append(fails)
