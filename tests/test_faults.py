import asyncio

import pytest

import gpasim
from gpasim import (
    DeviceLost,
    Dispatch,
    Gpu,
    GpuState,
    Hang,
    HazardError,
    InputError,
    Status,
    faults,
    ms,
    now,
    us,
)
from gpasim._faces import impl_of
from gpasim.kernel.subjects import Mark
from tests.helpers import CARD, fails_with, new_session, sampled_list, simulated, states, work_list


async def frames():
    gpu = Gpu(CARD)
    await asyncio.sleep(10 * us)
    for _ in range(3):
        await gpasim.profile(gpu, Dispatch(duration=100 * us), ["GPUTime", "GPUBusy"])


def fault_marks(run):
    marks = (entry.what for entry in run.timeline if isinstance(entry.what, Mark))
    return [mark.text for mark in marks if mark.category == "fault"]


KINDS = [
    lambda **when: faults.Jitter(up_to=1 * ms, **when),
    lambda **when: faults.QueueStall(1 * ms, queue="graphics", **when),
    lambda **when: faults.LateResults(1 * ms, **when),
    faults.ClockChange,
    faults.GpuHang,
    faults.DeviceLoss,
    faults.AllocationFailure,
    faults.DriverFailure,
]


@pytest.mark.parametrize("make", KINDS)
def test_a_timed_fault_strikes_once_and_shows_on_the_timeline(make):
    fault = make(at=50 * us)
    run = gpasim.run(frames, faults=[fault], check=False)
    assert [text.split(":")[0] for text in fault_marks(run)] == [type(fault).__name__]
    assert isinstance(run.error, gpasim.GpasimError | None)


@pytest.mark.parametrize("make", KINDS)
def test_the_seed_decides_where_an_untimed_fault_strikes(make):
    def run(seed, chance):
        return gpasim.run(frames, seed=seed, faults=[make(chance=chance)], check=False)

    assert fault_marks(run(None, 1))
    assert not fault_marks(run(1, 0))
    assert run(3, 0.3).digest == run(3, 0.3).digest
    assert len({len(run(seed, 0.3).timeline) for seed in range(20)}) > 1


@pytest.mark.parametrize("seed", range(5))
def test_jitter_makes_wake_ups_late_but_never_early_and_leaves_gpu_time_alone(seed):
    async def scenario():
        await asyncio.sleep(1 * ms)
        assert 1 * ms <= now() <= 1.5 * ms
        return await gpasim.profile(Gpu(CARD), Dispatch(duration=100 * us), ["GPUTime"])

    run = gpasim.run(scenario, seed=seed, faults=[faults.Jitter(up_to=500 * us)])
    assert run.value["GPUTime"] == 100_000
    assert run.elapsed > 1.13 * ms


@simulated(faults=[faults.QueueStall(1 * ms, queue="graphics", at=50 * us)])
async def test_a_stall_holds_one_queue_before_its_next_submission():
    gpu = Gpu(CARD)
    gpu.graphics.submit(work_list(gpu, 100))
    held = gpu.graphics.submit(work_list(gpu, 100))
    with pytest.raises(TimeoutError, match=r"stalled until 1\.05 ms"):
        await held.wait(timeout=200 * us)
    await gpu.compute.submit(work_list(gpu, 10)).wait(timeout=10 * us)
    await held
    assert states(gpu.graphics)[-3:] == [("STALLED", 100), ("RUNNING", 1050), ("IDLE", 1150)]


@pytest.mark.parametrize("at", [0, None])
def test_a_stall_of_a_queue_that_does_not_exist_is_refused(at):
    with pytest.raises(InputError, match="Did you mean 'graphics'"):
        gpasim.run(frames, faults=[faults.QueueStall(1, queue="grafics", at=at)])


@simulated(faults=[faults.LateResults(1 * ms, at=0)])
async def test_late_results_come_after_the_list_has_run():
    gpu = Gpu(CARD)
    session = new_session(gpu)
    await gpu.graphics.submit(sampled_list(session, 0))
    session.end()
    assert not session.is_complete()
    with pytest.raises(TimeoutError, match="its results are late"):
        await session.wait_results(timeout=0)
    assert (await session.wait_result(0))["GPUTime"] == 100_000
    assert now() == 0.0011


def test_a_clock_change_rescales_the_rest_of_a_running_command():
    async def scenario():
        return (await gpasim.profile(Gpu(CARD), Dispatch(duration=1 * ms), "GPUTime"))["GPUTime"]

    def time_with(mode, at, allow=True):
        change = faults.ClockChange(mode, at=at)
        return gpasim.run(scenario, faults=[change], allow_hazards=allow).value

    slow = time_with("min_engine", 0)
    assert slow > 2e6
    assert time_with("min_engine", 0.5 * ms) == pytest.approx((1e6 + slow) / 2, abs=10)
    with pytest.raises(HazardError, match=r"(?s)unstable-clocks.*another process"):
        time_with("none", 0.5 * ms, allow=False)


