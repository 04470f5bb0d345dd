"""Every counter moves, the way an engineer would expect, with some property of the work."""

import functools

import attrs
import pytest

from gpasim.gpu.work import Barrier, Copy, Dispatch, Draw, Shader
from tests.gpu.model.bench import CARD_IDS, CARDS, alone, measure

# The fixed durations keep a percentage's denominator still while its numerator changes.
SHADER = Shader(valu=100, loads=2, stores=1, atomics=1, samples=1, lds=10, gds=1, vgprs=24)
DISPATCH = Dispatch(groups=20_000, group_size=128, shader=SHADER, duration=0.2)
DRAW = Draw(vertices=600_000, pixels=2_000_000, vertex_shader=SHADER, pixel_shader=SHADER)
TIMED = attrs.evolve(DRAW, duration=0.2)
TESSELLATED = attrs.evolve(TIMED, tessellation=2)
AMPLIFIED = attrs.evolve(TIMED, geometry=4)
PLAIN = Draw(vertices=3000, pixels=2_000_000)
LATE = attrs.evolve(PLAIN, depth_test="late")
LOADS = Dispatch(groups=20_000, shader=Shader(loads=8, stores=1))


def each(prefixes, suffixes):
    return " ".join(p + s for p in prefixes.split() for s in suffixes.split(" ")) + " "


def busy(prefixes):
    return each(prefixes, "Busy BusyCycles")


def stage(prefixes):
    return busy(prefixes) + each(prefixes, "Time")


def unit(prefixes, alu):
    return each(prefixes, f"{alu}InstCount {alu}Busy {alu}BusyCycles")


