"""The C-style functions: their conventions, and that each reaches the call it stands for."""

import asyncio
import ctypes
import inspect
import re
import struct
from pathlib import Path

import numpy as np
import pytest

import gpasim
from gpasim import (
    ClockMode,
    Dispatch,
    Dx12Device,
    Gpu,
    Hang,
    Limits,
    QueueFamily,
    SessionState,
    Status,
    UsageError,
    VulkanDevice,
    faults,
    us,
)
from gpasim.counters.cards import GENERATIONS
from gpasim.gpa import flat
from gpasim.gpa.flat import Out
from tests.helpers import CARD, simulated

OK = Status.OK
FUNCTIONS = {name: getattr(flat, name) for name in flat.__all__ if name.startswith("Gpa")}
PRIMARY, SECONDARY = flat.kGpaCommandListPrimary, flat.kGpaCommandListSecondary
NOT_FOUND = {
    "context_id": Status.CONTEXT_NOT_FOUND,
    "session_id": Status.SESSION_NOT_FOUND,
    "command_list_id": Status.COMMAND_LIST_NOT_FOUND,
    "secondary_id": Status.COMMAND_LIST_NOT_FOUND,
    "primary_id": Status.COMMAND_LIST_NOT_FOUND,
}


def get(function, *inputs):
    out = Out()
    assert function(*inputs, out) is OK
    return out.value


async def get_later(function, *inputs):
    out = Out()
    assert await function(*inputs, out) is OK
    return out.value


def new_context(card=CARD, flags=0, kind=VulkanDevice):
    flat.GpaInitialize(flat.kGpaInitializeDefaultBit)
    return get(flat.GpaOpenContext, kind(Gpu(card)), flags)


def begun(*counters, context=None, sample_type=0):
    session = get(flat.GpaCreateSession, context or new_context(), sample_type)
    for name in counters:
        assert flat.GpaEnableCounterByName(session, name) is OK
    assert flat.GpaBeginSession(session) is OK
    return session


def record(session, work=None):
    """Record sample 7 in every pass, end the session, and return the lists."""
    lists = []
    for index in range(get(flat.GpaGetPassCount, session)):
        lists.append(session.context.gpu.command_list())
        list_id = get(flat.GpaBeginCommandList, session, index, lists[-1], PRIMARY)
        assert flat.GpaBeginSample(7, list_id) is OK
        lists[-1].add(work or Dispatch(duration=250 * us))
        assert (flat.GpaEndSample(list_id), flat.GpaEndCommandList(list_id)) == (OK, OK)
    assert flat.GpaEndSession(session) is OK
    return lists


def listening(kinds=flat.kGpaLoggingAll):
    log = []
    assert flat.GpaRegisterLoggingCallback(kinds, lambda *line: log.append(line)) is OK
    log.clear()
    return log


# What holds for every function


def parameters(function):
    return {p.name: p.annotation for p in inspect.signature(function).parameters.values()}


def handles(function):
    return [n for n, kind in parameters(function).items() if n in NOT_FOUND and "Out" not in kind]


WITH_HANDLES = pytest.mark.parametrize("name", [n for n, f in FUNCTIONS.items() if handles(f)])


def living_ids():
    session = begun("GPUTime")
    commands = session.context.gpu.command_list()
    list_id = get(flat.GpaBeginCommandList, session, 0, commands, PRIMARY)
    ids = dict.fromkeys(NOT_FOUND, list_id)
    return ids | {"context_id": session.context, "session_id": session}


async def call_with(function, ids, **overrides):
    def typical(name, annotation):
        if annotation.startswith("Out"):
            return Out()
        by_kind = {"int": 1, "object": bytearray(64), "Iterable[int] | None": [1]}
        by_name = {"name": "GPUTime", "flags": 0, "callback": print}
        return (ids | by_name).get(name, by_kind.get(annotation))

    arguments = {name: typical(name, kind) for name, kind in parameters(function).items()}
    status = function(**arguments | overrides)
    return await status if inspect.isawaitable(status) else status