def test_a_gpu_that_stays_hung_is_named_in_the_report():
    with pytest.raises(Hang, match="the GPU has hung"):
        gpasim.run(frames, faults=[faults.GpuHang(lost_after=None, at=50 * us)])


@pytest.mark.parametrize(
    ("fault", "lost_at"),
    [(faults.DeviceLoss(at=50 * us), 50), (faults.GpuHang(at=50 * us), 2_000_050)],
)
def test_device_loss_wakes_every_waiter_and_leaks_nothing(fault, lost_at):
    async def scenario():
        gpu = Gpu(CARD)
        session = new_session(gpu, "GPUBusy")
        fence, running, unsent = gpu.fence(), sampled_list(session, 0), gpu.command_list()
        waits = [
            gpu.graphics.submit(running),
            gpu.graphics.submit(work_list(gpu, 1), signal=fence),
            gpu.compute.submit(wait=fence),
            running,
            unsent,
            fence,
            gpu.graphics,
            session.passes[0].samples[0],
            session.wait_pass(0),
            session.reached(gpasim.SessionState.RESULT_COLLECTED),
            gpu.clock.reached(gpasim.ClockMode.PEAK),
            session.context.reached(gpasim.ContextState.CLOSED),
        ]
        closed = asyncio.ensure_future(waits.pop())
        errors = await asyncio.gather(*waits, return_exceptions=True)
        assert [type(error) for error in errors] == [DeviceLost] * len(waits)
        assert states(gpu)[-1] == ("LOST", lost_at)
        assert now() == pytest.approx(lost_at * us)
        for use in (lambda: gpu.copy.submit(), lambda: session.is_pass_complete(0)):
            with pytest.raises(DeviceLost, match="the device was lost at"):
                use()
        session.context.close()
        await closed
        assert asyncio.all_tasks() == {asyncio.current_task()}
        assert not impl_of(gpu).engine.running
        assert not impl_of(gpu).engine.probes

    gpasim.run(scenario, faults=[fault])


@simulated
async def test_results_that_were_in_before_a_loss_can_be_read():
    gpu = Gpu(CARD)
    session = new_session(gpu)
    await gpu.graphics.submit(sampled_list(session, 0))
    session.end()
    faults.inject(faults.DeviceLoss(at=now()))
    await gpu.reached(GpuState.LOST)
    assert (await session.wait_result(0))["GPUTime"] == 100_000


@simulated(faults=[faults.AllocationFailure(at=0), faults.DriverFailure("find_extension", at=0)])
async def test_failed_calls_give_the_real_status_and_can_be_tried_again():
    gpu = Gpu(CARD)
    with fails_with(Status.HARDWARE_NOT_SUPPORTED, "extension"):
        gpasim.open_context(gpu)
    session, commands = new_session(gpu), gpu.command_list()
    with fails_with(Status.FAILED, "no memory"):
        session.record(0, commands)
    assert session.record(0, commands).commands is commands


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: faults.Jitter(up_to=-1), r"Jitter\(up_to=\)"),
        (lambda: faults.DeviceLoss(at=float("nan")), r"DeviceLoss\(at=\)"),
        (lambda: faults.GpuHang(chance=2), "from 0 to 1"),
        (lambda: faults.ClockChange("peek"), "Did you mean 'peak'"),
        (lambda: faults.DriverFailure("set_clocks"), "set_clock_mode"),
        (lambda: gpasim.run(frames, faults=[faults.DeviceLoss]), r"DeviceLoss\(\)"),
    ],
)
def test_bad_faults_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize("injected", [False, True])
def test_a_stall_that_is_due_holds_work_submitted_at_that_instant(injected):
    stall = faults.QueueStall(5 * ms, at=0)

    async def scenario():
        gpu = Gpu(CARD)
        if injected:
            faults.inject(stall)
        await gpu.graphics.submit(work_list(gpu, 100))

    assert gpasim.run(scenario, faults=[] if injected else [stall]).elapsed == 0.0051


@simulated(faults=[faults.DeviceLoss(at=1 * ms)])
async def test_a_fault_whose_time_came_before_the_gpu_strikes_its_first_work():
    await asyncio.sleep(2 * ms)
    gpu = Gpu(CARD)
    with pytest.raises(DeviceLost, match="lost at 2 ms"):
        await gpu.graphics.submit(work_list(gpu, 100))


@pytest.mark.parametrize("at", [1, 333, 700, 1999])
@pytest.mark.parametrize("mode", ["peak", "min_engine", "none"])
def test_a_clock_change_neither_makes_nor_loses_waves(mode, at):
    async def scenario():
        work = Dispatch(groups=1_000_000, duration=2 * us)
        return await gpasim.profile(Gpu(CARD), work, "CSWavefrontsLaunched")

    run = gpasim.run(scenario, faults=[faults.ClockChange(mode, at=at * 1e-9)])
    assert run.value["CSWavefrontsLaunched"] == 1_000_000