# work, the property that changes, its new value, the counters that rise, those that fall
TABLE = [
    (Barrier(), "duration", 1e-3, "GPUTime ExecutionDuration GPUBusy GPUBusyCycles", ""),
    (DISPATCH, "duration", 0.4, stage("CS"), ""),
    (
        DISPATCH,
        "groups",
        40_000,
        "CSThreadGroups CSThreadGroupsLaunched CSWavefronts CSWavefrontsLaunched CSThreads "
        "CSThreadsLaunched ScalarCacheHit InstCacheHit "
        + each("L0Cache L1Cache L2Cache ScalarCache InstCache", "RequestCount HitCount"),
        "",
    ),
    (DISPATCH, "group_size", 256, "CSThreadGroupSize", ""),
    (DISPATCH, "group_size", 32, "CSLimitedByThreadGroupLimit", "WaveOccupancyPct"),
    (DISPATCH, "shader.valu", 200, "CSVALUInsts " + busy("CSVALU"), ""),
    (DISPATCH, "shader.valu", 20_000, "InstCacheMissCount", "InstCacheHit"),
    (DISPATCH, "shader.salu", 40, "CSSALUInsts " + busy("CSSALU"), ""),
    (DISPATCH, "shader.divergence", 0.5, "", "CSVALUUtilization"),
    (
        DISPATCH,
        "shader.loads",
        8,
        "CSVFetchInsts FetchSize CSFetchSize LocalVidMemBytes " + busy("MemUnit CSMemUnit"),
        "",
    ),
    (DISPATCH, "shader.stores", 4, "CSVWriteInsts WriteSize CSWriteSize", ""),
    (DISPATCH, "shader.scalar_loads", 9, "CSSFetchInsts", ""),
    (DISPATCH, "shader.gds", 2, "CSGDSInsts", ""),
    (DISPATCH, "shader.flat", 0.5, "CSFlatVMemInsts CSFlatLDSInsts", ""),
    (DISPATCH, "shader.lds", 40, "CSLDSInsts " + each("CSALUStalledByLDS", " Cycles PerWave"), ""),
    (DISPATCH, "shader.bank_conflicts", 0.5, each("CSLDSBankConflict", " Cycles"), ""),
    (
        DISPATCH,
        "shader.scatter",
        0.5,
        "ScalarCacheMissCount " + each("L0TagConflictRead L0TagConflictWrite", "StalledCycles"),
        "ScalarCacheHit",
    ),
    (DISPATCH, "shader.scatter", 0.5, "L0TagConflictAtomicStalledCycles", ""),
    (DISPATCH, "shader.l0_hit", 0.9, "L0CacheHit L0CacheHitCount", "L0CacheMissCount"),
    (DISPATCH, "shader.l1_hit", 0.9, "L1CacheHit L1CacheHitCount", "L1CacheMissCount"),
    (
        DISPATCH,
        "shader.l2_hit",
        0.9,
        each("L2Cache Cache CSCache", "Hit HitCount"),
        "FetchSize " + each("L2Cache Cache CSCache", "Miss MissCount"),
    ),
    (LOADS, "shader.l2_hit", 0, each("MemUnitStalled CSMemUnitStalled", " Cycles"), ""),
    (LOADS, "shader.stores", 8, each("WriteUnitStalled CSWriteUnitStalled", " Cycles"), ""),
    (DISPATCH, "shader.rays", 1, "RayTriTests RayBoxTests TotalRayTests RayTestsPerWave", ""),
    (DISPATCH, "shader.vgprs", 200, "CSLimitedByVgpr", "WaveOccupancyPct"),
    (DISPATCH, "shader.lds_bytes", 32768, "CSLimitedByLds", "WaveOccupancyPct"),
    (DISPATCH, "shader.scratch_bytes", 4096, "CSLimitedByScratch WriteSize", ""),
    (attrs.evolve(DISPATCH, group_size=64), "shader.barriers", 2, "CSLimitedByBarriers", ""),
    (Copy(2**20), "direction", "upload", "PcieBytes", "LocalVidMemBytes"),
    (
        TIMED,
        "vertices",
        1_200_000,
        "VSVerticesIn VsGsVerticesIn VsGsPrimsIn PrimitivesIn " + stage("VS VsGs"),
        "",
    ),
    (TIMED, "vertex_shader.valu", 200, unit("VS VsGs", "VALU"), ""),
    (TIMED, "vertex_shader.salu", 40, unit("VS VsGs", "SALU"), ""),
    (TIMED, "pixel_shader.valu", 200, unit("PS", "VALU") + stage("PS"), stage("VS VsGs")),
    (TIMED, "pixel_shader.salu", 40, unit("PS", "SALU"), ""),
    (
        TIMED,
        "tessellation",
        2,
        "HSPatches PreTessVerticesIn " + stage("HS PreTessellation"),
        "",
    ),
    (
        TESSELLATED,
        "tessellation",
        4,
        "DSVerticesIn PostTessPrimsOut " + busy("Tessellator") + stage("DS PostTessellation"),
        "",
    ),
    (TESSELLATED, "vertex_shader.valu", 200, unit("HS DS PreTess PostTess", "VALU"), ""),
    (TESSELLATED, "vertex_shader.salu", 40, unit("HS DS PreTess PostTess", "SALU"), ""),
    (TIMED, "geometry", 4, "GSPrimsIn " + stage("GS"), ""),
    (AMPLIFIED, "geometry", 8, "GSVerticesOut PrimitivesIn", ""),
    (AMPLIFIED, "vertex_shader.valu", 200, unit("GS", "VALU"), ""),
    (AMPLIFIED, "vertex_shader.salu", 40, unit("GS", "SALU"), ""),
    (TIMED, "culled", 0.5, "CulledPrims " + busy("PrimitiveAssembly"), ""),
    (TIMED, "clipped", 0.2, "ClippedPrims " + busy("PrimitiveAssembly"), ""),
    (
        TIMED,
        "pixels",
        4_000_000,
        "PSPixelsOut PreZSamplesPassing PreZTilesDetailSurvivingCount HiZTilesAcceptedCount "
        "HiZQuadsAcceptedCount PreZQuadsSurvivingCount PostZQuadCount DBMemRead DBMemWritten "
        "CBMemWritten CBColorAndMaskWritten VSLimitedByExport DepthStencilTestBusyCount "
        + busy("DepthStencilTest")
        + each("PAStalledOnRasterizer", " Cycles"),
        "",
    ),
    (PLAIN, "vertices", 300_000, "PreZTilesDetailCulled PreZTilesDetailCulledCount", ""),
    (
        PLAIN,
        "occluded",
        0.5,
        "PreZSamplesFailingZ HiZTilesRejectedCount "
        + each("HiZQuadsCulled PreZQuadsCulled", " Count"),
        "PSPixelsOut PreZSamplesPassing PostZQuads PostZQuadCount HiZTilesAccepted DBMemWritten",
    ),
    (PLAIN, "stencilled", 0.5, "PreZSamplesFailingS", "PSPixelsOut"),
    (PLAIN, "depth_test", "late", "PostZSamplesPassing", "PreZSamplesPassing"),
    (LATE, "occluded", 0.5, "PostZSamplesFailingZ", "PostZSamplesPassing"),
    (LATE, "stencilled", 0.5, "PostZSamplesFailingS", "PostZSamplesPassing"),
    (PLAIN, "blend", True, "CBMemRead CBColorAndMaskRead", ""),
    (
        PLAIN,
        "pixel_bytes",
        16,
        "CBMemWritten CBSlowPixelPct CBSlowPixelCount "
        + each("PSExportStalls ZUnitStalled", " Cycles"),
        "",
    ),
    (TIMED, "pixel_shader.samples", 4, busy("TexUnit"), ""),
    (
        TIMED,
        "pixel_shader.trilinear",
        0.5,
        each("TexTriFiltering", "Pct Count"),
        "NoTexTriFilteringCount",
    ),
    (
        TIMED,
        "pixel_shader.volume",
        0.5,
        each("TexVolFiltering", "Pct Count"),
        "NoTexVolFilteringCount",
    ),
    (TIMED, "pixel_shader.anisotropy", 8, "TexAveAnisotropy TexUnitBusy", ""),
    (TESSELLATED, "vertex_shader.barriers", 1, "HSLimitedByBarriers", ""),
    *(
        (work, f"{shader}.{field}", value, each(stages, f"LimitedBy{resource}"), "")
        for field, value, resource in (
            ("vgprs", 200, "Vgpr"),
            ("lds_bytes", 32768, "Lds"),
            ("scratch_bytes", 4096, "Scratch"),
        )
        for work, shader, stages in (
            (TIMED, "vertex_shader", "VS"),
            (TIMED, "pixel_shader", "PS"),
            (AMPLIFIED, "vertex_shader", "GS ESGS"),
            (TESSELLATED, "vertex_shader", "HS LSHS"),
        )
    ),
]

