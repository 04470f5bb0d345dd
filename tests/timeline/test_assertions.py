import asyncio
import traceback

import anyio
import numpy as np
import pytest

import gpasim
from gpasim import (
    Dispatch,
    ExpectationError,
    Gpu,
    InputError,
    QueueState,
    always,
    expect,
    ms,
    now,
    us,
    within,
)
from gpasim.gpu.execution.queue import SubmissionState as S
from tests.helpers import CARD, simulated, work_list


async def three_submissions():
    """`a` runs from 0 to 10 us and `b` from 10 to 30, and `c` never does."""
    gpu = Gpu(CARD)
    a = gpu.graphics.submit(work_list(gpu, 10, name="a"))
    b = gpu.graphics.submit(work_list(gpu, 20, name="b"))
    c = gpu.compute.submit(work_list(gpu, 1, name="c"), wait=gpu.fence())
    await b
    return a, b, c


@simulated
async def test_true_expectations_pass_and_chain():
    a, b, c = await three_submissions()
    checks = (
        expect(b)
        .is_in(S.COMPLETE)
        .went_through(S.QUEUED, S.COMPLETE)
        .never_entered(S.WAITING)
        .entered(S.RUNNING, at=10 * us)
        .entered(S.COMPLETE, after=29 * us, by=30 * us)
        .spent(S.QUEUED, 10 * us)
        .took(21 * us, tolerance=1 * us)
        .ran_after(a)
        .did_not_overlap(a)
        .overlapped(b.queue, at_least=20 * us)
    )
    assert checks.took(at_most=20 * us) is checks
    expect(a).ran_before(b)
    expect(c).spent(S.WAITING, at_least=30 * us)


@pytest.mark.parametrize(
    ("check", "expected", "actual"),
    [
        (lambda a, b, c: expect(c).is_in(S.COMPLETE), "to be COMPLETE", "it is WAITING"),
        (
            lambda a, b, c: expect(a).went_through(S.COMPLETE, S.RUNNING),
            "to go through COMPLETE -> RUNNING",
            "it went through QUEUED -> RUNNING -> COMPLETE",
        ),
        (lambda a, b, c: expect(b).never_entered(S.RUNNING), "never", "RUNNING at 10 us"),
        (lambda a, b, c: expect(c).entered(S.RUNNING), "to enter RUNNING", "it never did"),
        (lambda a, b, c: expect(b).entered(S.RUNNING, by=9 * us), "at most 9 us", "at 10 us"),
        (lambda a, b, c: expect(b).spent(S.QUEUED, 0), "to spend 0 ns in QUEUED", "spent 10 us"),
        (lambda a, b, c: expect(b).took(19.999 * us), "to take 19.999 us", "it took 20 us"),
        (lambda a, b, c: expect(c).took(at_most=1), "at most 1 s", "has not started"),
        (lambda a, b, c: expect(b).ran_before(a), "to finish before", "'b' finished at 30 us"),
        (lambda a, b, c: expect(a).ran_after(b), "to start after", "'a' started at 0 ns"),
        (lambda a, b, c: expect(a).overlapped(b), "to overlap", "overlapped for 0 ns"),
        (lambda a, b, c: expect(a).did_not_overlap(a.queue), "not to overlap", "for 10 us"),
        (lambda a, b, c: expect(a).did_not_overlap(c), "not to overlap", "has not started"),
    ],
)
@simulated
async def test_a_failure_shows_expected_beside_actual_and_the_timeline(check, expected, actual):
    things = await three_submissions()
    with pytest.raises(AssertionError) as caught:
        check(*things)
    lines = str(caught.value).splitlines()
    assert lines[0].startswith("expected: submission")
    assert expected in lines[0]
    assert lines[1].startswith("  actual: ")
    assert actual in lines[1]
    assert lines[2] == "Timeline:"
    assert any("QUEUED" in line for line in lines[3:])