@WITH_HANDLES
def test_null_foreign_stale_and_early_handles_give_their_statuses(name):
    function = FUNCTIONS[name]

    async def earlier_run():
        return living_ids()

    async def scenario():
        assert await call_with(function, foreign) is Status.GPA_NOT_INITIALIZED
        ids = living_ids()
        for handle in handles(function):
            assert await call_with(function, ids, **{handle: None}) is Status.NULL_POINTER
            for wrong in (foreign[handle], Out(ids[handle]), 5, ids["context_id"].gpu):
                assert await call_with(function, ids, **{handle: wrong}) is NOT_FOUND[handle]
        assert flat.GpaCloseContext(ids["context_id"]) is OK
        assert await call_with(function, ids) is NOT_FOUND[handles(function)[0]]

    foreign = gpasim.run(earlier_run).value
    gpasim.run(scenario)


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "GpaGetStatusAsStr"])
@simulated(allow_hazards=True)
async def test_no_argument_makes_a_function_raise_and_each_output_refuses_null(name):
    function = FUNCTIONS[name]
    ids = living_ids()
    ids["command_list"] = ids["context_id"].gpu.command_list()
    ids["api_context"] = Dx12Device(ids["context_id"].gpu)
    if name not in ("GpaBeginSample", "GpaBeginCommandList"):
        flat.GpaAbortSession(ids["session_id"])
    for parameter, annotation in parameters(function).items():
        if annotation.startswith("Out"):
            assert await call_with(function, ids, **{parameter: None}) is Status.NULL_POINTER
            assert await call_with(function, ids, **{parameter: 0}) is Status.INVALID_PARAMETER
        for nonsense in (None, -1, 2**70, 1.5, "x", b"\xff", [], object(), np.arange(-2, 0)):
            status = await call_with(function, ids, **{parameter: nonsense})
            assert status < 0, (parameter, nonsense)


def test_the_manual_maps_every_function():
    page = (Path(__file__).resolve().parents[2] / "docs" / "porting.md").read_text(encoding="utf-8")
    first_cells = " ".join(re.findall(r"^\| (`(?:await )?Gpa[^|]*)\|", page, re.MULTILINE))
    assert set(re.findall(r"Gpa\w+", first_cells)) == set(FUNCTIONS)
    awaited = {name for name, f in FUNCTIONS.items() if inspect.iscoroutinefunction(f)}
    assert set(re.findall(r"await (Gpa\w+)", first_cells)) == awaited


# The library


@simulated
async def test_initialize_and_destroy():
    assert flat.GpaDestroy() is Status.GPA_NOT_INITIALIZED
    assert flat.GpaOpenContext(Gpu(CARD), 0, Out()) is Status.GPA_NOT_INITIALIZED
    assert flat.GpaInitialize(2) is Status.INVALID_PARAMETER
    context = new_context()
    assert flat.GpaInitialize(0) is Status.GPA_ALREADY_INITIALIZED
    log = listening(flat.kGpaLoggingErrorAndMessage)
    assert flat.GpaDestroy() is OK
    assert (context.device.ref_count, context.gpu.clock.state) == (1, ClockMode.NONE)
    assert flat.GpaInitialize(flat.kGpaInitializeEnableSqttBit) is OK
    assert flat.GpaCloseContext(context) is Status.CONTEXT_NOT_FOUND
    assert [text for _, text in log] == [f"GpaDestroy closes {context}, which was still open."]


def test_one_run_leaves_nothing_to_the_next():
    log = []

    async def first():
        flat.GpaRegisterLoggingCallback(flat.kGpaLoggingError, lambda *line: log.append(line))
        return flat.GpaInitialize(0)

    async def second():
        return flat.GpaDestroy()

    assert (gpasim.run(first).value, gpasim.run(second).value) == (OK, Status.GPA_NOT_INITIALIZED)
    assert log == []


