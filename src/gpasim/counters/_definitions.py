"""Reads the counters' definitions, and spells their formulas out for one generation.

data/definitions/terms.txt explains the notation. Nothing is parsed here beyond names: a session
plans with the inputs alone, and only a counter whose value is wanted gets compiled.
"""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from gpasim.counters._data import DATA, data_lines, entries
from gpasim.counters._generation import Generation
from gpasim.counters.blocks import EventSpan
from gpasim.counters.cards import GENERATIONS

_NAME = re.compile(r"\b([A-Za-z_]\w*(?:\[:\d+\])?)(?:\.(\w+))?")
_RULE = re.compile(r"\n    (?:gfx([\d,-]+) )?(=|reads) ")


class Definition(NamedTuple):
    """A counter or a term, as written."""

    unit: str
    description: str
    rules: list[tuple[str | None, str, str]]
    """Its lines: for which generations (None for the others), "=" or "reads", and the text."""

    def rule(self, kind: str, generation: str) -> str:
        """Return the text of the line of this kind that holds for `generation`, or ""."""
        general = ""
        for generations, each_kind, text in self.rules:
            if each_kind != kind:
                continue
            if generations is None:
                general = text
            elif generation in _generations_in(generations):
                return text
        return general


class Expansion(NamedTuple):
    """A formula in terms of events and figures alone."""

    text: str
    reads: dict[str, EventSpan]
    """The events that it needs, in the order of the counter's inputs, by how `text` spells them."""


@functools.cache
def definitions() -> dict[str, Definition]:
    """Return every counter and term by name."""
    found = {}
    for path in sorted((DATA / "definitions").glob("*.txt")):
        for head, first, rest in entries(data_lines(f"definitions/{path.name}")):
            name, _, unit = head.partition(" ")
            description, *parts = _RULE.split("\n".join([first, *rest]))
            rules = list(zip(parts[::3], parts[1::3], parts[2::3], strict=True))
            found[name] = Definition(unit.strip("()"), " ".join(description.split()), rules)
    return found


@functools.cache
def expand(name: str, generation: Generation) -> Expansion:
    """Return the formula of a counter or term, with those that it names written out."""
    definition = definitions()[name]
    formula = _expand_text(definition.rule("=", generation.name), generation)
    if order := definition.rule("reads", generation.name):
        return Expansion(formula.text, _expand_text(order, generation).reads | formula.reads)
    return formula


def _expand_text(text: str, generation: Generation) -> Expansion:
    known = definitions()
    reads: dict[str, EventSpan] = {}

    def written_out(match: re.Match[str]) -> str:
        name, event = match.groups()
        if event:
            is_term = name in known and name not in generation.blocks  # GPUTime is a block too
            block = known[name].rule("=", generation.name) if is_term else name
            spelling = f"{block}.{event}"
            reads[spelling] = _span(block, event, generation)
            return spelling
        if name not in known:
            return name
        inner = expand(name, generation)
        reads.update(inner.reads)
        return f"({inner.text})"

    return Expansion(_NAME.sub(written_out, " ".join(text.split())), reads)


def _span(instances: str, event: str, generation: Generation) -> EventSpan:
    block, _, limit = instances.rstrip("]").partition("[:")
    count = int(limit) if limit else generation.blocks[block].instances
    return EventSpan(block, generation.event_ids[block][event], (1 << count) - 1)


@functools.cache
def _generations_in(ranges: str) -> frozenset[str]:
    """Return the generations that text such as "8-9,12" stands for."""
    found: list[str] = []
    for part in ranges.split(","):
        ends = [GENERATIONS.index(f"gfx{number}") for number in part.split("-")]
        found += GENERATIONS[ends[0] : ends[-1] + 1]
    return frozenset(found)
