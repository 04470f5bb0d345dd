import asyncio
from functools import partial

import pytest

import gpasim
from gpasim import Copy, Dispatch, Draw, GpaTimeout, Gpu, InputError, Status, ms, profile, us
from tests.helpers import CARD, fails_with, simulated

MIXED_FRAME = [
    Copy(32 << 20, direction="upload"),
    Draw(vertices=90_000, pixels=2_000_000, tessellation=4),
    Draw(vertices=3, pixels=2_000_000, blend=True),
    gpasim.Barrier(),
    Dispatch(groups=(120, 68), group_size=(16, 16)),
]


@pytest.mark.parametrize(
    "card", ["Hawaii", "RX 580", "RX Vega", "RX 5700 XT", CARD, "RX 7900 XTX", "RX 9070 XT"]
)
@pytest.mark.parametrize("api", ["vulkan", "dx12"])
@simulated
async def test_all_counters_of_each_generation_over_a_mixed_frame(card, api):
    gpu = Gpu(card)
    catalogue = gpasim.counters_for(gpu.card, api)
    results = await profile(gpu, MIXED_FRAME, catalogue.names, api=api)
    values = results.to_numpy()
    assert values.shape == (5, len(catalogue))
    assert (abs(values) < 1e13).all()
    assert results["GPUBusy"] == 100
    per_second = 1e3 if gpu.card.generation == "gfx7" else 1e9
    passes = len(catalogue.plan(catalogue.names))
    assert results["GPUTime"] / per_second == pytest.approx(gpasim.now() / passes, abs=50e-9)


@simulated
async def test_concurrent_calls_take_turns_and_leave_nothing_open():
    gpu = Gpu(CARD)
    calls = (profile(gpu, Dispatch(groups=n), ["GPUTime", "CSWavefrontsLaunched"]) for n in (3, 5))
    assert [r["CSWavefrontsLaunched"] for r in await asyncio.gather(*calls)] == [3, 5]
    assert gpasim.open_context(gpu).sessions == ()


@simulated
async def test_an_open_context_is_used_and_stays_open():
    gpu = Gpu(CARD)
    with gpasim.open_context(gpu, "dx12") as context:
        for target in (gpu, context):
            result = await profile(target, Dispatch(duration=5 * us), "GPUTime", queue=gpu.compute)
            assert result[0] == {"GPUTime": 5000}
        assert (context.state.name, context.sessions) == ("OPEN", ())
        assert gpu.clock.state is gpasim.ClockMode.PROFILING


@simulated
async def test_mistakes_leave_the_gpu_usable():
    gpu = Gpu(CARD)
    with fails_with(Status.COUNTER_NOT_FOUND):
        await profile(gpu, Draw(), ["Nonsense"])
    with fails_with(Status.NO_COUNTERS_ENABLED):
        await profile(gpu, Draw(), [])
    with pytest.raises(InputError, match="Work is"):
        await profile(gpu, "draw", ["GPUTime"])
    with pytest.raises(GpaTimeout):
        await profile(gpu, Draw(duration=2 * ms), ["GPUTime"], timeout=1 * ms)
    assert len(await profile(gpu, [], ["GPUTime", "GPUBusy", "gputime"])) == 0


@pytest.mark.parametrize(
    ("card", "ticks"), [("Hawaii", [3000, 3000]), (CARD, [3000, 100_000, 103_000] * 2)]
)
def test_every_timing_event_reads_its_own_timestamp(card, ticks):
    async def scenario(event):
        await asyncio.sleep(1 * ms)
        with gpasim.open_context(Gpu(card), hardware_counters=True) as context:
            return (await profile(context, Draw(duration=30 * us), event))[event]

    events = [f"GPUTime:0:{number}" for number in range(len(ticks))]
    assert [gpasim.run(partial(scenario, event)).value for event in events] == ticks


@simulated
async def test_arguments_are_taken_as_a_session_takes_them():
    gpu = Gpu(CARD)
    with gpasim.open_context(gpu, "dx12") as context:
        results = await profile(gpu, Draw(), context.counters[:2], api="DX12")
        assert results.counters == context.counters.names[:2]
        with pytest.raises(InputError, match="cannot profile through 'vulkan'"):
            await profile(context, Draw(), "GPUTime", api="vulkan")
