"""The words for a witness: `data-race`, or within one queue `missing-barrier`."""

from __future__ import annotations

from typing import Final, NamedTuple

from gpasim.checks import accesses
from gpasim.checks.hazards import HazardLog, Step, step_by
from gpasim.native.process.process import Process
from gpasim.native.process.symbols import NOWHERE
from gpasim.native.system.pthreads import ProcessThreads
from gpasim.native.vulkan.memory import Binding, Described
from gpasim.native.vulkan.objects import Objects
from gpasim.native.vulkan.ordering import Stage
from gpasim.native.vulkan.witness.history import CommandRun, HostWrite
from gpasim.native.vulkan.witness.moves import Move
from gpasim.native.vulkan.witness.pages import PAGE
from gpasim.native.vulkan.witness.releases import Spoiling
from gpasim.native.vulkan.witness.trials import Witness

_HOST_FIX: Final = (
    "Wait for that submission's fence first, or give each frame in flight its own range. Time "
    "alone, such as a sleep, orders nothing."
)
_QUEUES_FIX: Final = (
    "Have the later submission wait for a semaphore that the earlier one signals, with a stage "
    "mask that has the stage which uses the bytes. Or give each its own range."
)


class _Side(NamedTuple):
    """One of the two accesses."""

    who: str
    steps: list[Step]
    access: accesses.Access


