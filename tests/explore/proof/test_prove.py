import asyncio
import itertools
import json
import pickle
import runpy
import threading
import time

import pytest

import gpasim
from gpasim import Copy, Dispatch, Gpu, InputError, faults, ms, prove, us
from tests.benchmarks.bug_finding import BUGS

CARD = "RX 6800 XT"


def work(gpu, seconds):
    return gpu.command_list().add(Copy(duration=seconds))


def three_tasks(found, *, with_work=False):
    async def scenario():
        gpu, log = Gpu(CARD), []
        queues = [gpu.copy, gpu.compute] * 2 * with_work
        submissions = [queue.submit(work(gpu, 700 * us)) for queue in queues]

        async def wake_twice(name):
            for _ in range(2):
                await asyncio.sleep(1 * ms)
                log.append(name)
                if with_work:
                    gpu.graphics.submit(work(gpu, 300 * us))

        await asyncio.gather(*map(wake_twice, "abc"))
        for submission in submissions:
            await submission
        found.add("".join(log))

    return scenario


@pytest.mark.parametrize("with_work", [False, True])
def test_ninety_orders_take_ninety_runs_whatever_runs_unseen(with_work):
    found = set()
    report = prove(three_tasks(found, with_work=with_work), late=None)
    assert found == set(map("".join, itertools.permutations("aabbcc")))
    assert (report.exhausted, report.orders, report.runs) == (True, 90, 90)
    assert str(report).startswith("scenario: No order fails: 90 orders in 90 runs.")


def test_a_budget_ends_it_and_it_says_which_bound_is_complete():
    async def scenario():
        await asyncio.gather(*(asyncio.sleep(n * ms) for n in range(1, 6)))

    whole = [prove(scenario, late=late).runs for late in range(3)]
    report = prove(scenario, late=3, runs=whole[1] + 1)
    assert (report.verdict, report.exhausted, report.stopped) == ("passed", False, "run limit")
    assert (report.runs, report.proof.complete) == (whole[1] + 1, 1)
    assert "Every order with up to 1 late event was tried" in str(report)
    assert json.loads(json.dumps(report.to_json()))["proof"]["complete"] == 1
    exact = prove(scenario, late=2, runs=whole[2])
    assert (exact.exhausted, exact.stopped) == (True, None)
    assert prove(scenario, late=2, runs=whole[2] - 1).proof.complete == 1


def test_a_time_limit_ends_it():
    async def scenario():
        await asyncio.gather(*(asyncio.sleep(n * ms) for n in range(1, 15)))

    report = prove(scenario, late=None, time_limit=0.2)
    assert (report.verdict, report.exhausted, report.stopped) == ("passed", False, "time limit")


def test_workers_give_the_same_report():
    async def scenario():
        log = []

        async def wake(name):
            await asyncio.sleep(name * ms)
            log.append(name)

        await asyncio.gather(*map(wake, range(1, 5)))
        assert log != [3, 4, 1, 2]

    here = prove(scenario, late=2)
    assert prove(scenario, late=2, workers=2).to_json() == here.to_json()
    assert (here.failures[0].departures, here.exhausted) == (2, True)
    assert prove(scenario, late=1).verdict == "passed"


def test_an_event_is_late_by_any_amount_and_that_replays():
    async def scenario():
        quick = asyncio.create_task(asyncio.sleep(1 * ms))
        await asyncio.sleep(60)
        assert quick.done()

    gpasim.stress(scenario, runs=30).check()
    (failure,) = prove(scenario, late=1).failures
    assert "wakes 60 s late" in failure.story
    with pytest.raises(AssertionError):
        gpasim.run(scenario, replay=failure.replay)
    prove(scenario, late=2, faults=faults.timing(up_to=50 * ms)).check()


def test_a_missed_deadline_is_no_failure_but_a_bug_in_its_handler_is():
    async def scenario(handles):
        gpu = Gpu(CARD)
        commands = work(gpu, 1 * ms)
        try:
            await gpu.copy.submit(commands).wait(timeout=5 * ms)
        except TimeoutError:
            if not handles:
                raise
        commands.reset()

    report = prove(lambda: scenario(False), late=1)
    assert (report.verdict, report.exhausted, report.missed_deadlines > 0) == ("passed", True, True)
    assert prove(lambda: scenario(True), late=1).failures[0].error.code == "reset-in-flight"


def test_the_real_librarys_own_timeout_is_never_made_to_fire():
    async def scenario():
        try:
            await gpasim.profile(Gpu(CARD), Dispatch(duration=1 * ms), ["GPUTime"])
            session = gpasim.open_context(gpu := Gpu(CARD)).create_session()
            session.enable("GPUTime")
            commands = gpu.command_list()
            with session.running(), session.record(0, commands) as recorder, recorder.sample(0):
                commands.add(Dispatch(duration=1 * ms))
            gpu.graphics.submit(commands)
            await session.wait_results()
        except TimeoutError:
            pytest.fail("only a hung GPU takes 5 s")

    assert prove(scenario, late=2).verdict == "passed"


