"""The commands that the simulator carries out itself, as they are about events and queries."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

import attrs

from gpasim.native.vulkan.generated.enums import QueryResultFlagBits
from gpasim.native.vulkan.queries import QueryPool, value_bytes
from gpasim.native.vulkan.sync import Event
from gpasim.native.vulkan.tracked import Tracked


@attrs.frozen
class EventChange:
    """Sets or resets an event."""

    event: Event
    is_set: bool


@attrs.frozen
class EventWait:
    """Waits for events."""

    events: tuple[Event, ...]


@attrs.frozen
class QueryReset:
    """Makes queries unavailable."""

    pool: QueryPool
    queries: range


@attrs.frozen
class QueryEnd:
    """Makes queries available, or writes a timestamp."""

    pool: QueryPool
    queries: range


@attrs.frozen
class StampCopy:
    """Copies timestamps. lavapipe takes them from the scratch buffer, where they lie in a row."""

    pool: QueryPool
    queries: range
    flags: int
    start: int
    """In the scratch buffer."""
    target: Tracked
    offset: int
    stride: int

    def results(self, stamps: Mapping[int, int]) -> list[int | None]:
        """Return the timestamp of each of its queries that is available."""
        return [stamps.get(query) for query in self.queries]

    def packed(self, stamp: int | None, before: bytes) -> bytes:
        """Return one result. With no timestamp, the target keeps what it had `before`."""
        size = value_bytes(self.flags)
        value = before if stamp is None else stamp.to_bytes(8, "little")[:size]
        if self.flags & QueryResultFlagBits.WITH_AVAILABILITY:
            return value + (stamp is not None).to_bytes(size, "little")
        return value


Step: TypeAlias = EventChange | EventWait | QueryReset | QueryEnd | StampCopy

STOPS = (EventWait, StampCopy)
"""Before each of these, the layer records a place at which the executor can stop lavapipe."""
