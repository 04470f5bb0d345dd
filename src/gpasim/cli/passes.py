"""`gpasim passes`."""

from __future__ import annotations

import collections
from collections.abc import Sequence

from gpasim._words import counted
from gpasim.cli.choosing import card_json, chosen_counters, refuse_if_card, split_card, titled
from gpasim.cli.screen import Screen
from gpasim.cli.streams import PASSED, Streams
from gpasim.counters.catalogue import Catalogue
from gpasim.counters.plan import Plan


def passes_command(
    streams: Streams,
    words: Sequence[str],
    counters: Sequence[str],
    card_name: str | None,
    api: str,
    budget: int | None,
    streaming: bool,
) -> int:
    """Show the plan for the counters, or for those of them that fit the budget."""
    card, words = split_card(words, card_name)
    refuse_if_card(words)
    wanted = [*counters, *words] or ["all"]
    catalogue, names = chosen_counters(card, api, wanted, streaming=streaming)
    if budget is None:
        plan, left_out = catalogue.plan(names), tuple[str, ...]()
    else:
        fit = catalogue.fit(names, budget)
        plan, left_out = fit.plan, fit.left_out
    if not streams.as_json:
        _show(Screen(streams.out), catalogue, plan, left_out, streaming)
        return PASSED
    passes = [
        {
            "index": one.index,
            "timing": one.timing,
            "counters": one.counters,
            "events": [str(event) for event in one.events],
            "opened_because": one.opened_because,
        }
        for one in plan
    ]
    streams.answer(
        {
            "ok": True,
            "card": card_json(card),
            "api": catalogue.api,
            "budget": budget,
            "counters": [counter.name for counter in plan.counters],
            "left_out": left_out,
            "pass_count": len(plan),
            "passes": passes,
        }
    )
    return PASSED


def _show(
    screen: Screen, catalogue: Catalogue, plan: Plan, left_out: Sequence[str], streaming: bool
) -> None:
    for one in plan:
        screen.block(f"Pass {one.index}")
        screen.say(", ".join(one.counters), label="  counters  ")
        blocks = collections.Counter(event.block for event in one.events)
        events = ", ".join(f"{count} of {block}" for block, count in blocks.items())
        screen.say(events, label="  events    ")
        if one.index:
            screen.say(one.opened_because, label="  why       ")
    if left_out:
        screen.block("Left out")
        screen.say(", ".join(left_out), label="  ")
    wanted = len(plan.counters) + len(left_out)
    kept = f"{len(plan.counters)} of " * bool(left_out) + counted(wanted, "counter")
    screen.block(f"{kept} in {counted(len(plan), 'pass')} on {titled(catalogue)}.")
    if streaming and len(plan) > 1:
        screen.say("A streaming session has one pass only. --budget 1 shows what fits.")
    if catalogue.card.generation == "gfx7":
        screen.say("On gfx7 the number of passes is modelled.", "dim")
