"""Opening and closing contexts, the drivers under them, and the clocks."""

import numpy as np
import pytest

import gpasim
from gpasim import (
    ClockMode,
    ContextState,
    Copy,
    Dispatch,
    Dx12Device,
    Gpu,
    InputError,
    QueueFamily,
    SampleType,
    Shader,
    Status,
    VulkanDevice,
    faults,
    open_context,
    profile,
    us,
)
from gpasim.counters.cards import GENERATIONS, all_cards
from gpasim.gpa.open_flags import options_for
from tests.helpers import CARD, fails_with, sampled_list, simulated

APIS = pytest.mark.parametrize("api", ["vulkan", "dx12"])
DEVICES = pytest.mark.parametrize("kind", [VulkanDevice, Dx12Device])
STEPS = {
    Dx12Device: {
        "find_module": Status.DRIVER_NOT_SUPPORTED,
        "find_entry_point": Status.DRIVER_NOT_SUPPORTED,
        "create_factory": Status.DRIVER_NOT_SUPPORTED,
        "create_interface": Status.DRIVER_NOT_SUPPORTED,
        "read_properties": Status.DRIVER_NOT_SUPPORTED,
        "check_counters_feature": Status.HARDWARE_NOT_SUPPORTED,
    },
    VulkanDevice: {
        "load_entry_points": Status.HARDWARE_NOT_SUPPORTED,
        "find_extension": Status.HARDWARE_NOT_SUPPORTED,
        "check_queue_families": Status.HARDWARE_NOT_SUPPORTED,
        "check_counters_feature": Status.HARDWARE_NOT_SUPPORTED,
        "list_perf_blocks": Status.FAILED,
    },
}
EACH_STEP = pytest.mark.parametrize(
    ("kind", "step"), [(kind, step) for kind in STEPS for step in STEPS[kind]]
)


def clock_calls(device):
    return [call.argument for call in device.calls if call.name == "set_clock_mode"]


async def time_alone(gpu, work):
    start = gpasim.now()
    await gpu.graphics.submit(gpu.command_list().add(work))
    return gpasim.now() - start


# Flags


@pytest.mark.parametrize(
    ("flags", "mode"),
    [(0, "profiling"), (8, "none"), (0x10, "peak"), (0x20, "min_memory"), (0x40, "min_engine")],
)
@simulated
async def test_each_clock_flag_gives_its_mode(flags, mode):
    gpu = Gpu(CARD)
    open_context(gpu, **options_for(flags))
    assert gpu.clock.state is ClockMode(mode)


@pytest.mark.parametrize("flags", [0x18, 0x28, 0x48, 0x30, 0x50, 0x60, 0xF9, -1, 2**32, "8", None])
def test_two_clock_flags_or_no_number_are_an_invalid_parameter(flags):
    with fails_with(Status.INVALID_PARAMETER, "flags"):
        options_for(flags)


def test_bits_without_a_meaning_are_ignored():
    assert options_for(0x1000_0106 | 0x10) == options_for(0x10)


@simulated
async def test_flags_choose_which_counters_are_listed():
    def listed(flags):
        with open_context(Gpu(CARD), **options_for(flags)) as context:
            return context.counters

    derived, both, hardware = listed(0), listed(0x80), listed(0x01)
    assert not any(counter.is_hardware for counter in derived)
    assert hardware[0].is_hardware
    assert "GPUTime" not in hardware
    assert both.names == derived.names + hardware.names
    assert listed(0x81).names == hardware.names


# Opening and closing


@APIS
@simulated
async def test_a_device_carries_one_context_at_a_time(api):
    gpu = Gpu(CARD)
    first = open_context(gpu, api)
    with fails_with(Status.CONTEXT_ALREADY_OPEN):
        open_context(gpu, api, clock_mode="peak")
    assert (first.device.ref_count, gpu.clock.state) == (2, ClockMode.PROFILING)
    first.close()
    with fails_with(Status.CONTEXT_NOT_FOUND):
        first.close()
    assert open_context(gpu, api).state is ContextState.OPEN
    assert first.state is ContextState.CLOSED


