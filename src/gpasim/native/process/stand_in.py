"""The one frame that counts as the user's in a thread's task. It stands for the thread's stack."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from gpasim.kernel.source import stand_in
from gpasim.native.system.thread import Thread


async def act_as(thread: Thread, serve: Callable[[Thread], Awaitable[None]]) -> None:
    """Run `serve`, in which `caller_site` and hang reports give the program's own line."""
    __tracebackhide__ = True
    await serve(thread)


stand_in(act_as.__code__.co_filename, lambda frame: frame.f_locals["thread"].site())
