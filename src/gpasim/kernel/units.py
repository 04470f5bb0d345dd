"""Time as users see it (float seconds) and as the clock keeps it (integer nanosecond ticks)."""

from __future__ import annotations

import numbers
from typing import Final

from gpasim.errors import InputError

ns: Final = 1e-9
us: Final = 1e-6
ms: Final = 1e-3

TICKS_PER_SECOND: Final = 1_000_000_000
LONGEST: Final = 1e9
"""The longest span that can be asked for, in seconds: about 31 years."""


def to_ticks(seconds: object, what: str) -> int:
    """Return a user's span of time in ticks, or say why `what` cannot have that value."""
    if type(seconds) is not float and (
        isinstance(seconds, bool) or not isinstance(seconds, numbers.Real)
    ):
        raise InputError(f"{what} must be a number of seconds, such as 5 * ms, not {seconds!r}.")
    if seconds < 0 or not seconds <= LONGEST:  # NaN fails every comparison
        raise InputError(f"{what} must be from 0 to {LONGEST:.0e} seconds, not {seconds!r}.")
    return round(float(seconds) * TICKS_PER_SECOND)


def format_ticks(ticks: int) -> str:
    """Return a time in the unit that suits it, such as "250 us", with no digit lost."""
    for digits, unit in ((9, "s"), (6, "ms"), (3, "us")):
        if abs(ticks) >= 10**digits:
            whole, rest = divmod(abs(ticks), 10**digits)
            number = f"{whole:,}.{rest:0{digits}}".rstrip("0").rstrip(".")
            return f"{'-' if ticks < 0 else ''}{number} {unit}"
    return f"{ticks} ns"


def format_seconds(seconds: float) -> str:
    """Return a time as `format_ticks` does."""
    return format_ticks(round(seconds * TICKS_PER_SECOND))
