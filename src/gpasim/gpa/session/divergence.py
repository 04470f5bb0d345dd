"""Finds where two passes cover different work under one sample id, and puts it in words."""

from __future__ import annotations

from typing import Any, NamedTuple

import attrs

from gpasim._words import counted, listing
from gpasim.gpa.session.passes import PassImpl
from gpasim.gpa.session.samples import Part, SampleImpl
from gpasim.gpu.work import Shader, Work
from gpasim.kernel.units import format_ticks, to_ticks


class Divergence(NamedTuple):
    """How two samples differ, and the part of each in which they first do."""

    text: str
    parts: tuple[Part, Part]


def outline(one_pass: PassImpl) -> object:
    """Return what the parts of a pass cover. Passes with one outline do not diverge."""
    return one_pass.part_ids(), one_pass.covered()


def divergence(one: SampleImpl, other: SampleImpl) -> Divergence | None:
    """Compare what two samples cover. Names, and where a sample is split, do not matter."""
    first, second = one.work(), other.work()
    if first == second:
        return None
    here, there = f"in pass {one.owner.index}", f"in pass {other.owner.index}"
    shared = min(len(first), len(second))
    at = next((i for i in range(shared) if _differences(first[i], second[i])), shared)
    if len(first) != len(second):
        text = f"it has {counted(len(first), 'command')} {here} and {len(second):,} {there}"
        longer, where = (first, here) if len(first) > len(second) else (second, there)
        text += f". The first to differ is command {at}, {_describe(longer[at])} {where}"
    elif at == shared:
        return None
    elif type(first[at]) is not type(second[at]):
        text = f"command {at} is {_describe(first[at])} {here} and {_describe(second[at])} {there}"
    else:
        fields = _differences(first[at], second[at])
        ours, theirs = (listing([f"{f[0]}={f[side]}" for f in fields]) for side in (1, 2))
        text = f"command {at}, {_describe(first[at])}, has {ours} {here}, but {theirs} {there}"
    return Divergence(text, (_part_with(one, at), _part_with(other, at)))


def _differences(one: Work | Shader, other: Work | Shader) -> list[tuple[str, str, str]]:
    """Return each field that differs, with its two values as text."""
    if one == other:
        return []
    if type(one) is not type(other):
        return [("kind", type(one).__name__, type(other).__name__)]
    found = []
    for field in attrs.fields(type(one)):
        name = field.name
        ours, theirs = _plain(one, name), _plain(other, name)
        if isinstance(ours, Shader) and isinstance(theirs, Shader):
            found += [(f"{name}.{inner}", a, b) for inner, a, b in _differences(ours, theirs)]
        elif name != "name" and field.eq and ours != theirs:
            found.append((name, _show(name, ours), _show(name, theirs)))
    return found


def _plain(work: Work | Shader, field: str) -> Any:
    """Return a field so that two spellings of one value, as 250 * us and 0.00025, are equal."""
    value = getattr(work, field)
    if field == "duration" and value is not None:
        return to_ticks(value, field)
    if isinstance(value, tuple):  # an extent, where (64, 1, 1) is 64
        while len(value) > 1 and value[-1] == 1:
            value = value[:-1]
        return value[0] if len(value) == 1 else value
    return value


def _show(field: str, value: Any) -> str:
    return format_ticks(value) if field == "duration" and value is not None else repr(value)


def _describe(work: Work) -> str:
    kind = type(work).__name__.lower()
    return f"the {kind} {work.name!r}" if work.name else f"a {kind}"


def _part_with(sample: SampleImpl, command: int) -> Part:
    for part in sample.parts:
        command -= len(part.costs[part.first : part.last])
        if command < 0:
            return part
    return sample.parts[-1]
