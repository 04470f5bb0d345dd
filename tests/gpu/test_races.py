"""Buffers, the report of a data race, and each way in which the host learns that work has run."""

import asyncio

import pytest

import gpasim
from gpasim import (
    Barrier,
    CommandListState,
    Copy,
    DeviceLost,
    Dispatch,
    FenceState,
    GpaTimeout,
    Gpu,
    InputError,
    PassState,
    QueueState,
    SampleState,
    SessionState,
    SubmissionState,
    UsageError,
    always,
    expect,
    faults,
    ms,
    open_context,
    opencl,
    us,
)
from gpasim._faces import impl_of
from tests.helpers import CARD, simulated

WORK = Dispatch(duration=100 * us)


def races(body, *, ordered=False, **options):
    """Run `body(gpu, buffer)`, and return its hazards."""

    async def scenario():
        gpu = Gpu(CARD, ordered_submissions=ordered)
        await body(gpu, gpu.buffer(name="data", size=1024))

    hazards = gpasim.run(scenario, allow_hazards=["data-race"], **options).hazards
    assert all(hazard.name == "data-race" for hazard in hazards)
    return hazards


def using(gpu, name=None, **uses):
    return gpu.command_list(name=name).add(WORK, **uses)


# Reports


def test_within_a_queue_it_asks_for_a_barrier():
    async def body(gpu, data):
        commands = gpu.command_list(name="frame")
        commands.add(Dispatch(name="fill"), writes=data[100:][:100])
        commands.add(Dispatch(name="sum"), reads=[data[:10], data[-900:]])
        await gpu.compute.submit(commands)

    (hazard,) = races(body)
    assert hazard.message == (
        "'fill' in list 'frame' on queue 'compute' writes bytes [100:200] of buffer 'data', and "
        "'sum' in list 'frame' on queue 'compute' reads bytes [124:1024] of buffer 'data'. "
        "Nothing orders them: put a Barrier between them."
    )
    assert ["fill" in step.site.code for step in hazard.steps] == [True, False, False]
    assert "reads=" in hazard.steps[1].site.code
    assert "submit" in hazard.steps[2].site.code


def test_across_queues_the_later_submission_is_told_to_wait_though_it_ran_first():
    async def body(gpu, data):
        gpu.compute.submit(using(gpu))
        gpu.compute.submit(using(gpu, "producer", writes=data))
        gpu.graphics.submit(using(gpu, "consumer", reads=data))
        await gpu.compute

    (hazard,) = races(body)
    assert "pass wait= with submission 'producer'" in hazard.message
    assert hazard.message.endswith("when you submit 'consumer'.")


@pytest.mark.parametrize("verb", ["read", "write", "free"])
@pytest.mark.parametrize("pause", [0, 50 * us, 5 * ms])
def test_the_host_is_told_to_await_whenever_it_comes(verb, pause):
    async def body(gpu, data):
        gpu.compute.submit(using(gpu, writes=data))
        if pause:
            await asyncio.sleep(pause)
        getattr(data, verb)()

    (hazard,) = races(body)
    assert f"task 'scenario' {verb}s bytes [0:1024]" in hazard.message
    assert f"await it before you {verb}" in hazard.message
    assert hazard.steps[-1].site.code == "getattr(data, verb)()"


def test_a_race_in_a_loop_is_reported_once():
    async def body(gpu, data):
        for _ in range(20):
            gpu.compute.submit(using(gpu, writes=data))
        await gpu.compute

    assert len(races(body)) == 1
    assert races(body, ordered=True) == ()


@pytest.mark.parametrize("use", ["read", "free", "submit"])
def test_any_use_after_free_is_reported_though_it_is_ordered(use):
    async def body(gpu, data):
        commands = using(gpu, reads=data[:4])
        await gpu.compute.submit(commands)
        data.free()
        if use == "submit":
            await gpu.compute.submit(commands)
        else:
            getattr(data, use)()

    (hazard,) = races(body)
    assert "after task 'scenario' has freed it" in hazard.message
    assert "data.free()" in [step.site.code for step in hazard.steps]


