"""`gpasim cards`."""

from __future__ import annotations

import re
from collections.abc import Sequence

import attrs

from gpasim._words import counted
from gpasim.cli.screen import Screen
from gpasim.cli.streams import PASSED, Streams
from gpasim.counters.cards import GENERATIONS, Card, all_cards, find_card


def cards_command(streams: Streams, words: Sequence[str], *, full: bool) -> int:
    """List the cards that match every word."""
    cards = _search(words) if words else list(all_cards())
    if streams.as_json:
        listed = [attrs.asdict(card) | {"supported": card.supported} for card in cards]
        streams.answer({"ok": True, "cards": listed})
        return PASSED
    products: dict[object, Card] = {}
    for card in cards:
        key = card if full else (card.name, card.chip, card.compute_units, card.supported)
        products.setdefault(key, card)
    rows = (
        [
            card.name,
            card.generation + "*" * (not card.supported),
            card.chip,
            f"{card.device_id:04X}:{card.revision_id:02X}",
            str(card.shader_engines),
            str(card.compute_units),
        ]
        for card in products.values()
    )
    screen = Screen(streams.out)
    screen.block()
    screen.table(["name", "generation", "chip", "ids", "SEs", "CUs"], rows, "c<<<>>")
    screen.block()
    more = " --full shows each id." * (len(products) < len(cards))
    screen.say(f"{counted(len(products), 'card')}. Name one by its name or its ids.{more}", "dim")
    if not all(card.supported for card in cards):
        screen.say("* GPUPerfAPI does not support it.", "dim")
    return PASSED


def _search(words: Sequence[str]) -> list[Card]:
    phrase = " ".join(words)
    terms = [_key(term).removeprefix("0x") for term in phrase.split()]
    found = [card for card in all_cards() if all(_matches(card, term) for term in terms)]
    return found or [find_card(phrase)]  # which is more forgiving, and else suggests names


def _matches(card: Card, term: str) -> bool:
    if term in GENERATIONS:  # "gfx10" is also the start of gfx103 and of the chip gfx1030
        return card.generation == term
    ids = f"{card.device_id:04x}{card.revision_id:02x}"
    if term in (ids, ids[:4], card.generation):
        return True
    return term in _key(card.name) or term in _key(card.chip)


def _key(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())
