"""AMD's thread trace, as users hold it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Self

from gpasim._faces import face_of, impl_of
from gpasim.gpu.capture.tokens import ThreadTraceResult
from gpasim.gpu.device import Gpu
from gpasim.opencl.buffers import Buffer
from gpasim.opencl.context import CommandQueue, Event, Wait
from gpasim.opencl.parameters import Parameters
from gpasim.opencl.queues import CommandQueueImpl
from gpasim.opencl.status import ClError, ClStatus, checked_device
from gpasim.opencl.trace_device import DeviceTraceImpl
from gpasim.opencl.trace_host import MOST_BYTES, ThreadTraceImpl
from gpasim.opencl.trace_states import BEGIN, END, PAUSE, RESUME, Move, TraceState
from gpasim.world.stateful import Stateful


class DeviceTrace(Stateful[TraceState, DeviceTraceImpl]):
    """`trace.device`: its state changes when a command runs, so it can be behind the host's."""


class ThreadTrace(Stateful[TraceState, ThreadTraceImpl]):
    """Records what the shader engines of one GPU do, whichever queue the work came from.

    Its state changes when a command is enqueued, and that of `device` when the command runs.
    With `pal_quirks`, as on AMD's PAL back end, pause and resume do nothing on the device and a
    second bind keeps the first buffers. As a `with` block it releases itself.
    """

    def __init__(self, gpu: Gpu, *, pal_quirks: bool = False, name: str | None = None) -> None:
        super().__init__(ThreadTraceImpl(checked_device(gpu), bool(pal_quirks), name))

    @property
    def device(self) -> DeviceTrace:
        """The state and the history on the device."""
        return face_of(DeviceTrace, self._impl.on_device)

    @property
    def shader_engines(self) -> int:
        """How many buffers a bind needs."""
        return self._impl.device.card.shader_engines

    @property
    def buffer_sizes(self) -> tuple[int, ...]:
        """The bytes in each engine's buffer. CL_INVALID_OPERATION until a bind has run."""
        return self._impl.buffer_sizes()

    @property
    def parameters(self) -> Parameters:
        """What the next begin will take."""
        return self._impl.parameters

    def set(self, **parameters: int) -> None:
        """Set parameters by name, or none if one fails. Any value of `is_wrapped` turns it on."""
        self._impl.set(parameters)

    # Commands

    def bind(
        self,
        queue: CommandQueue,
        buffers: Iterable[Buffer],
        size: int | None = None,
        *,
        wait: Wait = (),
    ) -> Event:
        """Give each shader engine a buffer, of which it uses at most `size` bytes."""
        on, trace = checked_handles(queue, self)
        return Event(trace.bind(on, buffers, MOST_BYTES if size is None else size, wait))

    def begin(self, queue: CommandQueue, *, wait: Wait = ()) -> Event:
        """Start to trace into emptied buffers, with the parameters as they are now."""
        return self._enqueue(queue, BEGIN, wait)

    def pause(self, queue: CommandQueue, *, wait: Wait = ()) -> Event:
        """Leave out the work that runs from here to the resume."""
        return self._enqueue(queue, PAUSE, wait)

    def resume(self, queue: CommandQueue, *, wait: Wait = ()) -> Event:
        """Go on tracing after a pause."""
        return self._enqueue(queue, RESUME, wait)

    def end(self, queue: CommandQueue, *, wait: Wait = ()) -> Event:
        """Stop tracing. The tokens can be read once this has run."""
        return self._enqueue(queue, END, wait)

    def _enqueue(self, queue: CommandQueue, move: Move, wait: Wait) -> Event:
        on, trace = checked_handles(queue, self)
        return Event(trace.enqueue(on, move, wait))

    # Results

    def read(self) -> ThreadTraceResult:
        """Return the tokens since the latest begin. CL_INVALID_OPERATION until its end has run."""
        return self._impl.read()

    async def wait_result(self, *, timeout: float | None = None) -> ThreadTraceResult:
        """Wait until the end of the latest begin has run, and return the tokens."""
        return await self._impl.wait_result(timeout)

    # References

    @property
    def reference_count(self) -> int:
        """The application's references, and one for each command that has yet to run."""
        return self._impl.reference_count()

    def retain(self) -> None:
        """Add a reference."""
        self._impl.retain()

    def release(self) -> None:
        """Drop a reference. With the last one, once its commands have run, the trace is gone."""
        self._impl.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self._impl.references:
            self.release()


def checked_trace(trace: object) -> ThreadTrace:
    """Return the living trace that a handle stands for."""
    if not isinstance(trace, ThreadTrace):
        raise ClError(
            ClStatus.CL_INVALID_OPERATION, f"This call takes a ThreadTrace, not {trace!r}."
        )
    impl_of(trace).check_exists()
    return trace


def checked_handles(queue: object, trace: object) -> tuple[CommandQueueImpl, ThreadTraceImpl]:
    """Make the first two checks of every command."""
    if not isinstance(queue, CommandQueue):
        problem = f"A command goes on a queue from context.create_queue(), not on {queue!r}."
        raise ClError(ClStatus.CL_INVALID_COMMAND_QUEUE, problem)
    return impl_of(queue), impl_of(checked_trace(trace))