def test_only_calls_without_state_work_outside_a_simulation():
    version = [Out() for _ in range(4)]
    assert flat.GpaGetVersion(*version) is OK
    assert [part.value for part in version] == [4, 3, 0, 0]
    assert get(flat.GpaGetFuncTable).GpaOpenContext is flat.GpaOpenContext
    assert [get(flat.GpaGetDataTypeAsStr, n) for n in (0, 1)] == ["gpa_float64", "gpa_uint64"]
    assert get(flat.GpaGetUsageTypeAsStr, flat.kGpaUsageTypeKilobytes) == "kilobytes"
    assert flat.GpaGetUsageTypeAsStr(8, Out()) is Status.INVALID_PARAMETER
    with pytest.raises(UsageError, match="GpaInitialize needs a running simulation"):
        flat.GpaInitialize(0)


def test_every_status_has_its_constant_and_its_words():
    constants = [getattr(flat, name) for name in flat.__all__ if name.startswith("kGpaStatus")]
    assert sorted(constants) == sorted(Status)
    assert flat.kGpaStatusErrorSampleInSecondaryCommandList == -33
    assert [flat.GpaGetStatusAsStr(number) for number in (0, -1, -26, 2, -45)] == [
        "GPA Status: Ok.",
        "GPA Error: Null Pointer.",
        "GPA Error: API Not Supported.",
        "GPA Status: Unknown Status.",
        "GPA Error: Unknown Error.",
    ]


@pytest.mark.parametrize("kinds", range(8))
@simulated
async def test_the_callback_hears_the_kinds_that_it_asked_for(kinds):
    flat.GpaInitialize(0)
    log = listening(kinds)
    device = VulkanDevice(Gpu(CARD), queue_families=[QueueFamily("graphics", 48)])
    flat.GpaOpenContext(device, 0, Out())
    flat.GpaCloseContext(None)
    everything = [
        (flat.kGpaLoggingTrace, "GpaOpenContext entered"),
        (flat.kGpaLoggingMessage, "queue family 0 (graphics): 48 valid timestamp bits"),
        (flat.kGpaLoggingTrace, "GpaOpenContext returned OK"),
        (flat.kGpaLoggingTrace, "GpaCloseContext entered"),
        (flat.kGpaLoggingError, "GpaCloseContext: NULL_POINTER: The context id is None."),
        (flat.kGpaLoggingTrace, "GpaCloseContext returned NULL_POINTER"),
    ]
    assert log == [line for line in everything if line[0] & kinds]


@simulated
async def test_a_callback_is_needed_unless_logging_is_off():
    log = listening(flat.kGpaLoggingError)
    assert flat.GpaRegisterLoggingCallback(flat.kGpaLoggingAll, None) is Status.NULL_POINTER
    assert flat.GpaRegisterLoggingCallback(flat.kGpaLoggingNone, None) is OK
    flat.GpaDestroy()
    assert len(log) == 1


def test_no_message_quotes_an_address():
    messages = []

    async def scenario():
        session = get(flat.GpaCreateSession, new_context(), 0)
        flat.GpaRegisterLoggingCallback(flat.kGpaLoggingError, lambda _, m: messages.append(m))
        flat.GpaEnableCounterByName(session, "GPUTime")
        flat.GpaBeginSession(session)
        flat.GpaOpenContext(object(), 0, Out())
        flat.GpaOpenContext(Gpu(CARD), [object()], Out())
        flat.GpaBeginCommandList(session, 0, lambda: None, PRIMARY, Out())

    gpasim.run(scenario)
    assert len(messages) == 3
    assert not re.search("0x", "".join(messages))


def test_a_dropped_status_is_on_the_timeline_and_runs_repeat():
    async def scenario():
        flat.GpaInitialize(0)
        flat.GpaBeginSession(object())

    run = gpasim.run(scenario)
    (mark,) = (e.what for e in run.timeline if getattr(e.what, "category", None) == "call")
    assert mark.text.startswith("GpaBeginSession: SESSION_NOT_FOUND: ")
    assert "0x" not in mark.text
    assert mark.site.code == "flat.GpaBeginSession(object())"


