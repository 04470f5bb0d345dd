"""A counter, and how its value follows from events."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpasim.counters import _formula
from gpasim.counters._definitions import Expansion
from gpasim.counters._generation import Generation, generation_of
from gpasim.counters.blocks import Event, EventSpan, parse_event
from gpasim.counters.cards import Card
from gpasim.errors import InputError, did_you_mean

_PLAIN_NUMBERS = frozenset({int, float})
_MOST_REMEMBERED_KEYS = 50_000


@attrs.frozen(kw_only=True)
class Counter:
    """Something that a session can measure: a formula over events, or one raw event."""

    name: str
    index: int
    group: str
    data_type: str
    unit: str
    description: str = attrs.field(repr=False)
    is_hardware: bool = attrs.field(default=False, repr=False)
    _card: Card = attrs.field(repr=False)
    _expansion: Expansion = attrs.field(repr=False, eq=False)

    @functools.cached_property
    def inputs(self) -> tuple[Event, ...]:
        """The events that the counter needs, in the real library's order."""
        return tuple(event for span in self._spans for event in span.events())

    @property
    def event(self) -> Event | None:
        """The block, instance and event id of a hardware counter. None for a derived one."""
        return self.inputs[0] if self.is_hardware else None

    @property
    def formula(self) -> str:
        """How the value is worked out, in terms of events and the card's figures."""
        return str(self.event) if self.is_hardware else _formula.readable(self._expansion.text)

    def evaluate(self, events: Mapping[str, ArrayLike], timestamp_hz: float = 100_000_000) -> Any:
        """Return the value for raw counts keyed "BLOCK:instance:event". Missing events are 0.

        Numbers give a number: a float, or an int for a hardware counter. Arrays, which broadcast
        as in numpy, give an array of floats. Every event given counts, whether or not this card
        has its instance.
        """
        if not isinstance(timestamp_hz, int | float | np.number) or not 0 < timestamp_hz < math.inf:
            raise InputError(f"timestamp_hz must be a positive number, not {timestamp_hz!r}.")
        events = _with_checked_keys(events, generation_of(self._card))
        values: list[Any] = [events.get(key, 0) for key in self._keys]
        if events.keys().isdisjoint(self._keys):
            # The counter's own events cannot tell the shape of the answer, so another one does.
            values[0] = np.zeros(np.shape(next(iter(events.values()), 0)))
        if not _PLAIN_NUMBERS.issuperset(map(type, values)):
            rows = self._as_rows(values)
            if rows.ndim > 1:
                flat = rows.reshape(len(rows), rows[0].size)
                return self.compute(flat, timestamp_hz).reshape(rows.shape[1:])
        if self.is_hardware:
            return int(values[0])
        return self._one_sample(list(map(float, values)), float(timestamp_hz))

    def compute(self, inputs: NDArray[np.float64], timestamp_hz: float) -> NDArray[np.float64]:
        """Return a new array with a value for each column of `inputs`, whose rows are `.inputs`."""
        if inputs.ndim != 2 or len(inputs) != self._input_count:
            raise InputError(
                f"{self.name} needs an array of shape ({self._input_count}, samples), "
                f"with a row for each of its inputs, not one of shape {inputs.shape}."
            )
        if self.is_hardware:
            return np.array(inputs[0], np.float64)
        if inputs.shape[1] == 1:
            return np.array([self._one_sample(inputs.ravel().tolist(), timestamp_hz)], np.float64)
        rows = inputs.astype(np.float64, copy=False)
        return np.array(self._many_samples(rows, timestamp_hz)[0])

    @property
    def _spans(self) -> tuple[EventSpan, ...]:
        return tuple(self._expansion.reads.values())

    @functools.cached_property
    def _input_count(self) -> int:
        return sum(span.instances.bit_count() for span in self._spans)

    @functools.cached_property
    def _keys(self) -> tuple[str, ...]:
        return tuple(map(str, self.inputs))

    @functools.cached_property
    def _one_sample(self) -> _formula.OneSample:
        return _formula.for_one_sample(self._tree())

    @functools.cached_property
    def _many_samples(self) -> _formula.ManySamples:
        return _formula.for_many_samples(self._tree())

    def _tree(self) -> _formula.Node:
        rows, start = {}, 0
        for spelling, span in self._expansion.reads.items():
            rows[spelling] = range(start, start := start + span.instances.bit_count())
        return _formula.parse(self._expansion.text, rows, attrs.asdict(self._card))

    def _as_rows(self, values: list[Any]) -> NDArray[np.float64]:
        arrays = []
        for key, value in zip(self._keys, values, strict=True):
            try:
                array = np.asarray(value)
            except ValueError:  # ragged
                array = np.asarray(None)
            if array.dtype.kind not in "biuf":
                raise InputError(f"{key} must be a number or an array of them, not {value!r}.")
            arrays.append(array)
        try:
            return np.array(np.broadcast_arrays(*arrays), np.float64)
        except ValueError:
            shapes = " and ".join(dict.fromkeys(str(a.shape) for a in arrays if a.ndim))
            raise InputError(
                f"The events of {self.name} have the shapes {shapes}. Give them all one length."
            ) from None


def _with_checked_keys(events: Mapping[Any, Any], generation: Generation) -> Mapping[str, Any]:
    """Return `events` keyed by text. A mistyped key would otherwise read as 0, unnoticed."""
    if not isinstance(events, Mapping):
        raise InputError(f'events must map keys such as "CPF:0:24" to counts, not be {events!r}.')
    good = _good_keys(generation)
    if good.issuperset(events):
        return events
    if len(good) > _MOST_REMEMBERED_KEYS:
        good.clear()
    by_text = {str(key): value for key, value in events.items()}
    for key in by_text:
        if key in good:
            continue
        event = parse_event(key)
        if event is None:
            raise InputError(
                f'The event {key!r} is not of the form "BLOCK:instance:event", as "CPF:0:24" is.'
            )
        if event.block not in generation.blocks:
            raise InputError(
                f"The event {key!r} names no block of {generation.name}."
                + did_you_mean(event.block, generation.blocks)
            )
        good.add(key)
    return by_text


@functools.cache
def _good_keys(generation: Generation) -> set[str]:
    # One mapping of thousands of events is typically given to every counter in turn.
    return set()
