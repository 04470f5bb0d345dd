"""A cache of bounded weight, for what every frame and every run would work out again."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Final, TypeVar

T = TypeVar("T")

REMEMBERED: Final = 16384
"""How many pieces of work one cache may keep alive. With its cost, a piece takes about 1 kB."""


class Memo(dict[Hashable, T]):
    """Read it as a dict, and write it with `keep`. When it is full, it starts again."""

    def __init__(self) -> None:
        self._weight = 0

    def keep(self, key: Hashable, value: T, weight: int = 1) -> T:
        """Return `value`, and remember it. It holds as much memory as `weight` pieces of work."""
        if weight <= REMEMBERED:
            self._weight += weight
            if self._weight > REMEMBERED:
                self.clear()
                self._weight = weight
            self[key] = value
        return value
