"""Counters read back what the work says, and stay sane whatever it says."""

import random

import attrs
import numpy as np
import pytest

from gpasim.counters import counters_for
from gpasim.gpu.model.exposure import Exposure
from gpasim.gpu.work import Barrier, Copy, Dispatch, Draw, Shader
from tests.gpu.model.bench import CARD_IDS, CARDS, alone, measure, random_works, read, sliced

pytestmark = pytest.mark.parametrize("card", CARDS, ids=CARD_IDS)


def overstatement(card, name):
    """Return the factor by which the real formula of a percentage overstates it."""
    if card.generation == "gfx7" and name in ("GSSALUBusy", "PSSALUBusy", "CSSALUBusy"):
        return card.shader_engines  # it divides all engines' cycles by one engine's units
    if card.generation == "gfx9" and name in ("VsGsSALUBusy", "PostTessSALUBusy"):
        return 4  # it takes cycles for groups of four
    return 1


def assert_sane(card, values, streaming=False):
    catalogue = counters_for(card, "dx12", streaming=streaming)
    for name, value in values.items():
        assert np.isfinite(value).all(), name
        # The real formula subtracts the surviving quads twice.
        if (card.generation, name) != ("gfx7", "PreZQuadsCulledCount"):
            assert value.min() >= 0, name
        if catalogue[name].unit == "percentage":
            assert value.max() <= 100 * overstatement(card, name), name
        if name.endswith("BusyCycles"):
            assert (value <= values["GPUBusyCycles"] * overstatement(card, name[:-6])).all(), name
    for cache in ("L0Cache", "L1Cache", "L2Cache", "ScalarCache", "InstCache"):
        if f"{cache}RequestCount" in values:
            served = values[f"{cache}HitCount"] + values[f"{cache}MissCount"]
            assert (served == values[f"{cache}RequestCount"]).all(), cache
    if {"L0CacheMissCount", "L1CacheRequestCount"} <= set(values):
        assert (values["L0CacheMissCount"] == values["L1CacheRequestCount"]).all()


def assert_reads(values, approximately=None, **expected):
    """Check those of the expected counters that the card has, which must be some."""
    expected = {name: value for name, value in expected.items() if name in values}
    assert expected
    assert {name: values[name] for name in expected} == pytest.approx(
        expected, rel=approximately or 1e-12
    )


@pytest.mark.parametrize("streaming", [False, True])
def test_random_work_moves_every_counter_and_keeps_it_in_range(card, streaming):
    values = measure(card, alone(card, random_works(2, 500), idle=100), streaming=streaming)
    assert_sane(card, values, streaming)
    assert [name for name, value in values.items() if value.min() == value.max()] == []


def test_overlapping_and_partial_work_stays_in_range(card):
    rng = random.Random(3)
    costs = alone(card, random_works(2, 500)).costs * 3
    cycles = [rng.choice([0, 1, 2.5, 32, 4096, 10 ** rng.uniform(0, 7)]) for _ in range(300)]
    busy = [total * rng.choice([1, rng.random()]) for total in cycles]
    window = [rng.randrange(300) for _ in costs]
    fraction = [rng.choice([1, rng.random(), 1e-4]) for _ in costs]
    took = [busy[index] * rng.choice([1, rng.random()]) for index in window]
    exposure = Exposure(cycles, busy, costs, window, fraction, took)
    assert_sane(card, measure(card, exposure))
    assert_sane(card, measure(card, exposure, streaming=True), streaming=True)


@pytest.mark.parametrize("interval", [32, 4096])
def test_every_interval_of_a_stream_stays_in_range(card, interval):
    works = [attrs.evolve(work, duration=interval * 4e-9) for work in random_works(4, 100)]
    values = measure(card, sliced(card, works, interval), streaming=True, series=True)
    assert_sane(card, values, streaming=True)
    assert (values["GPUBusy"] == 100).all()


def test_the_extremes_of_time_stay_in_range(card):
    kinds = (Draw, Dispatch, Copy, Barrier)
    works = [kind(duration=d) for kind in kinds for d in (None, 0, 1e-9, 1.0, 1000.0)]
    works += [Draw(vertices=10**9, tessellation=64, duration=1e-9), Draw(instances=0, duration=1)]
    assert_sane(card, measure(card, alone(card, works)))


@pytest.mark.parametrize("duration", [None, 1e-9, 0.5])
def test_a_dispatch_reads_back_even_if_it_cannot_fit_its_duration(card, duration):
    shader = Shader(valu=300, loads=6, stores=2, scalar_loads=3, lds=5, gds=1, l2_hit=0.75)
    work = Dispatch(groups=(50, 20), group_size=100, wave_size=64, shader=shader, duration=duration)
    values = read(card, work)
    assert_reads(values, CSThreadGroupsLaunched=1000, CSThreadGroups=1000)
    assert_reads(values, CSWavefrontsLaunched=2000, CSWavefronts=2000)
    assert_reads(values, CSThreadsLaunched=100_000, CSThreads=100_000, CSThreadGroupSize=100)
    assert_reads(
        values,
        WriteSize=800_000,
        CSVALUInsts=300,
        CSVFetchInsts=6,
        CSVWriteInsts=2,
        CSSFetchInsts=3,
        CSLDSInsts=5,
        CSGDSInsts=1,
    )
    assert_reads(values, 1e-3, L2CacheHit=75, CacheHit=75, CSCacheHit=75, L1CacheHit=40)
    assert values["GPUBusy"] == 100


