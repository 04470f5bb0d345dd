"""Each named hardware event as a sum of the model's quantities.

A quantity whose name ends in `_time` is read in full by every instance of the block. Any other
is a total, which is spread over the instances. In the SQ blocks, `stage.` is the block's own
stage, or each stage in turn where the block counts them all. An empty sum marks an event for
something that the model never does, such as multisampling.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from gpasim.gpu.model.shading import ANISOTROPY_DEGREES, STAGES

_FRONT_END = {"CYCLES": "cycle_time", "BUSY": "busy_time"}

_GEOMETRY = {
    "LS_VERTICES": "ls.threads",
    "HS_VERTICES": "hs.threads",
    "ES_VERTICES": "gs_vertices_in",
    "VS_VERTICES": "vs.threads",
    "GS_PRIMITIVES": "gs_primitives_in",
    "DS_PRIMITIVES": "tessellated_primitives",
    "API_VS_VERTICES": "vertices",
    "API_DS_VERTICES": "domain_points",
    "TESSELLATOR_BUSY": "tessellator_time",
    "PARAMETER_CACHE_FULL": "parameter_stall_time",
    "TRANSLATION_HITS": "",
    "TRANSLATION_MISSES": "",
}

_ASSEMBLY = {
    "PRIMITIVES_IN": "out_of_view + zero_area + back_faces + clipped + unclipped",
    "CULLED_BY_CLIPPER": "out_of_view",
    "CULLED_ZERO_AREA": "zero_area",
    "CULLED_BACK_FACE": "back_faces",
    "CULLED_FRONT_FACE": "",
    "CULLED_POLYGON_MODE": "",
    "CLIPPED": "clipped",
    "OUT": "unclipped",
    "OUT_CLIPPED": "clipped",
    "OUT_DUAL": "",
    "OUT_CLIPPED_DUAL": "",
    "BUSY": "assembly_time + assembly_stall_time + unclipped + clipped",
    "STALLED_ON_RASTERIZER": "assembly_stall_time",
}

_RASTERISER = {
    "QUADS": "quads_hi_z_culled + quads_early_z_culled + quads_shaded",
    "QUADS_AFTER_HIZ": "quads_early_z_culled + quads_shaded",
    "QUADS_AFTER_EARLY_Z": "quads_shaded",
}

_LAUNCHES = {
    f"{stage.upper()}_{event}": meaning.replace("stage.", f"{stage}.")
    for stage in STAGES
    for event, meaning in {
        "BUSY": "stage.busy_time",
        "WAVES": "stage.waves_32 + stage.waves_64",
        "GROUPS": "stage.groups",
        "NO_WAVE_SLOT": "stage.no_slots",
        "NO_VGPRS": "stage.no_vgprs",
        "NO_LDS": "stage.no_lds",
        "NO_SCRATCH": "stage.no_scratch",
        "NO_BARRIER": "stage.no_barriers",
        "NO_GROUP_SLOT": "stage.no_groups",
    }.items()
} | {
    # Dispatches from every queue are counted in the CS events. The counters add the two kinds.
    "ASYNC_CS_BUSY": "",
    "ASYNC_CS_WAVES": "",
    "ASYNC_CS_GROUPS": "",
}

_SEQUENCER = {
    "WAVES": "stage.waves_32 + stage.waves_64",
    "WAVES_32": "stage.waves_32",
    "WAVES_IN_FLIGHT": "stage.level",
    "WAVE32_INSTS": "stage.wave32_instructions",
    "THREADS": "stage.threads",
    "VALU_INSTS": "stage.valu",
    "SALU_INSTS": "stage.salu",
    "SMEM_INSTS": "stage.scalar_loads",
    "VMEM_READ_INSTS": "stage.loads + stage.flat_loads + stage.samples",
    "VMEM_WRITE_INSTS": "stage.stores + stage.flat_stores + stage.atomics",
    "FLAT_INSTS": "stage.flat_loads + stage.flat_stores + stage.flat_lds",
    "FLAT_LDS_INSTS": "stage.flat_lds",
    "LDS_INSTS": "stage.lds + stage.flat_lds",
    "GDS_INSTS": "stage.gds",
    "VALU_CYCLES": "stage.valu_cycles",
    "VALU_QUAD_CYCLES": "stage.valu_cycles",
    "VALU_THREAD_CYCLES": "stage.valu_lane_cycles",
    "VALU_THREAD_QUAD_CYCLES": "stage.valu_lane_cycles",
    "SALU_CYCLES": "stage.salu_cycles",
    "LDS_WAIT_CYCLES": "stage.lds_wait",
    "LDS_CONFLICT_CYCLES": "stage.lds_conflicts",
    "ICACHE_REQUESTS": "stage.instruction_hits + stage.instruction_misses"
    " + stage.instruction_repeats",
    "ICACHE_HITS": "stage.instruction_hits",
    "ICACHE_MISSES": "stage.instruction_misses",
    "ICACHE_REPEAT_MISSES": "stage.instruction_repeats",
    "SCACHE_REQUESTS": "stage.scalar_hits + stage.scalar_misses + stage.scalar_repeats",
    "SCACHE_HITS": "stage.scalar_hits",
    "SCACHE_MISSES": "stage.scalar_misses",
    "SCACHE_REPEAT_MISSES": "stage.scalar_repeats",
}

_EXPORT = {
    "CYCLES": "cycle_time",
    "PIXELS": "pixels_exported",
    "EXPORT_STALL": "export_stall_time",
    "POSITION_STALL": "position_stall_time",
}

_TEXTURE = {
    "BUSY": "memory_unit_time",
    "ONE_MIP_QUADS": "one_mip_quads",
    "TWO_MIP_QUADS": "two_mip_quads",
    "ONE_SLICE_QUADS": "one_slice_quads",
    "TWO_SLICE_QUADS": "two_slice_quads",
    "ONE_MIP_PIXELS": "4 one_mip_quads",
    "TWO_MIP_PIXELS": "4 two_mip_quads",
    "ONE_SLICE_PIXELS": "4 one_slice_quads",
    "TWO_SLICE_PIXELS": "4 two_slice_quads",
    "FLAT_READ_WAVES": "cs.flat_loads",
    "FLAT_WRITE_WAVES": "cs.flat_stores",
} | {f"ANISO_{degree}_QUADS": f"aniso_{degree}_quads" for degree in ANISOTROPY_DEGREES}

_RAYS = {
    "RAY_INSTS": "ray_instructions",
    "RAY_BOX16_TESTS": "box_16_tests",
    "RAY_BOX32_TESTS": "box_32_tests",
    "RAY_TRIANGLE_TESTS": "triangle_tests",
}

_UNIT_CACHE = {
    "REQUESTS": "l0_hits + l1_hits + l2_hits + l2_misses",
    "MISSES": "l1_hits + l2_hits + l2_misses",
    "L2_READS": "l2_reads",
    "L2_WRITES": "l2_writes",
    "L2_ATOMICS_RETURNING": "l2_atomics",
    "L2_ATOMICS_SILENT": "",
    "STALLED": "memory_stall_time",
    "READ_CONFLICT_STALL": "read_conflict_time",
    "WRITE_CONFLICT_STALL": "write_conflict_time",
    "ATOMIC_CONFLICT_STALL": "atomic_conflict_time",
}

_ARRAY_CACHE = {"REQUESTS": "l1_hits + l2_hits + l2_misses", "MISSES": "l2_hits + l2_misses"}

_L2 = {
    "REQUESTS": "l2_hits + l2_misses + copy_misses",
    "HITS": "l2_hits",
    "MISSES": "l2_misses + copy_misses",
    "READS": "reads_32 + reads_64 + reads_128",
    "READS_32B": "reads_32",
    "READS_64B": "reads_64",
    "READS_128B": "reads_128",
    "WRITES": "writes_32 + writes_64",
    "WRITES_32B": "writes_32",
    "WRITES_64B": "writes_64",
    "WRITE_STALL": "write_stall_time",
    **dict.fromkeys(("READS_96B", "READS_256B", "WRITES_128B", "WRITES_256B"), ""),
    **dict.fromkeys(("READS_COMPRESSED_128B", "READS_COMPRESSED_256B"), ""),
    **dict.fromkeys(("WRITES_COMPRESSED_128B", "WRITES_COMPRESSED_256B"), ""),
}

_FABRIC = {
    "DRAM_32B": "local_reads + local_writes",
    "DRAM_READ_32B": "local_reads",
    "DRAM_WRITE_32B": "local_writes",
    "PCIE_32B": "bus_reads + bus_writes",
    "PCIE_READ_32B": "bus_reads",
    "PCIE_WRITE_32B": "bus_writes",
}

_DEPTH = {
    "BUSY": "depth_time",
    "STALLED_ON_CB": "depth_stall_time",
    "TILES": "tiles_hi_z_culled + tiles_detail_culled + tiles_covered",
    "TILES_HIZ_CULLED": "tiles_hi_z_culled",
    "TILES_DETAIL_CULLED": "tiles_detail_culled",
    "TILE_READS": "tile_reads",
    "TILE_WRITES": "tile_writes",
    "QUAD_READS": "depth_reads",
    "QUAD_WRITES": "depth_writes",
    "EARLY_Z_PASSED": "early_passed",
    "EARLY_Z_FAILED": "early_occluded",
    "EARLY_STENCIL_FAILED": "early_stencilled",
    "LATE_Z_PASSED": "late_passed",
    "LATE_Z_FAILED": "late_occluded",
    "LATE_STENCIL_FAILED": "late_stencilled",
    "QUADS_FROM_RASTERIZER": "quads_early_z_culled + quads_shaded",
    "QUADS_FROM_SHADER": "quads_shaded",
    "CB_READS": "color_reads",
    "CB_WRITES": "color_writes",
    "SUPERTILES": "",
    "SUPERTILE_BUSY": "",
}

_COLOR = {
    "DRAWN_PIXELS": "pixels_drawn",
    "DRAWN_FRAGMENTS": "pixels_drawn",
    "DRAWN_QUADS": "fast_quads + slow_quads",
    "SLOW_QUADS": "slow_quads",
    "COLOR_READS": "color_reads",
    "COLOR_WRITES": "color_writes",
    "DCC_READS": "dcc_accesses",
    "DCC_WRITES": "dcc_accesses",
    "CMASK_READS": "cmask_accesses",
    "CMASK_WRITES": "cmask_accesses",
    "FMASK_READS": "",
    "FMASK_WRITES": "",
    "ALL_READS": "color_reads + dcc_accesses + cmask_accesses",
    "ALL_WRITES": "color_writes + dcc_accesses + cmask_accesses",
}

_BLOCKS = {
    block: events
    for blocks, events in {
        "CPF GRBM": _FRONT_END,
        "VGT GE GE1 GE_SE GE2_SE GE2_DIST": _GEOMETRY,
        "PA_SU": _ASSEMBLY,
        "PA_SC": _RASTERISER,
        "SPI": _LAUNCHES,
        "SQ SQG SQWGP": _SEQUENCER,
        "SX": _EXPORT,
        "TA": _TEXTURE,
        "TD": _RAYS,
        "TCP": _UNIT_CACHE,
        "GL1C": _ARRAY_CACHE,
        "TCC GL2C": _L2,
        "GCEA GC_EA_CPWD GC_EA_SE": _FABRIC,
        "DB": _DEPTH,
        "CB": _COLOR,
    }.items()
    for block in blocks.split()
}

# Where a generation counts differently. A key may name a block with or without its stage.
_EXCEPTIONS = {
    # A flat instruction goes to the LDS as well as to memory, and is counted at both.
    "gfx7 gfx8": {"SQ.LDS_INSTS": "stage.lds + " + _SEQUENCER["FLAT_INSTS"]},
    "gfx9": {"TCP.REQUESTS": "l1_hits + l2_reads + l2_writes + l2_atomics"},
    # These counts double as the scalar ALU's busy time, so they cannot outrun the clock.
    "gfx10": {"SQ_CS.SALU_INSTS": "cs.salu_cycles"},
    "gfx10 gfx103": {"SQ_HS.SALU_INSTS": "hs.salu_cycles", "SQ_GS.SALU_INSTS": "gs.salu_cycles"},
}


class Term(NamedTuple):
    """One quantity of a sum, and how many events each of its units raises."""

    quantity: str
    weight: int


def terms_of(generation: str, block: str, event: str) -> tuple[Term, ...] | None:
    """Return the sum that an event counts, or None if the model does not know the event."""
    staged = re.fullmatch(rf"(SQ\w*)_({'|'.join(STAGES).upper()})", block)
    family, stages = (staged[1], [staged[2].lower()]) if staged else (block, list(STAGES))
    text = _BLOCKS.get(family, {}).get(event)
    for generations, exceptions in _EXCEPTIONS.items():
        if generation in generations.split():
            text = exceptions.get(f"{block}.{event}", exceptions.get(f"{family}.{event}", text))
    if text is None:
        return None
    if text == "stage.level" and not staged:
        text = "all.level"  # rounded once, so that the stages cannot add up to more than fit

    terms = []
    for term in filter(None, text.split(" + ")):
        weight, _, quantity = term.rpartition(" ")
        names = [quantity.replace("stage.", f"{stage}.") for stage in stages]
        terms += [Term(name, int(weight or 1)) for name in dict.fromkeys(names)]
    return tuple(terms)
