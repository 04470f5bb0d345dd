"""One shader stage of one piece of work: its waves, and what they ask of the compute units."""

from __future__ import annotations

import math

from gpasim.gpu.model.machine import Machine
from gpasim.gpu.work import Shader

BOXES_PER_RAY = 24
TRIANGLES_PER_RAY = 4
CONFLICT_REPLAYS = 3  # the extra turns that a bank or tag conflict takes

_MEMORY_LATENCY = 400  # cycles, of which a cache hit waits a quarter
_LOADS_IN_FLIGHT = 2
_LDS_LATENCY = 16
_BARRIER_LATENCY = 32
_LAUNCH_LATENCY = 16

# What one compute unit can hold at once.
_LDS_BYTES = 65536
_SCRATCH_BYTES = 2**20
_GROUPS = 16
_GROUPS_WITH_BARRIERS = 8


class Stage:
    """The waves of one hardware stage, each of which runs its shader `repeat` times over.

    Attributes that end in `_cycles` are summed over all the units of their kind.
    """

    def __init__(
        self,
        machine: Machine,
        name: str,
        shader: Shader,
        *,
        threads: int,
        groups: int,
        waves_per_group: int,
        wave_size: int,
        repeat: float,
    ) -> None:
        self.name = name
        self.shader = shader
        self.threads = threads
        self.groups = groups
        self.waves = groups * waves_per_group
        self.wave_size = wave_size
        self.repeat = repeat
        self.runs = self.waves * repeat
        """Times that a wave runs the shader: multiply by a field of it to count instructions."""
        self.lanes = max(threads * (1 - shader.divergence), self.waves) * repeat
        """Times that an active thread does. A wave always has at least one."""
        self._measure_traffic(machine)
        self._measure_units(machine)
        self._measure_occupancy(machine, waves_per_group)

    def _measure_traffic(self, machine: Machine) -> None:
        shader = self.shader
        # An access that is not coalesced moves a whole 32-byte sector.
        size = shader.access_bytes + shader.scatter * max(32 - shader.access_bytes, 0)
        self.taps = (1 + shader.trilinear) * (1 + shader.volume) * shader.anisotropy
        texels = shader.samples * self.taps * shader.access_bytes
        spilled = self.threads * shader.scratch_bytes
        self.requested = self.lanes * ((shader.loads + shader.atomics) * size + texels) + spilled
        self.written = self.lanes * (shader.stores + shader.atomics) * size + spilled
        hits = (shader.l0_hit, shader.l1_hit, shader.l2_hit)
        self.miss_rate = math.prod([1 - hits[level] for level in machine.design.caches])
        self.fetched = self.requested * self.miss_rate

    def _measure_units(self, machine: Machine) -> None:
        shader, card, runs, width = self.shader, machine.card, self.runs, self.wave_size
        accesses = shader.loads + shader.stores + shader.atomics
        self.access_cycles = width / 16
        self.valu_cycles = runs * shader.valu * width / machine.design.simd_lanes
        self.salu_cycles = runs * shader.salu
        self.lds_cycles = runs * shader.lds * width / 32
        self.conflict_cycles = self.lds_cycles * shader.bank_conflicts * CONFLICT_REPLAYS
        self.texture_cycles = (
            runs * accesses * self.access_cycles * (1 + shader.scatter * CONFLICT_REPLAYS)
            + runs * shader.samples * self.taps * width / 4
            + self.lanes * shader.rays * (BOXES_PER_RAY + TRIANGLES_PER_RAY)
        )
        busiest = max(
            self.valu_cycles * card.compute_units / card.simds,
            self.salu_cycles + runs * (shader.scalar_loads + shader.gds),
            self.lds_cycles + self.conflict_cycles,
            self.texture_cycles,
        )
        self.throughput = busiest / card.compute_units
        """Cycles that the stage would take if it kept its busiest unit full on every CU."""

    def _measure_occupancy(self, machine: Machine, waves_per_group: int) -> None:
        shader, card = self.shader, machine.card
        simds = card.simds // card.compute_units
        self.slots = simds * card.waves_per_simd
        self.limits = {
            "vgprs": simds * (machine.design.register_lanes // (shader.vgprs * self.wave_size))
        }
        """The waves that a compute unit can hold, by each resource that the shader uses."""
        if shader.lds_bytes:
            self.limits["lds"] = _LDS_BYTES // shader.lds_bytes * waves_per_group
        if shader.scratch_bytes:
            self.limits["scratch"] = _SCRATCH_BYTES // (shader.scratch_bytes * self.wave_size)
        if shader.barriers:
            self.limits["barriers"] = _GROUPS_WITH_BARRIERS * waves_per_group
        if self.name == "cs":
            self.limits["groups"] = _GROUPS * waves_per_group
        self.tightest = min(self.slots, *self.limits.values())
        self.resident = min(self.waves, max(self.tightest, waves_per_group) * card.compute_units)
        """Waves in flight at once."""

        waits = shader.loads + shader.atomics + shader.samples + shader.gds
        waits += shader.rays * (BOXES_PER_RAY + TRIANGLES_PER_RAY)
        latency = _MEMORY_LATENCY * (0.25 + 0.75 * self.miss_rate) / _LOADS_IN_FLIGHT
        self.lds_wait = self.runs * shader.lds * _LDS_LATENCY + self.conflict_cycles
        self.lifetimes = (
            self.valu_cycles
            + self.salu_cycles
            + self.texture_cycles
            + self.lds_wait
            + self.runs * (waits * latency + shader.barriers * _BARRIER_LATENCY)
            + self.runs * (shader.scalar_loads + _LAUNCH_LATENCY)
        )
        """The lives of all the waves together, if none had to wait for another."""
        self.cycles = max(self.throughput, self.lifetimes / self.resident)
        """How long the stage takes alone: too few waves in flight cannot hide their latency."""

    @property
    def instructions(self) -> float:
        """Instructions that each wave runs."""
        shader = self.shader
        vector_memory = shader.loads + shader.stores + shader.atomics + shader.samples
        rest = shader.scalar_loads + shader.lds + shader.gds + shader.barriers
        traversal = shader.rays * (BOXES_PER_RAY + TRIANGLES_PER_RAY)
        return self.repeat * (shader.valu + shader.salu + vector_memory + rest + traversal)
