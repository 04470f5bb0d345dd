"""How time treats a thread, whether it is Python's or a native program's.

The two differ only in the figures here. A call costs a native thread far more real time, so its
pauses come sooner and grow faster. Stored runs depend on every one of them.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from gpasim.kernel.kernel import Kernel
from gpasim.kernel.subjects import Actor

_MICROSECOND, _MILLISECOND = 1_000, 1_000_000


class Pause(NamedTuple):
    """The ticks that pass for a thread which keeps running, since code itself takes none."""

    least: int
    share: int
    longest: int

    def after(self, ticks: int) -> int:
        """Return the next pause of a thread that has been at it for so long.

        A long wait is taken in longer steps, and so ends at most a `share` late.
        """
        return max(self.least, min(ticks // self.share, self.longest))


PYTHON_POLLS: Final = Pause(100 * _MICROSECOND, 100, 10 * _MILLISECOND)
PYTHON_WORKS: Final = Pause(100 * _MICROSECOND, 1, 0)
NATIVE_POLLS: Final = Pause(_MICROSECOND, 8, _MILLISECOND)
NATIVE_POLLS_LONG: Final = Pause(0, 10_000, 1_000 * _MILLISECOND)
"""It takes over after ten seconds, so that hours can pass within the limits."""
NATIVE_WORKS: Final = Pause(20 * _MICROSECOND, 64, _MILLISECOND)

PYTHON_HOLD_UPS: Final = 1
NATIVE_HOLD_UPS: Final = 2


class HeldUp(NamedTuple):
    """Where a thread stands that is late, but has not waited. Its mark follows that of lateness."""

    where: str


class HoldUps:
    """How often a busy machine has made one thread late since it last waited.

    More than a few would add up to delays that no sound timeout allows for.
    """

    __slots__ = ("_count", "_most")

    def __init__(self, most: int) -> None:
        self._count, self._most = 0, most

    @property
    def are_left(self) -> bool:
        """Whether it can be late once more."""
        return self._count < self._most

    def draw(self, kernel: Kernel, actor: Actor, due: int) -> int:
        """Return the ticks by which the thread is late, for something that is `due` then."""
        late = kernel.how_late(actor, due) if kernel.lateness and self.are_left else 0
        self._count += late > 0
        return late

    def start_anew(self) -> None:
        """Take note that the thread has waited."""
        self._count = 0
