"""The Vulkan layer over lavapipe.

There is one timeline. Fences, semaphores and events exist only in the simulator, and lavapipe runs
a batch when its simulated time is over, while the program's threads stand still.
"""

import json
from pathlib import Path

from gpasim.native.build.shim import Library, Shim
from gpasim.native.build.stubs import header_of
from gpasim.native.vulkan.calls import (  # noqa: F401  (each adds its calls to the table)
    allocating,
    binding,
    creating,
    externsync,
    presenting,
    recording,
    submitting,
    tracing,
    waiting,
)
from gpasim.native.vulkan.calls.declaring import TABLE
from gpasim.native.vulkan.constants import SCRATCH_BYTES, SHARED_ENUMS
from gpasim.native.vulkan.launch import (
    LIBRARY,
    MANIFEST,
    OWN_EXTENSIONS,
    manifest,
    missing,
    prepare,
)

_FOLDER = Path(__file__).with_name("c")


def _generated() -> dict[str, str]:
    numbers = f"enum {{ SCRATCH_BYTES = {SCRATCH_BYTES} }};\n"
    names = f"#define OWN_EXTENSIONS {', '.join(map(json.dumps, OWN_EXTENSIONS))}\n"
    return {
        "vulkan_calls.h": header_of(TABLE, SHARED_ENUMS) + numbers + names,
        # As one unit, the build reads Vulkan's headers only once.
        "layer.c": "".join(f'#include "{path.name}"\n' for path in sorted(_FOLDER.glob("*.c"))),
        MANIFEST: manifest(),
    }


SHIM = Shim(
    table=TABLE,
    folders=(_FOLDER, _FOLDER.with_name("generated")),
    generated=_generated,
    # It handles faults, so it must stay when the loader is done with it.
    libraries=(Library(LIBRARY, ("layer.c",), flags=("-O1", "-ldl", "-Wl,-z,nodelete")),),
    headers={
        "vulkan/vk_layer.h": "gpasim builds its Vulkan layer on first use, and found no Vulkan "
        "headers. Install them, as with `apt install libvulkan-dev`."
    },
    missing=missing,
    needed_by=b"libvulkan.so",
    prepare=prepare,
)
