"""Raw event counts that the user pins on a piece of work."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from gpasim.counters.blocks import Event
from gpasim.counters.cards import Card
from gpasim.counters.catalogue import counters_for
from gpasim.errors import InputError, did_you_mean
from gpasim.gpu.model.fields import refuse, whole

_KEY = re.compile(r"(\w{1,40}):([0-9]{1,9}):([0-9]{1,9})", re.ASCII)
_MAX_COUNT = 2**53  # counts are 64-bit floats, which are whole numbers up to here


class Pins(Mapping[str, int]):
    """A checked, immutable and hashable mapping from "BLOCK:instance:event" to a count."""

    __slots__ = ("_counts",)

    def __init__(self, events: object) -> None:
        if not isinstance(events, Mapping):
            refuse("events", events, 'a mapping such as {"TCP:0:9": 1000}')
        counts: dict[str, int] = {}
        for key, value in events.items():
            parts = _KEY.fullmatch(key) if isinstance(key, str) else None
            if parts is None:
                refuse("a key of events", key, '"BLOCK:instance:event", such as "TCP:0:9"')
            block = parts[1].upper()
            if block == "GPUTIME":
                raise InputError(f"events cannot pin the timestamp {key!r}. Give duration=.")
            plain = f"{block}:{int(parts[2])}:{int(parts[3])}"
            if plain in counts:
                raise InputError(f"events pins {plain!r} twice. Give it once.")
            counts[plain] = whole(f"events[{key!r}]", value, 0, _MAX_COUNT)
        self._counts = dict(sorted(counts.items()))

    def __getitem__(self, key: str) -> int:
        return self._counts[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._counts)

    def __len__(self) -> int:
        return len(self._counts)

    def __hash__(self) -> int:
        return hash(tuple(self._counts.items()))

    def __reduce__(self) -> tuple[type[Pins], tuple[dict[str, int]]]:
        return Pins, (self._counts,)

    def __repr__(self) -> str:
        return repr(self._counts)


def pins_on(card: Card, pins: Mapping[str, int]) -> dict[Event, int]:
    """Return the pins by event. Refuse one that could never be read back on this card."""
    if not card.supported:
        return {}
    catalogue = counters_for(card)
    found = {}
    for key, count in pins.items():
        name, instance, event_id = key.split(":")
        event = Event(name, int(instance), int(event_id))
        block = catalogue.blocks.get(name)
        if block is None:
            problem = f"has no block {name}.{did_you_mean(name, catalogue.blocks)}"
        elif event.id >= block.event_ids:
            problem = f"numbers the events of {name} from 0 to {block.event_ids - 1}."
        elif count and event.instance >= catalogue.instances(name):
            problem = f"has instances 0 to {catalogue.instances(name) - 1} of {name}."
        else:
            found[event] = count
            continue
        raise InputError(f"events pins {key!r}, but {card.name} {problem}")
    return found
