"""One process of a native program."""

from __future__ import annotations

from collections.abc import Callable
from time import monotonic

from gpasim._components import HasComponents
from gpasim._faces import impl_of
from gpasim.gpu.device import Gpu
from gpasim.native.process.procfs import MemoryMap
from gpasim.native.process.symbols import Symbols
from gpasim.world.world import World


class Process(HasComponents):
    """Addresses and handles mean something only within one of these."""

    def __init__(self, pid: int, gpu: Gpu, symbols: Symbols) -> None:
        super().__init__()
        self.pid = pid
        self.gpu = gpu
        self.world: World = impl_of(gpu).world
        self.memory = MemoryMap(pid)
        self.symbols = symbols
        self.has_free_threads = False
        """Whether the program has threads of its own here that may not be actors."""
        self.has_children_since: float | None = None
        """The real time at which it was first seen to sleep beside a child process."""
        self.after_spin: list[Callable[[], None]] = []
        """Are called before a thread that spins looks at its memory again."""
        self.before_end: list[Callable[[], None]] = []
        """Are called as it exits or crashes, if a library has asked with `gpasim_announce_end`."""

    def note_children(self, has_any: bool) -> None:
        """Take note of whether it has children, as a thread begins a wait that they may end."""
        self.has_children_since = (self.has_children_since or monotonic()) if has_any else None
