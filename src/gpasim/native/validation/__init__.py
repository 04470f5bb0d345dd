"""Runs Khronos's validation layer on a program's calls, and makes hazards of what it finds."""

import json
from pathlib import Path

from gpasim.native import vulkan
from gpasim.native.build.shim import Library, Shim
from gpasim.native.validation import doubts
from gpasim.native.validation.calls import TABLE
from gpasim.native.validation.launch import LAYER, LIBRARY, OLD_LAYER, prepare

_WORDS = {
    "LIBRARY": LIBRARY,
    "OLD_LAYER": OLD_LAYER,
    "ACQUIRE_FENCES": doubts.ACQUIRE_FENCES,
    "DYNAMIC_OFFSETS": doubts.DYNAMIC_OFFSETS,
    "RENDERDOC": doubts.RENDERDOC,
    "TIMELINES": doubts.TIMELINES,
}
_FOLDER = Path(__file__).with_name("c")


def _generated() -> dict[str, str]:
    words = [f"#define {name} {json.dumps(text)}\n" for name, text in _WORDS.items()]
    # As one unit, the build reads Vulkan's headers only once.
    sources = [f'#include "{path.name}"\n' for path in sorted(_FOLDER.glob("*.c"))]
    return {"layer.c": "".join(words + sources), LAYER.manifest_file: LAYER.manifest()}


SHIM = Shim(
    table=TABLE,
    folders=(_FOLDER,),
    generated=_generated,
    # It stays loaded, as the validation layer that it has opened does.
    libraries=(Library(LAYER.library, ("layer.c",), flags=("-O1", "-ldl", "-Wl,-z,nodelete")),),
    headers=vulkan.SHIM.headers,
    missing=vulkan.SHIM.missing,
    prepare=prepare,
)
