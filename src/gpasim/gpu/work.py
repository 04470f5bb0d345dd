"""The work that command lists hold: draws, dispatches, copies and barriers.

Work is an immutable description that belongs to no card, so one value can be added to any number
of lists on any GPU. A bad field raises InputError when the value is made.
"""

# ruff: noqa: RUF009  (the calls in the class bodies make fields, not shared defaults)

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal

import attrs

from gpasim.errors import InputError
from gpasim.gpu.measured import Measured
from gpasim.gpu.model.fields import (
    Interned,
    checked,
    choice,
    count,
    extent,
    flag,
    number,
    optional,
    share,
    sparse,
)
from gpasim.gpu.model.pins import Pins

MAX_DURATION = 1e7
"""The longest that one piece of work may take, in seconds: about 116 days."""

MAX_SIZE = 2**48
"""The most groups, vertices, primitives, instances, pixels or bytes in one piece of work."""

_NOTHING_MEASURED = Measured()


def _instructions(default: float) -> Any:
    return number(default, 0.0, 1e9, "a count per thread")


def _measurements() -> Any:
    def check(values: object, _: object) -> Measured | None:
        return (values if isinstance(values, Measured) else Measured(values)) or None

    converter = attrs.Converter(check, takes_field=True)
    return attrs.field(default=None, converter=converter, eq=False, repr=False)


def _brief_repr(value: Any) -> str:
    given = (
        f"{field.name}={getattr(value, field.name)!r}"
        for field in attrs.fields(type(value))
        if field.repr and getattr(value, field.name) != field.default
    )
    return f"{type(value).__name__}({', '.join(given)})"


@attrs.frozen(kw_only=True, repr=False, cache_hash=True)
class Shader:
    """What each thread of a shader does. Instruction counts are averages, so may be fractional."""

    valu: float = _instructions(200.0)
    """Vector ALU instructions."""
    salu: float = _instructions(20.0)
    """Scalar ALU instructions."""
    loads: float = _instructions(4.0)
    """Vector loads from memory."""
    stores: float = _instructions(0.0)
    """Vector stores to memory. A stage's exports are not stores."""
    atomics: float = _instructions(0.0)
    """Atomic operations on memory."""
    samples: float = _instructions(0.0)
    """Filtered texture samples."""
    scalar_loads: float = _instructions(4.0)
    """Loads of constants and descriptors."""
    lds: float = _instructions(0.0)
    """Local data share (groupshared memory) instructions."""
    gds: float = _instructions(0.0)
    """Global data share instructions, such as those of an append buffer."""
    barriers: float = _instructions(0.0)
    """Group barriers."""
    rays: float = _instructions(0.0)
    """Rays traced."""

    vgprs: int = count(32, 1, 512)
    """Vector registers for each thread."""
    lds_bytes: int = count(0, 0, 65536)
    """Local data share for each group."""
    scratch_bytes: int = count(0, 0, 2**20)
    """Spill memory for each thread."""

    access_bytes: int = count(4, 1, 64)
    """Bytes that a thread moves with one load, store or atomic, and the size of a texel."""
    divergence: float = share(0.0)
    """The share of lanes that branches leave idle."""
    scatter: float = share(0.0)
    """The share of loads, stores and atomics that are not coalesced with their neighbours."""
    bank_conflicts: float = share(0.0)
    """The share of LDS instructions that meet a bank conflict."""
    flat: float = share(0.0)
    """The share of loads, stores and LDS instructions that go through generic pointers."""

    l0_hit: float = share(0.5)
    """The hit rate of the L0 cache, which cards have from gfx10 on."""
    l1_hit: float = share(0.4)
    """The hit rate of the L1 cache, which cards have before gfx12."""
    l2_hit: float = share(0.6)
    """The hit rate of the L2 cache."""

    trilinear: float = share(0.0)
    """The share of samples that blend two mip levels."""
    volume: float = share(0.0)
    """The share of samples that read a 3D texture."""
    anisotropy: float = number(1.0, 1.0, 16.0)
    """The average degree of anisotropic filtering."""

    __repr__ = _brief_repr


@sparse
@attrs.frozen(kw_only=True, repr=False, slots=False, getstate_setstate=True)
class Work(metaclass=Interned):
    """What every kind of work has. Make a Draw, Dispatch, Copy or Barrier."""

    queues: ClassVar[tuple[str, ...]] = ("graphics", "compute", "copy")
    """The kinds of queue that can run this work."""

    _cost: ClassVar[Any] = None
    """The cost model's last answer. It is no field, so equality, copies and pickles ignore it."""

    name: str | None = optional(str, "a string")
    """What timelines and reports call it."""
    duration: float | None = number(None, 0.0, MAX_DURATION, "seconds")
    """Exactly how long it takes alone at profiling clocks. None: costed from the other fields."""
    events: Mapping[str, int] | None = checked(
        None, lambda events, _: None if events is None else Pins(events) or None
    )
    """Raw counts keyed "BLOCK:instance:event", which replace the modelled ones of this work."""
    measured: Mapping[str, float] | None = _measurements()
    """What a profiler counted for it on a real card, by the capture's own names. Reports show
    these beside the modelled counters. They change no result, and equality ignores them."""

    @property
    def label(self) -> str:
        """The name, or else the kind, such as "dispatch"."""
        return self.name or type(self).__name__.lower()

    __repr__ = _brief_repr