# Contexts


@simulated
async def test_open_passes_on_flags_and_refusals():
    flags = flat.kGpaOpenContextClockModePeakBit | flat.kGpaOpenContextHideDerivedCountersBit
    context, out = new_context(flags=flags), Out("untouched")
    gpu, log = context.gpu, listening(flat.kGpaLoggingError)
    assert (gpu.clock.state, context.counters[0].is_hardware) == (ClockMode.PEAK, True)
    assert flat.GpaOpenContext(context.device, 0, out) is Status.CONTEXT_ALREADY_OPEN
    assert flat.GpaOpenContext(Dx12Device(gpu), 0x18, out) is Status.INVALID_PARAMETER
    broken = Dx12Device(gpu, fail="find_module")
    assert flat.GpaOpenContext(broken, 0, out) is Status.DRIVER_NOT_SUPPORTED
    assert out.value == "untouched"
    assert get(flat.GpaOpenContext, Dx12Device(gpu, fail="set_clock_mode"), 0).api == "dx12"
    assert "did not set the clock mode" in log[-1][1]


@simulated
async def test_device_queries():
    context, ids = new_context("73BF:C1"), (Out(), Out())
    assert flat.GpaGetDeviceAndRevisionId(context, *ids) is OK
    assert [out.value for out in ids] == [0x73BF, 0xC1]
    assert "6800 XT" in get(flat.GpaGetDeviceName, context)
    assert get(flat.GpaGetDeviceMaxWaveSlots, context) == 72 * 2 * 16
    assert get(flat.GpaGetDeviceMaxVgprs, context) == 72 * 2 * 1024
    assert get(flat.GpaGetDeviceMaxLdsBytes, context) == 72 * 65536
    assert get(flat.GpaGetSupportedSampleTypes, context) == 1
    assert get(flat.GpaGetSupportedSampleTypes, new_context(kind=Dx12Device)) == 7
    generations = [get(flat.GpaGetDeviceGeneration, new_context(card)) for card in GENERATIONS]
    assert generations == [4, 5, 6, 7, 8, 9, 13]


@simulated
async def test_updated_figures_reach_the_formulas():
    async def busy(context):
        return (await gpasim.profile(context, Dispatch(groups=50_000), name))[name]

    context = new_context("gfx9")
    name, card = "CSVALUBusy", context.gpu.card
    before = await busy(context)
    figures = [card.shader_engines, card.compute_units, 2 * card.simds, card.waves_per_simd]
    assert flat.GpaUpdateDeviceInformation(context, 0, *figures[1:]) is Status.INVALID_PARAMETER
    assert flat.GpaUpdateDeviceInformation(context, *figures) is OK
    assert get(flat.GpaGetDeviceMaxWaveSlots, context) == figures[2] * figures[3]
    assert await busy(context) == pytest.approx(before / 2)
    assert before > 0


# Counters


@pytest.mark.parametrize("card", GENERATIONS)
@simulated
async def test_counter_queries_agree_with_the_catalogue(card):
    context = new_context(card, flat.kGpaOpenContextEnableHardwareCountersBit)
    session = get(flat.GpaCreateSession, context, 0)
    count, uuids = get(flat.GpaGetNumCounters, session), set()
    indices = [*range(len(gpasim.counters_for(card)) + 2), count - 1]
    for index in indices:
        counter = context.counters[index]
        assert get(flat.GpaGetCounterName, session, index) == counter.name
        assert get(flat.GpaGetCounterIndex, session, counter.name.lower().encode()) == index
        assert get(flat.GpaGetCounterGroup, session, index) == counter.group
        assert get(flat.GpaGetCounterDescription, session, index) == counter.description
        assert get(flat.GpaGetCounterDataType, session, index) == counter.is_hardware
        usage = get(flat.GpaGetCounterUsageType, session, index)
        assert get(flat.GpaGetUsageTypeAsStr, usage) == counter.unit
        uuids.add(get(flat.GpaGetCounterUuid, session, index))
    assert len(uuids) == len(indices)
    assert flat.GpaGetCounterName(session, count, Out()) is Status.INDEX_OUT_OF_RANGE
    assert flat.GpaGetCounterIndex(session, "Nope", Out()) is Status.COUNTER_NOT_FOUND


