"""How a higher layer keeps its state on an object of a lower one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self, TypeVar

T = TypeVar("T")


class HasParts:
    """Holds one object of each kind that is asked for."""

    def __init__(self) -> None:
        self._parts: dict[object, Any] = {}

    def part(self, kind: Callable[[Self], T]) -> T:
        """Return its one `kind(self)`, which is made on first use."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        found: T = self._parts[kind]
        return found
