import asyncio
import contextlib
import pickle

import anyio
import pytest

import gpasim
from gpasim import Gpu, Hang, InputError, Limits, ms
from tests.helpers import CARD, new_session, sampled_list, work_list


def hang_of(scenario, **limits):
    with pytest.raises(Hang) as caught:
        gpasim.run(scenario, limits=Limits(**limits))
    return caught.value


def reasons(hang):
    return {waiter.name: waiter.reason for waiter in hang.waiters}


@pytest.mark.parametrize("make_lock", [asyncio.Lock, anyio.Lock])
def test_a_lock_order_deadlock_names_the_cycle_and_the_lines(make_lock):
    async def take(first, second):
        async with first:
            await asyncio.sleep(1)
            async with second:
                pass

    async def scenario():
        a, b = make_lock(), make_lock()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(take(a, b), name="render")
            tasks.create_task(take(b, a), name="overlay")

    hang = hang_of(scenario)
    assert (hang.time, hang.limit) == (1, None)
    assert hang.cycle == ("task 'render'", "task 'overlay'")
    assert reasons(hang) == {
        "task 'scenario'": "waits at the end of a task group for task 'render' and task 'overlay'",
        "task 'render'": "waits for a lock held by task 'overlay'",
        "task 'overlay'": "waits for a lock held by task 'render'",
    }
    assert hang.waiters[1].site.code == "async with second:"
    assert f"test_hangs.py:{hang.waiters[1].site.line}: async with second:" in str(hang)
    assert str(pickle.loads(pickle.dumps(hang))) == str(hang)


async def retake_a_lock():
    lock = asyncio.Lock()
    async with lock, lock:
        pass


async def wait_in_a_context_manager():
    @contextlib.asynccontextmanager
    async def manager():
        yield await asyncio.Queue().get()

    async with manager():
        pass


async def receive_from_nobody():
    send, receive = anyio.create_memory_object_stream()
    with send, receive:
        await receive.receive()


@pytest.mark.parametrize(
    ("wait", "reason"),
    [
        (lambda: asyncio.Event().wait(), "waits for an event that nothing has set"),
        (lambda: anyio.Event().wait(), "waits for an event that nothing has set"),
        (lambda: asyncio.Queue().get(), "waits for an item from an empty queue"),
        (lambda: asyncio.Semaphore(0).acquire(), "waits for a semaphore that was acquired"),
        (lambda: asyncio.Future(), "waits for a future that nothing has set"),
        (anyio.sleep_forever, "sleeps for ever"),
        (lambda: asyncio.gather(anyio.sleep_forever()), "waits in gather for task 'sleep_forever'"),
        (lambda: asyncio.create_task(anyio.sleep_forever()), "waits for task 'sleep_forever'"),
        (lambda: asyncio.shield(anyio.sleep_forever()), "waits behind a shield for task"),
        (retake_a_lock, "waits for a lock held by it itself"),
        (wait_in_a_context_manager, "waits for an item from an empty queue"),
        (receive_from_nobody, "waits for an item from an empty stream"),
        (lambda: Gpu(CARD).fence(name="vsync"), "waits for fence 'vsync', which nothing that was"),
    ],
)
def test_each_kind_of_wait_is_put_in_words(wait, reason):
    async def scenario():
        await wait()

    first = hang_of(scenario).waiters[0]
    assert first.reason.startswith(reason)
    assert first.site.file == __file__


def test_a_deadlock_between_queues_names_the_cycle():
    async def scenario():
        gpu = Gpu(CARD)
        lit, shadowed = gpu.fence(name="lit"), gpu.fence(name="shadowed")
        gpu.compute.submit(work_list(gpu, 1, name="lighting"), wait=shadowed, signal=lit)
        await gpu.graphics.submit(work_list(gpu, 1, name="shadows"), wait=lit, signal=shadowed)

    hang = hang_of(scenario)
    assert hang.cycle == ("submission 'shadows'", "submission 'lighting'")
    found = reasons(hang)
    assert found["queue 'compute'"] == "is WAITING at submission 'lighting'"
    assert found["submission 'shadows'"] == (
        "waits for fence 'lit', to be signalled by submission 'lighting'"
    )
    assert "gpu.compute.submit(" in str(hang)


