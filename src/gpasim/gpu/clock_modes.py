"""The clock modes, and the engine and memory clocks that each gives on a card."""

from __future__ import annotations

import enum
import functools

import attrs

from gpasim.counters.cards import Card
from gpasim.errors import InputError, did_you_mean


class ClockMode(enum.StrEnum):
    """How the driver holds the clocks."""

    PROFILING = "profiling"
    """Stable clocks that the card can sustain. Durations are stated at these."""
    NONE = "none"
    """The driver's default clocks, which drift."""
    PEAK = "peak"
    """Engine and memory at their highest."""
    MIN_MEMORY = "min_memory"
    """Memory at its lowest."""
    MIN_ENGINE = "min_engine"
    """The engine at its lowest."""


@attrs.frozen
class Clocks:
    """The two clocks of a device, in hertz."""

    engine_hz: float
    memory_hz: float


# Profiling clocks in MHz, as (engine, memory) for a discrete card and then for an APU. They are
# round figures typical of a generation, not those of one product.
_PROFILING_MHZ = {
    "gfx7": ((900, 1250), (600, 800)),
    "gfx8": ((1100, 1750), (700, 900)),
    "gfx9": ((1300, 900), (1100, 1400)),
    "gfx10": ((1600, 1650), (1300, 1400)),
    "gfx103": ((2000, 1900), (1600, 2400)),
    "gfx11": ((2100, 2300), (2000, 2600)),
    "gfx12": ((2400, 2400), (2200, 3200)),
}

# Each mode's engine and memory clock, in percent of the profiling clocks.
_PERCENT = {
    ClockMode.PROFILING: (100, 100),
    ClockMode.NONE: (110, 103),
    ClockMode.PEAK: (120, 106),
    ClockMode.MIN_MEMORY: (100, 20),
    ClockMode.MIN_ENGINE: (25, 100),
}


@functools.lru_cache(maxsize=1024)
def clocks_for(card: Card, mode: ClockMode) -> Clocks:
    """Return the modelled clocks of a card in a mode. For NONE, the clocks before any drift."""
    # A card that cannot be profiled still runs work, so it borrows a middle generation's figures.
    engine_mhz, memory_mhz = _PROFILING_MHZ.get(card.generation, _PROFILING_MHZ["gfx9"])[card.apu]
    engine_percent, memory_percent = _PERCENT[mode]
    return Clocks(engine_mhz * engine_percent * 10_000, memory_mhz * memory_percent * 10_000)


def clock_mode_named(mode: object) -> ClockMode:
    """Return the mode that a user means by a `ClockMode` or its name."""
    if isinstance(mode, ClockMode):
        return mode
    names = [member.value for member in ClockMode]
    name = str(mode).lower().replace("-", "_").replace(" ", "_").replace("minimum", "min")
    if not isinstance(mode, str) or name not in names:
        hint = did_you_mean(name, names) or f" The modes are {', '.join(names)}."
        raise InputError(f"There is no clock mode {mode!r}.{hint}")
    return ClockMode(name)
