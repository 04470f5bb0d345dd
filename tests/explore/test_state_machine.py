"""Drives the public API at random. Whatever is called when, only gpasim's own errors come back."""

import asyncio
import contextlib
import functools
import os

import pytest
from hypothesis import HealthCheck, settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import gpasim
from gpasim import Barrier, Copy, Dispatch, Draw, GpasimError, faults, ms, us
from gpasim.runner.simulation import Simulation
from tests.helpers import CARD, new_session

recent = st.sampled_from([0, 0, 0, 1, 1, 2, 3, 5])
small = st.integers(0, 2)
pauses = st.sampled_from([150 * us, 0, 0, 0, 20 * us, 70 * us, 10 * ms])
rarely = st.sampled_from([0] * 7 + [1])
timeouts = st.sampled_from([None, 0, 50 * us, 5 * ms])
counters = st.sampled_from(
    [["GPUTime"], ["CSWavefrontsLaunched"], ["GPUTime", "CSWavefrontsLaunched"], ["GPUBusy"]]
)
work = st.sampled_from(
    [Dispatch(duration=100 * us), Dispatch(duration=0), Draw(vertices=300), Copy(4096), Barrier()]
)
FAULTS = [
    functools.partial(faults.Jitter, 70 * us),
    functools.partial(faults.QueueStall, 300 * us),
    functools.partial(faults.LateResults, 200 * us),
    faults.ClockChange,
    faults.AllocationFailure,
    faults.DriverFailure,
    functools.partial(faults.GpuHang, 1 * ms),
    faults.DeviceLoss,
]


class NothingYet(Exception):
    """A step needs a kind of object of which there is none."""


def pick(things, back):
    if not things:
        raise NothingYet
    return things[-1 - back % len(things)]


def step(**arguments):
    """Make a rule of a plain function, which runs inside the simulation, before a pause."""

    def decorate(action):
        def inside(self, pause, **drawn):
            self.do(lambda: action(self, **drawn), pause)

        inside.__name__ = action.__name__
        return rule(pause=pauses, **arguments)(inside)

    return decorate


