"""An asyncio event loop on a simulated clock."""

from __future__ import annotations

import asyncio
import logging
import operator
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from contextvars import Context, copy_context
from functools import partial
from math import floor, isnan
from typing import Any, Final, TypeVar

from gpasim.compat.asyncio_ import END_SLEEP, is_timeout, running_loop
from gpasim.compat.handles import Handle, TimerHandle
from gpasim.errors import InputError, UsageError, is_whole
from gpasim.kernel.decisions import Strategy
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.limits import DEFAULT_LIMITS, Limits, checked_limits
from gpasim.kernel.outside import Sealed
from gpasim.kernel.process import as_loops_thread
from gpasim.kernel.shutdown import shutdown_asyncgens
from gpasim.kernel.strategies import Uniform
from gpasim.kernel.subjects import Actor
from gpasim.kernel.threads.calls import entering_gpasim, hand_to_loop
from gpasim.kernel.threads.pools import Pools
from gpasim.kernel.threads.safety import check_thread_safety
from gpasim.kernel.threads.thread import here
from gpasim.kernel.threads.threads import Threads
from gpasim.kernel.units import TICKS_PER_SECOND

T = TypeVar("T")

_CLOSED: Final = "Event loop is closed"
_OLDER_THREAD: Final = (
    "Another thread called into the simulation. One that is older than the run is on the wall "
    "clock, and would race the simulated one. Start the thread inside the scenario."
)
_FOR_EVER: Final = 1e40
_UNKNOWN: Final = Actor("timer", "a timer")
_LOG: Final = logging.getLogger("asyncio")


