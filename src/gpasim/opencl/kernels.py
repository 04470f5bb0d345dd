"""Kernels, and the dispatch that a launch of one comes to."""

from __future__ import annotations

from typing import TypeAlias

import attrs

from gpasim.gpu.work import MAX_SIZE, Dispatch, Shader
from gpasim.opencl.status import ClError, ClStatus, checked_number

Size: TypeAlias = int | tuple[int, ...]

_LARGEST_GROUP = 1024


@attrs.frozen
class Kernel:
    """A named compute shader. With a `duration`, every launch takes that long when alone."""

    name: str
    shader: Shader | None = attrs.field(default=None, kw_only=True)
    duration: float | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        dispatch_of(self, 1, 1)  # a bad field is refused here, and not at some later launch


def dispatch_of(kernel: Kernel, global_size: Size, local_size: Size | None) -> Dispatch:
    """Return the work of one launch."""
    items = _sizes("global_size", global_size, ClStatus.CL_INVALID_GLOBAL_WORK_SIZE)
    if local_size is None:
        local_size = (min(items[0], 64), 1, 1)[: len(items)]
    group = _sizes("local_size", local_size, ClStatus.CL_INVALID_WORK_GROUP_SIZE)
    if len(group) != len(items):
        problem = f"global_size has {len(items)} dimensions, and local_size {len(group)}."
        raise ClError(ClStatus.CL_INVALID_WORK_DIMENSION, problem)
    groups = threads = 1
    for extent, width in zip(items, group, strict=True):
        groups *= -(-extent // width)
        threads *= width
    checked_number(
        "The size of a group", threads, 1, _LARGEST_GROUP, ClStatus.CL_INVALID_WORK_GROUP_SIZE
    )
    checked_number(
        "The number of groups", groups, 1, MAX_SIZE, ClStatus.CL_INVALID_GLOBAL_WORK_SIZE
    )
    return Dispatch(
        name=kernel.name,
        groups=groups,
        group_size=threads,
        shader=kernel.shader,
        duration=kernel.duration,
    )


def _sizes(name: str, given: Size, status: ClStatus) -> list[int]:
    sizes = given if isinstance(given, tuple | list) else (given,)
    if not 1 <= len(sizes) <= 3:
        problem = f"{name} has {len(sizes)} dimensions. Give 1, 2 or 3."
        raise ClError(ClStatus.CL_INVALID_WORK_DIMENSION, problem)
    return [checked_number(name, size, 1, 2**64 - 1, status) for size in sizes]