def test_a_secondary_list_races_with_its_own_second_call():
    def calls(*between):
        async def body(gpu, data):
            bundle = gpu.command_list(secondary=True).add(WORK, writes=data)
            await gpu.compute.submit(
                gpu.command_list().execute(bundle).add(between).execute(bundle)
            )
            data.free()

        return races(body)

    assert len(calls()) == 1
    assert calls(Barrier()) == ()


def test_a_reset_list_forgets_its_buffers():
    async def body(gpu, data):
        await gpu.compute.submit(commands := using(gpu, writes=data))
        data.free()
        commands.reset()
        await gpu.compute.submit(commands.add(WORK))

    assert races(body) == ()


# What the host learns


class Frame:
    """A sampled list that writes a buffer in a secondary list, with all that can show its end."""

    def __init__(self, gpu, data):
        self.session = session = open_context(gpu).create_session()
        session.enable("GPUTime")
        self.queue, self.fence, self.commands = gpu.compute, gpu.fence(), gpu.command_list()
        self.bundle = gpu.command_list(secondary=True).add(WORK, writes=data)
        with (
            session.running(),
            session.record(0, self.commands) as recorder,
            recorder.sample(0) as self.sample,
        ):
            self.commands.add(WORK).execute(self.bundle)
        self.sent = self.queue.submit(self.commands, signal=self.fence)


async def called_back(job):
    called = asyncio.Event()
    job.add_done_callback(lambda _: called.set())
    await called.wait()


async def later(look):
    await asyncio.sleep(1 * ms)
    look()


async def until(condition):
    while not condition():
        await asyncio.sleep(30 * us)


async def timed_out(job):
    with pytest.raises(GpaTimeout):
        await job.wait(timeout=1 * us)


JOB_WAYS = {
    "await": lambda job: job,
    "wait": lambda job: job.wait(timeout=1),
    "asyncio.wait": lambda job: asyncio.wait([job]),
    "gather": asyncio.gather,
    "wait_for": lambda job: asyncio.wait_for(job, 1),
    "as_completed": lambda job: next(iter(asyncio.as_completed([job]))),
    "callback": called_back,
    "done": lambda job: until(job.done),
    "result": lambda job: later(job.result),
    "exception": lambda job: later(job.exception),
    "state": lambda job: later(lambda: job.state),
    "history": lambda job: later(lambda: job.history),
}
LESSONS = {
    "submission reached": lambda f: f.sent.reached(SubmissionState.COMPLETE),
    "list reached": lambda f: f.commands.reached(CommandListState.COMPLETE),
    "queue reached": lambda f: f.queue.reached(QueueState.IDLE),
    "sample reached": lambda f: f.sample.reached(SampleState.COMPLETE),
    "fence": lambda f: f.fence,
    "fence.wait": lambda f: f.fence.wait(),
    "fence reached": lambda f: f.fence.reached(FenceState.SIGNALED),
    "fence.value": lambda f: until(lambda: f.fence.value),
    "fence.state": lambda f: until(lambda: f.fence.state is FenceState.SIGNALED),
    "wait_pass": lambda f: f.session.wait_pass(0),
    "pass reached": lambda f: f.session.passes[0].reached(PassState.READY),
    "pass.state": lambda f: until(lambda: f.session.passes[0].state is PassState.READY),
    "is_pass_complete": lambda f: until(lambda: f.session.is_pass_complete(0)),
    "is_complete": lambda f: until(f.session.is_complete),
    "wait_result": lambda f: f.session.wait_result(0),
    "wait_results": lambda f: f.session.wait_results(),
    "session reached": lambda f: f.session.reached(SessionState.RESULT_COLLECTED),
}
NO_LESSONS = {
    "sleep": lambda f: asyncio.sleep(1 * ms),
    "expect": lambda f: later(lambda: expect(f.sent).went_through(SubmissionState.COMPLETE)),
    "always": lambda f: later(lambda: always(lambda: f.sent.done() and f.fence.value)),
    "always polls": lambda f: later(lambda: always(f.session.is_complete)),
    "timeout": lambda f: timed_out(f.sent),
    "running": lambda f: f.sent.reached(SubmissionState.RUNNING),
    "value 0": lambda f: f.fence.wait(0),
    "another queue": lambda f: f.queue.gpu.graphics,
    "repr": lambda f: later(lambda: repr(f.sent)),
}


