"""Work laid out on a machine: its stages and traffic, and the roofline that times them."""

from __future__ import annotations

import attrs

from gpasim.gpu.model.raster import Geometry, Raster
from gpasim.gpu.model.stage import Stage

PEAK = 0.92
"""The share of its peak rate that any unit sustains."""

_UNHIDDEN = 0.08  # the share of a lesser demand that does not overlap with the greatest


@attrs.frozen
class Demand:
    """The cycles that work needs of each clock domain, at profiling clocks."""

    engine: float
    memory: float
    bus: float
    overhead: float
    """Fetching the command, filling the pipeline and draining it."""

    def cycles(self, engine_slowdown: float = 1.0, memory_slowdown: float = 1.0) -> float:
        """Return how long it takes, in cycles of the profiling clock. It is never 0."""
        needs = (self.engine * engine_slowdown, self.memory * memory_slowdown, self.bus)
        greatest = max(needs)
        body = (greatest + _UNHIDDEN * (sum(needs) - greatest)) / PEAK
        # Part of the overhead is spent waiting for memory, so both clocks matter to all work.
        return body + self.overhead * (0.8 * engine_slowdown + 0.2 * memory_slowdown)


@attrs.frozen(kw_only=True)
class Pipeline:
    """Everything that one piece of work sets going. Traffic is in bytes."""

    overhead: float
    stages: tuple[Stage, ...] = ()
    geometry: Geometry | None = None
    raster: Raster | None = None
    copied: int = 0
    uploaded: int = 0
    downloaded: int = 0
    """The copied bytes that are read, or written, over PCIe instead of in video memory."""

    @property
    def over_bus(self) -> int:
        """Bytes that cross PCIe."""
        return self.uploaded + self.downloaded

    @property
    def shader_cycles(self) -> float:
        """Cycles for which the compute units are full."""
        return sum([stage.throughput for stage in self.stages])

    @property
    def stage_cycles(self) -> float:
        """Cycles that the shader stages take."""
        return sum([stage.cycles for stage in self.stages])

    @property
    def fixed_function_cycles(self) -> float:
        """Cycles that the slowest fixed-function unit takes."""
        geometry, raster = self.geometry, self.raster
        if geometry is None or raster is None:
            return 0.0
        return max(
            geometry.tessellator_cycles,
            geometry.assembly_cycles,
            raster.scan_cycles,
            raster.depth_cycles,
            raster.color_cycles,
        )

    @property
    def local_bytes(self) -> float:
        """Bytes read from and written to video memory."""
        total = sum([stage.fetched + stage.written for stage in self.stages])
        if raster := self.raster:
            total += raster.color_read + raster.color_written
            total += raster.depth_read + raster.depth_written
        return total + 2 * self.copied - self.over_bus
