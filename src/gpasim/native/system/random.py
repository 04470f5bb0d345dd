"""Chooses the random bytes that a process gets. See random.c."""

from __future__ import annotations

from typing import Final

from gpasim.kernel.decisions import Order
from gpasim.kernel.subjects import Actor
from gpasim.native.ipc.table import UInt
from gpasim.native.system.pthreads import TABLE
from gpasim.native.system.thread import Thread
from gpasim.world.world import World

SERIES: Final = Order("native random bytes", "random bytes take branch {winner}", once=True)

_BRANCHES: Final = 16
_LEVELS: Final = 2


class _Seeds:
    """One decision holds for the whole run, and each process gets other bytes from it."""

    def __init__(self, world: World) -> None:
        self.last = 0
        for level in range(_LEVELS):
            names = (f"{level}.{branch}" for branch in range(_BRANCHES))
            branches = [Actor("random", name, origin=f"random {name}") for name in names]
            self.last = self.last * _BRANCHES + world.kernel.decisions.first(SERIES, branches)
        self.last <<= 32


@TABLE.call
def _random_seed(thread: Thread) -> UInt:
    seeds = thread.world.component(_Seeds)
    seeds.last += 1
    return seeds.last