class SimLoop(Sealed):
    """An event loop on which time jumps to the next timer whenever nothing is ready.

    With no `seed`, timers with one deadline run in the order in which they were set. A seed
    picks another lawful order, and the same one every time. Where a real loop would wait for
    ever, this one raises `Hang`.
    """

    slow_callback_duration = 0.1
    """As on asyncio's own loop. No callback takes simulated time, so none is ever slow."""

    def __init__(
        self,
        *,
        seed: int | None = None,
        limits: Limits = DEFAULT_LIMITS,
        _strategy: Strategy | None = None,
    ) -> None:
        limits = checked_limits(limits)
        if seed is not None:
            _strategy = Uniform(checked_seed(seed))
        self._kernel = kernel = Kernel(self, _strategy, limits)
        self._ready = kernel.ready
        self._threads = threads = Threads(kernel)
        kernel.surroundings = partial(as_loops_thread, threads)
        self._closed = False
        self._checks_calls = False
        """Set once it is closed or has had a thread, so that other runs pay for only one test."""
        threads.started += (self._check_calls_from_now,)
        self._task_factory: Any = None
        self._eager_factory: object = None
        self._exception_handler: Any = None
        # asyncio calls both for every future, and a builtin spares it a frame of Python each time.
        self.create_future = kernel.create_future  # type: ignore[method-assign]
        self.get_debug = False.__bool__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        state = f"running={self.is_running()} closed={self._closed} debug={self.get_debug()}"
        return f"<{type(self).__name__} {state}>"

    @property
    def ticks(self) -> int:
        """The simulated time in nanoseconds."""
        return self._kernel.ticks

    @property
    def steps(self) -> int:
        """How often the clock has moved."""
        return self._kernel.steps

    @property
    def limits(self) -> Limits:
        """The points at which a run that never ends is stopped."""
        return self._kernel.limits

    # Running

    def run_forever(self) -> None:
        self._check_can_run()
        self._kernel.run_forever()

    def run_until_complete(self, future: Awaitable[T]) -> T:  # type: ignore[override,unused-ignore]
        """Run until `future` is done. A failure of the run cancels it, and is raised instead."""
        __tracebackhide__ = True
        self._check_can_run()
        return self._kernel.run_until_complete(future)

    def stop(self) -> None:
        check_thread_safety(self._threads)
        self._kernel.stopping = True

    def is_running(self) -> bool:
        return self._kernel.thread is not None

    def is_closed(self) -> bool:
        return self._closed

    def close(self) -> None:
        if self.is_running():
            raise RuntimeError("Cannot close a running event loop")
        try:
            self._kernel.before_close()
        finally:
            self._kernel.end_threads()
            self._closed = self._checks_calls = True
            self._kernel.clear()

    async def shutdown_asyncgens(self) -> None:
        await shutdown_asyncgens(self._kernel.take_generators())

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError(_CLOSED)

    def _check_calls_from_now(self) -> None:
        self._checks_calls = True

    def _check_call(self) -> None:
        if self._closed:
            raise RuntimeError(_CLOSED)
        check_thread_safety(self._threads)

    def _check_can_run(self) -> None:
        self._check_open()
        if self.is_running():
            raise RuntimeError("This event loop is already running")
        if running_loop() is not None:
            raise RuntimeError("Cannot run the event loop while another loop is running")

    # Callbacks

    def time(self) -> float:
        return self._kernel.read_clock()

    def call_soon(  # type: ignore[override]
        self, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.Handle:
        if self._checks_calls:
            self._check_call()
        handle = Handle(callback, args, copy_context() if context is None else context)
        self._ready.append(handle)
        return handle

    def call_soon_threadsafe(  # type: ignore[override]
        self, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.Handle:
        if here.threads is (threads := self._threads) and threads.alive:
            call = partial(self.call_soon, callback, *args, context=context)
            return hand_to_loop(threads, call)
        if self._kernel.thread not in (None, threading.get_ident()):
            self._kernel.fail(UsageError(_OLDER_THREAD))
            raise UsageError(_OLDER_THREAD)
        return self.call_soon(callback, *args, context=context)

    def call_later(  # type: ignore[override]
        self,
        delay: float,
        callback: Callable[..., object],
        *args: Any,
        context: Context | None = None,
    ) -> TimerHandle:
        if self._checks_calls:
            self._check_call()
        kernel = self._kernel
        if type(delay) is not float:
            timer = self.call_later(_seconds(delay, "delay"), callback, *args, context=context)
            for timed in kernel.instruments.timed:
                timed(timer, delay, False)
            return timer
        if context is None:
            context = kernel.no_context if callback is END_SLEEP else copy_context()
        timer = TimerHandle(callback, args, context, kernel.ticks / 1e9 + delay, _UNKNOWN)
        if kernel.lateness or kernel.decisions.strategy is not None:
            timer.actor = kernel.tasks.current()  # which matters only where something is decided
        if delay > 0.0 and delay < _FOR_EVER:
            # Any wait at all takes a tick, or a loop that sleeps "the rest" would never get there.
            ticks = kernel.ticks + (floor(delay * 1e9 + 0.5) or 1)
            if kernel.lateness or kernel.deadlines.sites is not None:
                if times_out := is_timeout(args[1] if callback == self._arrive else callback):
                    kernel.deadlines.watch(timer)
                ticks += kernel.how_late(timer.actor, ticks, is_timeout=times_out)
            kernel.set_timer(timer, 2 * ticks)
        elif delay <= 0:
            kernel.set_overdue(timer, delay)
        elif isnan(delay):
            raise InputError("A delay or deadline is NaN. Give a number of seconds.")
        return timer

    def call_at(  # type: ignore[override]
        self,
        when: float,
        callback: Callable[..., object],
        *args: Any,
        context: Context | None = None,
    ) -> TimerHandle:
        given, when = when, _seconds(when, "when")
        delay = when - self._kernel.ticks / TICKS_PER_SECOND
        if 0 < delay < 0.5e-9:
            delay = 0.0
        timer = self.call_later(delay, self._arrive, when, callback, args, context=context)
        timer.deadline = when  # type: ignore[misc]
        for timed in self._kernel.instruments.timed:
            timed(timer, given, True)
        return timer

    def _arrive(self, when: float, callback: Callable[..., object], args: tuple[Any, ...]) -> None:
        self._kernel.arrive_at(when)  # or code that checks the time and sets it again would spin
        callback(*args)

    # Tasks

    def create_task(  # type: ignore[override]
        self,
        coro: Coroutine[Any, Any, T],
        *,
        name: str | None = None,
        context: Context | None = None,
        **options: Any,
    ) -> asyncio.Task[T]:
        if self._checks_calls:
            self._check_call()
        if context is not None:  # a factory need not take one
            options["context"] = context
        tasks, factory = self._kernel.tasks, self._task_factory
        if factory is None:
            return tasks.create(coro, name=name, **options)
        if factory is self._eager_factory:
            return tasks.create(coro, name=name, **{"eager_start": True, **options})
        return tasks.adopt(factory(self, coro, **options), coro, name)

    def set_task_factory(self, factory: Any) -> None:
        if factory is not None and not callable(factory):
            raise TypeError("task factory must be a callable or None")
        if sys.version_info >= (3, 12) and factory is asyncio.eager_task_factory:
            # The same, but of our own tasks. anyio takes the constructor out of it and calls that.
            factory = asyncio.create_eager_task_factory(self._kernel.tasks.create)
            self._eager_factory = factory
        self._task_factory = factory

    def get_task_factory(self) -> Any:
        return self._task_factory

    # Executors

    def run_in_executor(  # type: ignore[override]
        self, executor: Executor | None, func: Callable[..., Any], *args: Any
    ) -> asyncio.Future[Any]:
        """Run `func` on a thread of the simulation."""
        self._check_open()
        with self._threads.at_hand():
            return self._threads.component(Pools).run_in_executor(executor, partial(func, *args))

    def set_default_executor(self, executor: object) -> None:
        if isinstance(executor, ThreadPoolExecutor):
            self._threads.component(Pools).default = executor

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        if executor := self._threads.component(Pools).default:
            with ThreadPoolExecutor(1, "asyncio shutdown") as closer:
                await self.run_in_executor(closer, executor.shutdown)

    # Errors

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        future, error = context.get("future"), context.get("exception")
        if not self._closed and self._kernel.tasks.failures.claim(future, error):
            return
        if self._exception_handler is not None:
            try:
                self._exception_handler(self, context)
            except Exception as failure:
                self._fail_or_log(failure, "Unhandled error in exception handler")
        elif isinstance(future, asyncio.Task) and error is not None:
            # It was made behind the loop's back, by asyncio.Task().
            self._fail_or_log(error, context["message"])
        else:
            self.default_exception_handler(context)

    def _fail_or_log(self, error: BaseException, message: str) -> None:
        if self.is_running():
            self._kernel.fail(error)
        else:
            self.default_exception_handler({"message": message, "exception": error})

    def default_exception_handler(self, context: dict[str, Any]) -> None:
        message = context.get("message") or "Unhandled exception in event loop"
        _LOG.error(message, exc_info=context.get("exception"))

    def set_exception_handler(self, handler: Any) -> None:
        if handler is not None and not callable(handler):
            raise TypeError(f"A callable object or None is expected, got {handler!r}")
        self._exception_handler = handler

    def get_exception_handler(self) -> Any:
        return self._exception_handler

    def set_debug(self, enabled: bool) -> None:
        self.get_debug = bool(enabled).__bool__  # type: ignore[method-assign]


def _seconds(value: Any, name: str) -> float:
    """Return any number that asyncio takes as a time, such as numpy's, as a plain float."""
    if value is None:
        raise TypeError(f"{name} must not be None")
    return float(0.0 + value)


def checked_seed(seed: Any) -> int:
    """Return `seed` as an int, or say why it is not one."""
    if not is_whole(seed):
        raise InputError(f"seed must be a whole number, not {seed!r}.")
    return operator.index(seed)


def kernel_of(loop: SimLoop) -> Kernel:
    """Return the inside of `loop`."""
    return loop._kernel


def threads_at_hand(loop: SimLoop) -> AbstractContextManager[None]:
    """Let code between two runs of `loop` wake its threads and wait for them, if it has any."""
    threads = loop._threads
    return threads.at_hand() if threads.alive else nullcontext()


def running_kernel() -> Kernel | None:
    """Return the simulation that the caller is inside, if any."""
    if (threads := here.threads) is not None and threads.alive:
        entering_gpasim(threads, sys._getframe(1))
        kernel: Kernel = threads.kernel
        return kernel
    loop = running_loop()
    return kernel_of(loop) if isinstance(loop, SimLoop) else None


def current_kernel(what: str) -> Kernel:
    """Return the simulation that is running, or say that `what` needs one."""
    if (kernel := running_kernel()) is not None:
        return kernel
    raise UsageError(
        f"{what} needs a running simulation, and "
        f"{'there is none' if running_loop() is None else 'this event loop is on the real clock'}. "
        "Do it inside an `async def` that is started by gpasim.run(scenario), by `gpasim run`, "
        "or as a test marked @pytest.mark.gpasim."
    )


def now() -> float:
    """Return the simulated time in seconds. It starts at 0."""
    kernel = current_kernel("now()")
    return kernel.reading(kernel.ticks / TICKS_PER_SECOND)