@DEVICES
@simulated
async def test_a_context_holds_its_device_from_open_to_close(kind):
    device = kind(Gpu(CARD))
    assert (device.ref_count, device.held) == (1, ())
    with open_context(device):
        assert device.ref_count == 2
        assert device.held
    assert (device.ref_count, device.held) == (1, ())


@simulated
async def test_one_gpu_carries_both_apis_with_a_session_active_on_each():
    gpu = Gpu(CARD)
    sessions = [open_context(gpu, api).create_session() for api in ("dx12", "vulkan")]
    for session in sessions:
        session.enable("GPUTime")
        session.begin()
    for session, micros in zip(sessions, (100, 300), strict=True):
        gpu.graphics.submit(sampled_list(session, 0, Dispatch(duration=micros * us)))
        session.end()
    assert [(await s.wait_result(0))["GPUTime"] for s in sessions] == [100_000, 300_000]


@simulated
async def test_sessions_are_unlimited_and_closing_deletes_them_all():
    context = open_context(Gpu(CARD))
    sessions = [context.create_session() for _ in range(2000)]
    sessions[0].enable("GPUTime")
    sessions[0].begin()
    assert context.sessions == tuple(sessions)
    context.close()
    assert context.sessions == ()
    assert all(session.deleted for session in sessions)
    with fails_with(Status.SESSION_NOT_FOUND):
        sessions[1].enable("GPUTime")
    with fails_with(Status.CONTEXT_NOT_FOUND):
        context.create_session()


@simulated
async def test_only_its_own_context_deletes_a_session():
    gpu = Gpu(CARD)
    owner, other = open_context(gpu, "vulkan"), open_context(gpu, "dx12")
    session = owner.create_session()
    with fails_with(Status.FAILED, "belongs to context 'vulkan'"):
        other.delete_session(session)
    assert not session.deleted
    owner.delete_session(session)
    assert session.deleted


@EACH_STEP
@simulated
async def test_a_failed_step_gives_the_real_status_and_gives_everything_back(kind, step):
    gpu = Gpu(CARD)
    device, steps = kind(gpu, fail=step), list(STEPS[kind])
    with fails_with(STEPS[kind][step], step):
        open_context(device)
    before = steps[: steps.index(step)]
    assert [(c.name, c.ok) for c in device.calls] == [*((s, True) for s in before), (step, False)]
    assert (device.ref_count, device.held, gpu.clock.state) == (1, (), ClockMode.NONE)
    device.fail = ()
    assert (await profile(open_context(device), Dispatch(duration=us), "GPUTime"))["GPUTime"] == 1e3


@EACH_STEP
def test_a_fault_fails_a_step_of_a_scenario_that_names_no_device(kind, step):
    async def scenario():
        open_context(Gpu(CARD), kind.api)

    with fails_with(STEPS[kind][step], step):
        gpasim.run(scenario, faults=[faults.DriverFailure(step, at=0)])


@pytest.mark.parametrize(
    ("make", "hint"),
    [
        (lambda gpu: Dx12Device(gpu, fail="create_factroy"), "Did you mean 'create_factory'"),
        (lambda gpu: VulkanDevice(gpu, fail=["create_factory"]), "no call 'create_factory'"),
        (lambda gpu: Dx12Device(gpu, fail=None), "The calls are find_module"),
        (lambda gpu: Dx12Device(CARD), "made on a Gpu"),
        (lambda gpu: Dx12Device(gpu, vendor_id="amd"), "vendor_id"),
        (lambda gpu: Dx12Device(gpu, timestamp_hz=0), "timestamp_hz"),
        (lambda gpu: VulkanDevice(gpu, timestamp_period=float("nan")), "timestamp_period"),
        (lambda gpu: VulkanDevice(gpu, timestamp_period=True), "timestamp_period"),
        (lambda gpu: VulkanDevice(gpu, queue_families=QueueFamily("copy")), "is a list"),
        (lambda gpu: VulkanDevice(gpu, queue_families=["graphics"]), "is a list"),
        (lambda gpu: QueueFamily("video"), "'graphics', 'compute' or 'copy'"),
        (lambda gpu: QueueFamily("graphics", 65), "from 0 to 64"),
        (lambda gpu: open_context(CARD), "takes a Gpu"),
    ],
)
@simulated
async def test_a_device_that_cannot_be_made_says_why(make, hint):
    with pytest.raises(InputError, match=hint):
        make(Gpu(CARD))


