"""Descriptor sets, as far as they show for certain which objects work uses."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Final

from gpasim.native.vulkan.tracked import Tracked

_ENTRY_POINT, _FUNCTION, _CALL, _DECORATE = 15, 54, 57, 71
_BINDING, _SET = 33, 34
_HEADER_WORDS: Final = 5
_POINTER_AT: Final = {60: 3, 61: 3, 62: 1, 65: 3, 66: 3, 68: 3}
"""For the instructions that load, store or point into a variable, the word that names it."""


class SetLayout:
    """Numbers a set's descriptors in one row, as an update may run on into the next binding."""

    def __init__(self, counts: dict[int, int], is_certain: bool) -> None:
        bindings = sorted(counts)
        starts = accumulate((counts[binding] for binding in bindings), initial=0)
        self.places = {
            binding: range(start, start + counts[binding])
            for binding, start in zip(bindings, starts, strict=False)
        }
        self.is_certain = is_certain
        """False if descriptors may be left out, or be updated once the set is bound."""


class DescriptorSet:
    """A VkDescriptorSet."""

    def __init__(self, layout: SetLayout) -> None:
        self._layout = layout
        self._held: dict[int, Tracked | None] = {}

    def write(self, binding: int, element: int, held: Sequence[Tracked | None]) -> None:
        """Update descriptors. None stands for one whose object is not followed."""
        if self._layout.is_certain and binding in self._layout.places:
            self._held.update(enumerate(held, self._layout.places[binding].start + element))

    def read(self, binding: int, element: int, count: int) -> list[Tracked | None]:
        """Return what so many descriptors hold."""
        start = self._layout.places.get(binding, range(0)).start + element
        return [self._held.get(place) for place in range(start, start + count)]

    def held_at(self, bindings: Iterable[int]) -> Iterator[Tracked]:
        """Yield the objects in some of its bindings."""
        for binding in bindings if self._held else ():
            yield from filter(None, map(self._held.get, self._layout.places.get(binding, ())))


def _text(words: memoryview) -> str:
    return words.tobytes().partition(b"\0")[0].decode(errors="surrogateescape")


@functools.lru_cache(maxsize=256)
def bindings_used(code: bytes, model: int, name: str) -> tuple[tuple[int, int], ...]:
    """Return each set and binding that an entry point uses statically."""
    words = memoryview(code[: len(code) // 4 * 4]).cast("I")
    decorations: dict[int, dict[int, int]] = defaultdict(dict)
    named: dict[int, list[int]] = defaultdict(list)  # by each function: variables and functions
    reached: list[int] = []
    at, function = _HEADER_WORDS, 0
    while at < len(words) and 0 < (size := words[at] >> 16) <= len(words) - at:
        opcode, operands = words[at] & 0xFFFF, words[at : at + size]
        at += size
        if opcode in _POINTER_AT and size > _POINTER_AT[opcode]:
            named[function].append(operands[_POINTER_AT[opcode]])
        elif size < 4:
            continue
        elif opcode == _DECORATE and operands[2] in (_BINDING, _SET):
            decorations[operands[1]][operands[2]] = operands[3]
        elif opcode == _FUNCTION:
            function = operands[2]
        elif opcode == _CALL:
            named[function] += operands[3:]
        elif opcode == _ENTRY_POINT and (operands[1], _text(operands[3:])) == (model, name):
            reached.append(operands[2])
    for each in reached:  # grows as callees turn up
        reached += named.pop(each, ())
    found = (decorations.get(each, {}) for each in dict.fromkeys(reached))
    return tuple((each[_SET], each[_BINDING]) for each in found if len(each) == 2)
