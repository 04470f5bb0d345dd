"""How long a simulation may go on before it is taken to be stuck."""

from __future__ import annotations

import attrs

from gpasim.errors import InputError
from gpasim.kernel.units import to_ticks


def _count(_: object, field: attrs.Attribute[int], value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise InputError(f"Limits.{field.name} must be a whole number from 1 up, not {value!r}.")


@attrs.frozen(kw_only=True)
class Limits:
    """The points at which a run that never ends is stopped with `Hang`."""

    spins: int = attrs.field(default=1_000_000, validator=_count)
    """Turns of the loop, or polls of the GPU, without simulated time passing."""
    polls: int = attrs.field(default=1_000_000, validator=_count)
    """Moves of the clock in a row with no change of state on any GPU."""
    vain_polls: int = attrs.field(default=100_000, validator=_count)
    """Polls in a row of a session that lacks a list which has not been submitted."""
    steps: int = attrs.field(default=10_000_000, validator=_count)
    """Moves of the clock in all."""
    time: float | None = attrs.field(default=None)
    """Simulated seconds in all, or None for no limit."""

    @time.validator
    def _check_time(self, _: object, value: float | None) -> None:
        if value is not None:
            to_ticks(value, "Limits.time")


DEFAULT_LIMITS = Limits()


def checked_limits(limits: object) -> Limits:
    """Return a `limits` argument, or say that it is none."""
    if not isinstance(limits, Limits):
        raise InputError(f"limits must be a gpasim.Limits, not {limits!r}.")
    return limits
