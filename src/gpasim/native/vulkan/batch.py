"""One VkSubmitInfo, on its way through lavapipe and through the simulated queue."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from gpasim._faces import impl_of
from gpasim.gpu.execution.commands import CommandListImpl
from gpasim.gpu.execution.fence import FenceImpl, FenceLevel
from gpasim.gpu.execution.program import Program, program_of
from gpasim.gpu.execution.queue import QueueImpl, SubmissionImpl
from gpasim.kernel.source import caller_site
from gpasim.native.vulkan.commands import CommandBuffer, Shared
from gpasim.native.vulkan.sync import EventChange, EventWait, Signal, has_signal


class Batch:
    """Waits, command buffers and signals."""

    def __init__(
        self,
        shared: Shared,
        waits: Sequence[FenceLevel],
        buffers: Sequence[CommandBuffer],
        signals: Sequence[FenceLevel],
    ) -> None:
        self._shared = shared
        self._waits = waits
        self._buffers = buffers
        self._signals = signals
        self._events = deque(
            (at, index, step)
            for at, buffer in enumerate(buffers)
            for index, step in enumerate(buffer.steps)
            if isinstance(step, EventChange | EventWait)
        )
        """Those steps that lavapipe has yet to take, each with its buffer's place and its own."""
        self._gates: dict[tuple[int, int], FenceImpl] = {}
        """For each of the waits among them that may be for the host, whether it has ended."""
        self._programs: dict[int, Program] = {}
        self.indirect = [command for buffer in buffers for command in buffer.indirect]

    # In lavapipe

    @property
    def can_never_start(self) -> bool:
        """Whether it waits for a binary semaphore that has no signal."""
        return not all(map(has_signal, self._waits))

    @property
    def has_started(self) -> bool:
        """Whether its semaphores let it run, if it is the first in the queue."""
        return all(isinstance(fence, Signal) and fence.real >= to for fence, to in self._waits)

    def run_really(self) -> bool:
        """Follow lavapipe as far as it can get, and tell whether that is to the end."""
        if not self.has_started:
            return False
        while self._events:
            at, index, step = self._events[0]
            if isinstance(step, EventChange):
                step.event.real = step.is_set
            elif not step.event.real:
                return False
            elif gate := self._gates.get((at, index)):
                gate.signal(1)
            self._events.popleft()
        for fence, value in self._signals:
            assert isinstance(fence, Signal)
            fence.real = max(fence.real, value)
        return True

    def read_arguments(self, start: int, scratch: memoryview) -> None:
        """Work out its indirect commands from the scratch buffer, as from byte `start` on."""
        model = impl_of(self._shared.gpu).model
        for at, buffer in enumerate(self._buffers):
            if buffer.indirect:
                costs = impl_of(buffer.list).costs.copy()
                for command in buffer.indirect:
                    costs[command.place] = model.cost(
                        command.work(scratch[command.start - start :])
                    )
                self._programs[at] = program_of(costs)

    # In the simulation

    def submit(self, queue: QueueImpl) -> SubmissionImpl:
        """Submit it, in several parts if it waits for events, and return the last."""
        self._gate_host_waits()
        waits, site = list(self._waits), caller_site()
        lists: list[CommandListImpl] = []
        for at, buffer in enumerate(self._buffers):
            # A list cannot stop halfway. So it waits as a whole, once the steps that come before
            # the wait have been taken for it, as the host may well be waiting for those.
            for steps, gate in self._stretches(at):
                if steps:
                    lists.append(self._list_that("steps", partial(self._take_early, steps)))
                if lists or waits:
                    queue.submit(lists, site, waits)
                lists, waits = [], [FenceLevel(gate, 1)]
            if buffer.indirect:
                lists.append(self._list_that("arguments", partial(self._use_arguments, at)))
            lists.append(impl_of(buffer.list))
        name = self._buffers[0].list.name if len(lists) > len(self._buffers) == 1 else None
        return queue.submit(lists, site, waits, self._signals, name)

    def _gate_host_waits(self) -> None:
        """Add a gate for each wait still to come whose event the batch does not set itself."""
        changed = {}
        for at, index, step in self._events:
            if isinstance(step, EventChange):
                changed[step.event] = step.is_set
            elif not changed.get(step.event):
                self._gates[at, index] = FenceImpl(step.event.device, step.event.name)

    def _stretches(self, at: int) -> Iterator[tuple[list[Callable[[], None]], FenceImpl]]:
        """Yield each gate of a buffer, with the steps since the one before it."""
        steps = []
        for index, step in enumerate(self._buffers[at].steps if self._gates else ()):
            if not isinstance(step, EventWait):
                steps.append(step)
            elif gate := self._gates.get((at, index)):
                yield steps, gate
                steps = []

    def _list_that(self, purpose: str, action: Callable[[], None]) -> CommandListImpl:
        device = impl_of(self._shared.gpu)
        commands = CommandListImpl(device, device.world.name(purpose))
        commands.add_marker(lambda _: action())
        return commands

    def _take_early(self, steps: Sequence[Callable[[], None]]) -> None:
        for step in steps:
            step()
        self._shared.steps_taken += len(steps)

    def _use_arguments(self, at: int) -> None:
        # Its recorded costs stay as they are, so the passes of a session compare alike.
        impl_of(self._buffers[at].list).program = self._programs.pop(at)
