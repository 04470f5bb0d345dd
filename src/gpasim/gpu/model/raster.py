"""The fixed-function side of a draw: where its triangles and pixels go."""

from __future__ import annotations

import math

from gpasim.gpu.model.machine import Machine
from gpasim.gpu.work import Draw

PIXELS_PER_PRIMITIVE = 64
"""The size of a triangle when a draw does not say."""

HI_Z_SHARE = 0.75
"""The share of occluded pixels that hierarchical Z rejects a tile at a time."""

_CLIP_CYCLES = 12
_DEPTH_BYTES = 1.0  # for each pixel, after compression


class Geometry:
    """The vertices and triangles at each step from the input assembler to the rasteriser."""

    def __init__(self, machine: Machine, draw: Draw, vertices: int, primitives: int) -> None:
        self.vertices = vertices
        self.patches = primitives if draw.tessellation else 0
        factor = max(draw.tessellation, 1.0)
        self.points = round(self.patches * (factor + 1) * (factor + 2) / 2)
        """Vertices that the tessellator makes."""
        self.primitives = round(primitives * factor**2)
        """Triangles after tessellation, before any geometry shader."""
        self.emitted = self.primitives * draw.geometry
        self.assembled = self.primitives * (max(draw.geometry - 2, 1) if draw.geometry else 1)
        self.culled = round(self.assembled * draw.culled)
        self.visible = self.assembled - self.culled
        self.clipped = round(self.visible * draw.clipped)

        self.tessellator_cycles = (self.points + self.patches) / machine.card.shader_engines
        self.assembly_cycles = (
            self.assembled + self.clipped * _CLIP_CYCLES
        ) / machine.primitive_rate


class Raster:
    """The pixels at each step from the rasteriser to the render target."""

    def __init__(self, machine: Machine, draw: Draw, pixels: int, triangles: int) -> None:
        tested = draw.depth_test != "off"
        self.early = draw.depth_test == "early"
        self.pixels = pixels
        self.tested = pixels if tested else 0
        self.occluded = round(self.tested * draw.occluded)
        self.stencilled = round((self.tested - self.occluded) * draw.stencilled)
        self.passed = pixels - self.occluded - self.stencilled
        self.coarse = round(self.occluded * HI_Z_SHARE) if self.early else 0
        """Occluded pixels that never reach the per-sample test."""
        self.shaded = self.passed if self.early else pixels

        # Quads along a triangle's edge are partly empty, which costs small triangles the most.
        edges = min(math.sqrt(2 * pixels * triangles), 3 * pixels)
        self.quads = math.ceil((pixels + edges) / 4)
        self.shaded_quads = self.quads_of(self.shaded)

        self.color_written = self.passed * draw.pixel_bytes
        self.color_read = self.color_written if draw.blend else 0
        self.depth_read = (self.tested - self.coarse) * _DEPTH_BYTES
        self.depth_written = self.passed * _DEPTH_BYTES if tested else 0.0

        rate = machine.pixel_rate
        self.scan_cycles = 4 * self.quads_of(pixels - self.coarse) / rate
        self.depth_cycles = (self.tested - self.coarse * 0.9) / (2 * rate)
        # A backend writes 8 bytes of a pixel in a cycle, and blending takes a second turn.
        turns = math.ceil(draw.pixel_bytes / 8) * (2 if draw.blend else 1)
        self.color_cycles = self.passed * turns / rate

    def quads_of(self, pixels: int) -> int:
        """Return the quads that hold this many of the draw's pixels."""
        return -(-self.quads * pixels // self.pixels) if pixels else 0
