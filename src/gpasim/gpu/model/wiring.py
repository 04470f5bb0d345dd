"""Connects a list of one card's events to the quantities that they count."""

from __future__ import annotations

import re
from typing import NamedTuple

from gpasim.counters.blocks import Event
from gpasim.counters.cards import Card
from gpasim.counters.catalogue import counters_for
from gpasim.gpu.model.meanings import Term, terms_of

# Some units have several pipes, each with an event of its own, such as PIXELS_0 to PIXELS_3.
_PIPE = re.compile(r"_[0-3]$")


class Wire(NamedTuple):
    """The wanted events that share one meaning."""

    times: tuple[Term, ...]
    """Quantities that every instance reads in full."""
    totals: tuple[Term, ...]
    """Quantities that are dealt out like cards, one unit to each place in turn. Each is dealt on
    its own, so that events which add up in total also do so on every instance."""
    places: int
    """The card's instances of the block, times the pipes in each."""
    rows: list[int]
    """Each event's index among those wanted."""
    leads: list[int]
    """For each event, the places that come after its own. It reads (total + lead) // places."""


def wire(card: Card, events: tuple[Event, ...]) -> list[Wire]:
    """Return the wires of those events that can read anything but 0."""
    catalogue = counters_for(card)
    wires: dict[tuple[str, int], Wire] = {}
    first_places: dict[tuple[str, int], int] = {}
    for row, event in enumerate(events):
        name = catalogue.event_name(event)
        instances = catalogue.instances(event.block)
        if name is None or event.instance >= instances:
            continue
        key = (event.block, event.id)
        if key not in wires:
            stem = _PIPE.sub("", name)
            known = catalogue.blocks[event.block].events.values()
            pipes = sorted({other for other in known if _PIPE.sub("", other) == stem})
            terms = terms_of(card.generation, event.block, stem) or ()
            times = tuple(term for term in terms if term.quantity.endswith("_time"))
            totals = tuple(term for term in terms if term not in times)
            wires[key] = Wire(times, totals, instances * len(pipes), [], [])
            first_places[key] = instances * pipes.index(name)
        found = wires[key]
        found.rows.append(row)
        found.leads.append(found.places - 1 - first_places[key] - event.instance)
    return [found for found in wires.values() if found.times or found.totals]