class Profiler(RuleBasedStateMachine):
    simulation = None

    @initialize(seed=st.none() | st.integers(0, 99), api=st.sampled_from(["dx12", "vulkan"]))
    def start(self, seed, api):
        self.simulation = Simulation(seed=seed, allow_hazards=True)
        self.contexts, self.sessions, self.lists, self.recorders = [], [], [], []
        self.jobs, self.waits = [], []

        def set_up():
            self.gpu = gpasim.Gpu(CARD)
            self.fence = self.gpu.fence()
            self.contexts.append(gpasim.open_context(self.gpu, api))

        self.do(set_up)

    def do(self, action, pause=0):
        async def call():
            with contextlib.suppress(GpasimError, NothingYet):
                action()
            if pause:
                await asyncio.sleep(pause)

        self.simulation.loop.run_until_complete(call())

    def wait(self, start):
        async def waiter():
            with contextlib.suppress(GpasimError):
                str(await start())

        self.waits.append(asyncio.create_task(waiter()))

    def begin_anew(self, kind, names=(), takes_over=True):
        context = self.contexts[-1]
        if takes_over and context.active_session:
            context.active_session.abort()
        self.sessions.append(session := context.create_session(kind))
        if kind != 2:
            session.enable(names if kind == 0 else 0)
        session.begin()
        return session

    def new_list(self, secondary=False):
        self.lists.append(self.gpu.command_list(secondary))
        return self.lists[-1]

    @step(
        reopen=st.sampled_from([True, True, False]),
        mode=st.sampled_from(list(gpasim.ClockMode)),
        close=small,
    )
    def change_context(self, reopen, mode, close):
        if close:
            self.contexts[-1].set_clock_mode(mode)
        else:
            self.contexts[-1].close()
        if reopen:
            self.contexts.append(gpasim.open_context(self.gpu, "dx12", clock_mode=mode))

    @step(names=counters, kind=st.sampled_from([0, 0, 0, 1, 2, 3]), takes_over=st.booleans())
    def begin_a_session(self, names, kind, takes_over):
        self.begin_anew(kind, names, takes_over)

    @step(names=counters, queue=small, item=work, ends=st.booleans(), held=rarely)
    def profile_a_frame(self, names, queue, item, ends, held):
        session = self.begin_anew(0, names)
        for index in range(session.pass_count):
            self.recorders.append(recorder := session.record(index, self.new_list()))
            with recorder, recorder.sample(0):
                recorder.commands.add(item)
            self.gpu.queues[queue // 2].submit(recorder.commands, wait=[self.fence] * held)
        if ends:
            session.end()
            self.wait(session.wait_results)

    @step(
        back=recent,
        call=st.sampled_from(["begin", "end", "end", "abort", "reset", "delete", "disable_all"]),
    )
    def change_a_session(self, back, call):
        getattr(pick(self.sessions, back), call)()

    @step(back=recent, names=counters, call=st.sampled_from(["enable", "disable"]))
    def change_counters(self, back, names, call):
        getattr(pick(self.sessions, back), call)(*names)

    @step(back=recent, number=small)
    def poll(self, back, number):
        session = pick(self.sessions, back)
        for question in (
            lambda: session.pass_count,
            lambda: session.is_pass_complete(number),
            session.is_complete,
            lambda: session.sample_id(number),
            lambda: session.result_size(number),
        ):
            with contextlib.suppress(GpasimError):
                question()

    @step(back=recent, index=st.sampled_from([0, 0, 1]), on=st.booleans() | recent, sample=small)
    def record(self, back, index, on, sample):
        commands = self.new_list(on) if isinstance(on, bool) else pick(self.lists, on)
        self.recorders.append(recorder := pick(self.sessions, back).record(index, commands))
        if sample:
            self.jobs.append(recorder.begin_sample(sample))
            commands.add(Dispatch(duration=40 * us))

    @step(back=recent, sample=small, call=st.sampled_from(["begin_sample", "continue_sample"]))
    def start_a_sample(self, back, sample, call):
        self.jobs.append(getattr(pick(self.recorders, back), call)(sample))

    @step(back=recent, sample=st.booleans(), whole=st.booleans(), submits=st.booleans())
    def finish_recording(self, back, sample, whole, submits):
        recorder = pick(self.recorders, back)
        if sample:
            recorder.end_sample()
        if whole:
            recorder.end()
        if submits:
            self.gpu.graphics.submit(recorder.commands)

    @step(
        back=recent, executes=st.booleans(), ids=st.lists(st.integers(2, 5), min_size=1, max_size=2)
    )
    def use_a_secondary_list(self, back, executes, ids):
        primary = pick(self.recorders, back)
        secondary = self.sessions[-1].record(0, self.new_list(secondary=True))
        with secondary, secondary.sample(len(self.lists) + 10):
            secondary.commands.add(Dispatch(duration=30 * us))
        if executes:
            primary.commands.execute(secondary.commands)
        self.jobs += primary.copy_samples(secondary, ids)

    @step(reuse=rarely, kind=st.integers(1, 3), steps=st.sampled_from([3, 3, 2, 1, 0]))
    def capture(self, reuse, kind, steps):
        session = pick(self.sessions, 0) if reuse else self.begin_anew(kind)
        which, commands = ["spm", "sqtt", "sqtt_spm"][kind - 1], self.new_list()
        getattr(session, f"begin_{which}")(commands)
        commands.add(Dispatch(duration=50 * us))
        if steps > 0:
            getattr(session, f"end_{which}")(commands)
        if steps > 1:
            self.gpu.graphics.submit(commands)
        if steps > 2:
            session.end()
        self.wait(session.wait_spm if which == "spm" else session.wait_sqtt)

    @step(back=recent, item=work | recent | st.none())
    def change_a_list(self, back, item):
        commands = pick(self.lists, back)
        if item is None:
            commands.reset()
        elif isinstance(item, int):
            commands.execute(pick(self.lists, item))
        else:
            commands.add(item)

    @step(backs=st.lists(recent, max_size=2), queue=small, wait=rarely, signal=small)
    def submit(self, backs, queue, wait, signal):
        lists = [pick(self.lists, back) for back in backs]
        fences = {"wait": self.fence.at(wait), "signal": self.fence.at(signal)}
        self.jobs.append(self.gpu.queues[queue].submit(*lists, **fences))

    @step(value=small)
    def set_the_fence(self, value):
        self.fence.signal(value) if value else self.fence.reset()

    @step(back=recent, number=small, timeout=timeouts, how=st.integers(0, 3))
    def wait_for_a_session(self, back, number, timeout, how):
        session = pick(self.sessions, back)
        waits = [
            lambda: session.wait_pass(number, timeout=timeout),
            lambda: session.wait_result(number, timeout=timeout),
            lambda: session.wait_results(timeout=timeout),
            lambda: session.reached(list(gpasim.SessionState)[number + 1], timeout=timeout),
        ]
        self.wait(waits[how])

    @step(back=recent, timeout=timeouts, kind=st.integers(0, 3))
    def wait_for_the_gpu(self, back, timeout, kind):
        thing = pick([self.jobs, self.lists, self.gpu.queues, [self.fence]][kind], back)
        self.wait(lambda: thing.wait(timeout=timeout))

    @step(names=counters, item=work)
    def profile_in_the_background(self, names, item):
        self.wait(lambda: gpasim.profile(self.gpu, item, names))

    @step(back=recent, device=st.booleans())
    def cancel(self, back, device):
        queues = [task for task in asyncio.all_tasks() if task.get_name().startswith("queue ")]
        waits = [task for task in self.waits if not task.done()]
        pick(sorted(queues, key=asyncio.Task.get_name) if device else waits, back).cancel()

    @step(fault=st.sampled_from(FAULTS), after=st.sampled_from([None, 0, 60 * us]))
    def inject(self, fault, after):
        faults.inject(fault(chance=0.3) if after is None else fault(at=gpasim.now() + after))

    @invariant()
    def each_busy_queue_has_a_task(self):
        busy = sum(queue.state.name != "IDLE" for queue in self.gpu.queues)
        assert busy <= len(self.simulation.kernel.tasks.device)

    def wait_for_everything(self):
        for thing in (*self.jobs, *self.lists, *self.gpu.queues):
            self.wait(thing.wait)
        for session in self.sessions:
            self.wait(functools.partial(session.wait_pass, 0))
            self.wait(functools.partial(session.reached, gpasim.SessionState.RESULT_COLLECTED))
        self.wait(functools.partial(self.fence.wait, 99))

    def teardown(self):
        if self.simulation is None:
            return
        loop = self.simulation.loop
        try:
            self.do(self.wait_for_everything)
            # A lost device must wake every waiter.
            self.do(lambda: faults.inject(faults.DeviceLoss(at=gpasim.now())), pause=1)
            if any(not task.done() for task in self.waits):
                loop.run_until_complete(asyncio.wait(self.waits))
        finally:
            error = self.simulation.end()
        if error is not None:
            raise error
        assert not asyncio.all_tasks(loop)
        assert self.simulation.outcome("machine", None, None, loop.ticks).digest


TestProfiler = Profiler.TestCase
TestProfiler.settings = settings(
    max_examples=int(os.environ.get("GPASIM_MACHINE_EXAMPLES", "40")),
    stateful_step_count=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def test_a_lost_device_wakes_the_waiter_of_a_session_that_can_now_never_end():
    async def scenario():
        session = new_session(gpasim.Gpu(CARD))
        with pytest.raises(gpasim.DeviceLost):
            await session.reached(gpasim.SessionState.RESULT_COLLECTED)

    gpasim.run(scenario, faults=[faults.DeviceLoss(at=1 * ms)])
