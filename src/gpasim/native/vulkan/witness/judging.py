"""The check of one batch: which writes to move past its commands, and what comes of that."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from operator import attrgetter
from typing import Final

from gpasim.checks.scope import Scope
from gpasim.native.process.process import Process
from gpasim.native.vulkan.batch import ListRun
from gpasim.native.vulkan.objects import Objects
from gpasim.native.vulkan.witness.history import (
    CheckedList,
    CommandRun,
    Flight,
    History,
    HostWrite,
    Write,
)
from gpasim.native.vulkan.witness.moves import Move, Places, are_atomic, brought_forward, held_back
from gpasim.native.vulkan.witness.pages import Pages, overwritten, spans_of, with_edit
from gpasim.native.vulkan.witness.releases import Releases
from gpasim.native.vulkan.witness.reporting import Reporter
from gpasim.native.vulkan.witness.trials import Trials, Witness
from gpasim.native.vulkan.witness.workspace import Workspace

RACES: Final = "races and missing barriers"

_MOST_MOVES: Final = 32
"""Of one command, in each direction."""


def images_of(list_run: ListRun, known: Objects) -> list[int] | None:
    """Return the swapchain images that a command buffer uses, or None if one of them is gone."""
    used = [each for each in list_run.recording.uses if each.kind == "swapchain image"]
    images = (image for swapchain in known.swapchains.values() for image in swapchain.images)
    found = [image for image in images if known.tracked[image] in used]
    return found if len(found) == len(used) else None


class Judge:
    """Checks the batches of one device."""

    def __init__(self, process: Process, workspace: Workspace, releases: Releases) -> None:
        self._releases = releases
        self._known = process.component(Objects)
        self._scope = process.world.component(Scope)
        self._workspace = workspace
        self._reporter = Reporter(process)

    def check(self, history: History, flight: Flight, unrun: Sequence[Flight]) -> None:
        """Check a batch that has run, against all that is still unordered with it."""
        lists = [each for each in history.unchecked[flight] if each.has_run]
        if not lists or self._known.gpu.lost:
            return
        writes = [*history.writes, *self._foresee(history, lists, unrun)]
        places, at = self._places(), {write: number for number, write in enumerate(writes)}
        spoiling = self._releases.spoiling(flight)
        for checked in filter(self._can_run, lists):
            early: list[Move] = []
            late: list[Move] = []
            for command in checked.commands:
                early += self._chosen(held_back(command, writes[: at[command]], places))
                late += self._chosen(brought_forward(command, writes[at[command] + 1 :], places))
            if spoiling.edits:
                spoilt = (Move(each, spoiling, spoiling.edits, False) for each in checked.commands)
                late += filter(self._reporter.is_new, spoilt)
            witness = next(filter(None, map(_overwriting, early)), None)
            if witness is None and (early or late):
                memory = history.memory_before(checked.commands[0])
                self._workspace.keep({address for move in early + late for address in move.edits})
                trials = Trials(self._workspace, checked, memory)
                try:
                    witness = trials.witness(early) or trials.witness(late)
                except ConnectionError:
                    if crash := trials.crash():
                        self._reporter.report(crash)
                    raise
                if trials.is_unsteady:
                    self._scope.omit(f"{RACES} in work whose results differ by themselves")
            if witness:
                self._reporter.report(witness)
        self._workspace.restore()

    def _can_run(self, checked: CheckedList) -> bool:
        run = checked.list_run
        return run.recording.is_intact() and images_of(run, self._known) is not None

    def _chosen(self, moves: Iterable[Move]) -> list[Move]:
        chosen = list(islice(filter(self._is_to_judge, moves), _MOST_MOVES + 1))
        if len(chosen) > _MOST_MOVES:
            self._scope.omit(
                f"{RACES} between commands with over {_MOST_MOVES} unordered ones in between"
            )
        return chosen

    def _is_to_judge(self, move: Move) -> bool:
        if isinstance(move.write, HostWrite) and move.command.flight.batch.has_raced_host:
            return False  # which has been reported
        if not are_atomic(move):
            return self._reporter.is_new(move)
        self._scope.omit(f"{RACES} between two commands that both have atomics")
        return False

    def _places(self) -> Places:
        known, buffers, vertex_buffers = self._known, [], []
        by_tracked = {known.tracked[handle]: each for handle, each in known.buffers.items()}
        bindings = sorted(known.memory.bindings.values(), key=attrgetter("address"))
        reached = 0
        for each, after in pairwise([*bindings, None]):
            assert each is not None
            span = each.span
            is_alone = reached <= span.start and not (after and after.address < span.stop)
            reached = max(reached, span.stop)
            if is_alone and each.resource in by_tracked:
                buffers.append(span)
                if not by_tracked[each.resource].is_for_shaders:
                    vertex_buffers.append(span)
        return Places(buffers, vertex_buffers)

    # Work that has been submitted, and has yet to run

    def _foresee(
        self, history: History, lists: Sequence[CheckedList], unrun: Sequence[Flight]
    ) -> list[Write]:
        """Return what such work is going to write, as far as it can overtake any of `lists`."""
        bits = sum(command.bit for checked in lists for command in checked.commands)
        ahead = list(self._free_to_run(history, unrun))
        while ahead and not any(bits & ~each.past.finished for each in ahead[-1].commands):
            ahead.pop()
        memory: Pages = {}
        for checked in ahead if any(not each.is_tried for each in ahead) else ():
            self._try(checked, memory)
        return [command for checked in ahead for command in checked.commands]

    def _free_to_run(self, history: History, unrun: Sequence[Flight]) -> Iterator[CheckedList]:
        """Yield the lists that need nothing more of the host, nor of work that is not checked."""
        coming: dict[object, int] = {}
        held: set[object] = set()
        for flight in unrun:
            batch = flight.batch
            are_met = (
                each.is_met() or coming.get(each.fence, 0) >= each.value for each in batch.waits
            )
            is_checked = flight in history.unchecked or not batch.runs
            if batch.queue not in held and is_checked and all(are_met):
                history.put_in_order(flight)
                lists = [each for each in history.unchecked.get(flight, ()) if not each.has_run]
                if all(map(self._can_run, lists)):
                    coming.update(batch.signals)
                    yield from lists
                    continue
            held.add(batch.queue)

    def _try(self, checked: CheckedList, memory: Pages) -> None:
        """Run a list ahead of its time, unless that was done, and bring `memory` up to date."""
        workspace, list_run = self._workspace, checked.list_run
        if checked.is_tried:
            for command in checked.commands:
                workspace.keep(command.edits)
                for address, edit in command.edits.items():
                    page = memory.get(address) or workspace.real_page(address)
                    memory[address] = with_edit(page, edit)
            return
        checked.is_tried = True
        workspace.show(memory)
        images = images_of(list_run, self._known) or ()
        workspace.show_images({each: workspace.read_image(each) for each in images})
        commands = {each.command.segment: each for each in checked.commands}
        for segment in range(len(list_run.recording.stops) + 1):
            edits = workspace.run(list_run, segment)
            memory.update((address, edit.after) for address, edit in edits.items())
            if segment in commands:
                commands[segment].edits = edits


def _overwriting(move: Move) -> Witness | None:
    """Return a witness if a command has given other values to bytes of a write it can overtake."""
    command, write = move.command, move.write
    if isinstance(write, CommandRun) and write.bit & command.past.finished:
        return None
    if (address := overwritten(move.edits, command.edits)) is None:
        return None
    return Witness(move, next(each for each in spans_of(move.edits) if address in each), None)