@simulated
async def test_a_counter_tells_in_which_sessions_it_is_offered():
    context = new_context("gfx11", kind=Dx12Device)
    discrete, streaming = (get(flat.GpaCreateSession, context, kind) for kind in (0, 1))
    for session in (discrete, streaming):
        for counter in session.counters:
            offered = (counter.name in discrete.counters) + 2 * (counter.name in streaming.counters)
            assert get(flat.GpaGetCounterSampleType, session, counter.index) == offered
    assert get(flat.GpaGetCounterSampleType, discrete, discrete.counters.index("GPUTime")) == 1


@simulated
async def test_enabling_by_index_and_all_at_once():
    session = get(flat.GpaCreateSession, new_context(), 0)
    assert [flat.GpaEnableCounter(session, n) for n in (5, np.uint32(2), 9)] == [OK] * 3
    assert flat.GpaDisableCounter(session, 9) is OK
    assert [get(flat.GpaGetEnabledIndex, session, n) for n in (0, 1)] == [5, 2]
    assert flat.GpaGetEnabledIndex(session, 2, Out()) is Status.INDEX_OUT_OF_RANGE
    assert [flat.GpaIsCounterEnabled(session, n) for n in (2, 9)] == [OK, Status.COUNTER_NOT_FOUND]
    assert flat.GpaEnableCounter(session, 10**6) is Status.INDEX_OUT_OF_RANGE
    assert flat.GpaEnableAllCounters(session) is OK
    assert session.enabled == session.counters.names
    flat.GpaBeginSession(session)
    assert flat.GpaEnableAllCounters(session) is Status.CANNOT_CHANGE_COUNTERS_WHEN_SAMPLING


# Sessions


@simulated
async def test_results_are_laid_out_as_in_c_in_any_kind_of_buffer():
    context = new_context(flags=flat.kGpaOpenContextEnableHardwareCountersBit)
    session = begun("TA:0:15", "GPUTime", context=context)
    context.gpu.graphics.submit(*record(session, Dispatch(duration=us, events={"TA:0:15": 99})))
    assert flat.GpaIsSessionComplete(session) is Status.RESULT_NOT_READY
    assert get(flat.GpaGetSampleId, session, 0) == 7
    size = get(flat.GpaGetSampleResultSize, session, 7)
    for buffer in (bytearray(16), np.zeros((2, 1)), (ctypes.c_uint64 * 2)()):
        assert await flat.GpaGetSampleResult(session, 7, size, buffer) is OK
        assert bytes(buffer) == struct.pack("=Qd", 99, 1000.0)
    roomy = bytearray(b"x" * 20)
    assert await flat.GpaGetSampleResult(session, 7, 20, roomy) is OK
    assert roomy[16:] == b"xxxx"


@simulated
async def test_a_small_buffer_is_refused_at_once_and_a_missing_submit_times_out():
    session = begun("GPUTime", "GPUBusy")
    record(session)
    log, buffer = listening(flat.kGpaLoggingError), bytearray(16)
    for size, room in ((15, buffer), (16, bytearray(8))):
        assert await flat.GpaGetSampleResult(session, 7, size, room) is Status.READING_SAMPLE_RESULT
    assert await flat.GpaGetSampleResult(session, 8, 0, buffer) is Status.SAMPLE_NOT_FOUND
    for unwritable in (bytes(16), np.zeros(4)[::2], [0.0, 0.0]):
        assert await flat.GpaGetSampleResult(session, 7, 16, unwritable) is Status.INVALID_PARAMETER
    assert gpasim.now() == 0
    assert await flat.GpaGetSampleResult(session, 7, 16, buffer) is Status.TIMEOUT
    assert (gpasim.now(), buffer) == (5, bytes(16))
    assert "never submitted" in log[-1][1]


