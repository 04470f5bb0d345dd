"""Things that go wrong, at a time that you set or wherever the search finds that they hurt.

Pass them as `faults=[...]` to `run`, `stress` or the pytest marker, or `inject` one from inside a
scenario. With `at=`, a fault strikes once, at that simulated time or at its first opportunity
from then on. Without, it strikes each opportunity with probability `chance`, as the seed decides.
Every strike is marked on the timeline.
"""

from gpasim.faults.base import Fault, MisplacedFault as MisplacedFault, inject
from gpasim.faults.busy_machine import timing
from gpasim.faults.delays import Jitter, LateResults, QueueStall
from gpasim.faults.device import ClockChange, DeviceLoss, GpuHang
from gpasim.faults.driver import AllocationFailure, DriverFailure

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
    "timing",
]