@simulated
async def test_bad_options_open_nothing():
    device = Dx12Device(Gpu(CARD))
    with fails_with(Status.API_NOT_SUPPORTED):
        open_context(device.gpu, "opengl")
    with fails_with(Status.INVALID_PARAMETER):
        open_context(device, "vulkan")
    with fails_with(Status.INVALID_PARAMETER, "Did you mean 'peak'"):
        open_context(device, clock_mode="peek")
    assert (device.calls, device.ref_count) == ((), 1)


# Hardware


@DEVICES
@pytest.mark.parametrize("vendor_id", [0x10DE, 0x8086])
@simulated
async def test_other_vendors_are_refused(kind, vendor_id):
    device = kind(Gpu(CARD), vendor_id=vendor_id)
    with fails_with(Status.HARDWARE_NOT_SUPPORTED, f"{vendor_id:#06x}"):
        open_context(device)
    assert device.ref_count == 1


@APIS
@simulated
async def test_gfx6_cdna_and_three_ids_are_refused_but_still_run_work(api):
    outside = {c.generation: c for c in all_cards() if c.generation not in GENERATIONS}
    assert "gfx6" in outside
    assert any(name.startswith("cdna") for name in outside)
    by_id = [Gpu(device_id=number) for number in (0x1506, 0x164E, 0x13C0)]
    for gpu in [*map(Gpu, outside.values()), *by_id]:
        with fails_with(Status.HARDWARE_NOT_SUPPORTED):
            open_context(gpu, api)
        assert await time_alone(gpu, Dispatch(duration=5 * us)) == pytest.approx(5 * us)


@simulated
async def test_an_unknown_device_id_is_refused():
    with fails_with(Status.HARDWARE_NOT_SUPPORTED, "0xFFFE"):
        open_context(Gpu(device_id=0xFFFE))


@APIS
@pytest.mark.parametrize("generation", GENERATIONS)
@simulated
async def test_every_generation_opens_and_times_work(generation, api):
    with open_context(Gpu(generation), api) as context:
        results = await profile(context, Dispatch(duration=250 * us), "GPUTime")
    per_second = {"nanoseconds": 1e9, "milliseconds": 1e3}[results.units["GPUTime"]]
    assert results["GPUTime"] / per_second == pytest.approx(250 * us)


# Clocks


@APIS
@simulated
async def test_the_driver_hears_only_of_modes_that_differ(api):
    gpu = Gpu(CARD)
    with open_context(gpu, api) as context:
        for mode in ("profiling", "peak", "peak", "none", "none", "min_engine"):
            context.set_clock_mode(mode)
    assert clock_calls(context.device) == ["profiling", "peak", "none", "min_engine", "none"]
    assert [step.state for step in gpu.clock.history] == ["none", *clock_calls(context.device)]


@APIS
@simulated
async def test_mode_none_makes_no_call_and_so_leaves_the_clocks_of_another_context(api):
    gpu = Gpu(CARD)
    open_context(gpu, {"vulkan": "dx12", "dx12": "vulkan"}[api], clock_mode="peak")
    with open_context(gpu, api, clock_mode="none") as context:
        assert gpu.clock.state is ClockMode.PEAK
    assert clock_calls(context.device) == []
    assert gpu.clock.state is ClockMode.PEAK


@simulated
async def test_clocks_belong_to_the_device():
    gpu, bystander = Gpu(CARD), Gpu(CARD)
    vulkan = open_context(gpu, "vulkan")
    with open_context(gpu, "dx12", clock_mode="peak"):
        assert (gpu.clock.state, bystander.clock.state) == (ClockMode.PEAK, ClockMode.NONE)
    vulkan.set_clock_mode("profiling")  # what it last set, so the driver is not told
    assert gpu.clock.state is ClockMode.NONE
    assert clock_calls(vulkan.device) == ["profiling"]


