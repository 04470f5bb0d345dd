"""The numeric flags with which the real library opens a context, and what they stand for."""

from __future__ import annotations

import enum
import numbers
from typing import Final, TypedDict

from gpasim.errors import GpaError, Status
from gpasim.gpu.clock_modes import ClockMode


class OpenFlags(enum.IntFlag):
    """The bits of `GpaOpenContextFlags`."""

    DEFAULT = 0
    HIDE_DERIVED_COUNTERS = 0x01
    CLOCK_MODE_NONE = 0x08
    CLOCK_MODE_PEAK = 0x10
    CLOCK_MODE_MIN_MEMORY = 0x20
    CLOCK_MODE_MIN_ENGINE = 0x40
    ENABLE_HARDWARE_COUNTERS = 0x80


class OpenOptions(TypedDict):
    """Keyword arguments of `open_context`."""

    clock_mode: ClockMode
    hardware_counters: bool
    derived_counters: bool


_CLOCK_MODES: Final = {
    OpenFlags.CLOCK_MODE_NONE: ClockMode.NONE,
    OpenFlags.CLOCK_MODE_PEAK: ClockMode.PEAK,
    OpenFlags.CLOCK_MODE_MIN_MEMORY: ClockMode.MIN_MEMORY,
    OpenFlags.CLOCK_MODE_MIN_ENGINE: ClockMode.MIN_ENGINE,
}


def options_for(flags: object) -> OpenOptions:
    """Return the options that `flags` asks for. Like the real library, ignore unknown bits."""
    if isinstance(flags, bool) or not isinstance(flags, numbers.Integral) or int(flags) >> 32:
        problem = f"The open flags are a 32-bit set of kGpaOpenContext bits, not {flags!r}."
        raise GpaError(Status.INVALID_PARAMETER, problem)
    bits = int(flags)
    modes = [mode for flag, mode in _CLOCK_MODES.items() if bits & flag.value]
    if len(modes) > 1:
        asked = " and ".join(repr(mode.value) for mode in modes)
        problem = f"The flags {bits:#x} ask for the clock modes {asked}. Set one at most."
        raise GpaError(Status.INVALID_PARAMETER, problem)
    return OpenOptions(
        clock_mode=modes[0] if modes else ClockMode.PROFILING,
        hardware_counters=bool(bits & OpenFlags.ENABLE_HARDWARE_COUNTERS.value),
        derived_counters=not bits & OpenFlags.HIDE_DERIVED_COUNTERS.value,
    )
