"""Runs a command buffer once more with some writes moved, and finds the one that matters."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from typing import Final, NamedTuple

import numpy as np

from gpasim.native.vulkan.witness.history import CheckedList, CommandRun
from gpasim.native.vulkan.witness.moves import Move
from gpasim.native.vulkan.witness.pages import (
    Edit,
    Edits,
    Pages,
    differing,
    spans_of,
    with_edit,
    within,
    without,
)
from gpasim.native.vulkan.witness.workspace import Workspace

_REPEATS: Final = 6
"""Of each of the two orders. Work that differs by itself is most unlikely to follow them."""


class Effect(NamedTuple):
    """Where a command writes something else."""

    address: int = 0
    image: int = 0
    """The handle of a swapchain image, which has no address."""
    is_crash: bool = False


class Witness(NamedTuple):
    """A write whose order with a command decides what ends up in memory."""

    move: Move
    span: range
    """The addresses of the part of the write that matters."""
    effect: Effect | None
    """None if the command writes those very bytes."""


class Trials:
    """The trials of one command buffer, from the memory that it really found."""

    def __init__(self, workspace: Workspace, checked: CheckedList, memory: Pages) -> None:
        self._workspace = workspace
        self._checked = checked
        self._memory = memory
        self._commands = {each.command.segment: each for each in checked.commands}
        self._trying: Sequence[Move] = ()
        """The moves of the command that is running."""
        self.is_unsteady = False
        """Whether some of its work has differed by itself, and could not be judged."""

    def witness(self, moves: Sequence[Move]) -> Witness | None:
        """Return one of `moves` that changes what its command writes."""
        if not (moves and (effects := self._effects(moves))):
            return None
        unsteady = self._effects((), {move.command: None for move in moves})
        self.is_unsteady |= bool(unsteady)
        # Only the whole list shows an image, and so it comes last.
        for command in (each for each in effects if each not in unsteady):
            own = [move for move in moves if command is None or move.command is command]
            if found := self._narrowed(own, command):
                return found
            self.is_unsteady = True
            break
        return None

    def crash(self) -> Witness | None:
        """Return the likeliest witness if the process has died in a trial, as of a wild pointer."""
        move = next(iter(self._trying), None)
        return move and Witness(move, spans_of(move.edits)[0], Effect(is_crash=True))

    def _narrowed(self, moves: list[Move], command: CommandRun | None) -> Witness | None:
        def effect_of(chosen: Sequence[Move]) -> Effect | None:
            return self._effects(chosen, [command] if command else ()).get(command)

        at = _first(len(moves), lambda last: effect_of(moves[: last + 1]))
        others, move = moves[:at], moves[at]
        spans = spans_of(move.edits)

        def up_to(count: int) -> list[Move]:
            return [*others, move._replace(edits=within(move.edits, spans[:count]))]

        at = _first(len(spans), lambda last: effect_of(up_to(last + 1)))
        harmless, harmful, effect = up_to(at), up_to(at + 1), None
        for _ in range(_REPEATS):
            if effect_of(harmless) or not (effect := effect_of(harmful)):
                return None
        return Witness(move, spans[at], effect)

    def _effects(
        self, moves: Sequence[Move], watched: Collection[CommandRun] = ()
    ) -> dict[CommandRun | None, Effect]:
        """Run the list. Each command finds what it really found, but for its own moves."""
        workspace, checked, memory = self._workspace, self._checked, dict(self._memory)
        moved: dict[CommandRun, list[Move]] = {command: [] for command in watched}
        for move in moves:
            moved.setdefault(move.command, []).append(move)
        effects: dict[CommandRun | None, Effect] = {}
        workspace.show_images(checked.images_before)
        for segment in range(len(checked.list_run.recording.stops) + 1):
            command = self._commands.get(segment)
            own = moved.get(command, []) if command else []
            altered = self._altered(memory, own)
            workspace.show(memory | altered if altered else memory)
            self._trying = [move for move in own if move.edits]
            change = workspace.run(checked.list_run, segment)
            self._trying = ()
            if command is None:
                continue
            if command in moved:
                is_early = all(move.is_held_back for move in own)
                if address := self._deviation(command.edits, change, memory, altered, is_early):
                    effects[command] = Effect(address)
            memory.update((address, edit.after) for address, edit in command.edits.items())
        for image, contents in checked.images_after.items():
            if workspace.read_image(image) != contents:
                effects[None] = Effect(image=image)
        return effects

    def _page(self, memory: Pages, address: int) -> bytes:
        return memory.get(address) or self._workspace.real_page(address)

    def _altered(self, memory: Pages, moves: Sequence[Move]) -> Pages:
        pages: Pages = {}
        for move in moves:
            apply = without if move.is_held_back else with_edit
            for address, edit in move.edits.items():
                pages[address] = apply(pages.get(address) or self._page(memory, address), edit)
        return pages

    def _deviation(
        self, real: Edits, tried: Edits, memory: Pages, altered: Pages, is_early: bool
    ) -> int | None:
        """Return the first byte that a command has left otherwise than in its real run."""
        for address in sorted(real.keys() | tried.keys()):
            page = self._page(memory, address)
            shown = altered.get(address, page)
            expected = real.get(address, Edit(page, page)).after
            found = tried.get(address, Edit(shown, shown)).after
            if found == expected and shown == page:
                continue
            wrong, written = differing(found, expected), differing(found, shown)
            # A moved byte may stay, or get the value that the other write gives it.
            wrong = np.where(
                differing(shown, page), written & wrong if is_early else written, wrong
            )
            if wrong.any():
                return address + int(wrong.argmax())
        return None


def _first(count: int, holds: Callable[[int], object]) -> int:
    """Return the lowest number below `count` for which something holds. It does for the last."""
    return bisect_left(range(count - 1), True, key=lambda number: bool(holds(number)))
