"""The counters that a card offers through an API."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, overload

import attrs

from gpasim._messages import Message
from gpasim.counters._budget import pick_first, pick_most
from gpasim.counters._definitions import definitions, expand
from gpasim.counters._generation import Listed, generation_of
from gpasim.counters._hardware import HardwareCounters
from gpasim.counters._packing import Limits
from gpasim.counters._planner import Planner
from gpasim.counters.blocks import Block, Event, parse_event
from gpasim.counters.cards import Card, find_card
from gpasim.counters.counter import Counter
from gpasim.counters.plan import Fit, Pass, Plan
from gpasim.errors import GpaError, InputError, Status, did_you_mean, is_whole

__all__ = ["Block", "Catalogue", "Counter", "Event", "Fit", "Pass", "Plan", "counters_for"]

_APIS = ("vulkan", "dx12")
_EVENTS_IN_A_PASS = 120


def counters_for(
    card: Card | str,
    api: str = "vulkan",
    *,
    hardware_counters: bool = False,
    derived_counters: bool = True,
    streaming: bool = False,
) -> Catalogue:
    """Return the counters of `card` under `api`, which is "vulkan" or "dx12".

    `hardware_counters` lists raw events after the derived counters, and `derived_counters=False`
    lists raw events alone. `streaming` gives the counters of a streaming session. Before gfx10
    that list is modelled: it has the derived counters that fit one pass and need no timestamp.
    """
    card = find_card(card)
    if not card.supported:
        raise GpaError(Status.HARDWARE_NOT_SUPPORTED, f"{card.why_unsupported}.")
    if not isinstance(api, str) or api.lower() not in _APIS:
        raise GpaError(Status.API_NOT_SUPPORTED, f'api must be "vulkan" or "dx12", not {api!r}.')
    hardware = bool(hardware_counters) or not derived_counters
    return _catalogue(card, api.lower(), hardware, bool(derived_counters), bool(streaming))


@functools.lru_cache(maxsize=64)
def _catalogue(card: Card, api: str, hardware: bool, derived: bool, streaming: bool) -> Catalogue:
    return Catalogue(card, api, hardware, derived, streaming)


class Catalogue(Sequence[Counter]):
    """A fixed sequence of counters, which can also be looked up by name. See `counters_for`."""

    def __init__(
        self, card: Card, api: str, hardware: bool, derived: bool, streaming: bool
    ) -> None:
        self._request = (card, api, hardware, derived, streaming)
        self._card = card
        self._api = api
        self._streaming = streaming
        self._generation = generation_of(card)
        blocks = self._generation.blocks
        self._has_streaming_slots = any(block.streaming_slots for block in blocks.values())
        self._planner = Planner(self._limits(), stable_sort=self._generation.keeps_order_of_equals)
        self._derived = self._list_derived() if derived else ()
        self._by_name = {counter.name.casefold(): counter for counter in self._derived}
        self._hardware = HardwareCounters(card, len(self._derived)) if hardware else None
        self._cached_plan = functools.lru_cache(maxsize=128)(self._plan)

    @property
    def card(self) -> Card:
        """The card whose counters these are."""
        return self._card

    @property
    def api(self) -> str:
        """Either "vulkan" or "dx12"."""
        return self._api

    @property
    def blocks(self) -> Mapping[str, Block]:
        """The blocks of the card's generation, by name."""
        return MappingProxyType(self._generation.blocks)

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """The name of every counter, in order."""
        hardware = self._hardware.names() if self._hardware else ()
        return (*(counter.name for counter in self._derived), *hardware)

    def instances(self, block: str) -> int:
        """Return how many instances of a block this card has: the first so many. The rest read 0.

        The number is modelled from the card's engines, arrays and compute units. It is 0 for a
        block that the generation lacks.
        """
        found = self._generation.blocks.get(block)
        return self._generation.instances_on(self._card, found) if found else 0

    def event_name(self, event: Event | str) -> str | None:
        """Return gpasim's name for what an event counts, or None if that is not known.

        One meaning has one name, such as "CS_BUSY", whatever the generation and the event's id.
        """
        parsed = parse_event(event) if isinstance(event, str) else event
        if parsed is None or parsed.block not in self._generation.blocks:
            return None
        return self._generation.blocks[parsed.block].events.get(parsed.id)

    def plan(self, names: Iterable[str | int | Counter]) -> Plan:
        """Return the passes needed by these counters, enabled in this order. Repeats are ignored.

        A counter that fits no pass at all gives INVALID_COUNTER_GROUP_DATA.
        """
        return self._cached_plan(_keys(names))

    def fit(
        self,
        names: Iterable[str | int | Counter],
        passes: int,
        *,
        prefer: Literal["first", "most"] = "first",
    ) -> Fit:
        """Choose counters that fit into `passes`, enabled in the order given.

        "first" takes each in turn if there is still room for it. "most" keeps as many as it can:
        surely so for up to a dozen counters, and beyond that if the answer's `exact` is true.
        """
        if not is_whole(passes) or passes < 0:
            raise InputError(f"The budget must be a whole number of passes, not {passes!r}.")
        wanted = self._distinct(_keys(names))
        if prefer == "first":
            picked, exact = pick_first(self._planner, wanted, passes), True
        elif prefer == "most":
            picked, exact = pick_most(self._planner, wanted, passes)
        else:
            raise InputError(f'prefer must be "first" or "most", not {prefer!r}.')
        chosen = tuple(counter.name for counter in picked)
        left_out = tuple(counter.name for counter in wanted if counter.name not in chosen)
        return Fit(chosen, left_out, self.plan(chosen), exact=exact)

    def __len__(self) -> int:
        return self._hardware.end_index if self._hardware else len(self._derived)

    def __iter__(self) -> Iterator[Counter]:
        yield from self._derived
        if self._hardware:
            yield from map(self._hardware.at, range(len(self._derived), len(self)))

    def __contains__(self, item: object) -> bool:
        if isinstance(item, Counter):
            return self._find(item.name) == item
        return isinstance(item, str) and self._find(item) is not None

    @overload
    def __getitem__(self, key: str | int) -> Counter: ...
    @overload
    def __getitem__(self, key: slice) -> tuple[Counter, ...]: ...
    def __getitem__(self, key: str | int | slice) -> Counter | tuple[Counter, ...]:
        """Return a counter by name, in any case, or by index, which cannot be negative."""
        if isinstance(key, str):
            if (counter := self._find(key)) is None:
                raise GpaError(Status.COUNTER_NOT_FOUND, self._why_not_found(key))
            return counter
        if isinstance(key, slice):
            return tuple(self[index] for index in range(len(self))[key])
        if not is_whole(key):
            raise InputError(f"A counter is known by its name or its index, not by {key!r}.")
        index = operator.index(key)
        if 0 <= index < len(self._derived):
            return self._derived[index]
        if self._hardware and 0 <= index < len(self):
            return self._hardware.at(index)
        raise GpaError(
            Status.INDEX_OUT_OF_RANGE,
            f"There is no counter {index}. The indices run from 0 to {len(self) - 1}.",
        )

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        """Return the index of a counter, given as itself or by name."""
        if value in self:
            found = (self[value] if isinstance(value, str) else value).index
            if found in range(len(self))[start:stop]:
                return int(found)
        raise InputError(f"{value!r} is not in this catalogue.")

    def __repr__(self) -> str:
        kind = "streaming counters" if self._streaming else "counters"
        return f"<Catalogue: {len(self)} {kind} of {self._card.name} under {self._api}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _catalogue, self._request

    def _find(self, name: str) -> Counter | None:
        counter = self._by_name.get(name.casefold())
        return self._hardware.find(name) if counter is None and self._hardware else counter

    def _why_not_found(self, name: str) -> str:
        card, key = self._card, name.casefold()
        problem = f"{card.name} ({card.generation}) has no counter {name!r}"
        for listed in self._generation.listed:
            if listed.name.casefold() == key:
                if not self._derived:
                    return f"{problem} while derived counters are hidden."
                if self._streaming:
                    return f"{problem} for streaming. It is offered for discrete samples."
                if not listed.discrete:
                    return f"{problem} for discrete samples. It is offered for streaming."
                return f"{problem} under Vulkan. It is offered under DX12."
        if not self._hardware and HardwareCounters(card, 0).find(name):
            template = "{problem} among its derived counters. Ask for hardware_counters=True."
            return Message("hardware-counter-hidden", template, problem=problem)
        known = [counter.name for counter in self._derived]
        known += self._hardware.names_like(name) if self._hardware else []
        return Message(
            "counter-not-found", "{problem}.{hint}", problem=problem, hint=did_you_mean(name, known)
        )

    def _distinct(self, keys: Iterable[str | int]) -> list[Counter]:
        return list({counter.index: counter for counter in (self[key] for key in keys)}.values())

    def _plan(self, keys: tuple[str | int, ...]) -> Plan:
        return self._planner.plan(self._distinct(keys))

    def _limits(self) -> Limits:
        blocks = self._generation.blocks
        slots = {name: block.slots for name, block in blocks.items()}
        if self._streaming and self._has_streaming_slots:
            slots = {name: block.streaming_slots for name, block in blocks.items()}
        elif self._streaming:
            slots |= {name: 0 for name, block in blocks.items() if block.timing}
        return Limits(
            blocks=blocks,
            slots=slots,
            max_sq_events=self._card.max_sq_events,
            timing_events_share_a_pass=self._generation.timing_events_share_a_pass,
            # A stream has one pass or fails, so only the hardware's own limits may refuse it.
            cap=None if self._streaming else _EVENTS_IN_A_PASS,
        )

    def _list_derived(self) -> tuple[Counter, ...]:
        generation = self._generation
        if self._streaming:
            offered = [listed for listed in generation.listed if listed.streaming]
        else:
            missing = generation.not_in_vulkan if self._api == "vulkan" else ()
            offered = [c for c in generation.listed if c.discrete and c.name not in missing]
        counters = tuple(self._counter(listed, index) for index, listed in enumerate(offered))
        if self._streaming and not self._has_streaming_slots:
            fitting = [counter for counter in counters if self._planner.fits([counter], 1)]
            return tuple(attrs.evolve(c, index=index) for index, c in enumerate(fitting))
        return counters

    def _counter(self, listed: Listed, index: int) -> Counter:
        definition = definitions()[listed.name]
        return Counter(
            name=listed.name,
            index=index,
            group=listed.group,
            data_type="float64",
            unit=self._generation.time_unit if definition.unit == "time" else definition.unit,
            description=definition.description,
            card=self._card,
            expansion=expand(listed.name, self._generation),
        )


def _keys(names: Iterable[str | int | Counter]) -> tuple[str | int, ...]:
    if isinstance(names, str):  # one name, not its letters
        return (names,)
    if not isinstance(names, Iterable):
        raise InputError(f'Give a list of counters, such as ["GPUTime"], not {names!r}.')
    return tuple([name.name if isinstance(name, Counter) else name for name in names])
