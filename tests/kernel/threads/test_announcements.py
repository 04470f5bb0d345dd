"""What threads tell the instruments."""

import asyncio
import queue
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

import gpasim
from gpasim import ExpectationError, always, ms
from gpasim.kernel.loop import current_kernel
from tests.helpers import simulated

LOOKS = {
    "job": lambda: ThreadPoolExecutor().submit(time.sleep, 1).done,
    "running job": lambda: ThreadPoolExecutor().submit(time.sleep, 1).running,
    "future": lambda: Future().done,
    "job of the loop": lambda: asyncio.get_running_loop().run_in_executor(None, int).done,
    "task": lambda: asyncio.create_task(asyncio.to_thread(int)).done,
    "event": lambda: threading.Event().is_set,
    "thread": lambda: threading.Thread().is_alive,
    "lock": lambda: threading.Lock().locked,
    "queue": lambda: queue.Queue().empty,
    "simple queue": lambda: queue.SimpleQueue().empty,
    "size of a simple queue": lambda: queue.SimpleQueue().qsize,
}


@pytest.mark.parametrize("what", LOOKS)
@simulated
async def test_a_look_is_a_poll_if_a_task_makes_it(what):
    threading.Thread(target=time.sleep, args=[1]).start()
    look, polls = LOOKS[what](), []
    current_kernel("the test").instruments.polled += (lambda: polls.append(1),)
    look()
    assert polls
    polls.clear()
    await asyncio.to_thread(lambda: look())
    assert not polls


@pytest.mark.parametrize(
    "gives_up_turn",
    [lambda: time.sleep(1 * ms), lambda: time.sleep(0), lambda: threading.Event().wait(1 * ms)],
)
@pytest.mark.parametrize("mends_first", [False, True])
def test_an_invariant_is_checked_where_a_thread_gives_up_its_turn(gives_up_turn, mends_first):
    async def scenario():
        state = {"whole": True}

        def work():
            state["whole"] = mends_first
            gives_up_turn()
            state["whole"] = True

        always(lambda: state["whole"])
        await asyncio.to_thread(work)

    error = gpasim.run(scenario, check=False).error
    assert error is None if mends_first else isinstance(error, ExpectationError)


@pytest.mark.parametrize("seed", [None, *range(5)])
def test_an_invariant_that_takes_a_lock_is_not_checked_while_a_thread_holds_it(seed):
    lock, items = threading.Lock(), []

    def is_even():
        with lock:
            return len(items) % 2 == 0

    def add_two():
        with lock:
            items.append(1)
            time.sleep(1 * ms)
            items.append(2)

    async def scenario():
        always(is_even)
        await asyncio.to_thread(add_two)

    gpasim.run(scenario, seed=seed)
    assert items == [1, 2]
