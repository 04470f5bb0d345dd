"""How much of the card running lists ask for, and how much that slows them.

A load is one integer with three fields, so that the loads of several lists simply add up: the
number of lists, and their shares of the shaders and of the memory, in thousandths.
"""

from __future__ import annotations

from typing import Final

FULL: Final = 1000
"""All of the card, and the slowdown of a list that runs alone."""

_INTERFERENCE: Final = 30  # what each further list costs the others in caches and arbitration
_FIELD: Final = 1 << 32
_TWO_LISTS: Final = 2 * _FIELD * _FIELD


def load_of(shader: int, memory: int) -> int:
    """Return the load of one list."""
    return (_FIELD + shader) * _FIELD + memory


def slowdown_under(load: int) -> int:
    """Return how long work takes under `load`, in thousandths of its time alone."""
    if load < _TWO_LISTS:
        return FULL
    rest, memory = divmod(load, _FIELD)
    lists, shader = divmod(rest, _FIELD)
    shared = max(shader, memory, FULL) + _INTERFERENCE * (lists - 1)
    return min(shared, FULL * lists)  # never worse than taking turns
