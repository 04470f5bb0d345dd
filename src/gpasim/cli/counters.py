"""`gpasim counters`."""

from __future__ import annotations

import fnmatch
import itertools
from collections.abc import Sequence
from typing import Final

import attrs

from gpasim._words import counted
from gpasim.cli.choosing import card_json, has_counter, refuse_if_card, split_card, titled
from gpasim.cli.screen import Screen, short_unit
from gpasim.cli.streams import PASSED, Streams
from gpasim.counters.catalogue import Catalogue, counters_for
from gpasim.counters.counter import Counter
from gpasim.errors import GpaError
from gpasim.runner.typed_values import split_names

_MOST_HARDWARE_ROWS: Final = 200


def counters_command(
    streams: Streams,
    words: Sequence[str],
    card_name: str | None,
    api: str,
    *,
    hardware: bool,
    streaming: bool,
    full: bool,
) -> int:
    """Describe the counters that `words` name, or else list those that match every word."""
    card, words = split_card(words, card_name)
    terms = split_names(words)
    catalogue = counters_for(card, api, streaming=streaming, derived_counters=not hardware)
    everything = counters_for(card, api, streaming=streaming, hardware_counters=True)
    named = bool(terms) and all(has_counter(everything, term) for term in terms)
    if named:
        found = [everything[term] for term in terms]
    else:
        found = _search(catalogue, words, terms) if terms or full or not hardware else []
    if streams.as_json:
        document = {"ok": True, "card": card_json(card), "api": catalogue.api}
        if hardware:
            document["blocks"] = _blocks(catalogue)
        streams.answer(document | {"counters": [_counter_json(counter) for counter in found]})
        return PASSED
    screen = Screen(streams.out)
    if named or len(found) == 1:
        for counter in found:
            _describe(screen, everything, counter)
    elif not hardware:
        _list(screen, catalogue, found)
    elif found:
        _list_hardware(screen, catalogue, found, full)
    else:
        _list_blocks(screen, catalogue)
    return PASSED


def _search(catalogue: Catalogue, words: Sequence[str], terms: Sequence[str]) -> list[Counter]:
    keys = [term.casefold() for term in terms]
    if catalogue[0].is_hardware:  # there are 100,000, so only the names are searched
        texts = catalogue.names
    else:
        texts = tuple(f"{c.name} {c.group} {c.description}" for c in catalogue)
    found = [
        catalogue[index]
        for index, text in enumerate(map(str.casefold, texts))
        if all(_matches(text, key) for key in keys)
    ]
    for block in {key.upper() for key in keys} & catalogue.blocks.keys():
        found = [c for c in found if c.event is None or c.event.block == block]
    if not found:
        refuse_if_card(words)
        catalogue[" ".join(terms)]  # raises, with the reason or the nearest names
    return found


def _matches(text: str, key: str) -> bool:
    if "*" in key or "?" in key:
        return fnmatch.fnmatchcase(text.partition(" ")[0], key)
    return key in text


def _list(screen: Screen, catalogue: Catalogue, found: Sequence[Counter]) -> None:
    screen.block(f"{counted(len(found), 'counter')} of {titled(catalogue)}")
    by_group: dict[str, list[Counter]] = {}
    for counter in found:
        by_group.setdefault(counter.group, []).append(counter)
    for group, counters in by_group.items():
        screen.block()
        rows = [[c.name, short_unit(c.unit), c.description] for c in counters]
        screen.table([group, "unit", "description"], rows, "<<w")
    screen.block()
    screen.say("Give a counter's name to see its formula and inputs.", "dim")


def _describe(screen: Screen, catalogue: Catalogue, counter: Counter) -> None:
    screen.block(f"{counter.name} on {titled(catalogue)}")
    screen.say(counter.description)
    screen.say(counter.group, label="  group    ")
    screen.say(f"{counter.unit} ({counter.data_type})", label="  unit     ")
    screen.say(counter.formula, label="  formula  ")
    label = "  inputs   "
    for (block, event), same in itertools.groupby(counter.inputs, lambda e: (e.block, e.id)):
        first, *others = same
        where = f"instances {first.instance}-{others[-1].instance}" if others else ""
        name = catalogue.event_name(first)
        place = f"event {event}, {where or f'instance {first.instance}'}"
        screen.say(f"{block}.{name} ({place})" if name else f"{block} ({place})", label=label)
        label = " " * len(label)
    try:
        screen.say(str(len(catalogue.plan([counter]))), label="  passes   ")
    except GpaError as error:
        screen.say(error.message, label="  passes   ")


def _list_hardware(
    screen: Screen, catalogue: Catalogue, found: Sequence[Counter], full: bool
) -> None:
    screen.block(f"{counted(len(found), 'hardware counter')} of {titled(catalogue)}")
    shown = found if full else found[:_MOST_HARDWARE_ROWS]
    rows = (
        [c.name, str(c.index), str(c.event), catalogue.event_name(c.inputs[0]) or ""] for c in shown
    )
    screen.table(["name", "index", "event", "meaning"], rows, "<><w")
    if len(shown) < len(found):
        screen.say(f"These are the first {len(shown)}. Add words, or --full.", "dim")


def _list_blocks(screen: Screen, catalogue: Catalogue) -> None:
    screen.block(f"{counted(len(catalogue), 'hardware counter')} of {titled(catalogue)}")
    rows = (
        [
            block.name,
            f"{catalogue.instances(block.name)} of {block.instances}",
            *map(str, (block.event_ids, block.slots, block.streaming_slots)),
            "timing" * block.timing
            + "isolated" * block.isolated
            + f"stage {block.sq_stage}" * bool(block.sq_stage),
        ]
        for block in catalogue.blocks.values()
    )
    screen.table(["block", "instances", "events", "slots", "streaming", "rule"], rows, "<>>>><")
    screen.block()
    screen.say(
        "How many of its generation's instances this card has is modelled. Give a block or a word "
        "to list events.",
        "dim",
    )


def _blocks(catalogue: Catalogue) -> list[dict[str, object]]:
    return [
        attrs.asdict(block, filter=lambda field, _: field.name != "events")
        | {"instances_on_card": catalogue.instances(name)}
        for name, block in catalogue.blocks.items()
    ]


def _counter_json(counter: Counter) -> dict[str, object]:
    names = ("name", "index", "group", "data_type", "unit", "description", "formula")
    inputs = [str(event) for event in counter.inputs]
    return {name: getattr(counter, name) for name in names} | {"inputs": inputs}
