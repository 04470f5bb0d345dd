"""Says now and then what a run that takes long in real time is waiting for.

It reads the real clock, and only ever logs, so the run stays the same.
"""

from __future__ import annotations

import logging
from time import monotonic
from typing import Final

from gpasim.kernel.kernel import Kernel
from gpasim.kernel.units import format_ticks

FIRST_WARNING: Final = 4.0
"""Real seconds. Each later warning comes at twice the age of the last, and at most this apart:"""
_LONGEST_SILENCE: Final = 300.0

_LOG: Final = logging.getLogger("gpasim")


def warn_if_long(kernel: Kernel) -> None:
    """Log a warning whenever the run of `kernel` has gone on for a good while longer."""
    start, due = monotonic(), FIRST_WARNING

    def look() -> None:
        nonlocal due
        if (age := monotonic() - start) >= due:
            due = age + min(age, _LONGEST_SILENCE)
            _LOG.warning(
                "gpasim: still running after %.0f s, at %s of simulated time. %s",
                age,
                format_ticks(kernel.ticks),
                kernel.longest_waits() or "No task has waited long.",
            )

    kernel.instruments.stepped += (look,)