@sparse
@attrs.frozen(kw_only=True, repr=False, slots=False, getstate_setstate=True)
class Dispatch(Work):
    """A compute dispatch. It launches groups x ceil(group_size / wave size) waves."""

    queues: ClassVar[tuple[str, ...]] = ("graphics", "compute")

    groups: int | tuple[int, ...] | None = extent(None, 0, MAX_SIZE)
    """Thread groups, as a count or (x, y, z). None: as many as fill the duration, or else one."""
    group_size: int | tuple[int, ...] = extent(64, 1, 1024)
    """Threads in a group, as a count or (x, y, z)."""
    wave_size: Literal[32, 64] | None = choice(None, 32, 64)
    """Threads in a wave. None: the card's. Cards before gfx10 always run 64."""
    shader: Shader | None = optional(Shader, "a Shader")
    """What each thread does. None: a typical shader, long enough to fill the duration."""


@sparse
@attrs.frozen(kw_only=True, repr=False, slots=False, getstate_setstate=True)
class Draw(Work):
    """A draw of triangles."""

    queues: ClassVar[tuple[str, ...]] = ("graphics",)

    vertices: int | None = count(None, 0, MAX_SIZE)
    """Vertices shaded for each instance. None: three for each primitive."""
    primitives: int | None = count(None, 0, MAX_SIZE)
    """Triangles or patches in each instance. None: a third of the vertices, or else one."""
    instances: int = count(1, 0, MAX_SIZE)
    """How many times the mesh is drawn."""
    pixels: int | None = count(None, 0, MAX_SIZE)
    """Pixels rasterised in all, overdraw included. None: as many as fill the duration, or else
    64 for each primitive that is not culled."""

    tessellation: float = number(0.0, 0.0, 64.0, "a factor (0 for no tessellation)")
    """The tessellation factor. Each patch becomes this many triangles, squared."""
    geometry: int = count(0, 0, 1024)
    """Vertices that a geometry shader emits for each primitive, as a strip. 0: no such stage."""
    culled: float = share(0.0)
    """The share of triangles that are culled."""
    clipped: float = share(0.0)
    """The share of the remaining triangles that are clipped."""

    depth_test: Literal["early", "late", "off"] = choice("early", "late", "off")
    """Whether depth and stencil are tested before the pixel shader, after it, or not at all."""
    occluded: float = share(0.0)
    """The share of pixels that fail the depth test."""
    stencilled: float = share(0.0)
    """The share of the remaining pixels that fail the stencil test."""
    pixel_bytes: int = count(4, 0, 128)
    """Colour exported for each pixel: 4 for RGBA8, 16 for RGBA32F, 0 for depth only."""
    blend: bool = flag(False)
    """Whether colour is blended, which reads the target."""

    vertex_shader: Shader | None = optional(Shader, "a Shader")
    """What each thread does in every stage before the rasteriser. None: a typical shader."""
    pixel_shader: Shader | None = optional(Shader, "a Shader")
    """What each pixel does. None: a typical shader."""


@sparse
@attrs.frozen(repr=False, slots=False, getstate_setstate=True)
class Copy(Work):
    """A copy of bytes within video memory or over PCIe."""

    bytes: int | None = count(None, 0, MAX_SIZE, kw_only=False)
    """How much is copied. None: as much as fills the duration, or else nothing."""
    direction: Literal["local", "upload", "download"] = choice("local", "upload", "download")
    """Within video memory, from the host, or to the host."""


@sparse
@attrs.frozen(kw_only=True, repr=False, slots=False, getstate_setstate=True)
class Barrier(Work):
    """A wait for the pipeline to drain. The GPU is busy, but runs no shader."""


def measured_in(work: Iterable[Work]) -> Mapping[str, float]:
    """Return what was measured for a sample that holds `work`.

    That is nothing unless it is one piece: a capture does not say which of its counters add up.
    """
    pieces = [piece for piece in work if piece.measured or not isinstance(piece, Barrier)]
    return (pieces[0].measured if len(pieces) == 1 else None) or _NOTHING_MEASURED


def flattened(work: Iterable[object]) -> list[Work]:
    """Return the work in `work`, whose items may be collections of work."""
    found = []
    for item in work:
        single = isinstance(item, (Work, str)) or not isinstance(item, Iterable)
        for part in (item,) if single else item:  # type: ignore[attr-defined]
            if not isinstance(part, Work):
                raise InputError(
                    f"Work is a Draw, Dispatch, Copy or Barrier, such as "
                    f"Dispatch(duration=250 * us), not {part!r}."
                )
            found.append(part)
    return found
