"""Two threads at once in calls that need a lock on one object. c/externsync.h finds them."""

from __future__ import annotations

from collections import Counter
from typing import Final

from gpasim.checks.hazards import HazardLog, step_by
from gpasim.kernel.decisions import Order
from gpasim.kernel.source import Site
from gpasim.kernel.subjects import Actor, Subject
from gpasim.native.ipc.table import Bool, Bytes, Handle, Int, Text, UInt
from gpasim.native.process.process import Process
from gpasim.native.system.pthreads import ProcessThreads
from gpasim.native.system.thread import Thread
from gpasim.native.system.turns import NativeTurns
from gpasim.native.vulkan.calls.declaring import TABLE, objects
from gpasim.native.vulkan.generated.enums import ObjectType
from gpasim.native.vulkan.tracked import Tracked

INSIDE: Final = Order(
    "native turn inside a call",
    "thread {passed} loses its turn inside {winner}",
    among_threads=True,
    once=True,
)

_DRAWS: Final = 4
"""Of how long a lost turn lasts. Most draws say no time, in which few other threads come by."""
_FIXES: Final[dict[int, str]] = {
    ObjectType.QUEUE: (
        "Hold one mutex for the queue around every call that takes it, presents and waits too, "
        "and around vkDeviceWaitIdle. Or give each thread its own queue."
    ),
    ObjectType.COMMAND_POOL: (
        "Give each thread its own pool, and let only that thread record, reset and free its "
        "command buffers. Or hold one mutex for the pool around all of those calls."
    ),
}
_IMPLICIT: Final[dict[int, str]] = {
    ObjectType.QUEUE: ", which uses every queue",
    ObjectType.COMMAND_POOL: ", with a command buffer from that pool",
    ObjectType.DESCRIPTOR_POOL: ", with a set from that pool",
}


class _Seen:
    """What the threads of one process have done so far."""

    def __init__(self, process: Process) -> None:
        self.entries: Counter[tuple[int, str]] = Counter()
        """How often each thread could have lost its turn inside each command."""
        self.overlaps: set[object] = set()
        """The pairs of places that have been reported."""


@TABLE.call
async def _inside(thread: Thread, call: Text) -> None:
    """The thread has entered such a call, and could lose its turn there."""
    actor, thread.call = thread.actor, str(call)
    entries, key = thread.process.component(_Seen).entries, (actor.identity, thread.call)
    entries[key] += 1
    # Each entry has decisions of its own, so that to drop one departure moves no other.
    origin = f"{actor.identity} in {call} {entries[key]}"
    entry = Actor("call", thread.call, origin=origin)
    if thread.world.kernel.decisions.first(INSIDE, [actor, entry]):
        stand_ins = (
            Actor("thread", actor.name, actor, origin=f"{origin} {n}") for n in range(_DRAWS)
        )
        await thread.world.component(NativeTurns).hold_up(thread, stand_ins)


@TABLE.call
def _overlap(
    thread: Thread,
    kind: UInt,
    handle: Handle,
    name: Text,
    made_at: Handle,
    made_from: Bytes,
    call: Text,
    is_implicit: Bool,
    earlier_call: Text,
    earlier_is_implicit: Bool,
    earlier_thread: UInt,
    earlier_caller: Handle,
    ticks_ago: Int,
) -> None:
    """The thread has entered such a call, while another has not returned from its own."""
    process, now = thread.process, thread.world.kernel.ticks
    other = process.component(ProcessThreads).by_handle.get(earlier_thread)
    site, earlier_site = thread.site(), _site_of(process, other, earlier_caller)
    pair = kind, frozenset([(call, site), (earlier_call, earlier_site)])
    if pair in (reported := process.component(_Seen).overlaps):
        return
    reported.add(pair)
    earlier = Subject("thread", "unseen") if other is None else other.actor
    through = _IMPLICIT.get(kind, "")
    if queue := objects(thread).queues.get(handle):
        name = name or queue.simulated.name
    described = Tracked(_in_words(kind), (made_at, made_from), name=name).describe(process)
    thread.world.component(HazardLog).report(
        "unsynchronized-object",
        thread.actor,
        f"two threads use {described} at once: thread "
        f"{thread.actor.name!r} calls {call} while thread {earlier.name!r} is in {earlier_call}. "
        "The driver takes no lock for it.",
        step_by(
            earlier,
            f"entered {earlier_call}{through * earlier_is_implicit}",
            max(now - ticks_ago, 0),
            earlier_site,
        ),
        step_by(thread.actor, f"entered {call}{through * is_implicit}", now, site),
        fix=_FIXES.get(kind, ""),
    )


def _site_of(process: Process, thread: Thread | None, caller: int) -> Site | None:
    if thread is not None and thread.awaits_reply:
        return thread.site()
    return process.symbols.own_site(process.memory, caller)


def _in_words(kind: int) -> str:
    words = next((each.name for each in ObjectType if each == kind), "object")
    return words.removesuffix("_KHR").removesuffix("_EXT").lower().replace("_", " ")