@simulated(allow_hazards=["counters-changed-after-end"])
async def test_a_buffer_sized_after_counters_were_dropped_is_not_overrun():
    session = begun("GPUTime", "GPUBusy")
    session.context.gpu.graphics.submit(*record(session))
    flat.GpaDisableCounterByName(session, "GPUBusy")
    status = await flat.GpaGetSampleResult(session, 7, 8, bytearray(8))
    assert status is Status.READING_SAMPLE_RESULT


@simulated
async def test_begin_command_list_checks_the_type_and_the_variable():
    session = begun("GPUTime", "GPUBusy")
    gpu, out = session.context.gpu, Out()
    for secondary, kind in ((False, SECONDARY), (True, PRIMARY), (False, 0), (False, 3)):
        status = flat.GpaBeginCommandList(session, 0, gpu.command_list(secondary), kind, out)
        assert status is Status.INVALID_PARAMETER
    elsewhere = Gpu(CARD).command_list()
    assert flat.GpaBeginCommandList(session, 0, elsewhere, PRIMARY, out) is Status.FAILED
    assert flat.GpaBeginCommandList(session, 0, gpu.command_list(), PRIMARY, out) is OK
    status = flat.GpaBeginCommandList(session, 1, gpu.command_list(), PRIMARY, out)
    assert status is Status.COMMAND_LIST_ALREADY_STARTED
    assert flat.GpaAbortSession(session) is Status.NOT_ENOUGH_PASSES
    assert flat.GpaResetSession(session) is OK
    assert session.state is SessionState.NOT_STARTED
    successor = begun("GPUTime", context=session.context)
    assert flat.GpaBeginCommandList(successor, 0, gpu.command_list(), PRIMARY, out) is OK


@simulated
async def test_copying_takes_as_many_ids_as_the_count_says():
    session = begun("GPUTime")
    gpu = session.context.gpu
    inner = get(flat.GpaBeginCommandList, session, 0, gpu.command_list(True), SECONDARY)
    outer = get(flat.GpaBeginCommandList, session, 0, gpu.command_list(), PRIMARY)
    flat.GpaBeginSample(1, inner), flat.GpaEndSample(inner), flat.GpaEndCommandList(inner)
    assert flat.GpaCopySecondarySamples(inner, outer, 2, [5]) is Status.INVALID_PARAMETER
    assert flat.GpaCopySecondarySamples(inner, outer, 2, [5, 6]) is Status.FAILED
    assert flat.GpaCopySecondarySamples(inner, outer, 1, np.array([5, 6], np.uint32)) is OK
    assert [sample.id for sample in session.passes[0].samples] == [1, 5]


@pytest.mark.parametrize("ended", [True, False])
def test_a_polling_loop_that_never_sleeps_is_a_hang_at_the_users_line(ended):
    async def scenario():
        session = begun("GPUTime")
        if ended:
            record(session)
        while flat.GpaIsSessionComplete(session) != flat.kGpaStatusOk:
            pass

    with pytest.raises(Hang, match=r"(?s)polls in a loop.*test_flat\.py"):
        gpasim.run(scenario, limits=Limits(spins=100))


def test_a_lost_device_is_a_status_and_a_cancellation_is_not():
    async def scenario():
        session = begun("GPUTime")
        session.context.gpu.graphics.submit(*record(session))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(flat.GpaGetSampleResult(session, 7, 8, bytearray(8)), 10 * us)
        return await flat.GpaGetSampleResult(session, 7, 8, bytearray(8))

    assert gpasim.run(scenario, faults=[faults.DeviceLoss(at=100 * us)]).value is Status.FAILED


def test_hazards_point_at_the_flat_calls():
    async def scenario():
        flat.GpaDeleteSession(begun("GPUTime"))

    (hazard,) = gpasim.run(scenario, allow_hazards=True).hazards
    assert [step.site.code for step in hazard.steps] == [
        "assert flat.GpaBeginSession(session) is OK",
        'flat.GpaDeleteSession(begun("GPUTime"))',
    ]


