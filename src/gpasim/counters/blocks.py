"""The hardware's side of a counter: blocks, and the events that their instances count."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

import attrs

_KEY = re.compile(r"(\w+):(0|[1-9][0-9]{0,8}):(0|[1-9][0-9]{0,8})", re.ASCII)


class Event(NamedTuple):
    """One thing that one instance of a block can count. Prints as "BLOCK:instance:event"."""

    block: str
    instance: int
    id: int

    def __str__(self) -> str:
        return f"{self.block}:{self.instance}:{self.id}"


def parse_event(key: str) -> Event | None:
    """Return the event that prints as `key`, or None if no event does."""
    match = _KEY.fullmatch(key)
    return Event(match[1], int(match[2]), int(match[3])) if match else None


class EventSpan(NamedTuple):
    """One event on several instances of a block."""

    block: str
    id: int
    instances: int
    """A set of bits, the lowest for instance 0. Planning whole spans at once keeps it fast."""

    def events(self) -> list[Event]:
        """Return the span's events, in order of instance."""
        block, event_id, bits = self
        return [Event(block, i, event_id) for i in range(bits.bit_length()) if bits >> i & 1]


@attrs.frozen(kw_only=True)
class Block:
    """A kind of hardware unit, as its generation defines it. A small card has fewer instances."""

    name: str
    instances: int
    event_ids: int
    """How many events there are. Their ids start at 0."""
    slots: int
    """How many events one instance can count at once."""
    streaming_slots: int = 0
    sq_stage: str | None = None
    """The shader stage that a sequencer block counts, "all", or None for other blocks."""
    isolated: bool = False
    """Whether the block must stay out of passes that count one particular shader stage."""
    timing: bool = False
    """Whether the block is made of timestamps."""
    driver_id: int | None = None
    """The id by which the driver knows the block, whatever the instance. Timestamps have none."""
    events: Mapping[int, str] = attrs.field(repr=False, hash=False)
    """gpasim's names for the events whose meaning is known, by id."""
