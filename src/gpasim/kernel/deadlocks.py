"""Fails a run whose scenario returns while what it has left waits in a cycle.

The waits show the cycle, but not what may yet break it: a timeout of asyncio's, or a task that
will signal or cancel. So where there is a cycle, and only there, the rest runs on for a while.
"""

from __future__ import annotations

from typing import Final

from gpasim.kernel.hangs.cycles import deadlocked, find_cycle
from gpasim.kernel.hangs.reasons import Node, Reason
from gpasim.kernel.hangs.report import Hang, hang_of_cycle
from gpasim.kernel.kernel import Kernel
from gpasim.kernel.subjects import Actor
from gpasim.kernel.units import TICKS_PER_SECOND

_FEWEST_STEPS: Final = 2_000
_SHORTEST: Final = 10 * TICKS_PER_SECOND
"""What goes on for ever, as a render loop does, gets both of these to break the cycle."""
_MOST_STEPS: Final = 100_000
_WATCH: Final = Actor("timer", "the look for deadlocks")


class Deadlock:
    """What waits in a cycle, or for one, as the scenario returns."""

    def __init__(self, kernel: Kernel, reasons: dict[Node, Reason]) -> None:
        self._kernel = kernel
        census = kernel.census()
        self._waits = {node: census.wait_of(node) for node in reasons}
        self._hang: Hang | None = hang_of_cycle(kernel.ticks, reasons)

    def hang(self) -> Hang | None:
        """Return the report, unless the cycle has been broken since."""
        return self._hang if self._remains() else None

    def is_of_tasks(self) -> bool:
        """Tell whether every cycle has a task in it, so that to cancel the tasks would hide it."""
        census = self._kernel.census()
        others = {node: why for node, why in self._left().items() if not census.is_task(node)}
        return not find_cycle(others)

    def run_on(self) -> None:
        """Let the rest go on until the cycle is broken, or nothing seems about to break it."""
        kernel = self._kernel
        start, first_step = kernel.ticks, kernel.steps
        timers = [(timer, timer.key) for timer in kernel.pending_timers()]
        while self._remains() and (kernel.ready or kernel.next_key() is not None):
            steps, span = kernel.steps - first_step, kernel.ticks - start
            is_pending = any(
                not timer.cancelled() and key >> 1 > kernel.ticks for timer, key in timers
            )
            if steps > _MOST_STEPS and is_pending:
                self._hang = None  # that timer may be the way out
            is_enough = steps > _FEWEST_STEPS and span > _SHORTEST and not is_pending
            if is_enough or steps > _MOST_STEPS or not self._run_for(span // 8):
                break
        kernel.tasks.take_failures()  # the scenario was over, so these are no part of it

    def _run_for(self, ticks: int) -> bool:
        """Run for so long, or to the next timer if that is later. False: a limit was passed."""
        kernel = self._kernel
        due = 0 if kernel.ready else (kernel.next_key() or 0) >> 1
        stop = kernel.call_at_tick(
            max(due, kernel.ticks + ticks), kernel.loop.stop, _WATCH, last=True
        )
        try:
            kernel.run_forever()
        except Hang:
            return False
        except Exception:  # as in a thread whose wait has timed out
            pass
        finally:
            stop.cancel()
        return True

    def _remains(self) -> bool:
        return self._hang is not None and bool(find_cycle(self._left()))

    def _left(self) -> dict[Node, Reason]:
        """Return those of the first ones that are deadlocked still, in the same wait."""
        census = self._kernel.census()
        return {
            node: reason
            for node, reason in _deadlocked(self._kernel).items()
            if node in self._waits and self._waits[node] is census.wait_of(node)
        }


def find_deadlock(kernel: Kernel) -> Deadlock | None:
    """Return what a scenario has left in a cycle, unless its run has failed already."""
    is_left = kernel.tasks.host or kernel.tasks.device or len(kernel.threads()) > 1
    if not is_left or kernel.has_failed or kernel.failure is not None:
        return None
    return Deadlock(kernel, reasons) if (reasons := _deadlocked(kernel)) else None


def _deadlocked(kernel: Kernel) -> dict[Node, Reason]:
    held = {node: why for find in kernel.held_work for node, why in find().items()}
    return deadlocked(kernel.census(), held)
