"""What is shared or left out for speed changes no answer, and keeps nothing of a run alive."""

import asyncio
import functools
import gc
import random
import weakref

import numpy as np
import pytest

import gpasim
from gpasim import Barrier, Dispatch, Draw, Gpu, InputError, Shader, faults, open_context, us
from gpasim._faces import impl_of
from gpasim.gpa.session import counting
from gpasim.gpa.session.ranges import SampleRange
from gpasim.gpu.model.memo import REMEMBERED, Memo
from gpasim.kernel.scheduler import Scheduler
from tests.helpers import CARD

COUNTERS = "GPUTime", "ExecutionStart", "GPUBusy", "CSBusy", "L2CacheHit", "MemUnitStalled"
PIECES = (
    Barrier(),
    Dispatch(duration=0),
    Dispatch(duration=5 * us),
    Dispatch(duration=10 * us, events={"TCP:0:9": 77}),
    Dispatch(groups=999),
    Draw(vertices=3000, pixels=90_000),
)


async def disturbed(seed, *, watched=False):
    """Samples of any length, with another queue's work and changes of clock now and then."""
    pick = random.Random(seed).choice
    samples = [[pick(PIECES) for _ in range(pick([0, 1, 1, 3]))] for _ in range(12)]
    gpu = Gpu(CARD)
    if watched:  # while a probe is open, no sample is taken to be alone
        impl_of(gpu).engine.open_probe()
    with open_context(gpu) as context:
        session = context.create_session()
        session.enable(*COUNTERS)
        with session.running():
            for index in range(session.pass_count):
                commands = gpu.command_list()
                with session.record(index, commands) as recorder:
                    for number, work in enumerate(samples):
                        with recorder.sample(number):
                            commands.add(work)
                gpu.graphics.submit(commands)
                await asyncio.sleep(pick([0, 5, 10, 17, 40]) * us)
                if (mode := pick([None, None, None, "peak", "profiling"])) is not None:
                    context.set_clock_mode(mode)
                elif pick([True, False]):
                    gpu.compute.submit(gpu.command_list().add(pick(PIECES[:5])))
                await gpu.graphics
        return table(await session.wait_results())


def table(results):
    return np.vstack([results.to_numpy(), results.total.to_numpy()]).tolist()


@pytest.mark.parametrize("seed", range(20))
def test_a_sample_that_runs_alone_reads_what_a_probe_would_see(seed):
    plain, watched = (
        gpasim.run(functools.partial(disturbed, seed, watched=watched), allow_hazards=True)
        for watched in (False, True)
    )
    assert (plain.value, plain.digest) == (watched.value, watched.digest)


async def interrupted_profile(seed, *, watched=False):
    """A call of `profile`, during which something looks at its samples or gets in their way."""
    pick = random.Random(seed).choice
    gpu, seen = Gpu(CARD, latency_spread=0), []
    context = open_context(gpu)
    if watched:  # while a condition is in force, every sample is an object from the start
        gpasim.always(lambda: True)
    pieces = pick([PIECES, PIECES[1:4]])  # with round times, much happens just as a sample ends
    work = [pick(pieces) for _ in range(pick([0, 1, 6, 6, 6]))]
    timeout = pick([None, None, None, 150 * us])
    profiling = asyncio.create_task(gpasim.profile(context, work, COUNTERS, timeout=timeout))
    await asyncio.sleep(0)
    passes = [one_pass for session in context.sessions for one_pass in session.passes]

    def look():
        samples = [sample for one_pass in passes for sample in one_pass.samples]
        seen.append([(hash(sample), sample.state, sample.history) for sample in samples])
        return True

    for _ in range(2):
        await asyncio.sleep(pick(range(0, 150, 5)) * us)
        pick(
            [
                look,
                lambda: gpasim.always(look),
                lambda: gpu.buffer(size=4),
                lambda: gpu.compute.submit(gpu.command_list().add(pick(PIECES[:5]))),
                lambda: context.set_clock_mode("peak"),
                lambda: None,
            ]
        )()
    try:
        seen.append(table(await profiling))
    except gpasim.GpasimError as error:
        seen.append(str(error))
    await asyncio.sleep(pick([0, 1]))
    look()
    return seen


