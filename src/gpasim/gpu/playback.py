"""Takes a queue through its submissions, their lists, and the markers in those.

This is the hottest path above the kernel. So it is one generator, which keeps what it needs in
locals from list to list, and it spells out `Stateful._enter` where it would call it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from gpasim.gpu.commands import CommandListState
from gpasim.gpu.engine import Execution
from gpasim.gpu.submission import SubmissionState
from gpasim.kernel.tasks import is_done, set_result

if TYPE_CHECKING:
    from gpasim.gpu.queue import Queue

_RUNNING, _COMPLETE = SubmissionState.RUNNING, SubmissionState.COMPLETE
_LIST_RUNNING, _LIST_COMPLETE = CommandListState.RUNNING, CommandListState.COMPLETE


def play(queue: Queue, run: Execution) -> Iterator[bool]:
    """Run the queue's first submission, and those after it up to one that may have to wait.

    Yields whenever time must pass, and goes on when the engine has brought `run` to its stop.
    """
    pending, gpu, timeline = queue._pending, queue._gpu, queue._timeline
    loop, cells, watchers = timeline._loop, timeline._cells, timeline._watchers
    engine, clock, mishaps = gpu._engine, gpu._clock, gpu._mishaps
    running, probes = engine.running, engine.probes
    now, virtual = loop.ticks, engine.virtual()
    submission = pending[0]
    while True:
        run.submission = submission
        journey = submission._subject
        submission._state = _RUNNING
        cells += (now, journey, _RUNNING)
        if watchers or submission._sleepers:
            submission._announce()

        for commands in submission._lists:
            # Onto the card.
            if clock._drifting:
                clock._drift()
            if probes:
                engine.tell_probes()
            run.subject = subject = commands._subject
            run.program = program = commands._program or commands._close()
            run.offsets = program.offsets if engine.pinned else program.offsets_at(engine.clocks)
            run.origin = virtual
            run.stop = run.stop_offset = run.seen = run.seen_commands = 0
            journey.log += (subject, program.labels, run.offsets, now, 0)
            running.append(run)
            engine.load += program.load
            commands._state = _LIST_RUNNING
            cells += (now, subject, _LIST_RUNNING)
            if watchers or commands._sleepers:
                commands._announce()

            # Through it.
            if commands._markers:
                run.notes = {}
                for index, marker in commands._markers:
                    if engine.run_to(run, index):
                        yield True
                    marker(run)
            if engine.run_to(run, program.length):
                yield True

            # And off it. The engine settles when the next list moves, or the queue stops.
            if probes:
                engine.tell_probes()
            now, length = loop.ticks, run.stop_offset
            virtual = run.origin + length
            journey.log += (now, length)
            running.remove(run)
            engine.load -= program.load
            commands._submission = None
            commands._state = _LIST_COMPLETE
            cells += (now, subject, _LIST_COMPLETE)
            if watchers or commands._sleepers:
                commands._announce()

        submission._lists = submission._waits = ()  # or each frame would keep all before it alive
        if (waiter := submission._waiter) is not None and not is_done(waiter):
            set_result(waiter, None)
        submission._state = _COMPLETE
        cells += (now, journey, _COMPLETE)
        if watchers or submission._sleepers:
            submission._announce()
        if submission._signals:
            for signal in submission._signals:
                signal._signal()

        pending.popleft()
        if not pending:
            return
        submission = pending[0]
        if submission._waits or submission._not_before > now or mishaps.active:
            return
