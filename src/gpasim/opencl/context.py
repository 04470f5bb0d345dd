"""OpenCL contexts."""

from __future__ import annotations

from collections.abc import Iterator

from gpasim.gpu.device import Gpu
from gpasim.kernel.waits import Blocker
from gpasim.opencl.buffers import Buffer
from gpasim.opencl.events import CommandType, EventState, UserEvent
from gpasim.opencl.queues import CommandQueue
from gpasim.opencl.status import ClStatus, check_usable, checked_device, checked_number
from gpasim.timeline.entries import Subject


class Context:
    """Makes queues, buffers and user events on one GPU. It needs no closing."""

    def __init__(self, gpu: Gpu, *, name: str | None = None) -> None:
        self._gpu = checked_device(gpu)
        self._timeline = gpu._timeline
        self._name = self._timeline._name("context", name)
        self._queues: list[CommandQueue] = []
        self._timeline._loop.reporters.append(self._unfinished)

    @property
    def gpu(self) -> Gpu:
        """Its device."""
        return self._gpu

    def create_queue(self, *, on_device: bool = False, name: str | None = None) -> CommandQueue:
        """Return an in-order queue, which shares the card with every other queue of the GPU."""
        check_usable(self._gpu, self)
        queue = self._gpu.create_queue("compute", name=self._timeline._name("opencl", name))
        self._queues.append(CommandQueue(self, queue, bool(on_device)))
        return self._queues[-1]

    def create_buffer(
        self, size: int, *, allocatable: bool = True, name: str | None = None
    ) -> Buffer:
        """Return a buffer of `size` bytes. If not `allocatable`, its first use finds no memory."""
        size = checked_number("size", size, 1, 2**64 - 1, ClStatus.CL_INVALID_BUFFER_SIZE)
        return Buffer(self._timeline._name("buffer", name), size, bool(allocatable))

    def create_user_event(self, *, name: str | None = None) -> UserEvent:
        """Return an event that holds back the commands that wait for it, until the host sets it."""
        subject = Subject("event", self._timeline._name("user", name), self._gpu._subject)
        return UserEvent(self, subject, CommandType.USER, EventState.SUBMITTED)

    def __str__(self) -> str:
        return f"OpenCL context {self._name!r}"

    def __repr__(self) -> str:
        return f"<{self}>"

    def _flush(self) -> None:
        # A command that one queue lets go of can be what another queue waits for.
        while sum([queue._flush() for queue in self._queues]):
            pass

    def _unfinished(self) -> Iterator[Blocker]:
        for queue in self._queues:
            yield from queue._unfinished