def run_interrupted(seed, **options):
    at = seed // 4 % 30 * 5 * us
    trouble = faults.DeviceLoss(at=at), faults.GpuHang(at=at, lost_after=None)
    run = gpasim.run(
        functools.partial(interrupted_profile, seed, **options),
        seed=seed if seed % 3 else None,
        faults=trouble[seed % 4 : seed % 4 + 1],
        allow_hazards=True,
        check=False,
    )
    return run.value, run.digest, str(run.error), list(map(str, run.hazards))


def test_a_range_of_samples_gives_the_run_of_ordinary_ones(monkeypatch):
    expanded_in = set()

    def expand(self, real=SampleRange.expand):
        samples = real(self)
        expanded_in.update(sample.state.name for sample in samples)
        return samples

    monkeypatch.setattr(SampleRange, "expand", expand)
    for seed in range(300):
        assert run_interrupted(seed) == run_interrupted(seed, watched=True), seed
    assert expanded_in == {"RECORDED", "RUNNING", "COMPLETE"}


def test_an_undisturbed_profile_expands_no_range(monkeypatch):
    async def scenario():
        return table(await gpasim.profile(Gpu(CARD), PIECES, COUNTERS))

    monkeypatch.delattr(SampleRange, "expand")
    assert len(gpasim.run(scenario).value) == len(PIECES) + 1


@pytest.mark.parametrize("batch", [1, 5, 11, 12])
def test_values_and_totals_do_not_depend_on_the_batches(monkeypatch, batch):
    scenario = functools.partial(disturbed, 3)
    whole = gpasim.run(scenario, allow_hazards=True).value
    monkeypatch.setattr(counting, "_BATCH", batch)
    monkeypatch.setattr(counting, "_COUNTED", Memo())
    assert gpasim.run(scenario, allow_hazards=True).value == whole


@pytest.mark.parametrize("count", [3, 100])
def test_the_same_work_is_counted_once_for_all_passes_and_runs(monkeypatch, count):
    calls = []

    def counted(*arguments, real=counting.count_events):
        calls.append(arguments)
        return real(*arguments)

    async def scenario(card):
        work = [Dispatch(groups=1 + number) for number in range(count)]
        return table(await gpasim.profile(Gpu(card), work, ["CSBusy", "L2CacheHit", "FetchSize"]))

    monkeypatch.setattr(counting, "count_events", counted)
    monkeypatch.setattr(counting, "_COUNTED", Memo())
    first, again = (gpasim.run(functools.partial(scenario, CARD), seed=s).value for s in (1, 2))
    assert (first, len(calls)) == (again, 1)
    assert gpasim.run(functools.partial(scenario, "RX 7900 XTX")).value != first


def test_counts_that_are_remembered_keep_no_run_alive():
    worlds = []

    async def scenario(seed):
        worlds.append(weakref.ref(impl_of(Gpu(CARD)).world))
        await disturbed(seed)

    for seed in range(4):
        gpasim.run(functools.partial(scenario, seed), allow_hazards=True)
    gc.collect()
    assert [world() for world in worlds] == [None] * 4


def test_a_memo_holds_a_bounded_weight():
    memo = Memo()
    assert memo.keep("too heavy", 0, REMEMBERED + 1) == 0
    memo.keep("a", 1, REMEMBERED - 1)
    memo.keep("b", 2)
    assert memo == {"a": 1, "b": 2}
    memo.keep("c", 3)
    assert memo == {"c": 3}


@pytest.mark.parametrize(("good", "bad"), [(1, True), ((64, 1), (64, True)), ([64, 1], [64, True])])
def test_work_is_checked_though_equal_arguments_have_passed(good, bad):
    Dispatch(groups=good)
    with pytest.raises(InputError, match="cannot be True"):
        Dispatch(groups=bad)


def test_work_of_a_subclass_shares_nothing():
    class Blur(Dispatch):
        pass

    plain, blur = (kind(groups=5, shader=Shader(valu=3)) for kind in (Dispatch, Blur))
    assert vars(plain) is vars(Dispatch(groups=5, shader=Shader(valu=3)))
    assert vars(blur) == vars(plain)
    assert vars(blur) is not vars(Blur(groups=5, shader=Shader(valu=3)))


@pytest.mark.parametrize("seed", range(10))
def test_a_queue_that_skips_ahead_gives_the_run_of_one_that_sleeps(monkeypatch, seed):
    def outcome():
        run = gpasim.run(functools.partial(disturbed, seed), seed=seed, allow_hazards=True)
        return run.value, run.digest

    skipping = outcome()
    monkeypatch.setattr(Scheduler, "skip_to", lambda *_: False)
    assert outcome() == skipping
