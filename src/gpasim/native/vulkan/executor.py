"""Has lavapipe do real work, on a thread of the device that takes no turns. See c/executor.c.

Each order is answered before the simulation goes on, so the program's threads stand still, and
lavapipe is idle whenever they run.
"""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable, Sequence
from typing import Final, Protocol

from gpasim.native.ipc.channel import Channel
from gpasim.native.vulkan.batch import Batch, ListRun
from gpasim.native.vulkan.changes import Tracker
from gpasim.native.vulkan.constants import Order
from gpasim.native.vulkan.generated.enums import QueryResultFlagBits, Result
from gpasim.native.vulkan.host_races import HostRaces
from gpasim.native.vulkan.indirect import Scratch
from gpasim.native.vulkan.memory import Allocations, Binding, Memory
from gpasim.native.vulkan.queries import value_bytes
from gpasim.native.vulkan.resources import Buffer, Image, texel_bytes
from gpasim.native.vulkan.steps import StampCopy
from gpasim.native.vulkan.sync import Signal

_ORDER: Final = struct.Struct("=4Q")
_ANSWER: Final = struct.Struct("=qQ")
_AT_ONCE: Final = 64
"""So many orders, and their answers, fit in the channel."""


class Witness(Protocol):
    """What follows the batches of a device. See `witness.checker.Checker`."""

    def submitted(self, batch: Batch, wait_stages: Sequence[int]) -> None: ...
    def batch_runs(self, batch: Batch) -> None: ...
    def observer(self, batch: Batch, list_run: ListRun) -> Callable[[], None] | None: ...
    def learnt(self, batch: Batch) -> None: ...
    def learnt_early(self, batch: Batch) -> None: ...
    def host_signals(self, signal: Signal) -> None: ...
    def destroyed(self, binding: Binding, buffer: Buffer | None) -> None: ...
    def freed(self, memory: Memory) -> None: ...
    def oldest_unchecked(self) -> Batch | None: ...
    def stop(self) -> None: ...


