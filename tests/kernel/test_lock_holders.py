"""However a lock was taken, a deadlock on it names both tasks."""

import asyncio
import contextlib

import anyio
import pytest

import gpasim


@contextlib.asynccontextmanager
async def wrapped(lock):
    async with lock:
        yield


@contextlib.asynccontextmanager
async def stacked(lock):
    async with contextlib.AsyncExitStack() as stack:
        await stack.enter_async_context(wrapped(lock))
        yield


@contextlib.asynccontextmanager
async def by_hand(lock):
    await lock.acquire()
    try:
        yield
    finally:
        lock.release()


async def plain(first, second, how=lambda lock: lock):
    async with how(first):
        await asyncio.sleep(1)
        async with how(second):
            pass


async def on_one_stack(first, second):
    async with contextlib.AsyncExitStack() as stack:
        await stack.enter_async_context(first)
        await asyncio.sleep(1)
        await stack.enter_async_context(second)


LOCKS = [asyncio.Lock, asyncio.Condition, anyio.Lock, anyio.Condition]
SEMAPHORES = [asyncio.Semaphore, lambda: anyio.Semaphore(1)]
WAYS = [
    plain,
    on_one_stack,
    lambda *locks: plain(*locks, wrapped),
    lambda *locks: plain(*locks, stacked),
]
CASES = [(kind, way) for kind in LOCKS + SEMAPHORES for way in WAYS]
CASES += [(kind, lambda *locks: plain(*locks, by_hand)) for kind in LOCKS]


@pytest.mark.parametrize(("kind", "way"), CASES)
def test_two_tasks_in_a_cycle(kind, way):
    async def scenario():
        one, other = kind(), kind()
        await asyncio.gather(
            asyncio.create_task(way(one, other), name="a"),
            asyncio.create_task(way(other, one), name="b"),
        )

    hang = gpasim.run(scenario, check=False).error
    assert hang.cycle == ("task 'a'", "task 'b'")
    assert hang.waiters[1].reason.endswith("held by task 'b'")


def test_a_long_ring():
    async def scenario():
        locks = [asyncio.Lock() for _ in range(2000)]
        await asyncio.gather(*(plain(locks[n - 1], locks[n]) for n in range(2000)))

    assert len(gpasim.run(scenario, check=False).error.cycle) == 2000
