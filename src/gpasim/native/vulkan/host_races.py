"""The `data-race` of a host that touches bytes which work writes, and has not learnt that it ran.

c/guards.c sees the accesses. One that comes after the real run is a race at once. One that comes
before is kept until the run shows which bytes it changes.
"""

from __future__ import annotations

import platform
import re
from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple

from gpasim._faces import impl_of
from gpasim.checks import accesses
from gpasim.checks.hazards import HazardLog, step_by
from gpasim.checks.scope import Scope
from gpasim.gpu.execution.fence import FenceLevel
from gpasim.kernel.source import Site
from gpasim.kernel.subjects import Actor
from gpasim.native.process.process import Process
from gpasim.native.process.symbols import NOWHERE
from gpasim.native.vulkan.batch import Batch
from gpasim.native.vulkan.constants import Omission, Order, Verb
from gpasim.native.vulkan.memory import Binding, Described, Memory
from gpasim.native.vulkan.sync import Signal

_TOOLS: Final = re.compile(r"/lib(renderdoc|VkLayer_(?!gpasim))[^/]*$")
"""Layers copy and compare mapped memory by themselves, whatever is in flight."""
_MOST_EARLY: Final = 4096
_FIX: Final = (
    "Wait for that submission's fence first, and check that the wait gave VK_SUCCESS, or give each "
    "frame in flight its own range. Time alone, such as a sleep, orders nothing."
)
_RACES: Final = "data races with the host"
_OMISSIONS: Final = {
    Omission.STEPS: f"{_RACES} on some pages, where it works much beside bytes that are in flight",
    Omission.THREADS: f"{_RACES} in threads that are not simulated, and in calls to the driver",
}


class Touch(NamedTuple):
    """One access of the host to mapped memory."""

    memory: Memory
    address: int
    size: int
    verb: Verb
    actor: Actor
    ticks: int
    stack: Sequence[int]


