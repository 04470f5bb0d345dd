"""Fails a run in which a thread uses the loop in a way that is not thread-safe.

A real loop is not woken by such a call, and goes on sleeping. asyncio's debug mode refuses the
same calls.
"""

from __future__ import annotations

import sys
from typing import Final

from gpasim.errors import UsageError
from gpasim.kernel.scheduler import OWN_CODE
from gpasim.kernel.source import traceback_to
from gpasim.kernel.threads.callers import Caller, caller_of, outwards, users_site
from gpasim.kernel.threads.thread import here
from gpasim.kernel.threads.threads import Threads

_AS_ASYNCIO: Final = ("gpasim.kernel.loop", "gpasim.kernel.ordered_task")
"""The modules that stand in for asyncio's own, and so call the loop on their caller's behalf."""
_WATCHER: Final = "gpasim.kernel.wait_watcher"
"""It stands between `call_soon` and any caller."""
_CALL_USERS: Final = ("Threads._live", "Pool._run", "Pool._failed", "AnyioThreads.work")
"""The functions that call what the user gave them, which can be `event.set` itself."""


def check_thread_safety(threads: Threads) -> None:
    """Fail the run if the caller of the loop is a thread, and asks for itself and not for gpasim.

    The call then goes ahead, so that the tasks that it wakes can still clean up.
    """
    if threads.current is threads.main or here.threads is not threads:
        return
    if threads.ending or OWN_CODE.get():
        return
    called = sys._getframe(1)
    for frame in outwards(called):
        caller, module = caller_of(frame), frame.f_globals.get("__name__", "")
        if caller is Caller.USER or frame.f_code.co_qualname in _CALL_USERS:
            break
        if caller is Caller.GPASIM and module not in _AS_ASYNCIO and module != _WATCHER:
            return
        if module in _AS_ASYNCIO or module.startswith(("asyncio.", "anyio.")):
            called = frame
    site, function = users_site(called), called.f_code.co_qualname
    error = UsageError(
        f"Non-thread-safe operation: {threads.current} calls "
        f"{function.replace('SimLoop', 'loop').replace('OrderedTask', 'Task')}"
        f"{'' if site is None else f' at {site.quoted()}'}\n"
        "Only the loop's own thread may use it, or asyncio's futures, events and queues. Hand the "
        "call over with loop.call_soon_threadsafe or asyncio.run_coroutine_threadsafe."
    )
    threads.kernel.fail(error.with_traceback(traceback_to(called)))
