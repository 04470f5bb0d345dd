"""`run`: a native program as part of a simulation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from gpasim._faces import impl_of
from gpasim.errors import InputError, UsageError
from gpasim.gpu.device import Gpu
from gpasim.kernel.units import to_ticks
from gpasim.native.launch.command import CommandLine, Word
from gpasim.native.launch.launch import Plumbing
from gpasim.native.process.completed import Completed
from gpasim.native.process.program import Program
from gpasim.native.process.stopping import StopAt
from gpasim.native.watchdog.outside import STUCK_AFTER


async def run(
    gpu: Gpu,
    argv: Sequence[Word],
    *,
    env: Mapping[str, Word] | None = None,
    cwd: Word | None = None,
    stdin: str | bytes = b"",
    stuck_after: float | None = STUCK_AFTER,
    frames: int | None = None,
    stop_after: float | None = None,
) -> Completed:
    """Run an unchanged C or C++ program on `gpu`, and return its exit status and output.

    Its threads are actors beside the scenario's tasks, on the same clock. `env` is added to its
    environment. A thread that goes `stuck_after` real seconds without a call that gpasim can see
    raises `Hang`. If this is cancelled, the program is killed.

    A program that never ends is stopped once it has presented `frames` images, or has run for
    `stop_after` simulated seconds. That is no failure, and its `returncode` is None.
    """
    if not isinstance(gpu, Gpu):
        raise InputError(
            f"run takes a Gpu and then the command, as in run(gpu, argv), not {gpu!r}."
        )
    if not impl_of(gpu).world.kernel.is_current():
        raise UsageError(f"{gpu} belongs to another simulation. Make it anew for each run.")
    if stuck_after is not None:
        to_ticks(stuck_after, "stuck_after")
    stop_at = StopAt(frames, stop_after)
    plumbing = Plumbing(stdin=stdin.encode() if isinstance(stdin, str) else stdin)
    command = CommandLine.checked(argv, env, cwd)
    return await Program(gpu, command, plumbing, stuck_after, stop_at).run()
