"""Decides where a native thread loses its turn.

A thread runs while its task does, so the loop's own order is the plain schedule: a thread goes on
until it waits, and then the one that has been ready longest runs.
"""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Final

from gpasim.compat.asyncio_ import awaited_future
from gpasim.kernel.decisions import Order
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import Actor, Mark
from gpasim.kernel.threads.policy import HeldUp
from gpasim.kernel.waits import Wait
from gpasim.native.system.thread import Thread
from gpasim.world.world import World

TURN: Final = Order("native turn", "thread {passed} loses its turn to {winner}", among_threads=True)
WAKE: Final = Order(
    "native wake", "thread {winner} is woken before {passed}", among_threads=True, once=True
)
SPURIOUS: Final = Order(
    "native spurious wake-up",
    "thread {passed} wakes from a condition that nothing has signalled, as POSIX allows",
    among_threads=True,
    once=True,
)

_NOBODY: Final = Actor("thread", "nobody", origin="spurious wake-up")
_MOST_SPURIOUS: Final = 2
"""How many of a thread's waits at one place can end so."""
_MOST_CONTENDERS: Final = 8


class NativeTurns:
    """The native threads of one simulation, oldest first."""

    def __init__(self, world: World) -> None:
        self.threads: dict[Actor, Thread] = {}
        self._kernel = kernel = world.kernel
        self._names: dict[str, int] = {}
        self._spinning: list[Thread] = []
        self._passed: dict[Thread, set[tuple[str, int]]] = {}
        """Where each thread could have been held up since it last waited."""
        self._waits: Counter[tuple[Thread, int, bytes]] = Counter()
        self.replies = 0
        """How often a thread has been let go on."""
        kernel.instruments.wait_began += (self._name_the_call,)

    def unique(self, name: str) -> str:
        """Return `name`, numbered if a thread has had it before."""
        self._names[name] = count = self._names.get(name, 0) + 1
        if name == "thread":
            return f"thread-{count}"
        return name if count == 1 else f"{name}#{count}"

    def remove(self, thread: Thread) -> None:
        """Forget a thread that has ended."""
        self.threads.pop(thread.actor, None)
        self._forget_hold_ups(thread)

    def are_open(self) -> bool:
        """Tell whether an `offer` by the running thread would decide anything."""
        kernel = self._kernel
        return (
            kernel.decisions.strategy is not None
            and len(self.threads) > 1
            and bool(kernel.ready or kernel.lateness)
        )

    async def start(self, thread: Thread) -> None:
        """Return when a thread that another has created may take its first step."""
        if late := self._kernel.how_late(thread.actor, self._kernel.ticks):
            await thread.be_held_up(late)

    async def offer(self, thread: Thread) -> None:
        """Return when `thread`, which has come to a call, may make it."""
        kernel, place = self._kernel, (thread.call, thread.caller)
        # A busy machine can take the processor away anywhere. In a loop, one round is enough.
        passed = self._passed.setdefault(thread, set())
        if kernel.lateness and thread.hold_ups.are_left and place not in passed:
            passed.add(place)
            if late := thread.hold_ups.draw(kernel, thread.actor, kernel.ticks):
                where = f"before {thread.call or 'a call'}"
                kernel.note(
                    thread.actor, Mark("call", f"is held up {where}", thread.site(), HeldUp(where))
                )
                await thread.be_held_up(late)
        await self._give_way(thread)

    async def hold_up(self, thread: Thread, stand_ins: Iterable[Actor]) -> None:
        """Take the turn from `thread`, for as long as the first of `stand_ins` to be late is."""
        self.release_spinners()
        spans = (thread.hold_ups.draw(self._kernel, each, self._kernel.ticks) for each in stand_ins)
        if late := next(filter(None, spans), 0):
            await thread.be_held_up(late)
        else:
            await asyncio.sleep(0)

    async def resume(self, thread: Thread) -> None:
        """Return when `thread`, which has waited, may go on."""
        self._forget_hold_ups(thread)
        await self._give_way(thread)

    async def _give_way(self, thread: Thread) -> None:
        kernel = self._kernel
        while kernel.ready and kernel.decisions.strategy is not None:
            others = (other for other in self.threads.values() if other is not thread)
            ready = next((other for other in others if awaited_future(other.task) is None), None)
            if ready is None or not kernel.decisions.first(TURN, [thread.actor, ready.actor]):
                return
            await asyncio.sleep(0)

    def _forget_hold_ups(self, thread: Thread) -> None:
        self._passed.pop(thread, None)
        thread.hold_ups.start_anew()

    def wake(self, waiters: list[Thread], count: int) -> None:
        """Wake `count` of `waiters`, by default those that have waited longest."""
        if count < len(waiters):
            actors = [thread.actor for thread in waiters[:_MOST_CONTENDERS]]
            waiters.insert(0, waiters.pop(self._kernel.decisions.first(WAKE, actors)))
        for thread in waiters[:count]:
            thread.wake()

    def wakes_by_itself(self, thread: Thread) -> bool:
        """Tell whether a wait on a condition ends with no signal. Only a busy machine does that."""
        kernel, place = self._kernel, (thread, thread.caller, thread.callers)
        if not kernel.lateness or self._waits[place] >= _MOST_SPURIOUS:
            return False
        self._waits[place] += 1
        return bool(kernel.decisions.first(SPURIOUS, [thread.actor, _NOBODY]))

    async def await_another(self, thread: Thread) -> None:
        """Stop a thread that spins until another has run, and may have changed its memory."""
        self._spinning.append(thread)
        await thread.wait(lambda: Reason("spins in a loop that makes no call"))

    def release_spinners(self) -> bool:
        """Let the threads that spin look again, and tell whether there were any."""
        if not self._spinning:
            return False
        spinning, self._spinning = self._spinning, []
        for thread in spinning:
            thread.wake()
        return True

    def _name_the_call(self, wait: Wait) -> None:
        if (thread := self.threads.get(wait.actor)) is not None and thread.call:
            wait.why = partial(_in_call, thread.call, wait.why)


def _in_call(call: str, why: Callable[[], Reason]) -> Reason:
    reason = why()
    return reason._replace(text=f"is in {call}, and {reason.text}")