# Streaming counters and SQTT

PAIRS = {
    flat.kGpaSessionSampleTypeStreamingCounter: (flat.GpaSpmBegin, flat.GpaSpmEnd),
    flat.kGpaSessionSampleTypeSqtt: (flat.GpaSqttBegin, flat.GpaSqttEnd),
    flat.kGpaSessionSampleTypeStreamingCounterAndSqtt: (flat.GpaSqttSpmBegin, flat.GpaSqttSpmEnd),
}


def capturing(sample_type):
    context = new_context(kind=Dx12Device)
    names = gpasim.counters_for(CARD, "dx12", streaming=sample_type != 0).names[:2]
    return begun(*names * (sample_type != 2), context=context, sample_type=sample_type)


def capture(session):
    (begin, end), commands = PAIRS[session.sample_type], session.context.gpu.command_list()
    assert end(session, commands) is Status.NOT_ENABLED
    assert [begin(session, commands) for _ in range(2)] == [OK, Status.ALREADY_ENABLED]
    assert end(session, commands.add(Dispatch(groups=256, duration=40 * us))) is OK
    session.context.gpu.graphics.submit(commands)


@pytest.mark.parametrize("sample_type", range(4))
@simulated
async def test_each_sample_type_has_its_own_begin_and_end(sample_type):
    session = capturing(sample_type)
    for kind, pair in PAIRS.items():
        for function in pair:
            status = function(session, session.context.gpu.command_list())
            assert status is (OK if kind == sample_type else Status.INCOMPATIBLE_SAMPLE_TYPES)


@pytest.mark.parametrize("sample_type", [1, 3])
@simulated
async def test_a_stream_from_its_settings_to_its_derived_counters(sample_type):
    session = capturing(sample_type)
    assert await flat.GpaSpmGetSampleResultSize(session, Out()) is Status.NOT_ENABLED
    assert flat.GpaSpmSetSampleInterval(session, 31) is Status.INVALID_PARAMETER
    assert flat.GpaSpmSetSampleInterval(session, 8000) is OK
    assert flat.GpaSpmSetDuration(session, 50_000) is OK
    assert session.spm_duration == pytest.approx(50 * us)
    capture(session)
    size = await get_later(flat.GpaSpmGetSampleResultSize, session)
    assert await flat.GpaSpmGetSampleResult(session, size + 1, Out()) is Status.FAILED
    data = await get_later(flat.GpaSpmGetSampleResult, session, size)
    values = np.full((2, 10), np.nan)  # 40 us at 2 GHz, in intervals of 8000 cycles
    calculate = flat.GpaSpmCalculateDerivedCounters
    assert calculate(session, data, 10, values) is Status.FAILED
    assert calculate(session, data, 20, values[0]) is Status.READING_SAMPLE_RESULT
    assert calculate(session, Out(data), 20, values) is Status.INVALID_PARAMETER
    assert calculate(session, data, 20, values) is OK
    assert values.tolist() == [data[name].tolist() for name in session.enabled]


@pytest.mark.parametrize("sample_type", [2, 3])
@simulated
async def test_a_trace_from_its_settings_to_its_result(sample_type):
    session = capturing(sample_type)
    getters = flat.GpaSqttGetInstructionMask, flat.GpaSqttGetComputeUnitId
    assert [get(getter, session) for getter in getters] == [0, 0]
    assert flat.GpaSqttSetInstructionMask(session, flat.kGpaSqttInstructionTypeAll) is OK
    assert flat.GpaSqttSetComputeUnitId(session, 3) is OK
    assert [get(getter, session) for getter in getters] == [0x7FFFFFFF, 3]
    capture(session)
    size = await get_later(flat.GpaSqttGetSampleResultSize, session)
    assert size > 0
    assert await flat.GpaSqttGetSampleResult(session, size - 1, Out()) is Status.FAILED
    assert await get_later(flat.GpaSqttGetSampleResult, session, size) is await session.wait_sqtt()