@DEVICES
@simulated
async def test_a_driver_that_cannot_set_clocks_still_opens(kind):
    context = open_context(kind(Gpu(CARD), fail="set_clock_mode"))
    last = context.device.calls[-1]
    assert (last.name, last.argument, last.ok) == ("set_clock_mode", "profiling", False)
    assert (context.state, context.gpu.clock.state) == (ContextState.OPEN, ClockMode.NONE)


@simulated
async def test_the_five_modes_change_how_long_work_takes():
    arithmetic = Dispatch(groups=20_000, shader=Shader(valu=5000, loads=0))
    shading, copying = {}, {}
    for mode in ClockMode:
        with open_context(Gpu(CARD), clock_mode=mode) as context:
            shading[mode] = await time_alone(context.gpu, arithmetic)
            copying[mode] = await time_alone(context.gpu, Copy(2**28))
    assert shading["peak"] < shading["none"] < shading["profiling"] < shading["min_engine"] / 3
    assert copying["peak"] < copying["none"] < copying["profiling"] < copying["min_memory"] / 3
    assert shading["min_memory"] < 1.1 * shading["profiling"]


@pytest.mark.parametrize("mode", list(ClockMode))
@simulated
async def test_only_default_clocks_drift(mode):
    gpu = open_context(Gpu(CARD), clock_mode=mode).gpu
    times = {round(await time_alone(gpu, Dispatch(duration=500 * us)), 9) for _ in range(4)}
    assert len(times) == (4 if mode is ClockMode.NONE else 1)


def test_driver_calls_are_on_the_timeline_with_their_times():
    async def scenario():
        with open_context(Gpu(CARD), "dx12") as context:
            await time_alone(context.gpu, Dispatch(duration=40 * us))
        return context.device.calls

    run = gpasim.run(scenario)
    expected = [(0, f"{step}()") for step in STEPS[Dx12Device]]
    expected += [(0, "set_clock_mode(profiling)"), (pytest.approx(40 * us), "set_clock_mode(none)")]
    marks = [e for e in run.timeline if getattr(e.what, "category", None) == "driver"]
    assert [(entry.time, entry.what.text) for entry in marks] == expected
    assert [(call.time, f"{call.name}({call.argument or ''})") for call in run.value] == expected


# Blocks and hardware counters


@simulated
async def test_block_queries():
    context = open_context(Gpu(CARD), "dx12")
    assert context.block_instances("SPI") == context.gpu.card.shader_engines
    assert context.block_instances("TA") == context.gpu.card.compute_units
    assert (context.block_instances("CPF"), context.block_max_event("TA")) == (1, 235)
    assert (context.block_instances("XYZ"), context.block_max_event("XYZ")) == (0, 0)
    context.close()
    with fails_with(Status.CONTEXT_NOT_FOUND):
        context.block_instances("SPI")


@simulated
async def test_each_instance_is_a_group_of_a_block_with_one_driver_id():
    counters = open_context(Gpu(CARD), "dx12", hardware_counters=True).counters
    same_event = [counters[f"TA:{instance}:15"] for instance in range(3)]
    assert [counter.group for counter in same_event] == ["TA0", "TA1", "TA2"]
    assert {counters.blocks[counter.event.block].driver_id for counter in same_event} == {8}


@APIS
@pytest.mark.parametrize("derived", [True, False])
@simulated
async def test_hardware_counters_go_by_name_and_index_to_a_result(api, derived):
    context = open_context(Gpu(CARD), api, hardware_counters=True, derived_counters=derived)
    by_name, by_index = context.counters["TA:0:15"], context.counters["TA:1:15"]
    session = context.create_session()
    session.enable(by_name.name.lower(), by_index.index)
    work = Dispatch(duration=10 * us, events={"TA:0:15": 1234, "TA:1:15": 56})
    with session.running():
        assert session.pass_count == 1
        context.gpu.graphics.submit(sampled_list(session, 0, work))
    result = await session.wait_result(0)
    assert list(result.items()) == [(by_name.name, 1234), (by_index.name, 56)]


