"""Reads from a frame's bytecode what it can still do. Checked on CPython 3.11 to 3.14.

Only ordinary flow is followed, so what a handler would do after an exception is not seen.
"""

from __future__ import annotations

import dis
import functools
import inspect
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from types import CodeType, FrameType, MemberDescriptorType
from typing import Final, NamedTuple

_JUMPS: Final = frozenset(dis.hasjrel)
_NAMING: Final = frozenset([*dis.hasname, *dis.haslocal, *dis.hasfree])
_RESUMING: Final = "JUMP_BACKWARD_NO_INTERRUPT"
"""Every `await` is a small loop that is closed by this."""
_GOTOS: Final = ("JUMP_FORWARD", "JUMP_BACKWARD", _RESUMING)
_ENDS: Final = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE")
_ATTRIBUTES: Final = ("LOAD_ATTR", "LOAD_METHOD")
_PAUSES: Final = frozenset(["sleep", "checkpoint", "wait", "wait_for"])
_QUESTIONS: Final = frozenset(["done", "is_set", "is_alive", "locked"])
_CLOCKS: Final = frozenset(
    f"{name}{unit}"
    for name in ("now", "time", "current_time", "monotonic", "perf_counter")
    for unit in ("", "_ns")
)


class Loop(NamedTuple):
    """A `for` or `while` loop."""

    code: CodeType
    start: int
    size: int
    has_exit: bool
    returns: bool
    """Whether its function can ever end from there."""
    is_followed: bool
    """Whether its function calls or stores anything after it."""
    iterates: bool
    """Whether it is a `for`."""
    counts: bool
    """Whether it iterates, or tests something that it counts up or down."""
    reads_clock: bool
    pauses: bool
    """Whether it calls `sleep`, `wait` or the like."""
    only_looks: bool
    """Whether it calls nothing else, but in its tests."""
    asks: bool
    """Whether it tests `done()`, `is_set()` or the like."""

    @property
    def is_plain_poll(self) -> bool:
        """Whether it does nothing but wait for something outside it to change."""
        return self.has_exit and self.only_looks and not self.counts


def loop_around(inside_out: Iterable[FrameType]) -> Loop | None:
    """Return the innermost loop in which any of these frames stands."""
    loops = (_loop_at(frame.f_code, frame.f_lasti) for frame in inside_out)
    return next(filter(None, loops), None)


def receivers_ahead(frame: FrameType, methods: Collection[str]) -> Iterator[object]:
    """Yield each `a` or `a.b` on which `frame` may yet call one of `methods`. It runs no code."""
    if not any(method in frame.f_code.co_names for method in methods):
        return
    thing: object = None
    for instruction in _ahead(frame.f_code, frame.f_lasti):
        names = _names_in(instruction)
        if instruction.opname not in _ATTRIBUTES:
            thing = frame.f_locals.get(names[-1], frame.f_globals.get(names[-1])) if names else None
        elif thing is not None:
            if names[0] in methods:
                yield thing
            thing = _field(thing, names[0])


def _field(thing: object, name: str) -> object:
    found = inspect.getattr_static(thing, name, None)
    if isinstance(found, MemberDescriptorType) and not isinstance(thing, type):
        return getattr(thing, name, None)
    return found


@functools.lru_cache(maxsize=256)
def _ahead(code: CodeType, offset: int) -> list[dis.Instruction]:
    """Return the instructions that can follow the one at `offset`, in the order of the code."""
    instructions = list(dis.get_instructions(code))
    offsets = [instruction.offset for instruction in instructions]
    found: set[int] = set()
    unseen = [offset]
    while unseen:
        at = max(bisect_right(offsets, unseen.pop()) - 1, 0)
        if at not in found:
            found.add(at)
            if (instruction := instructions[at]).opcode in _JUMPS:
                unseen.append(instruction.argval)
            if instruction.opname not in (*_GOTOS, *_ENDS):
                unseen += offsets[at + 1 : at + 2]
    return [instructions[at] for at in sorted(found)]


@functools.lru_cache(maxsize=1024)
def _loop_at(code: CodeType, offset: int) -> Loop | None:
    ahead = _ahead(code, offset)
    spans = [
        (each.argval, each.offset)
        for each in ahead
        if each.opcode in _JUMPS and each.opname != _RESUMING
        if each.argval <= offset <= each.offset
    ]
    if not spans:
        return None
    start, end = max(spans)
    body = [each for each in ahead if start <= each.offset <= end]
    after = [each for each in ahead if not start <= each.offset <= end]
    by_line: defaultdict[object, list[dis.Instruction]] = defaultdict(list)
    for each in body:
        by_line[each.positions and each.positions.lineno].append(each)
    lines = list(by_line.values())
    tests = [line for line in lines if any("_IF_" in each.opname for each in line)]
    sums = [line for line in lines if any(each.argrepr in ("+=", "-=") for each in line)]
    calls = [line for line in lines if any(each.opname.startswith("CALL") for each in line)]
    pauses = [line for line in calls if _PAUSES & _names([line])]
    iterates = any(each.opname == "FOR_ITER" for each in body[:2])
    return Loop(
        code,
        start,
        size=len(body),
        has_exit=body[-1].opname not in _GOTOS or any(_leaves(each, start, end) for each in body),
        returns=any(each.opname in _ENDS for each in ahead),
        is_followed=any(each.opname.startswith(("CALL", "STORE")) for each in after),
        iterates=iterates,
        counts=iterates or bool(_names(sums, "STORE") & _names(tests)),
        reads_clock=bool(_CLOCKS & _names(line for line in calls if line not in pauses)),
        pauses=bool(pauses),
        only_looks=all(line in tests or line in pauses for line in calls),
        asks=bool(_QUESTIONS & _names(tests)),
    )


def _leaves(instruction: dis.Instruction, start: int, end: int) -> bool:
    if instruction.opcode in _JUMPS:
        return not start <= instruction.argval <= end
    return instruction.opname in _ENDS


def _names(lines: Iterable[list[dis.Instruction]], verb: str = "") -> set[str]:
    used = (each for line in lines for each in line if each.opname.startswith(verb))
    return {name for each in used for name in _names_in(each)}


def _names_in(instruction: dis.Instruction) -> tuple[str, ...]:
    if instruction.opcode not in _NAMING:
        return ()
    names: str | tuple[str, ...] = instruction.argval  # from 3.13 one can have two
    return (names,) if isinstance(names, str) else names