class Reporter:
    """A mistake that a loop repeats is reported once."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._known = process.component(Objects)
        self._reported: set[object] = set()

    def is_new(self, move: Move) -> bool:
        """Tell whether the lines of a move have yet to be reported."""
        return not self._reported or _key(move) not in self._reported

    def report(self, witness: Witness) -> None:
        """Make a hazard of a witness."""
        move, span, effect = witness
        command, write = move.command, move.write
        self._reported.add(_key(move))
        if isinstance(write, Spoiling):
            self._report_release(command, write, span)
            return
        binding = self._binding_at(span.start, command)
        verb = "read" if effect else "write"
        if isinstance(write, HostWrite):
            writer = self._host(write, binding, span)
            use = writer.access.use
            reader = self._work(command, verb, use.memory, use.start, use.stop)
        else:
            place = self._place(binding, span)
            writer, reader = self._work(write, "write", *place), self._work(command, verb, *place)
        what = _bytes_of(writer.access.use)
        if isinstance(write, HostWrite):
            name, fix = "data-race", _HOST_FIX
            message = (
                f"{writer.who}, which {command.flight.batch.located()} has yet to "
                f"{verb}, for all that the host knows. "
                f"{self._outcome(witness, 'Run late, it')}"
            )
        else:
            is_one_queue = write.flight.batch.queue is command.flight.batch.queue
            name, fix = ("missing-barrier", "") if is_one_queue else ("data-race", _QUEUES_FIX)
            start = (
                "If it overtakes that write, it"
                if move.is_held_back
                else "If that write overtakes it, it"
            )
            message = (
                f"{writer.who} writes {what}, and {reader.who} {verb}s them. "
                f"{_why_unordered(move, write)} {self._outcome(witness, start)}"
            )
        is_first = move.is_held_back and isinstance(write, CommandRun)
        first, second = (writer, reader) if is_first else (reader, writer)
        self._process.world.component(HazardLog).report(
            name,
            command.flight.batch.submission.subject,
            message,
            *dict.fromkeys(first.steps + second.steps),
            data=accesses.Race(first.access, second.access),
            fix=fix,
        )

    def _report_release(self, command: CommandRun, write: Spoiling, span: range) -> None:
        release = next(each for each in write.releases if _meet(each.binding.span, span))
        step, batch = release.step, command.flight.batch
        user = self._work(command, "use", *self._place(release.binding, release.binding.span))
        self._process.world.component(HazardLog).report(
            "used-in-flight",
            batch.submission.subject,
            f"{step.who} {step.what}, which {user.who} reaches by address or by index. "
            "No wait or poll has told the host that it has run.",
            *user.steps,
            step,
        )

    def _binding_at(self, address: int, command: CommandRun) -> Binding | None:
        """Return the resource that has a byte. Of several, one that the command's list names."""
        if (memory := self._known.memory.at(address)) is None:
            return None
        uses = command.list_run.recording.uses
        whole = Binding(memory.tracked, memory, 0, memory.size)
        bound = memory.bound_at(address)
        return min(bound, key=lambda each: (each.resource not in uses, each.size), default=whole)

    def _place(self, binding: Binding | None, span: range) -> tuple[accesses.Memory, int, int]:
        if binding is None:
            return Described("memory that has been freed", len(span)), 0, len(span)
        memory = Described(binding.resource.describe(self._process), binding.size)
        if binding.resource.kind == "image":
            return memory, 0, binding.size
        start, stop = span.start - binding.address, span.stop - binding.address
        return memory, max(start, 0), min(stop, binding.size)

    def _host(self, write: HostWrite, binding: Binding | None, span: range) -> _Side:
        """The layer knows only the first write to each page, which may have been to other bytes."""
        process = self._process
        spans = [each.span for each in write.firsts]
        page = span.start - span.start % PAGE
        first, its = next(
            (each, its)
            for each, its in zip(write.firsts, spans, strict=True)
            if its.start < page + PAGE and page < its.stop
        )
        if is_exact := _meet(its, span):
            span = range(min(span.start, its.start), max(span.stop, its.stop))
        site = process.symbols.site_in(process.memory, first.stack)
        threads = process.component(ProcessThreads).by_id
        actor = (threads.get(first.tid) or threads[process.pid]).actor
        use = accesses.Use(
            *self._place(binding, span), "write", actor, first.ticks, site or NOWHERE
        )
        step = step_by(actor, f"wrote {_bytes_of(use)}", first.ticks, site)
        where = f" {'at' if is_exact else 'at or after'} {site.brief()}" if site else ""
        return _Side(
            f"{step.who} writes {_bytes_of(use)}{where}", [step], accesses.Access(use, 0, 0)
        )

    def _work(
        self, run: CommandRun, verb: str, memory: accesses.Memory, start: int, stop: int
    ) -> _Side:
        process, command, batch = self._process, run.command, run.flight.batch
        site, record = (
            process.symbols.site_of_call(process.memory, *command.callers),
            batch.submission.subject,
        )
        use = accesses.Use(memory, start, stop, verb, command.actor, command.ticks, site or NOWHERE)
        recorded = f"recorded {command.label}, which {verb}s {_bytes_of(use)}"
        steps = [
            step_by(command.actor, recorded, command.ticks, site),
            batch.submitting(),
        ]
        place = accesses.CommandAccesses(command.place, command.label, False, [use])
        access = accesses.Access(use, 0, 0, record, run.list_run.commands.subject, place)
        where = f" at {site.brief()}" if site else ""
        return _Side(f"{command.label}{where} in {batch}", steps, access)

    def _outcome(self, witness: Witness, start: str) -> str:
        command, effect = witness.move.command, witness.effect
        if effect is None:
            return "What they hold in the end depends on which comes first."
        if effect.is_crash:
            return f"{start} crashes, as on a wild address."
        if effect.image:
            image = self._known.tracked[effect.image].describe(self._process)
            return f"{start} draws another image into {image}."
        binding = self._binding_at(effect.address, command)
        target = binding.resource.describe(self._process) if binding else "memory"
        is_image = binding and binding.resource.kind == "image"
        if is_image and command.command.stage is Stage.GRAPHICS:
            return f"{start} draws another image into {target.removeprefix('image ')}."
        return f"{start} writes other bytes to {target}."


def _meet(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


def _key(move: Move) -> object:
    other = move.write.command.callers if isinstance(move.write, CommandRun) else type(move.write)
    return frozenset([move.command.command.callers, other])


def _bytes_of(use: accesses.Use) -> str:
    return f"bytes [{use.start}:{use.stop}] of {use.memory}"


def _why_unordered(move: Move, write: CommandRun) -> str:
    earlier, later = (write, move.command) if move.is_held_back else (move.command, write)
    if earlier.bit & later.past.visible:
        return "What orders them does not hold back the vertex input stage."
    if earlier.bit & later.past.finished:
        return "What orders them lacks the access masks that make the write visible."
    first, second = _name_of(earlier), _name_of(later)
    if earlier.flight.batch.queue is later.flight.batch.queue:
        return f"No barrier between them leads from the {first} stage to the {second} stage."
    if later.past.awaited & earlier.bit:
        return f"The wait for the semaphore between them does not hold back the {second} stage."
    return "No semaphore or fence orders them."


def _name_of(run: CommandRun) -> str:
    return run.command.stage.name.lower()
