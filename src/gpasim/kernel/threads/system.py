"""The calls that make pipes and wait for them, when a thread of a simulation uses them."""

from __future__ import annotations

import os
import select
import selectors
import socket
import sys
from collections.abc import Callable, Hashable, Iterable
from functools import partial, wraps
from typing import Any, Final

from gpasim.compat.patches import Patch
from gpasim.kernel.threads.callers import Caller, caller_of
from gpasim.kernel.threads.pipes import Pipes, identity_of
from gpasim.kernel.threads.thread import here

_READ: Final = "waits to read from a pipe or socket, to which nothing has written"
_WRITE: Final = "waits for room in a pipe or socket, which is full"
_SELECT: Final = "waits for one of its pipes or sockets, none of which is ready"
_ACQUIRE: Final = "waits for a lock, event or semaphore of multiprocessing"


def _wait(
    things: Iterable[Hashable], is_ready: Callable[[], object], text: str, timeout: float | None
) -> bool | None:
    if (threads := here.threads) is None or not threads.alive:
        return None
    ready: bool | None = threads.component(Pipes).wait(list(things), is_ready, text, timeout)
    return ready


def _wait_for(file: Any, text: str, timeout: float | None = None) -> bool | None:
    def is_ready() -> object:
        if identity_of(file) is None:  # it was closed, which the waiter is to hear of
            return True
        (poller := select.poll()).register(file, event)
        return poller.poll(0)

    event = select.POLLOUT if text is _WRITE else select.POLLIN
    return _wait(map(identity_of, [file]), is_ready, text, timeout)


def _blocks(descriptor: int) -> bool:
    return here.threads is not None and os.get_blocking(descriptor)


def reading(real: Callable[[int, int], bytes]) -> Callable[[int, int], bytes]:
    @wraps(real)
    def read(descriptor: int, size: int, /) -> bytes:
        if size and _blocks(descriptor):
            _wait_for(descriptor, _READ)
        return real(descriptor, size)

    return read


def writing(real: Callable[[int, Any], int]) -> Callable[[int, Any], int]:
    @wraps(real)
    def write(descriptor: int, data: Any, /) -> int:
        done = 0
        while _blocks(descriptor) and _wait_for(descriptor, _WRITE):
            whole = memoryview(data).cast("B")
            done += real(descriptor, whole[done : done + select.PIPE_BUF])  # so much always fits
            if done == len(whole):
                return done
        return done + real(descriptor, memoryview(data).cast("B")[done:] if done else data)

    return write


def _wait_for_socket(end: socket.socket, text: str) -> bool:
    if (is_ready := _wait_for(end, text, end.gettimeout())) is False:
        raise TimeoutError("timed out")
    return bool(is_ready)


def receiving(name: str, flags_at: int, _: object) -> object:
    def receive(end: socket.socket, *args: Any, **options: Any) -> Any:
        flags = args[flags_at] if len(args) > flags_at else options.get("flags", 0)
        if not flags & socket.MSG_DONTWAIT:
            _wait_for_socket(end, _READ)
        return getattr(super(socket.socket, end), name)(*args, **options)

    return receive


def send_all(end: socket.socket, data: Any, flags: int = 0, /) -> None:
    left = memoryview(data).cast("B")
    while end.type == socket.SOCK_STREAM and left and _wait_for_socket(end, _WRITE):
        if not (left := left[end.send(left[: select.PIPE_BUF], flags) :]):
            return
    super(socket.socket, end).sendall(left, flags)


def selecting(real: Callable[..., Any]) -> object:
    @wraps(real)
    def choose(reads: Any, writes: Any, errors: Any, timeout: float | None = None, /) -> Any:
        files = list(reads), list(writes), list(errors)

        def is_ready() -> bool:
            try:
                return any(real(*files, 0))
            except (OSError, ValueError):  # one was closed, which the waiter is to hear of
                return True

        things = (identity_of(file) for each in files for file in each)
        return real(*files, timeout if _wait(things, is_ready, _SELECT, timeout) is None else 0)

    return choose


def selector_selecting(kind: Any, own: Any) -> object:
    real = own if callable(own) else kind.select

    def choose(selector: selectors.BaseSelector, timeout: float | None = None) -> Any:
        # Those callers hold a timeout against the real clock.
        if timeout is None or caller_of(sys._getframe(1)) is not Caller.REAL_TIME:
            things = map(identity_of, selector.get_map() or ())
            if _wait(things, partial(real, selector, 0), _SELECT, timeout) is not None:
                timeout = 0
        return real(selector, timeout)

    return choose


def polling(real: Callable[[Any, float | None], bool]) -> object:
    @wraps(real)
    def poll(end: Any, timeout: float | None = 0.0) -> bool:
        is_ready = _wait_for(end, _READ, timeout)
        return real(end, timeout) if is_ready is None else is_ready

    return poll


def sharing_all(real: Callable[..., Any]) -> object:
    @wraps(real)
    def start(*args: Any, **options: Any) -> Any:
        if (threads := here.threads) is not None:
            threads.component(Pipes).share()
        return real(*args, **options)

    return start


def sharing_given(real: Callable[..., None]) -> object:
    @wraps(real)
    def start(process: object, *args: Any, **options: Any) -> None:
        if (threads := here.threads) is not None:
            given = [*args, *options.values(), *options.get("pass_fds", ())]
            inherits = not options.get("close_fds", True)
            threads.component(Pipes).share(None if inherits else map(identity_of, given))
        real(process, *args, **options)

    return start


def made(waits: Callable[[], list[Patch]], things: Iterable[Hashable]) -> None:
    """Follow new pipes or semaphores, and put in the patches of the `waits` for them."""
    if (threads := here.threads) is not None:
        threads.component(Pipes).add(things)
        threads.need(waits())


def making(waits: Callable[[], list[Patch]], real: Callable[..., Any]) -> object:
    @wraps(real)
    def make(*args: Any, **options: Any) -> Any:
        ends, frame = real(*args, **options), sys._getframe(1)
        if caller_of(frame) is Caller.USER or frame.f_code.co_name == "Pipe":  # multiprocessing's
            made(waits, map(identity_of, ends))
        return ends

    return make


def wait_for_semaphore(
    semaphore: Hashable, is_free: Callable[[], object], timeout: float | None
) -> bool | None:
    """Wait for one of multiprocessing's. None: it is no thread of a simulation that does."""
    return _wait([semaphore], is_free, _ACQUIRE, timeout)
