"""`profile`: a whole session in one call."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence

import anyio

from gpasim._faces import face_of, impl_of
from gpasim.counters.counter import Counter
from gpasim.errors import InputError
from gpasim.gpa.apis.defaults import DefaultDevices
from gpasim.gpa.context import Context, Session, open_context
from gpasim.gpa.results import Results
from gpasim.gpa.session.context import OpenContexts
from gpasim.gpu.device import Gpu, Queue, owned_by
from gpasim.gpu.execution.device import Device
from gpasim.gpu.work import Work, flattened


class _ProfileLock:
    """Lets calls of `profile` on one GPU go one at a time, so none counts another's work."""

    def __init__(self, device: Device) -> None:
        self.lock = anyio.Lock(fast_acquire=True)


async def profile(
    gpu: Gpu | Context,
    work: Work | Iterable[Work],
    counters: str | Iterable[str | Counter],
    *,
    api: str | None = None,
    queue: Queue | None = None,
    timeout: float | None = None,
) -> Results:
    """Run `work` once for each pass that `counters` need, with a sample around each piece.

    The samples have the ids 0, 1, 2 and so on, so `results[0]["GPUTime"]` is the time of the first
    piece, and `results["GPUTime"]` that of all. It uses a context that is open on the GPU, or
    opens one for the call. `timeout` bounds the wait for the GPU.
    """
    context = gpu if isinstance(gpu, Context) else None
    gpu = gpu.gpu if isinstance(gpu, Context) else gpu
    if not isinstance(gpu, Gpu):
        raise InputError(f'profile takes a Gpu, such as Gpu("RX 6800 XT"), not {gpu!r}.')
    device = impl_of(gpu)
    pieces = flattened([work])
    if not isinstance(counters, Iterable):
        raise InputError(f'counters is a list of names, such as ["GPUTime"], not {counters!r}.')
    given = [counters] if isinstance(counters, str) else counters
    names = [each.name if isinstance(each, Counter) else each for each in given]
    api = None if api is None else device.component(DefaultDevices).of(api).api
    if context is not None and api not in (None, context.api):
        raise InputError(f"{context} cannot profile through {api!r}. Leave api= out.")
    queue = gpu.graphics if queue is None else queue
    owned_by(device, queue, Queue, "queue= takes one of the GPU's queues")
    async with device.component(_ProfileLock).lock:
        with contextlib.ExitStack() as stack:
            if context is None:
                opened = (face_of(Context, each) for each in device.component(OpenContexts))
                usable = (each for each in opened if api in (None, each.api))
                context = next(usable, None) or stack.enter_context(open_context(gpu, api))
            session = context.create_session()
            try:
                session.enable(*dict.fromkeys(context.counters[name].name for name in names))
                _record(session, queue, pieces)
                return await session.wait_results(timeout=timeout)
            finally:
                if not session.deleted:
                    # After a timeout or a cancellation, the caller has nothing to wait for.
                    impl_of(session).delete(frees=False)


def _record(session: Session, queue: Queue, pieces: Sequence[Work]) -> None:
    with session.running():
        for index in range(session.pass_count):
            commands = queue.gpu.command_list(name=f"{session.name} pass {index}")
            with session.record(index, commands) as recorder:
                impl_of(recorder).sample_each(pieces)
            queue.submit(commands)
