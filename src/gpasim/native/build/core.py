"""The library that is preloaded into every program: the wire, and its threads and clocks."""

from __future__ import annotations

import json
from collections.abc import MutableMapping
from pathlib import Path
from typing import Final

from gpasim.gpu.device import Gpu
from gpasim.native.build.shim import Library, Shim
from gpasim.native.build.stubs import header_of
from gpasim.native.ipc.wire import CALLERS, Effect, Greeting, Outcome, Reply
from gpasim.native.system import descriptors, random, signals  # noqa: F401  (they add calls)
from gpasim.native.system.pthreads import TABLE
from gpasim.native.watchdog.watch import PROBE_SIGNAL

CORE_LIBRARY: Final = "libgpasim.so"
_NATIVE: Final = Path(__file__).parents[1]
CORE_HEADER: Final = _NATIVE / "ipc" / "gpasim.h"

_LAUNCHERS: Final = (
    "*/bin/python* */bin/perl* */bin/ruby* */bin/node */bin/sh */bin/bash */bin/zsh */bin/env "
    "*/bin/cmake */bin/ctest */bin/make */bin/ninja */bin/cargo */bin/uv */bin/gdb */bin/X* */Xorg "
    "*/bin/weston"
)
"""Programs that start or serve others. They stay on real time unless they call GPA or Vulkan."""

_INSTALLED: Final = "/bin/* /sbin/* /lib/* /usr/bin/* /usr/sbin/* /usr/lib* /snap/* /nix/store/*"
"""So do these, unless they are linked with one of the next."""

_GRAPHICS_LIBRARIES: Final = (
    "/libvulkan. /libGL. /libEGL. /libGLESv2. /libepoxy. /libSDL /libglfw /libgtk- /libQt5Gui "
    "/libQt6Gui /libgstreamer- /libavutil. /libplacebo."
)

_DRIVER_LIBRARIES: Final = (
    "/libvulkan_lvp /libLLVM /libgallium /libVkLayer_gpasim /libGPUPerfAPIVK "
    "/libasan /liblsan /libtsan /libVkLayer_khronos_validation"
)
"""Their locks and clocks are real, and their threads free."""

_NO_SPINS: Final = {"GOMP_SPINCOUNT": "0", "KMP_BLOCKTIME": "0"}
"""A thread of OpenMP would spin while the one that it waits for cannot run."""


def _strings(words: str) -> str:
    return ", ".join(map(json.dumps, words.split()))


def _prepare(environment: MutableMapping[str, str], folder: Path, gpu: Gpu) -> None:
    environment.update(_NO_SPINS)


_SETTINGS: Final = {
    "LAUNCHERS": _strings(_LAUNCHERS),
    "INSTALLED": _strings(_INSTALLED),
    "GRAPHICS_LIBRARIES": _strings(_GRAPHICS_LIBRARIES),
    "DRIVER_LIBRARIES": _strings(_DRIVER_LIBRARIES),
    "CALLERS": CALLERS,
    "PROBE_SIGNAL": PROBE_SIGNAL,
    "WALL_START": 1_704_067_200,  # 2024-01-01, in seconds
    "STEADY_START": 1000,
}


def _generated() -> dict[str, str]:
    settings = "".join(f"#define {name} {value}\n" for name, value in _SETTINGS.items())
    return {"core_calls.h": header_of(TABLE, [Effect, Greeting, Outcome, Reply]) + settings}


CORE: Final = Shim(
    table=TABLE,
    folders=(_NATIVE / "ipc", _NATIVE / "system"),
    generated=_generated,
    prepare=_prepare,
    libraries=(
        Library(
            CORE_LIBRARY,
            (
                *("wire.c", "callers.c", "threads.c", "locks.c", "c11.c"),
                *("clocks.c", "signals.c", "timers.c", "faults.c", "transfers.c"),
                *("descriptors.c", "peers.c", "timerfds.c", "futexes.c", "blocked.c", "random.c"),
            ),
            ("-fexceptions", "-ldl"),
        ),
    ),
)
