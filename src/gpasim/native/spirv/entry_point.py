"""One entry point of a module, as a `Shader`."""

from __future__ import annotations

import functools
import graphlib
import math
import struct
from collections import defaultdict
from typing import Any, Final, NamedTuple

import attrs

from gpasim.gpu.work import Shader
from gpasim.native.spirv.declarations import Declarations
from gpasim.native.spirv.flow import MOST_RUNS
from gpasim.native.spirv.function_cost import FunctionCost
from gpasim.native.spirv.module import Module, SpirvError
from gpasim.native.spirv.opcodes import WORKGROUP_SIZE, Decoration, Mode, Model, Storage

COUNTS: Final = (
    *("valu", "salu", "loads", "stores", "atomics", "samples"),
    *("scalar_loads", "lds", "barriers", "rays"),
)
"""The fields of `Shader` that count instructions."""

_SET_UP: Final = 4  # scalar instructions with which every wave starts and ends
_MOST_LDS: Final = 65536
_CORNERS: Final = {Mode.OUTPUT_POINTS: 1, Mode.OUTPUT_LINES: 2}


class EntryPoint(NamedTuple):
    """What a shader does, and what it declares."""

    shader: Shader
    group_size: tuple[int, ...] = (1, 1, 1)
    output_vertices: int = 0
    """The most that a geometry shader emits."""
    tests_late: bool = False
    """Whether it writes depth, so that depth is tested only once it has run."""
    output_primitives: int = 0
    """The most that a group of a mesh shader makes."""
    corners: int = 3
    """Of each of those."""


@functools.lru_cache(maxsize=256)
def read_entry_point(
    code: bytes,
    model: Model,
    name: str = "main",
    specialisation: tuple[tuple[int, bytes], ...] = (),
) -> EntryPoint:
    """Read the entry point `name` of a stage. `specialisation` pairs constant ids with values.

    Raises SpirvError if the module is damaged or has no such entry point.
    """
    try:
        module = Module(code)
        function = module.entry_points.get((model, name))
        if function is None:
            raise SpirvError(f"The SPIR-V module has no {model.name.lower()} shader {name!r}.")
        declared = Declarations(module, dict(specialisation))
        return EntryPoint(
            _shader(declared, function, model),
            _group_size(declared, function),
            module.modes.get((function, Mode.OUTPUT_VERTICES), [0])[0],
            (function, Mode.DEPTH_REPLACING) in module.modes
            and (function, Mode.EARLY_FRAGMENT_TESTS) not in module.modes,
            module.modes.get((function, Mode.OUTPUT_PRIMITIVES), [0])[0],
            next((n for mode, n in _CORNERS.items() if (function, mode) in module.modes), 3),
        )
    except SpirvError:
        raise
    except (ArithmeticError, LookupError, TypeError, ValueError, struct.error) as error:
        raise SpirvError("The SPIR-V module is damaged. Check it with spirv-val.") from error


def with_calls(caller: Shader, callee: Shader, often: float) -> Shader:
    """Return a shader that also does the work of another, so many times in each thread."""
    sums = {kind: getattr(caller, kind) + often * getattr(callee, kind) for kind in COUNTS}
    counts: dict[str, Any] = {kind: min(count, MOST_RUNS) for kind, count in sums.items()}
    return attrs.evolve(caller, **counts)


def _group_size(declared: Declarations, function: int) -> tuple[int, ...]:
    module = declared.module
    size = module.modes.get((function, Mode.LOCAL_SIZE), (1, 1, 1))
    if ids := module.modes.get((function, Mode.LOCAL_SIZE_ID)):
        size = [declared.constants[each] for each in ids]
    for (target, decoration), words in module.decorations.items():
        if decoration == Decoration.BUILT_IN and words[0] == WORKGROUP_SIZE:
            size = declared.constants.get(target) or size
    x, y, z = map(int, size)
    return x, y, z


def _reached(declared: Declarations, entry: int, model: Model) -> list[tuple[FunctionCost, float]]:
    """Return each function that `entry` reaches, with how often it is called."""
    tallies: dict[int, FunctionCost] = {}
    waiting = [entry]
    while waiting:
        if (function := waiting.pop()) not in tallies:
            tallies[function] = FunctionCost(declared, function, model)
            waiting += tallies[function].calls
    calls = {function: tally.calls for function, tally in tallies.items()}
    runs = defaultdict(float, {entry: 1.0})
    for caller in reversed(list(graphlib.TopologicalSorter(calls).static_order())):
        for callee, often in calls[caller].items():
            runs[callee] = min(runs[callee] + runs[caller] * often, MOST_RUNS)
    return [(tally, runs[function]) for function, tally in tallies.items()]


def _shader(declared: Declarations, entry: int, model: Model) -> Shader:
    counts: dict[str, float] = defaultdict(float, salu=_SET_UP)
    variables: set[int] = set()
    for tally, runs in _reached(declared, entry, model):
        variables |= tally.variables
        for kind, count in tally.counts.items():
            counts[kind] += runs * count

    lds_bytes = 0
    decorations = declared.module.decorations
    for variable in sorted(variables):
        pointer = declared.type_of[variable]
        size = declared.types[pointer.pointee].size
        is_fetched = model is Model.VERTEX and pointer.storage == Storage.INPUT
        if pointer.storage == Storage.WORKGROUP:
            lds_bytes += size
        elif (variable, Decoration.BINDING) in decorations:
            counts["scalar_loads"] += 1  # its descriptor
        elif is_fetched and (variable, Decoration.LOCATION) in decorations:
            counts["loads"] += math.ceil(size / 16)
            counts["bytes"] += size

    accesses = sum(counts[kind] for kind in ("loads", "stores", "atomics", "samples"))
    instructions = {kind: min(counts[kind], MOST_RUNS) for kind in COUNTS}
    return Shader(
        **instructions,  # type: ignore[arg-type]
        lds_bytes=min(lds_bytes, _MOST_LDS),
        access_bytes=max(round(counts["bytes"] / accesses), 1) if accesses else 4,
        volume=min(counts["volume"] / (counts["samples"] or 1), 1),
    )
