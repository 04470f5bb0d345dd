"""The limits on what one pass can count."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import attrs

from gpasim.counters.blocks import Block, EventSpan

_TIMING_EVENTS_OF_A_KIND = 3


@attrs.frozen(kw_only=True)
class Limits:
    """What a card allows in one pass, for discrete samples or for streaming."""

    blocks: Mapping[str, Block]
    slots: Mapping[str, int]
    max_sq_events: int
    timing_events_share_a_pass: bool
    cap: int | None
    """The most events that are merged into one pass, unless a single chunk has more."""


@attrs.define
class Load:
    """The events gathered so far for one pass. Instances are sets of bits throughout."""

    limits: Limits
    spans: list[EventSpan] = attrs.Factory(list)
    size: int = 0
    timing_kind: int | None = None
    _held: dict[tuple[str, int], int] = attrs.Factory(dict)
    _taken: dict[str, tuple[int, ...]] = attrs.Factory(dict)
    """For each slot of a block, the instances on which it is in use."""
    _stage: str | None = None
    _sq_ids: frozenset[int] = frozenset()
    _isolated: bool = False

    def holds(self, spans: Iterable[EventSpan]) -> bool:
        """Tell whether all of these events are here already."""
        for block, event_id, instances in spans:
            if instances & ~self._held.get((block, event_id), 0):
                return False
        return True

    def add_what_fits(self, span: EventSpan) -> tuple[int, str]:
        """Add `span` on the instances that have room. Return the others, and the limit they met."""
        name, event_id, instances = span
        held = self._held.get((name, event_id), 0)
        instances &= ~held
        if not instances:
            return 0, ""
        block = self.limits.blocks[name]
        if reason := self._refusal(block, event_id):
            return instances, reason
        left, taken = instances, []
        for in_use in self._taken.get(name) or (0,) * self.limits.slots[name]:
            taken.append(in_use | left)
            left &= in_use
        if added := instances & ~left:
            self._taken[name] = tuple(taken)
            self._held[name, event_id] = held | added
            self.spans.append(EventSpan(name, event_id, added))
            self.size += added.bit_count()
            self._isolated |= block.isolated
            if block.timing:
                self.timing_kind = event_id // _TIMING_EVENTS_OF_A_KIND
            if block.sq_stage:
                self._stage = block.sq_stage
                self._sq_ids |= {event_id}
        return left, f"{name} has only {len(taken)} slots" if left else ""

    def joined(self, spans: list[EventSpan]) -> Load | str:
        """Return a copy with all of `spans` added, or the limit that forbids it."""
        # Most attempts fail at once, and need not pay for a copy.
        if reason := self._refusal(self.limits.blocks[spans[0].block], spans[0].id):
            return reason
        trial = Load(
            self.limits,
            self.spans.copy(),
            self.size,
            self.timing_kind,
            self._held.copy(),
            self._taken.copy(),
            self._stage,
            self._sq_ids,
            self._isolated,
        )
        for span in spans:
            left, reason = trial.add_what_fits(span)
            if left:
                return reason
        return trial

    def _refusal(self, block: Block, event_id: int) -> str:
        """Return the limit, other than slots, that keeps a new event out, or ""."""
        if not self.size:
            return ""
        if block.timing != (self.timing_kind is not None):
            return "timestamps never share a pass with other events"
        if block.timing:
            alone = not self.limits.timing_events_share_a_pass
            if alone and (block.name, event_id) not in self._held:
                return "each timestamp takes a pass of its own"
            if event_id // _TIMING_EVENTS_OF_A_KIND != self.timing_kind:
                return "the two kinds of timestamp never share a pass"
        if block.sq_stage:
            if self._stage not in (None, block.sq_stage):
                return "a pass counts the SQ events of one shader stage"
            if event_id not in self._sq_ids and len(self._sq_ids) >= self.limits.max_sq_events:
                return f"a pass holds {self.limits.max_sq_events} different SQ events"
        one_stage = (block.sq_stage or self._stage or "all") != "all"
        if one_stage and (block.isolated or self._isolated):
            return "one stage's SQ events never share a pass with texture or cache blocks"
        return ""
