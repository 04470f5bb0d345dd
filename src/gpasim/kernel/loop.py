"""An asyncio event loop on a simulated clock."""

from __future__ import annotations

import asyncio
import logging
import operator
import sys
import threading
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Iterable
from contextvars import Context
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from gpasim.errors import InputError, UsageError, is_whole
from gpasim.kernel.choices import Strategy, Uniform
from gpasim.kernel.handles import Handle
from gpasim.kernel.hang import Hang, Waiter, survey
from gpasim.kernel.limits import DEFAULT_LIMITS, Limits, checked_limits
from gpasim.kernel.ordered_task import OrderedTask
from gpasim.kernel.outside import THREAD_ADVICE, Sealed
from gpasim.kernel.process import simulation_settings
from gpasim.kernel.scheduler import Scheduler, Stuck
from gpasim.kernel.source import caller_site, traceback_of
from gpasim.kernel.tasks import Tasks
from gpasim.kernel.units import TICKS_PER_SECOND, format_ticks
from gpasim.kernel.waits import Blocker

T = TypeVar("T")


class SimLoop(Scheduler, Sealed):  # type: ignore[misc]
    """An event loop on which time jumps to the next timer whenever nothing is ready.

    With no `seed`, timers with one deadline run in the order in which they were set. A seed
    picks another lawful order, and the same one every time. Where a real loop would wait for
    ever, this one raises `Hang`.
    """

    __slots__ = ("_thread", "create_future", "get_debug")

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
        super().__init__(_strategy, limits)
        self.tasks = Tasks(lambda: self.ticks)
        self.reporters: list[Callable[[], Iterable[Blocker]]] = []
        """Each gives unfinished things that a hang report should show."""
        self._parts: dict[object, Any] = {}
        self._failure: BaseException | None = None
        self._thread: int | None = None
        # asyncio calls both for every future, and a builtin spares it a frame of Python each time.
        self.create_future = partial(asyncio.Future, loop=self)  # type: ignore[method-assign]
        self.get_debug = False.__bool__  # type: ignore[method-assign]
        self._task_factory: Any = None
        self._eager_factory: object = None
        self._exception_handler: Any = None
        self._generators: weakref.WeakKeyDictionary[AsyncGenerator[Any, Any], None] | None = None
        self._polled_at = -1
        self._polls = 0

    def part(self, kind: Callable[[SimLoop], T]) -> T:
        """Return this simulation's one `kind(loop)`. Higher layers keep their state this way."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        found: T = self._parts[kind]
        return found

    # Running

    def run_forever(self) -> None:
        self._check_can_run()
        failure = self._drive()
        if failure is not None:
            raise failure

    def run_until_complete(self, future: Awaitable[T]) -> T:  # type: ignore[override,unused-ignore]
        """Run until `future` is done. A failure of the run cancels it, and is raised instead."""
        __tracebackhide__ = True
        self._check_can_run()
        main = asyncio.ensure_future(future, loop=self)
        main.add_done_callback(self._main_done)
        try:
            failure = self._drive()
            if failure is not None and not main.done():
                if isinstance(main, asyncio.Task) and failure.__traceback__ is None:
                    failure.__traceback__ = traceback_of(main)
                main.cancel()
                self._lift_time_limit()  # cleaning up may take time, even past the limit
                self._drive()
        finally:
            main.remove_done_callback(self._main_done)
            own = main.exception() if main.done() and not main.cancelled() else None
        failure = self._with_background(failure or own)
        if failure is not None:
            raise failure
        if not main.done():
            raise RuntimeError("Event loop stopped before Future completed.")
        return main.result()

    def _main_done(self, main: asyncio.Future[Any]) -> None:
        # These two leave the loop at once, so a stop for them would hit the next run instead.
        if main.cancelled() or not isinstance(main.exception(), KeyboardInterrupt | SystemExit):
            self.stop()

    def _drive(self) -> BaseException | None:
        """Run until stopped, and return what went wrong, if anything did."""
        hooks = sys.get_asyncgen_hooks()
        self._restart_limits()
        try:
            self._thread = threading.get_ident()
            sys.set_asyncgen_hooks(self._generator_started, self._generator_dropped)
            asyncio._set_running_loop(self)
            with simulation_settings:
                self._run()
        except Stuck as stuck:
            self.fail(self._hang(stuck.headline, stuck.limit))
        finally:
            asyncio._set_running_loop(None)
            sys.set_asyncgen_hooks(*hooks)
            self._thread = None
            self._stopping = False
        failure, self._failure = self._failure, None
        return failure

    def _with_background(self, failure: BaseException | None) -> BaseException | None:
        for error, where in self.tasks.take_failures():
            if error is failure:
                continue
            if failure is None or isinstance(failure, Hang):
                error.add_note(f"Raised in {where}, which nothing awaited.")
                if failure is not None:  # the task that died is the likely cause of the hang
                    error.add_note(f"The run then hung. {failure}")
                failure = error
            else:
                failure.add_note(f"Also, {where} raised {error!r}, and nothing awaited it.")
        return failure

    def _check_can_run(self) -> None:
        if self._closed:
            raise RuntimeError("Event loop is closed")
        if self.is_running() or asyncio._get_running_loop() is not None:
            raise RuntimeError("Cannot run the event loop while another loop is running")

    def fail(self, error: BaseException) -> None:
        """End the run with `error` after this turn of the loop. The first failure counts."""
        if self._failure is None:
            self._failure = error
        self._stopping = True

    def stop(self) -> None:
        self._stopping = True

    def is_running(self) -> bool:
        return self._thread is not None

    def is_current(self) -> bool:
        """Tell whether the caller is inside this simulation."""
        # Asking asyncio costs a system call before Python 3.12.
        return self._thread == threading.get_ident() or asyncio._get_running_loop() is self

    def is_closed(self) -> bool:
        return self._closed

    def close(self) -> None:
        if self.is_running():
            raise RuntimeError("Cannot close a running event loop")
        self._closed = True
        self._ready.clear()
        self._drop_timers()

    # Hangs

    def unfinished(self) -> list[Blocker]:
        """Return what the reporters give."""
        return [blocker for reporter in self.reporters for blocker in reporter()]

    def _hang(self, headline: str, limit: str | None) -> Hang:
        waiters, cycle = survey(self.tasks.alive(), self.unfinished(), limit)
        if limit == "spins":
            waiters += [
                Waiter(f"callback {name}", "is ready to run", None)
                for handle in islice(self._ready, 5)
                for function in handle.call[:1]
                if (name := getattr(function, "__qualname__", None))
                and not isinstance(getattr(function, "__self__", None), asyncio.Future)
            ]
        return Hang(headline, self.ticks, waiters, cycle, limit)

    def count_poll(self) -> None:
        """Note a look at the GPU's state. Raises `Hang` in a loop that only ever looks."""
        if self._polled_at != self.ticks:
            self._polled_at, self._polls = self.ticks, 0
        self._polls += 1
        if self._polls > self.limits.spins:
            self._polls = 0
            advice = "polls in a loop. Simulated time passes only while tasks wait: await a sleep"
            waiter = Waiter(f"task {self.actor()!r}", advice, caller_site())
            headline = f"{self.limits.spins:,} polls let no simulated time pass"
            raise Hang(headline, self.ticks, [waiter], limit="spins")

    def polled_in_vain(self, polls: int, thing: object) -> None:
        """End the run if `thing`, which nothing on the GPU will complete, is polled too often."""
        if polls > self.limits.vain_polls:
            times = f"{self.limits.vain_polls:,} times"
            headline = f"{thing} was polled {times} while it lacked a list that was not submitted"
            self.fail(self._hang(headline, "vain_polls"))

    # Tasks

    def create_task(  # type: ignore[override]
        self, coro: Coroutine[Any, Any, T], *, name: str | None = None, **options: Any
    ) -> asyncio.Task[T]:
        if self._closed:
            raise RuntimeError("Event loop is closed")
        if self._task_factory is None:
            return self._new_task(coro, name=name, **options)
        if self._task_factory is self._eager_factory:
            return self._new_task(coro, name=name, **{**options, "eager_start": True})
        options = {key: value for key, value in options.items() if value is not None}
        task: asyncio.Task[T] = self._task_factory(self, coro, **options)
        task.set_name(self.tasks.name_for(coro) if name is None else name)
        self.tasks.add_host(task)
        return task

    def _new_task(
        self, coro: Coroutine[Any, Any, T], *, name: str | None = None, **options: Any
    ) -> asyncio.Task[T]:
        options.pop("loop", None)
        name = self.tasks.name_for(coro) if name is None else name
        task = OrderedTask(coro, self, name=name, **options)
        self.tasks.add_host(task)
        return task

    def start_device_task(
        self,
        coro: Coroutine[Any, Any, None],
        name: str,
        on_cancel: Callable[[asyncio.Task[None]], None],
    ) -> asyncio.Task[None]:
        """Start a task that belongs to the simulation: an error in it ends the run at once.

        A task that is cancelled before its first step runs no `finally`, hence `on_cancel`.
        """
        task = OrderedTask(coro, self, name=name, context=self._own_context.copy())
        self.tasks.device[task] = on_cancel
        task.add_done_callback(self._device_task_done, context=self._own_context)
        return task

    def _device_task_done(self, task: asyncio.Task[None]) -> None:
        on_cancel = self.tasks.device.pop(task)
        if task.cancelled():
            on_cancel(task)
        elif isinstance(error := task.exception(), Exception):
            self.fail(error)

    def set_task_factory(self, factory: Any) -> None:
        if sys.version_info >= (3, 12) and factory is asyncio.eager_task_factory:
            # The same, but of our own tasks. anyio takes the constructor out of it and calls that.
            factory = self._eager_factory = asyncio.create_eager_task_factory(self._new_task)
        self._task_factory = factory

    def get_task_factory(self) -> Any:
        return self._task_factory

    def call_soon_threadsafe(  # type: ignore[override]
        self, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> Handle:
        if self._thread not in (None, threading.get_ident()):
            error = UsageError(f"Another thread called into the simulation. {THREAD_ADVICE}")
            self.fail(error)
            raise UsageError(*error.args)
        return self.call_soon(callback, *args, context=context)

    # Async generators

    def _generator_started(self, generator: AsyncGenerator[Any, Any]) -> None:
        if self._generators is None:
            self._generators = weakref.WeakKeyDictionary()
        self._generators[generator] = None

    def _generator_dropped(self, generator: AsyncGenerator[Any, Any]) -> None:
        if not self._closed:
            self.call_soon(self.create_task, generator.aclose())

    async def shutdown_asyncgens(self) -> None:
        generators, self._generators = list(self._generators or ()), None
        for generator in generators:
            if not generator.ag_running:  # type: ignore[attr-defined]
                await generator.aclose()

    # Errors

    def _callback_failed(self, handle: Handle, error: BaseException) -> None:
        if self._exception_handler is None:
            error.add_note(f"Raised in a callback at {format_ticks(self.ticks)}.")
            self.fail(error)
        else:
            context = {"message": "Exception in callback", "exception": error, "handle": handle}
            self.call_exception_handler(context)

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        future, error = context.get("future"), context.get("exception")
        if self._exception_handler is not None:
            self._exception_handler(self, context)
        elif isinstance(future, asyncio.Task) and error is not None and self.is_running():
            self.fail(error)  # of a task that was made behind the loop's back, by asyncio.Task()
        else:
            self.default_exception_handler(context)

    def default_exception_handler(self, context: dict[str, Any]) -> None:
        logging.getLogger("asyncio").error(context["message"], exc_info=context.get("exception"))

    def set_exception_handler(self, handler: Any) -> None:
        self._exception_handler = handler

    def get_exception_handler(self) -> Any:
        return self._exception_handler

    def set_debug(self, enabled: bool) -> None:
        self.get_debug = bool(enabled).__bool__  # type: ignore[method-assign]


def checked_seed(seed: Any) -> int:
    """Return `seed` as an int, or say why it is not one."""
    if not is_whole(seed):
        raise InputError(f"seed must be a whole number, not {seed!r}.")
    return operator.index(seed)


def current_loop(what: str) -> SimLoop:
    """Return the simulation that is running, or say that `what` needs one."""
    loop = asyncio._get_running_loop()
    if isinstance(loop, SimLoop):
        return loop
    raise UsageError(
        f"{what} needs a running simulation, and "
        f"{'there is none' if loop is None else 'this event loop is on the real clock'}. "
        "Do it inside an `async def` that is started by gpasim.run(scenario), by `gpasim run`, "
        "or as a test marked @pytest.mark.gpasim."
    )


def now() -> float:
    """Return the simulated time in seconds. It starts at 0."""
    return current_loop("now()").ticks / TICKS_PER_SECOND
