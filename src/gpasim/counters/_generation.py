"""Loads what a generation of cards has: its blocks, their events, and its list of counters."""

from __future__ import annotations

import functools
from types import MappingProxyType
from typing import NamedTuple

import attrs

from gpasim.counters._data import entries, figures, sections
from gpasim.counters.blocks import Block
from gpasim.counters.cards import Card


class Listed(NamedTuple):
    """A derived counter's place in a generation's list."""

    name: str
    group: str
    discrete: bool
    streaming: bool


@attrs.define(eq=False)
class Generation:
    """The contents of one file of data/generations, with a chip's own changes applied."""

    name: str
    time_unit: str
    timing_events_share_a_pass: bool
    keeps_order_of_equals: bool
    not_in_vulkan: list[str]
    listed: list[Listed]
    blocks: dict[str, Block] = attrs.Factory(dict)
    event_ids: dict[str, dict[str, int]] = attrs.Factory(dict)
    """For each block, the ids of its events by the names that formulas use."""
    vendor_names: dict[str, dict[int, str]] = attrs.Factory(dict)
    scales: dict[str, str] = attrs.Factory(dict)
    """For each block whose number depends on the card, how it does, as in "4/engine"."""

    def instances_on(self, card: Card, block: Block) -> int:
        """Return how many instances of `block` this card has."""
        if block.name not in self.scales:
            return block.instances
        each, _, part = self.scales[block.name].partition("/")
        parts = {
            "engine": card.shader_engines,
            "array": card.shader_arrays,
            "compute_unit": card.compute_units,
            "wgp": (card.compute_units + 1) // 2,
        }
        return min(int(each) * parts[part], block.instances)


def generation_of(card: Card) -> Generation:
    """Return the generation of a supported card, reading its file on first use."""
    return _load(card.generation, card.chip)


@functools.cache
def _load(name: str, chip: str) -> Generation:
    parts = sections(f"generations/{name}.txt")
    settings = {key: value for key, value, _ in entries(parts["settings"])}
    generation = Generation(
        name=name,
        time_unit=settings["time_unit"],
        timing_events_share_a_pass=settings["timing_events_share_a_pass"] == "yes",
        keeps_order_of_equals=settings.get("keeps_order_of_equals") == "yes",
        not_in_vulkan=settings.get("not_in_vulkan", "").split(),
        listed=[
            Listed(word.lstrip("+-"), group, discrete=word[0] != "+", streaming=word[0] != "-")
            for group, first, rest in entries(parts["counters"])
            for word in " ".join([first, *rest]).split()
        ],
    )
    renumbered: dict[str, int] = {}
    for chips, changes, _ in entries(parts.get("chips", ())):
        if chip in chips.split(", "):
            renumbered |= figures(changes.split())
    for block, words, lines in entries(parts["blocks"]):
        _add_block(generation, block, words.split(), lines, renumbered)
    return generation


def _add_block(
    generation: Generation,
    name: str,
    words: list[str],
    lines: list[str],
    renumbered: dict[str, int],
) -> None:
    """Add a block, and after it the twin that it has for each shader stage."""
    stages: list[str] = []
    ids: dict[str, int] = {}
    vendor_names: dict[int, str] = {}
    for first, *rest in map(str.split, lines):
        if first == "stages":
            stages = rest
            continue
        event_id = ids[rest[0]] = renumbered.get(f"{name}.{rest[0]}", int(first))
        if len(rest) > 1:
            vendor_names[event_id] = rest[1]
    block = Block(
        name=name,
        sq_stage="all" if stages else None,
        isolated="isolated" in words,
        timing="timing" in words,
        events=MappingProxyType({i: label.partition("__")[0] for label, i in ids.items()}),
        **figures([word for word in words if "=" in word]),
    )
    scale = next((word for word in words if "/" in word), "")
    twins = [attrs.evolve(block, name=f"{name}_{s.upper()}", sq_stage=s) for s in stages]
    for each in [block, *twins]:
        generation.blocks[each.name] = each
        generation.event_ids[each.name] = ids
        generation.vendor_names[each.name] = vendor_names
        if scale:
            generation.scales[each.name] = scale