class Executor:
    """The real side of one VkDevice."""

    def __init__(
        self, device: int, channel: Channel, scratch: Scratch, memory: Allocations, races: HostRaces
    ) -> None:
        self.unrun: dict[Batch, None] = {}
        """The batches that lavapipe has yet to run, oldest first."""
        self.submitted = 0
        self.tracker = Tracker(self, memory, races)
        self.witness: Witness | None = None
        """In a run that makes the costly checks."""
        self._device = device
        self._channel = channel
        self._scratch = scratch
        self._memory = memory
        self._retired = 0

    def add(self, batch: Batch) -> None:
        """Number a batch that has been submitted."""
        batch.number = self.submitted = self.submitted + 1
        self.unrun[batch] = None

    def run(self, batch: Batch, through: int | None = None) -> None:
        """Run what is left of a batch, or of its command buffers up to the one at `through`.

        All that it is ordered after runs first. It stops where it still waits for the host.
        """
        stack = [batch] if batch in self.unrun else []
        with contextlib.suppress(ConnectionError):  # the process has gone
            while stack:
                earlier = (each for each in stack[-1].predecessors() if each in self.unrun)
                if before := next((each for each in earlier if each.has_ended), None):
                    stack.append(before)
                else:
                    each = stack.pop()
                    self._run_batch(each, through if each is batch else None)
                    self.tracker.collect(each)
            if self.witness and batch.is_learnt:
                self.witness.learnt(batch)
            self._retire()

    def present(self, swapchain: int, image: int, held: int) -> tuple[int, int]:
        """Show an image. Take and return the bits of the real images that are acquired."""
        try:
            return self.ask(Order.PRESENT, swapchain, image, held)
        except ConnectionError:
            return Result.DEVICE_LOST, held

    def close(self) -> None:
        """End the thread. What has not run never will."""
        self.unrun.clear()
        if self.witness:
            with contextlib.suppress(ConnectionError):
                self.witness.stop()
        self.witness = None
        self._channel.close()

    def _run_batch(self, batch: Batch, through: int | None) -> None:
        """Every batch reaches lavapipe from here."""
        if self.witness:
            self.witness.batch_runs(batch)
        for run in batch.runs[batch.really_run : None if through is None else through + 1]:
            gate = run.closed_gate()
            if gate is None or gate != run.really_taken:
                observe = self.witness.observer(batch, run) if self.witness else None
                self._run_list(run, gate, observe)
            if gate is not None:
                return
            batch.really_run += 1
        if batch.really_run == len(batch.runs):
            if batch.binds:
                self.ask(Order.BIND, batch.binds)
            del self.unrun[batch]

    def _run_list(self, run: ListRun, end: int | None, observe: Callable[[], None] | None) -> None:
        """Run a command buffer, from where it was left up to the step `end`.

        lavapipe can neither leave one halfway nor start there. So it runs all of it, and memory is
        put back wherever it has run what it was not to. `observe` is for each stop, and the end.
        """
        start, steps = run.really_taken, run.recording.steps
        copies = [(at, step) for at, (_, step) in enumerate(steps) if isinstance(step, StampCopy)]
        # Timestamps can depend on indirect counts, and a secondary buffer can be called twice.
        are_known = not run.recording.indirect and len({c.start for _, c in copies}) == len(copies)
        is_whole = start is None and end is None and (are_known or not copies)
        if is_whole:
            for index, copy in copies:
                self._put_stamps(run, index, copy)
        if is_whole and not (observe and run.recording.stops):
            self.ask(Order.RUN, run.handle, False)
        else:
            saved = [] if start is None else self._save()
            self.ask(Order.RUN, run.handle, True)
            for stop in run.recording.stops:
                if observe:
                    observe()
                if stop is not None and not is_whole:
                    if stop == start:
                        self._restore(saved)
                    elif stop == end:
                        saved = self._save()
                    place, step = steps[stop]
                    if isinstance(step, StampCopy) and stop in range(len(steps))[start:end]:
                        self._read_arguments(run, place)
                        self._put_stamps(run, stop, step)
                self.ask(Order.RESUME)
            if end is not None:
                self._restore(saved)
                run.really_taken = end
                return
        if observe:
            observe()
        self._read_arguments(run, len(run.costs))

    def _read_arguments(self, run: ListRun, place: int) -> None:
        """Work out the indirect commands before `place`, from lavapipe's copies of their counts."""
        commands = [each for each in run.recording.indirect if each.place < place]
        if not commands:
            return
        start = min(each.start for each in commands)
        end = max(each.start + each.size for each in commands)
        scratch = memoryview(self.read(self._scratch.address + start, end - start))
        model, run.costs = run.commands.device.model, run.costs.copy()
        for each in commands:
            run.costs[each.place] = model.cost(each.work(scratch[each.start - start :]))

    def _put_stamps(self, run: ListRun, index: int, copy: StampCopy) -> None:
        size, target = value_bytes(copy.flags), self._memory.bindings.get(copy.target)
        results = []
        for number, stamp in enumerate(run.stamps_for(index)):
            before = bytes(size)
            if stamp is None and target and not copy.flags & QueryResultFlagBits.PARTIAL:
                before = self.read(target.address + copy.offset + number * copy.stride, size)
            results.append(copy.packed(stamp, before))
        self.write(self._scratch.address + copy.start, b"".join(results))

    def _save(self) -> list[tuple[int, bytes]]:
        spans = [(each.address, each.size) for each in self._memory if each.device == self._device]
        spans.append((self._scratch.address, self._scratch.end))
        return [(address, self.read(address, size)) for address, size in spans if address]

    def _restore(self, saved: list[tuple[int, bytes]]) -> None:
        for address, data in saved:
            self.write(address, data)

    def _retire(self) -> None:
        """Let the layer destroy the objects that it has kept for batches which have now run."""
        oldest = next(iter(self.unrun), None)
        done = oldest.number - 1 if oldest else self.submitted
        if self.witness and (kept := self.witness.oldest_unchecked()):
            done = min(done, kept.number - 1)
        if done > self._retired:
            self._retired = done
            self.ask(Order.RETIRE, done)

    def read(self, address: int, size: int) -> bytes:
        """Return bytes of the process. Raises `ConnectionError` if that has gone."""
        self._channel.send(_ORDER.pack(Order.READ, address, size, 0))
        return self._channel.receive(size)

    def write(self, address: int, data: bytes) -> None:
        """Change bytes of the process. Raises `ConnectionError` if that has gone."""
        self.ask(Order.WRITE, address, len(data), data=data)

    def read_all(self, spans: Sequence[range]) -> list[bytes]:
        """Return the bytes at several places, with few turns between the two processes."""
        found = []
        for start in range(0, len(spans), _AT_ONCE):
            some = spans[start : start + _AT_ONCE]
            self._channel.send(b"".join(_ORDER.pack(Order.READ, s.start, len(s), 0) for s in some))
            found += [self._channel.receive(len(span)) for span in some]
        return found

    def write_all(self, parts: Sequence[tuple[int, bytes]]) -> None:
        """Change the bytes at several addresses."""
        for start in range(0, len(parts), _AT_ONCE):
            some = parts[start : start + _AT_ONCE]
            for address, data in some:
                self._channel.send(_ORDER.pack(Order.WRITE, address, len(data), 0) + data)
            self._channel.receive(_ANSWER.size * len(some))

    def read_image(self, handle: int, image: Image) -> bytes:
        """Return the texels of a swapchain's image."""
        extent, size = _layout_of(image)
        self._channel.send(_ORDER.pack(Order.READ, extent, size, handle))
        return self._channel.receive(size)

    def write_image(self, handle: int, image: Image, texels: bytes) -> None:
        """Put back what `read_image` gave."""
        self.ask(Order.WRITE, *_layout_of(image), handle, data=texels)

    def receive(self, size: int) -> bytes:
        """Return the bytes that follow an answer."""
        return self._channel.receive(size)

    def ask(self, order: Order, *words: int, data: bytes = b"") -> tuple[int, int]:
        """Give an order, and return its answer. Raises `ConnectionError` as `read` does."""
        self._channel.send(_ORDER.pack(order, *(*words, 0, 0, 0)[:3]) + data)
        result, value = _ANSWER.unpack(self._channel.receive(_ANSWER.size))
        if order in (Order.RUN, Order.RESUME):
            self.tracker.is_dirty = bool(value)
        return result, value


def _layout_of(image: Image) -> tuple[int, int]:
    """Return the extent of an image in one word, and its size."""
    width, height = image.extent[:2]
    size = round(width * height * image.layers * texel_bytes(image.format))
    return width | height << 24 | image.layers << 48, size