def test_divergence_and_part_filled_waves_show_in_utilisation(card):
    if "CSVALUUtilization" not in counters_for(card):
        assert card.generation in ("gfx11", "gfx12")
        return
    work = Dispatch(groups=1000, group_size=48, wave_size=32, shader=Shader(divergence=0.5))
    assert_reads(read(card, work), 1e-6, CSVALUUtilization=37.5)


@pytest.mark.parametrize("duration", [None, 1e-9, 0.5])
def test_a_draw_reads_back(card, duration):
    shares = {"culled": 0.4, "clipped": 0.1, "occluded": 0.25, "stencilled": 0.2}
    work = Draw(vertices=3000, instances=5, pixels=80_000, blend=True, duration=duration, **shares)
    values = read(card, work)
    assert_reads(values, PrimitivesIn=5000, CulledPrims=2000, ClippedPrims=300, PSPixelsOut=48_000)
    assert_reads(values, VSVerticesIn=15_000, VsGsVerticesIn=15_000, CSBusy=0)
    assert_reads(values, PreZSamplesFailingZ=20_000, PreZSamplesFailingS=12_000)
    assert_reads(values, PreZSamplesPassing=48_000, CBMemRead=192_000, CBMemWritten=192_000)
    parts = values["HiZQuadsCulled"] + values["PreZQuadsCulled"] + values["PostZQuads"]
    assert parts == pytest.approx(100)


def test_tessellation_and_geometry_shaders_multiply_primitives(card):
    values = read(card, Draw(vertices=300, tessellation=4))
    assert_reads(values, HSPatches=100, PreTessVerticesIn=300)
    assert_reads(values, DSVerticesIn=1500, PostTessPrimsOut=1600, PrimitivesIn=1600)
    values = read(card, Draw(vertices=120, primitives=100, geometry=4))
    assert_reads(values, GSPrimsIn=100, VsGsPrimsIn=100, GSVerticesOut=400, PrimitivesIn=200)


def test_filtering_reads_back(card):
    shader = Shader(samples=2, trilinear=0.25, volume=0.1, anisotropy=5)
    values = read(card, Draw(pixels=10**6, pixel_shader=shader))
    assert_reads(values, 1e-2, TexTriFilteringPct=25, TexVolFilteringPct=10, TexAveAnisotropy=5)


@pytest.mark.parametrize(("direction", "local", "bus"), [("local", 2, 0), ("download", 1, 1)])
def test_a_copy_moves_its_bytes_and_nothing_else(card, direction, local, bus):
    size = 32 * 100_001
    values = read(card, Copy(size, direction=direction))
    moved = {"FetchSize": size, "WriteSize": size, "LocalVidMemBytes": local * size}
    assert_reads(values, GPUBusy=100, PcieBytes=bus * size, **moved)
    groups = {counters_for(card, "dx12")[name].group for name, value in values.items() if value}
    # gfx7 lists its memory counters under compute.
    memory = {"ComputeShader"} if card.generation == "gfx7" else {"GlobalMemory", "MemoryCache"}
    assert set() < groups - {"Timing"} <= memory
    assert_reads(values, PSBusy=0, CSBusy=0, TexUnitBusy=0, PrimitiveAssemblyBusy=0)


def test_work_known_only_by_its_duration_scales_with_it(card):
    for kind, names in (
        (Dispatch, ("CSWavefrontsLaunched", "CSWavefronts", "FetchSize")),
        (Draw, ("PrimitivesIn", "PSPixelsOut")),
        (Copy, ("WriteSize", "CSCacheMissCount")),
    ):
        short, long = read(card, kind(duration=1e-3)), read(card, kind(duration=3e-3))
        assert_reads(long, 1e-2, **{name: 3 * short[name] for name in names if short.get(name)})


def test_a_delay_stretches_busy_time_and_stalls_but_not_counts(card):
    nominal = alone(card, [Dispatch(groups=5000)])
    twice = 2 * nominal.cycles
    slowed = attrs.evolve(nominal, cycles=twice, busy_cycles=twice, work_cycles=twice)
    before, after = measure(card, nominal), measure(card, slowed)
    assert after["CSBusy"] == pytest.approx(before["CSBusy"], abs=0.1)
    stall, size = ("MemUnitStalled", "FetchSize")
    if card.generation == "gfx7":
        stall, size = f"CS{stall}", f"CS{size}"
    assert after[stall] > before[stall]
    assert after[size] == before[size] > 0
