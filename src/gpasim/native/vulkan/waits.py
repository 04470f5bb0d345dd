"""The host's waits, which end in a VkResult."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import Final

from gpasim._faces import impl_of
from gpasim._words import listing
from gpasim.errors import GpaTimeout
from gpasim.gpu.execution.device import DeviceLost
from gpasim.gpu.execution.fence import FenceLevel
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.units import TICKS_PER_SECOND
from gpasim.kernel.waitable import awaitable
from gpasim.native.process.process import Process
from gpasim.native.system.thread import Thread
from gpasim.native.system.turns import NativeTurns
from gpasim.native.vulkan.batch import batches_before
from gpasim.native.vulkan.generated.enums import Result
from gpasim.native.vulkan.knowledge import Knowledge
from gpasim.native.vulkan.sync import SignalWaiters

FOREVER: Final = 10**15
"""A timeout of this many nanoseconds or more, which is 11 days, is none."""


class Refusals:
    """Counts the polls of one process that can never be answered with yes, unless it acts."""

    def __init__(self, process: Process) -> None:
        self.count = 0
        """Since it last submitted or signalled anything."""


async def _pause(thread: Thread) -> None:
    """Let time pass after a no, and end a loop that nothing can end."""
    kernel, refusals = thread.world.kernel, thread.process.component(Refusals)
    is_alone = len(thread.world.component(NativeTurns).threads) == 1
    refusals.count += is_alone and not impl_of(thread.gpu).engine.running
    if refusals.count > (most := kernel.limits.vain_polls):
        headline = f"{thread.call} was polled {most:,} times while the GPU ran nothing"
        kernel.fail(kernel.hang(headline, "vain_polls"))
    await thread.pause_after_poll()


async def outcome(
    thread: Thread, wait: Callable[[float | None], Awaitable[object]], timeout: int = FOREVER
) -> Result:
    """Await `wait(seconds)`, and return how it ended."""
    try:
        await wait(None if timeout >= FOREVER else timeout / TICKS_PER_SECOND)
    except GpaTimeout:
        await _pause(thread)  # or a loop of short waits would take for ever
        return Result.TIMEOUT
    except DeviceLost:
        return Result.DEVICE_LOST
    return Result.DEVICE_LOST if impl_of(thread.gpu).lost else Result.SUCCESS


async def polled(thread: Thread, is_ready: bool, otherwise: Result) -> Result:
    """Return the answer to a poll. Time passes unless that is yes."""
    lost = impl_of(thread.gpu).lost
    if is_ready and not lost:
        return Result.SUCCESS
    await _pause(thread)
    return Result.DEVICE_LOST if lost else otherwise


async def until_reached(
    thread: Thread, levels: Sequence[FenceLevel], every: bool, timeout: int
) -> Result:
    """Wait for all of `levels`, or for any."""
    device, kernel = impl_of(thread.gpu), thread.world.kernel

    def is_ready() -> bool:
        return (all if every else any)(level.is_met() for level in levels)

    async def for_all(seconds: float | None) -> None:
        deadline = kernel.ticks + timeout
        for level in levels:
            left = seconds and max(deadline - kernel.ticks, 0) / TICKS_PER_SECOND
            await awaitable(level.join(left))

    def why() -> Reason:
        blockers = [each for level in levels for each in level.why_unfinished().blockers]
        return Reason(f"waits for any of {listing(list(map(str, levels)))}", blockers)

    async def for_any(seconds: float | None) -> None:
        await device.component(SignalWaiters).wait_until(
            lambda: is_ready() or bool(device.lost), why, seconds
        )

    # Another thread may reset a fence, or submit it again, before this one wakes.
    before = [batches_before([level]) for level in levels]
    if not timeout or is_ready():
        result = await polled(thread, is_ready(), Result.TIMEOUT)
    else:
        result = await outcome(thread, for_all if every or len(levels) == 1 else for_any, timeout)
    if result is Result.SUCCESS:
        met = batches_before(level for level in levels if level.is_met())
        ended = (batch for batches in before for batch in batches if batch.has_ended)
        thread.process.component(Knowledge).learn([*met, *ended])
    return result