@simulated
async def test_hardware_counters_need_their_flag():
    with fails_with(Status.COUNTER_NOT_FOUND, "hardware_counters=True"):
        open_context(Gpu(CARD)).create_session().enable("TA:0:15")


# What each API offers


@simulated
async def test_dx12_offers_every_sample_type_and_samples_bundles():
    context = open_context(Gpu(CARD), "dx12")
    assert [context.create_session(kind).sample_type for kind in SampleType] == list(SampleType)
    session, gpu = context.create_session(), context.gpu
    session.enable("GPUTime")
    bundle, direct = gpu.command_list(secondary=True), gpu.command_list()
    with session.running():
        with session.record(0, bundle) as inner, inner.sample(1):
            bundle.add(Dispatch(duration=70 * us))
        with session.record(0, direct) as outer:
            direct.execute(bundle)
            outer.copy_samples(inner, [2])
    gpu.graphics.submit(direct)
    assert (await session.wait_result(2))["GPUTime"] == 70_000


@simulated
async def test_vulkan_offers_only_discrete_sessions():
    context = open_context(Gpu(CARD), "vulkan")
    assert context.sample_types == (SampleType.DISCRETE,)
    for kind in list(SampleType)[1:]:
        with fails_with(Status.INCOMPATIBLE_SAMPLE_TYPES):
            context.create_session(kind)
    for nonsense in (4, -1, "trace", None, True):
        with fails_with(Status.INVALID_PARAMETER):
            context.create_session(nonsense)
    assert context.sessions == ()


@pytest.mark.parametrize("bits", [(), (0,), (0, 64)])
@simulated
async def test_vulkan_needs_timestamps_in_family_0(bits):
    device = VulkanDevice(Gpu(CARD), queue_families=[QueueFamily("graphics", n) for n in bits])
    with fails_with(Status.HARDWARE_NOT_SUPPORTED) as refusal:
        open_context(device)
    assert ("family 0 (graphics): 0 valid" in refusal.value.message) == bool(bits)
    assert device.ref_count == 1


@simulated
async def test_other_families_do_not_matter_and_the_diagnostic_names_them():
    families = [QueueFamily("graphics", 36), QueueFamily("copy", 0), QueueFamily("compute", 0)]
    device = VulkanDevice(Gpu(CARD), queue_families=families)
    assert open_context(device).state is ContextState.OPEN
    assert device.diagnose_queue_families().splitlines() == [
        "queue family 0 (graphics): 36 valid timestamp bits",
        "queue family 2 (compute): 0 valid timestamp bits, so it cannot be profiled",
    ]


@pytest.mark.parametrize(
    ("period", "hz"),
    # In 64-bit floats the last three would be 333,333,333, 26,999,999 and 19,200,001.
    [
        (10, 10**8),
        (40.0, 25 * 10**6),
        (3.0, 333_333_344),
        (37.037038, 27 * 10**6),
        (52.08333, 19_200_002),
    ],
)
@simulated
async def test_the_vulkan_frequency_is_worked_out_in_32_bits(period, hz):
    for spelling in (period, np.float32(period)):
        context = open_context(VulkanDevice(Gpu(CARD), timestamp_period=spelling))
        assert (context.timestamp_hz, type(context.timestamp_hz)) == (hz, int)
    results = await profile(context, Dispatch(duration=100 * us), "GPUTime")
    assert results["GPUTime"] == pytest.approx(100_000, abs=period)


@simulated
async def test_the_frequency_is_cut_not_rounded():
    assert open_context(VulkanDevice(Gpu(CARD), timestamp_period=1500)).timestamp_hz == 666_666


@simulated
async def test_coarse_dx12_timestamps_give_coarse_times():
    context = open_context(Dx12Device(Gpu(CARD), timestamp_hz=100_000))
    assert (await profile(context, Dispatch(duration=127 * us), "GPUTime"))["GPUTime"] == 120_000
