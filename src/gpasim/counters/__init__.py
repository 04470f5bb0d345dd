"""Cards, blocks, formulas and pass planning. Pure: none of it needs a loop."""

from gpasim.counters.blocks import Block, Event
from gpasim.counters.cards import Card, all_cards, find_card
from gpasim.counters.catalogue import Catalogue, counters_for
from gpasim.counters.counter import Counter
from gpasim.counters.plan import Fit, Pass, Plan

__all__ = [
    "Block",
    "Card",
    "Catalogue",
    "Counter",
    "Event",
    "Fit",
    "Pass",
    "Plan",
    "all_cards",
    "counters_for",
    "find_card",
]
