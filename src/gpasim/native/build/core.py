"""The library that is preloaded into every program: the wire, and its threads and clocks."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Final

from gpasim.native.build.part import Library, Part
from gpasim.native.build.stubs import header_of
from gpasim.native.ipc.wire import CALLERS, Effect, Greeting, Outcome, Reply
from gpasim.native.system import signals  # noqa: F401  (it adds its calls to the table)
from gpasim.native.system.pthreads import TABLE
from gpasim.native.watchdog.watch import PROBE_SIGNAL

CORE_LIBRARY: Final = "libgpasim.so"
_NATIVE: Final = Path(__file__).parents[1]
CORE_HEADER: Final = _NATIVE / "ipc" / "gpasim.h"

_WRAPPERS: Final = (
    "/bin/* /sbin/* /lib/* /usr/bin/* /usr/sbin/* /usr/lib* /snap/* /nix/store/* "
    "*/bin/python* */bin/perl* */bin/ruby* */bin/node */bin/sh */bin/bash */bin/zsh */bin/env "
    "*/bin/cmake */bin/ctest */bin/make */bin/ninja */bin/cargo */bin/uv */bin/gdb */bin/X*"
)
"""Programs that start or serve others. They stay on real time unless they call GPA or Vulkan."""

_DRIVER_LIBRARIES: Final = (
    "/libvulkan_lvp /libLLVM /libgallium /libVkLayer_gpasim /libGPUPerfAPIVK /libgomp /libomp "
    "/libasan /liblsan /libtsan /libVkLayer_khronos_validation"
)
"""Their locks and clocks are real, and their threads free. OpenMP's waits cannot be seen."""

_SETTINGS: Final = {
    "WRAPPERS": ", ".join(map(json.dumps, _WRAPPERS.split())),
    "DRIVER_LIBRARIES": ", ".join(map(json.dumps, _DRIVER_LIBRARIES.split())),
    "CALLERS": CALLERS,
    "PROBE_SIGNAL": PROBE_SIGNAL,
    "WALL_START": 1_704_067_200,  # 2024-01-01, in seconds
    "STEADY_START": 1000,
}


def _generated() -> dict[str, str]:
    settings = "".join(f"#define {name} {value}\n" for name, value in _SETTINGS.items())
    return {"core_calls.h": header_of(TABLE, [Effect, Greeting, Outcome, Reply]) + settings}


CORE: Final = Part(
    table=TABLE,
    folders=(_NATIVE / "ipc", _NATIVE / "system"),
    generated=_generated,
    libraries=(
        Library(
            CORE_LIBRARY,
            (
                *("wire.c", "callers.c", "threads.c", "locks.c", "c11.c"),
                *("clocks.c", "signals.c", "timers.c", "faults.c", "transfers.c"),
            ),
            ("-fexceptions", "-ldl"),
        ),
    ),
)