def test_samples_and_their_lists_show_in_the_report():
    async def scenario():
        session = new_session(Gpu(CARD))
        sampled_list(session, 0, sample=7, name="shadows")
        await session.wait_pass(0)

    found = reasons(hang_of(scenario))
    assert "pass 0: list 'shadows' was recorded but never submitted" in found["task 'scenario'"]
    assert found["sample 7 of pass 0 of session 'session-1'"] == "is RECORDED in list 'shadows'"


def test_a_task_that_spins_is_stopped_and_named():
    async def spinner():
        while True:
            await asyncio.sleep(0)

    async def scenario():
        asyncio.create_task(spinner())
        await asyncio.sleep(1)

    hang = hang_of(scenario, spins=500)
    assert (hang.limit, hang.time) == ("spins", 0)
    assert reasons(hang)["task 'spinner'"].startswith("spins")
    assert "Limits(spins=" in str(hang)


def test_a_callback_that_rearms_itself_at_once_is_named():
    async def scenario():
        def again():
            asyncio.get_running_loop().call_soon(again)

        again()
        await asyncio.sleep(1)

    assert "again" in hang_of(scenario, spins=500).waiters[-1].name


def test_polling_with_no_await_at_all_is_stopped():
    async def scenario():
        gpu = Gpu(CARD)
        session = new_session(gpu)
        gpu.graphics.submit(sampled_list(session, 0))
        while not session.is_pass_complete(0):
            pass

    hang = hang_of(scenario, spins=500)
    assert hang.waiters[0].site.code == "while not session.is_pass_complete(0):"
    assert "await a sleep" in str(hang)


def test_polling_for_ever_is_stopped_and_says_what_is_missing():
    async def scenario():
        session = new_session(Gpu(CARD))
        sampled_list(session, 0, name="shadows")
        while not session.is_pass_complete(0):
            await asyncio.sleep(1 * ms)

    hang = hang_of(scenario, polls=1000)
    assert hang.limit == "polls"
    assert 1 <= hang.time <= 1.2
    assert "list 'shadows' was recorded but never submitted" in str(hang)


def test_progress_on_the_gpu_is_not_polling():
    async def frames(count):
        gpu = Gpu(CARD)
        commands = work_list(gpu, 10)
        for _ in range(count):
            await gpu.graphics.submit(commands)

    assert gpasim.run(lambda: frames(1000), limits=Limits(polls=50)).elapsed == 10 * ms
    assert hang_of(lambda: frames(1000), polls=50, steps=200).limit == "steps"


def test_the_time_limit_is_inclusive_and_clean_up_may_pass_it():
    cleaned = []

    async def scenario():
        try:
            await asyncio.sleep(5)
            await asyncio.sleep(1e-9)
        finally:
            await asyncio.sleep(1)
            cleaned.append(True)

    hang = hang_of(scenario, time=5)
    assert (hang.limit, hang.time, cleaned) == ("time", 5, [True])


def test_a_crowd_is_cut_short_but_keeps_its_culprits():
    async def scenario():
        for _ in range(100):
            asyncio.create_task(asyncio.Event().wait())
        await asyncio.create_task(retake_a_lock())

    hang = hang_of(scenario)
    assert len(hang.waiters) == 102
    assert "held by it itself" in str(hang)
    assert "72 more" in str(hang)


@pytest.mark.parametrize("bad", [{"spins": 0}, {"polls": 1.5}, {"steps": True}, {"time": -1}])
def test_bad_limits_are_refused(bad):
    with pytest.raises(InputError, match=f"Limits.{next(iter(bad))}"):
        Limits(**bad)


def test_polling_for_ever_between_frames_is_stopped_unless_the_list_is_on_its_way():
    async def scenario(submit):
        gpu = Gpu(CARD)
        session, commands = new_session(gpu), gpu.command_list(name="shadows")
        session.record(0, commands).end()
        session.end()
        if submit:
            gpu.compute.submit(work_list(gpu, 1000), commands)
        while not session.is_complete():
            await gpu.graphics.submit(work_list(gpu, 1))

    hang = hang_of(lambda: scenario(False), vain_polls=50)
    assert hang.limit == "vain_polls"
    assert "list 'shadows' was recorded but never submitted" in str(hang)
    assert gpasim.run(lambda: scenario(True), limits=Limits(vain_polls=50)).elapsed > 1 * ms