def read_after(lesson, **options):
    async def body(gpu, data):
        await lesson(Frame(gpu, data))
        data.read()

    return races(body, **options)


@pytest.mark.parametrize("way", JOB_WAYS)
@pytest.mark.parametrize("job", ["sent", "commands", "bundle", "queue", "sample"])
def test_the_host_learns_from_any_job(job, way):
    assert read_after(lambda frame: JOB_WAYS[way](getattr(frame, job))) == ()


@pytest.mark.parametrize("lesson", LESSONS)
def test_the_host_learns_from_states_fences_and_results(lesson):
    assert read_after(LESSONS[lesson]) == ()
    assert (
        read_after(LESSONS[lesson], seed=1, faults=[faults.LateResults(by=200 * us, chance=1)])
        == ()
    )


@pytest.mark.parametrize("lesson", NO_LESSONS)
def test_the_host_learns_nothing_from(lesson):
    assert len(read_after(NO_LESSONS[lesson])) == 1


def test_a_sample_shows_only_the_work_up_to_its_end():
    async def body(gpu, data):
        session, commands = open_context(gpu).create_session(), gpu.command_list()
        session.enable("GPUTime")
        with session.running(), session.record(0, commands) as recorder:
            with recorder.sample(0) as sample:
                commands.add(WORK, writes=data[:8])
            commands.add(WORK, writes=data[8:])
        gpu.compute.submit(commands)
        await asyncio.sleep(1 * ms)
        await sample
        data.read()

    (hazard,) = races(body)
    assert "writes bytes [8:1024]" in hazard.message


@pytest.mark.parametrize("way", ["capture", "wait_sqtt", "wait_pass", "is_complete"])
def test_a_capture_shows_only_the_work_up_to_its_end(way):
    async def body(gpu, data):
        session, commands = open_context(gpu, api="dx12").create_session("sqtt"), gpu.command_list()
        with session.running():
            capture = session.begin_sqtt(commands)
            session.end_sqtt(commands.add(WORK, writes=data[:8]))
        gpu.compute.submit(commands.add(WORK, writes=data[8:]))
        ways = {"capture": capture.wait, "wait_sqtt": session.wait_sqtt}
        ways["wait_pass"] = lambda: session.wait_pass(0)
        await ways.get(way, lambda: until(session.is_complete))()
        data.read()

    (hazard,) = races(body)
    assert "writes bytes [8:1024]" in hazard.message


@pytest.mark.parametrize("way", ["event", "finish", "wait list", "old wait list"])
def test_the_host_learns_through_opencl(way):
    async def body(gpu, data):
        context = opencl.Context(gpu)
        queue, other = context.create_queue(), context.create_queue()
        queue.gpu_queue.submit(using(gpu, writes=data))
        event = queue.marker()
        if way == "old wait list":
            await asyncio.sleep(1 * ms)
        await (
            event
            if way == "event"
            else queue.finish()
            if way == "finish"
            else other.marker(wait=event)
        )
        data.read()

    assert races(body) == ()


def test_a_fence_value_shows_its_own_frame_though_later_ones_have_run():
    async def body(gpu, data):
        fence = gpu.fence()
        for frame in (1, 2):
            gpu.compute.submit(using(gpu, writes=data[frame : frame + 1]), signal=fence.at(frame))
        await asyncio.sleep(1 * ms)
        await fence.at(1)
        data.read()

    (hazard,) = races(body)
    assert "writes bytes [2:3]" in hazard.message


