"""Which of the GPU's progress a call of the program can depend on. In doubt, that is all of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import islice, takewhile
from types import FrameType
from typing import Any, Final, NamedTuple

from gpasim.checks import expectations
from gpasim.explore.proof.trace import EVERY_LANE
from gpasim.gpu.device import CommandList, Gpu, Queue, Submission
from gpasim.gpu.execution.commands import CommandListImpl
from gpasim.gpu.execution.queue import QueueImpl, SubmissionImpl
from gpasim.gpu.execution.timestamp import TimestampImpl
from gpasim.gpu.fence import Fence, FenceValue
from gpasim.kernel.subjects import Subject
from gpasim.kernel.threads.callers import Caller, caller_of, outwards
from gpasim.timeline.timeline import TimelineImpl
from gpasim.world.stateful import Job, Stateful

_DEEPEST: Final = 6


def _codes(*members: Any) -> frozenset[object]:
    return frozenset(getattr(member, "fget", member).__code__ for member in members)


_BLIND: Final = _codes(
    *(Gpu.__init__, Gpu.card, Gpu.command_list, Gpu.create_queue, Gpu.fence, Gpu.buffer),
    *(CommandList.add, CommandList.gpu, Queue.gpu, Queue.kind, Submission.queue),
    *(Stateful.name, Stateful.__hash__, Stateful.__str__, Job.get_name),
    *(Job.__await__, Fence.__await__, FenceValue.__await__),
)
"""These do the same however far the GPU has got. A wait only goes on later."""
_WAITS: Final = _codes(Job.wait, Fence.wait)
"""So do these, unless they have a timeout."""
_SUBMIT: Final = Queue.submit.__code__
_HISTORY: Final = _codes(Stateful.history)


class Look(NamedTuple):
    """The lanes that a call looks at."""

    lanes: frozenset[int]
    looks_back: bool = False
    """Whether it can also tell when each of their moves was made."""


def look_of(impl: object, frame: FrameType, movers: Mapping[Subject, Iterable[int]]) -> Look | None:
    """Return what `frame` looks at through `impl`. `movers` have changed each subject so far."""
    looks_back = isinstance(impl, TimestampImpl | TimelineImpl)
    for each in takewhile(_is_ours, islice(outwards(frame), _DEEPEST)):
        code = each.f_code
        if code in _BLIND or (code is _SUBMIT and not isinstance(impl, CommandListImpl)):
            return None
        if code in _WAITS and each.f_locals["timeout"] is None:
            return None
        looks_back |= code in _HISTORY or code.co_filename == expectations.__file__
    lanes = lanes_of(impl, movers)
    return Look(lanes, looks_back) if lanes else None


def lanes_of(impl: object, movers: Mapping[Subject, Iterable[int]]) -> frozenset[int]:
    """Return the lanes that can change an object."""
    if isinstance(impl, QueueImpl):
        return frozenset([impl.actor.identity])
    if isinstance(impl, SubmissionImpl):
        return lanes_of(impl.queue, movers)
    if isinstance(impl, CommandListImpl) and not impl.secondary:
        in_flight = (lanes_of(each, movers) for each in impl.submissions)
        return frozenset(movers.get(impl.subject, ())).union(*in_flight)
    return frozenset([EVERY_LANE])


def _is_ours(frame: FrameType) -> bool:
    return caller_of(frame) is Caller.GPASIM