class HostRaces:
    """Checks one process. A mistake that a loop repeats is reported once."""

    def __init__(self, process: Process, in_flight: dict[Batch, None]) -> None:
        self._process = process
        self._in_flight = in_flight
        self._scope = process.world.component(Scope)
        self._numbers: dict[Batch, int] = {}
        """The batches whose bytes are marked, with the numbers that their marks have."""
        self._count = 0
        self._early: dict[Batch, list[tuple[Touch, Sequence[Binding]]]] = {}
        self._writable: list[Binding] = []
        """Those that the layer has yet to be told of."""
        self._reported: set[object] = set()

    def expect_writes(self, binding: Binding) -> None:
        """Take note of a buffer or an image that work may write, and the host may map."""
        if binding.memory.is_foreign:
            self._scope.omit(f"{_RACES} in imported or exported memory, or in a debugger")
            return
        if platform.machine() != "x86_64":
            self._scope.omit(
                f"{_RACES}, but for its first access to each page: more needs an x86-64 processor"
            )
        self._writable.append(binding)

    def submitted(self, batch: Batch) -> None:
        """Take note of a batch, before it can run."""
        if batch.binds:
            self._scope.omit(f"{_RACES} on what work writes through sparse bindings")
        writable, self._writable = self._writable, []
        for binding in writable:
            if binding.memory.bindings.get(binding.resource) is binding:
                self._ask(batch, Order.EXPECT_WRITES, binding.address, binding.size)

    def number_for(self, batch: Batch) -> int:
        """Return the number with which to mark the bytes that a batch has changed, or else 0."""
        if batch not in self._numbers and (not batch.is_learnt or batch in self._early):
            self._numbers[batch] = self._count = self._count + 1
        return self._numbers.get(batch, 0)

    def after_run(self, batch: Batch, spans: Sequence[tuple[int, int]]) -> None:
        """Judge the accesses that came before a run that has changed `spans`."""
        for touch, bound in self._early.get(batch, ()):
            at, size = touch.address, touch.size
            is_near = any(start < at + size and at < end for start, end in spans)
            if is_near and (
                hit := self._ask(batch, Order.FIND_MARK, self._numbers[batch], at, size)
            ):
                self._report(touch, hit, bound, batch, "has yet to write")
                break
        if batch not in batch.executor.unrun:
            self._early.pop(batch, None)
        if batch.is_learnt:
            self.learnt(batch)

    def learnt(self, batch: Batch) -> None:
        """Let the host at the bytes that a batch has changed."""
        if number := self._numbers.pop(batch, 0):
            found = self._ask(batch, Order.RELEASE, number)
            for omission in Omission:
                if omission & found:
                    self._scope.omit(_OMISSIONS[omission])

    def touched_early(self, touch: Touch) -> None:
        """Take note of an access while batches have yet to run."""
        bound = [
            each
            for each in touch.memory.bindings.values()
            if each.address < touch.address + touch.size
            and touch.address < each.address + each.size
        ]
        for batch in _free_to_run(self._in_flight):
            if batch in batch.executor.unrun:
                touches = self._early.setdefault(batch, [])
                if len(touches) < _MOST_EARLY:
                    touches.append((touch, bound))

    def judge_early(self) -> None:
        """Run the batches that accesses wait to be judged by, since the process is ending."""
        for batch in _free_to_run(self._in_flight):
            if self._early:
                batch.executor.run(batch)

    def touched(self, touch: Touch, number: int, hit: int) -> None:
        """Report an access that has met a mark at the address `hit`."""
        batch = next((each for each, its in self._numbers.items() if its == number), None)
        if batch and (batch.has_started or batch in _free_to_run(self._in_flight)):
            state = "has written" if batch.has_ended else "has yet to write"
            self._report(touch, hit, touch.memory.bound_at(hit), batch, state)

    def _ask(self, batch: Batch, order: Order, *words: int) -> int:
        try:
            return batch.executor.ask(order, *words)[0]
        except ConnectionError:
            return 0

    def _report(
        self, touch: Touch, hit: int, bound: Sequence[Binding], batch: Batch, state: str
    ) -> None:
        process = self._process
        files = (each.file for each in map(process.memory.code_at, touch.stack) if each)
        if impl_of(process.gpu).lost or any(map(_TOOLS.search, files)):
            return
        site = process.symbols.site_in(process.memory, touch.stack)
        record, batch.has_raced_host = batch.submission.subject, True
        if (key := (site, touch.verb, record.site)) in self._reported:
            return
        self._reported.add(key)
        memory = touch.memory
        binding = next(
            (each for each in reversed(bound) if 0 <= hit - each.address < each.size),
            Binding(memory.tracked, memory, 0, memory.size),
        )
        start = max(touch.address - binding.address, 0)
        stop = min(touch.address + touch.size - binding.address, binding.size)
        name = binding.resource.describe(process)
        what = f"{touch.verb.name.lower()} bytes [{start}:{stop}] of {name}"
        step = step_by(touch.actor, what, touch.ticks, site)
        where = f" at {site.brief()}" if site else ""
        message = f"{step.who} {what}{where}, which {batch.located()} {state}."
        if state == "has written":
            message += " No wait or poll has told the host that it has run."
        process.world.component(HazardLog).report(
            "data-race",
            record,
            message,
            batch.submitting(),
            step,
            data=_race(touch, site, Described(name, binding.size), range(start, stop), batch),
            fix=_FIX,
        )


def _race(
    touch: Touch, site: Site | None, memory: accesses.Memory, span: range, batch: Batch
) -> accesses.Race:
    """Return the two accesses as the page draws them."""
    record, verb = batch.submission.subject, "write" if touch.verb is Verb.WRITES else "read"
    place = memory, span.start, span.stop
    work = accesses.Use(*place, "write", record.origin, record.submitted, record.site or NOWHERE)
    host = accesses.Use(*place, verb, touch.actor, touch.ticks, site or NOWHERE)
    return accesses.Race(accesses.Access(work, 0, 0, record), accesses.Access(host, 0, 1))


def _free_to_run(in_flight: Iterable[Batch]) -> dict[Batch, None]:
    """Return the batches that need nothing more of the host. They are in an order to run in.

    Any other comes after what the host does now.
    """
    free: dict[Batch, None] = {}
    coming: dict[object, int] = {}

    def is_coming(level: FenceLevel) -> bool:
        fence, value = level
        shown = fence.promised if isinstance(fence, Signal) else ()
        return level.is_met() or max([coming.get(fence, 0), *shown]) >= value

    held = list(in_flight)
    while True:
        count = len(free)
        for batch in held:
            before = batch.previous
            if batch.has_ended or (
                (before is None or before.has_ended or before in free)
                and (batch.has_started or all(map(is_coming, batch.waits)))
                and all(run.closed_gate() is None for run in batch.runs)
            ):
                free[batch] = None
                for fence, value in batch.signals:
                    coming[fence] = max(value, coming.get(fence, 0))
        held = [batch for batch in held if batch not in free]
        if not held or len(free) == count:
            return free
