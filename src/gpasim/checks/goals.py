"""`sometimes`: states that a search must reach."""

from __future__ import annotations

import dis
from collections.abc import Iterator
from types import CodeType

from gpasim.errors import InputError
from gpasim.kernel.loop import running_kernel
from gpasim.kernel.source import Site, caller_site
from gpasim.world.world import World, world_of


class Goals:
    """The calls of `sometimes` in one run."""

    def __init__(self, world: World) -> None:
        self.reached: dict[str, bool] = {}
        self.sites: dict[Site, str] = {}
        """The name that each line has given first."""


def sometimes(condition: object, name: str) -> None:
    """Say that a search must get here with a true `condition` at least once.

    Otherwise it is inconclusive. Calls with one `name` count as one. A single run ignores it.
    """
    if not isinstance(name, str) or not name:
        raise InputError(f"sometimes() takes a condition and a name for it, not {name!r}.")
    if callable(condition):
        raise InputError(
            f"sometimes() takes the condition's value, and {condition!r} would always be true. "
            "Call it, or leave out the lambda."
        )
    if (kernel := running_kernel()) is not None:
        goals = world_of(kernel).component(Goals)
        goals.reached[name] = goals.reached.get(name, False) or bool(condition)
        goals.sites.setdefault(caller_site(), name)


def goals_in(scenario: object) -> list[Site]:
    """Return the lines of a scenario's own body that call `sometimes`, which may never run."""
    code = getattr(getattr(scenario, "func", scenario), "__code__", None)
    return list(dict.fromkeys(_goals_in(code))) if isinstance(code, CodeType) else []


def has_settings(scenario: object) -> bool:
    """Tell whether a scenario is one of a family, so that some of its lines may be for others."""
    if hasattr(scenario, "func") or getattr(scenario, "__defaults__", None):
        return True
    cells = getattr(scenario, "__closure__", None) or ()
    return any(map(_holds_a_setting, cells))


def _holds_a_setting(cell: object) -> bool:
    try:
        return isinstance(cell.cell_contents, int | float | str | None)  # type: ignore[attr-defined]
    except ValueError:  # it is not set yet
        return False


def _goals_in(code: CodeType) -> Iterator[Site]:
    if sometimes.__name__ in (*code.co_names, *code.co_freevars, *code.co_varnames):
        for each in dis.get_instructions(code):
            is_use = each.opname.startswith("LOAD_") and each.opname != "LOAD_CONST"
            if is_use and each.argval == sometimes.__name__ and each.positions:
                yield Site(code.co_filename, each.positions.end_lineno or 0)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _goals_in(constant)