def test_a_reset_straight_after_the_signal_loses_no_order():
    async def body(gpu, data):
        fence = gpu.fence()
        sent = gpu.graphics.submit(using(gpu, reads=data), wait=fence)
        await asyncio.sleep(1 * ms)
        data.write()
        fence.signal()
        fence.reset()
        await sent

    assert races(body) == ()


def test_a_fence_that_is_used_again_shows_only_its_latest_signal():
    async def body(gpu, data):
        fence = gpu.fence()
        gpu.compute.submit(using(gpu, writes=data), signal=fence)
        await asyncio.sleep(1 * ms)
        fence.reset()
        gpu.graphics.submit(signal=fence)
        await fence
        data.read()

    assert len(races(body)) == 1


@pytest.mark.parametrize("at", [50 * us, 150 * us, 500 * us])
def test_to_clean_up_after_a_lost_device_is_no_race(at):
    async def body(gpu, data):
        for _ in range(2):
            gpu.compute.submit(using(gpu, reads=data))
        with pytest.raises(DeviceLost):
            await gpu.fence()
        data.free()

    assert races(body, faults=[faults.DeviceLoss(at=at)]) == ()


def test_work_that_would_never_start_accesses_nothing():
    async def body(gpu, data):
        gpu.compute.submit(using(gpu, writes=data), wait=gpu.fence())
        data.read()

    assert races(body) == ()


# Cost


@simulated
async def test_a_ring_leaves_no_more_to_remember_than_it_has_slots():
    gpu = Gpu(CARD)
    ring, fence = gpu.buffer(size=3 * 256), gpu.fence()
    for frame in range(300):
        slot = ring[frame % 3 * 256 :][:256]
        await fence.at(max(frame - 2, 0))
        slot.write()
        gpu.graphics.submit(using(gpu, reads=slot), signal=fence.at(frame + 1))
    kept = impl_of(ring).memory.latest.values()
    assert [len(ranges.within(0, ring.size)) for ranges in kept] == [3, 3]


@simulated
async def test_with_no_buffer_nothing_listens():
    gpu = Gpu(CARD)
    await gpu.compute.submit(using(gpu, reads=[]), signal=gpu.fence())
    instruments = impl_of(gpu).kernel.instruments
    assert (instruments.started, instruments.released, instruments.acquired) == ((), (), ())


# Bad input


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda gpu, data: gpu.buffer(size=0), "from 1 up"),
        (lambda gpu, data: gpu.buffer(size=1.5), "whole number"),
        (lambda gpu, data: gpu.buffer(name="", size=1), "non-empty"),
        (lambda gpu, data: data[3], "sliced by bytes"),
        (lambda gpu, data: data[::2], "no step"),
        (lambda gpu, data: data[:17], "has 16 bytes"),
        (lambda gpu, data: data[8:][:9], r"\[8:16\] has 8 bytes"),
        (lambda gpu, data: data[0.5:], "whole number"),
        (lambda gpu, data: data[9:4], "two slices"),
        (lambda gpu, data: using(gpu, reads="data"), "reads= takes buffers .* not 'data'"),
        (lambda gpu, data: using(gpu, writes=[data, None]), "writes= takes buffers"),
        (lambda gpu, data: Gpu(CARD, ordered_submissions="yes"), "True or False"),
    ],
)
@simulated
async def test_bad_input_is_refused(call, words):
    gpu = Gpu(CARD)
    with pytest.raises(InputError, match=words):
        call(gpu, gpu.buffer(size=16))


@simulated
async def test_a_buffer_of_another_gpu_is_refused_and_adds_nothing():
    gpu, other = Gpu(CARD), Gpu(CARD)
    commands = gpu.command_list()
    with pytest.raises(UsageError, match="another GPU"):
        commands.add(Copy(duration=1 * ms), reads=other.buffer(size=1))
    await gpu.copy.submit(commands)
    assert gpasim.now() == 0


def test_a_buffer_of_another_simulation_is_refused():
    async def make():
        return Gpu(CARD).buffer(size=1)

    with pytest.raises(UsageError, match="another simulation"):
        gpasim.run(make).value.read()
