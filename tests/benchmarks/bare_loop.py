"""The least that a virtual-time asyncio loop can do, as a floor to measure `SimLoop` against.

It has no exact clock, seeds, limits, task registry or error handling.
"""

import asyncio
import contextvars
import heapq
import itertools
from collections import deque


class Handle:
    __slots__ = ("call", "context")

    def cancel(self):
        self.call = ()


class BareLoop(asyncio.AbstractEventLoop):
    def __init__(self):
        self.now, self.ready, self.timers, self.order = 0.0, deque(), [], itertools.count()

    def time(self):
        return self.now

    def call_soon(self, *call, context=None):
        handle = Handle()
        handle.call, handle.context = (
            call,
            contextvars.copy_context() if context is None else context,
        )
        self.ready.append(handle)
        return handle

    def call_later(self, delay, *call):
        handle = Handle()
        handle.call, handle.context = call, contextvars.copy_context()
        heapq.heappush(self.timers, (self.now + delay, next(self.order), handle))
        return handle

    def run_until_complete(self, coroutine):
        main, ready = asyncio.ensure_future(coroutine, loop=self), self.ready
        asyncio._set_running_loop(self)
        while ready or not main.done():
            if ready:
                handle = ready.popleft()
            else:
                self.now, _, handle = heapq.heappop(self.timers)
            if handle.call:
                handle.context.run(*handle.call)
        asyncio._set_running_loop(None)
        return main.result()

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coroutine, **options):
        return asyncio.Task(coroutine, loop=self, **options)

    def get_debug(self):
        return False

    async def shutdown_asyncgens(self, *_):
        pass

    shutdown_default_executor = shutdown_asyncgens

    def close(self):
        pass