@pytest.mark.parametrize(
    "check",
    [
        lambda a: expect(a).took(),
        lambda a: expect(a).took(1, at_most=2),
        lambda a: expect(a).took(at_least=2, at_most=1),
        lambda a: expect(a).took(-1),
        lambda a: expect(a).went_through(),
        lambda a: expect(a).never_entered(QueueState.RUNNING),
        lambda a: expect(a).is_in("COMPLETE"),
        lambda a: expect(a).ran_before(a.queue.gpu),
        lambda a: expect(5),
    ],
)
@simulated
async def test_a_check_that_could_not_fail_or_not_pass_is_refused(check):
    a, *_ = await three_submissions()
    with pytest.raises(InputError):
        check(a)


@simulated
async def test_unfinished_work_has_taken_no_time_yet():
    gpu = Gpu(CARD)
    submission = gpu.graphics.submit(work_list(gpu, 10))
    await submission.reached(S.RUNNING)
    with pytest.raises(ExpectationError, match="has not finished"):
        expect(submission).took(at_most=1)


@simulated
async def test_counter_ranges_cover_one_sample_or_all():
    work = [Dispatch(duration=10 * us), Dispatch(duration=30 * us)]
    results = await gpasim.profile(Gpu(CARD), work, ["GPUTime"])
    expect(results[0]).has("GPUTime", 10_005, tolerance=10)
    expect(results).has("GPUTime", at_least=10_000, at_most=30_000)
    with pytest.raises(ExpectationError, match=r"at most 20,000\n  actual: 30,000 in sample 1$"):
        expect(results).has("GPUTime", at_most=20_000)
    with pytest.raises(ExpectationError, match="no samples"):
        expect({}).has("GPUTime", 1)


@simulated
async def test_within_allows_the_deadline_itself_and_says_what_ran_late():
    gpu = Gpu(CARD)
    async with within(100 * us):
        await gpu.graphics.submit(work_list(gpu, 100))
    late = gpu.graphics.submit(work_list(gpu, 100, name="post"))
    with pytest.raises(AssertionError, match="has done 40 us of its 100 us") as caught:  # noqa: SIM117
        with within(40 * us):
            await late
    assert isinstance(caught.value, TimeoutError)
    assert "await late" in str(caught.value)
    assert now() == 0.00014


@simulated
async def test_within_nests_with_other_scopes_and_is_not_fooled_by_a_shield():
    with anyio.move_on_after(1) as outer, within(5):
        await asyncio.sleep(10)
    assert outer.cancelled_caught
    with pytest.raises(TimeoutError, match="within 1 s"), within(1), anyio.CancelScope(shield=True):
        await asyncio.sleep(2)


def test_always_fails_the_run_at_the_transition_that_breaks_it():
    async def scenario():
        gpu = Gpu(CARD)
        always(lambda: gpu.compute.state is not QueueState.RUNNING)
        await asyncio.sleep(1 * ms)
        gpu.compute.submit()  # runs for no time at all
        await asyncio.sleep(1)

    run = gpasim.run(scenario, check=False)
    assert (type(run.error), run.elapsed) == (ExpectationError, 1 * ms)
    assert str(run.error).endswith("queue 'compute'  RUNNING")
    assert traceback.extract_tb(run.error.__traceback__)[-1].line.startswith("always(lambda")


@simulated
async def test_always_as_a_block_ends_with_it():
    gpu = Gpu(CARD)
    with always(lambda: gpu.compute.state is QueueState.IDLE, "compute is idle"):
        await gpu.graphics.submit(work_list(gpu, 1))
    await gpu.compute.submit(work_list(gpu, 1))
    with pytest.raises(ExpectationError, match="always the moon is cheese"):
        always(lambda: False, "the moon is cheese")
    with pytest.raises(ExpectationError, match="returned None"):
        always(lambda: None)
    with pytest.raises(InputError, match="lambda"):
        always(True)


@simulated
async def test_a_timeout_inside_within_may_end_the_block_at_its_very_deadline():
    with within(1 * ms), pytest.raises(TimeoutError, match="fence"):
        await Gpu(CARD).fence().wait(timeout=1 * ms)
    assert now() == 1 * ms


def test_counter_ranges_cover_each_interval_of_a_series():
    series = {"GPUBusy": np.array([100.0, 40.0])}
    expect(series).has("GPUBusy", at_least=40)
    with pytest.raises(ExpectationError, match=r"actual: 40 in interval 1$"):
        expect(series).has("GPUBusy", at_least=50)
