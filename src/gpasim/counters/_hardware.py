"""Raw hardware counters: one for each event of each instance, made only when asked for."""

from __future__ import annotations

import bisect
import fnmatch
import functools
import itertools
from collections.abc import Iterator

from gpasim.counters._data import entries, sections
from gpasim.counters._definitions import Expansion
from gpasim.counters._generation import generation_of
from gpasim.counters.blocks import Block, Event, EventSpan, parse_event
from gpasim.counters.cards import Card
from gpasim.counters.counter import Counter


class HardwareCounters:
    """A card's hardware counters, in order of block, instance and event id from `first_index`.

    Each instance is a group, such as "SPI2". A counter's name is its group and then AMD's name for
    the event, or the event's id where that name is not known: "SPI2_PERF_VS_BUSY", "SPI2_007".
    """

    def __init__(self, card: Card, first_index: int) -> None:
        generation = generation_of(card)
        self._card = card
        self._vendor_names = generation.vendor_names
        self._blocks = list(generation.blocks.values())
        sizes = (block.instances * block.event_ids for block in self._blocks)
        *self._starts, self.end_index = itertools.accumulate(sizes, initial=first_index)

    def at(self, index: int) -> Counter:
        """Return the counter with this index in the catalogue."""
        position = bisect.bisect_right(self._starts, index) - 1
        block = self._blocks[position]
        instance, event_id = divmod(index - self._starts[position], block.event_ids)
        key = str(Event(block.name, instance, event_id))
        return Counter(
            name=self._name(block, instance, event_id),
            index=index,
            group=_group(block, instance),
            data_type="uint64",
            unit="items",
            description=_describe(block, event_id),
            is_hardware=True,
            card=self._card,
            expansion=Expansion(key, {key: EventSpan(block.name, event_id, 1 << instance)}),
        )

    def find(self, name: str) -> Counter | None:
        """Return the counter with this name or "BLOCK:instance:event" key, ignoring case."""
        name = name.upper()
        if event := parse_event(name):
            for start, block in zip(self._starts, self._blocks, strict=True):
                if block.name.upper() == event.block:
                    return self._of_block(start, block, event.instance, event.id)
        for group, label in self._readings(name):
            start, block, instance = self._groups[group]
            ids = {known.upper(): i for i, known in self._vendor_names[block.name].items()}
            if label in ids:
                return self._of_block(start, block, instance, ids[label])
            if label.isdecimal() and len(label) < 10:
                return self._of_block(start, block, instance, int(label))
        return None

    def names(self) -> Iterator[str]:
        """Yield every name, in order."""
        for _, block, instance in self._groups.values():
            for event_id in range(block.event_ids):
                yield self._name(block, instance, event_id)

    def names_like(self, name: str) -> list[str]:
        """Return the few names worth comparing with a mistyped one: the named ones of its group."""
        groups = [self._groups[group] for group, _ in self._readings(name.upper())]
        return [
            self._name(block, instance, event_id)
            for _, block, instance in groups
            for event_id in self._vendor_names[block.name]
        ]

    @functools.cached_property
    def _groups(self) -> dict[str, tuple[int, Block, int]]:
        return {
            _group(block, instance).upper(): (start, block, instance)
            for start, block in zip(self._starts, self._blocks, strict=True)
            for instance in range(block.instances)
        }

    def _readings(self, name: str) -> Iterator[tuple[str, str]]:
        """Yield each way to cut `name` into a group and a label. Both may hold underscores."""
        for cut, character in enumerate(name[:32]):
            if character == "_" and name[:cut] in self._groups:
                yield name[:cut], name[cut + 1 :]

    def _of_block(self, start: int, block: Block, instance: int, event_id: int) -> Counter | None:
        if instance < block.instances and event_id < block.event_ids:
            return self.at(start + instance * block.event_ids + event_id)
        return None

    def _name(self, block: Block, instance: int, event_id: int) -> str:
        label = self._vendor_names[block.name].get(event_id) or f"{event_id:03}"
        return f"{_group(block, instance)}_{label}"


def _group(block: Block, instance: int) -> str:
    return f"{block.name}{instance}" if block.instances > 1 else block.name


def _describe(block: Block, event_id: int) -> str:
    if event_id in block.events:
        return _meaning(block.name, block.events[event_id])
    return f"Event {event_id} of the {block.name} block. Its meaning is not known to gpasim."


@functools.cache
def _meaning(block: str, event: str) -> str:
    return next(
        meaning
        for blocks, lines in _glossary().items()
        if any(fnmatch.fnmatchcase(block, pattern) for pattern in blocks.split())
        for pattern, meaning, _ in entries(lines)
        if fnmatch.fnmatchcase(event, pattern)
    )


@functools.cache
def _glossary() -> dict[str, list[str]]:
    return sections("events.txt")