# The real formulas of gfx7 do not compute what these names say.
MISNAMED_ON_GFX7 = {
    "HiZTilesAccepted": "it is the share of tiles that were rejected",
    "HiZTilesAcceptedCount": "it is the tiles that were rejected",
    "HiZTilesRejectedCount": "it is all tiles",
    "PreZQuadsSurvivingCount": "it is the quads that early Z culled",
}
RISE_WITH_OCCLUSION_ON_GFX7 = "HiZTilesAccepted HiZTilesAcceptedCount PreZQuadsSurvivingCount"

TIMESTAMPS = {"ExecutionStart", "ExecutionEnd"}  # which are the queue's business


def changed(work, path, value):
    field, _, rest = path.partition(".")
    return attrs.evolve(
        work, **{field: changed(getattr(work, field), rest, value) if rest else value}
    )


@functools.cache
def movements(card):
    """Return (property, counter, expected sign, before, after) for each counter of the card."""
    table, misnamed = TABLE, ()
    if card.generation == "gfx7":
        misnamed = MISNAMED_ON_GFX7
        table = [
            *TABLE,
            (PLAIN, "occluded", 0.5, RISE_WITH_OCCLUSION_ON_GFX7, ""),
            (PLAIN, "pixels", 4_000_000, "HiZTilesRejectedCount", ""),
        ]
    works = [one for work, path, value, *_ in table for one in (work, changed(work, path, value))]
    exposure = alone(card, works, idle=1000)
    values = measure(card, exposure, streaming=True) | measure(card, exposure)
    found = [
        (path, name, sign, *values[name][2 * row : 2 * row + 2])
        for row, (_, path, _, rising, falling) in enumerate(table)
        for sign, names in ((1, rising), (-1, falling))
        for name in names.split()
        if name in values and (name not in misnamed or row >= len(TABLE))
    ]
    return found, set(values)


@pytest.mark.parametrize("card", CARDS, ids=CARD_IDS)
def test_counters_move_in_the_expected_direction(card):
    found, _ = movements(card)
    assert [move for move in found if (move[4] - move[3]) * move[2] <= 0] == []


@pytest.mark.parametrize("card", CARDS, ids=CARD_IDS)
def test_the_table_covers_every_counter(card):
    found, names = movements(card)
    assert names - {move[1] for move in found} <= TIMESTAMPS
