"""How a higher layer keeps its state on an object of a lower one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self, TypeVar

T = TypeVar("T")


class HasComponents:
    """Holds one object of each kind that is asked for."""

    def __init__(self) -> None:
        self._components: dict[object, Any] = {}

    def component(self, kind: Callable[[Self], T]) -> T:
        """Return its one `kind(self)`, which is made on first use."""
        if kind not in self._components:
            self._components[kind] = kind(self)
        found: T = self._components[kind]
        return found