def test_a_poll_does_not_keep_it_going_for_ever_and_a_late_give_up_is_found():
    async def scenario(rounds):
        gpu = Gpu(CARD)
        submission = gpu.copy.submit(work(gpu, 2500 * us))
        for _ in range(rounds):
            if submission.done():
                return
            await asyncio.sleep(1 * ms)
        raise LookupError

    report = prove(lambda: scenario(10**9), late=1)
    assert (report.verdict, report.exhausted) == ("passed", True)
    assert "Not checked: the later rounds of task '<lambda>'" in str(report)
    assert isinstance(prove(lambda: scenario(500), late=1).failures[0].error, LookupError)


def test_a_woken_task_can_come_after_a_timer_of_the_same_turn():
    found = set()

    async def scenario():
        log, event = [], asyncio.Event()

        async def do(name, wait):
            await wait
            log.append(name)
            event.set()

        waits = {"a": asyncio.sleep(1 * ms), "b": asyncio.sleep(2 * ms), "c": event.wait()}
        await asyncio.gather(*itertools.starmap(do, waits.items()))
        found.add("".join(log))

    prove(scenario, late=1).check()
    assert found == {"acb", "abc", "bac", "bca"}


def test_every_interleaving_of_two_threads():
    found = set()

    async def scenario():
        log = []

        def write(name):
            for _ in range(2):
                gpasim.now()
                log.append(name)

        threads = [threading.Thread(target=write, args=[name]) for name in "ab"]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        found.add("".join(log))

    prove(scenario, late=0, runs=1500).check()
    assert found == set(map("".join, itertools.permutations("aabb")))


def test_a_thread_can_wake_in_the_middle_of_a_tasks_step():
    async def scenario():
        seen = []
        thread = threading.Thread(target=lambda: (time.sleep(1 * ms), seen.append("thread")))
        thread.start()
        await asyncio.sleep(2 * ms)
        seen.append("before")
        gpasim.now()
        seen.append("after")
        thread.join()
        assert seen[1] != "thread"

    assert prove(scenario, late=0).verdict == "passed"
    assert prove(scenario, late=1).verdict == "failed"


def test_each_strike_of_a_fault_is_tried():
    found = set()

    async def scenario():
        gpu, done = Gpu(CARD), 0
        try:
            for _ in range(3):
                await gpu.copy.submit(work(gpu, 1 * ms))
                done += 1
        except gpasim.DeviceLost:
            pass
        found.add(done)

    assert prove(scenario, late=0, faults=faults.DeviceLoss()).exhausted
    assert found == {0, 1, 2, 3}


def test_an_order_among_queues_that_is_asked_about_afterwards():
    async def scenario():
        gpu = Gpu(CARD)
        upload = gpu.copy.submit(work(gpu, 1 * ms))
        await asyncio.sleep(2 * ms)
        draw = gpu.graphics.submit(work(gpu, 1 * ms))
        await asyncio.gather(upload, draw)
        gpasim.expect(draw).ran_after(upload)

    assert prove(scenario, late=0).verdict == "passed"
    assert prove(scenario, late=1).verdict == "failed"


def test_a_reading_of_the_clock_is_a_float_to_the_program():
    async def scenario():
        await asyncio.sleep(0.5)
        now = gpasim.now()
        assert isinstance(now, float)
        assert (repr(now), json.dumps(now), f"{2 * now:.1f}") == ("0.5", "0.5", "1.0")
        assert (1 - now, now / now, -now, now**2, {0.5: "a"}[now]) == (0.5, 1, -0.5, 0.25, "a")
        assert type(pickle.loads(pickle.dumps(now))) is float
        assert now != "0.5"

    prove(scenario, late=0).check()


@pytest.mark.parametrize(
    "path", [p for p in BUGS if p.stem != "three_orderings"], ids=lambda p: p.stem
)
def test_one_late_event_finds_each_bug_and_no_twin_fails(path):
    bug = runpy.run_path(str(path))
    options = {"late": 1, "faults": bug.get("FAULTS", ())}
    (failure,) = prove(bug["scenario"], max_failures=1, runs=300, **options).failures
    assert gpasim.run(bug["scenario"], replay=failure.replay, check=False).error is not None
    prove(bug["fixed"], runs=60, **options).check()


@pytest.mark.parametrize("late", [-1, 1.5, True, "2"])
def test_a_bad_bound(late):
    with pytest.raises(InputError, match="late is how many events may be late"):
        prove(three_tasks(set()), late=late)


def test_work_that_ends_at_one_instant_wakes_in_either_order():
    found = set()

    async def scenario():
        log = []

        async def run(name, gpu):
            await gpu.copy.submit(work(gpu, 1 * ms))
            log.append(name)

        await asyncio.gather(run("a", Gpu(CARD)), run("b", Gpu(CARD)))
        found.add("".join(log))

    prove(scenario, late=0).check()
    assert found == {"ab", "ba"}
