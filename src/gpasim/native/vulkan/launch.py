"""Has the Vulkan loader give a program lavapipe, with the layer on top."""

from __future__ import annotations

import json
import os
import platform
from collections.abc import MutableMapping
from pathlib import Path
from typing import Final

from gpasim._faces import impl_of
from gpasim.gpu.device import Gpu
from gpasim.native.build.part import prepend

LAYER: Final = "VK_LAYER_GPASIM_card"
LIBRARY: Final = "libVkLayer_gpasim.so"
MANIFEST: Final = "vulkan/implicit_layer.d/gpasim.json"
"""The layer is implicit, so it stays when a program or a script chooses layers of its own."""

_DATA_FOLDERS: Final = "/usr/local/share:/usr/share"
_DRIVER_VARIABLES: Final = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")


def manifest() -> str:
    """Return the file that describes the layer to the loader."""
    extensions = {"VK_AMD_gpa_interface": "1", "VK_AMD_shader_core_properties": "2"}
    layer = {
        "name": LAYER,
        "type": "GLOBAL",
        "library_path": f"../../{LIBRARY}",
        "api_version": "1.4.0",
        "implementation_version": "1",
        "description": "gpasim's simulated AMD card",
        "disable_environment": {"GPASIM_NO_LAYER": "1"},  # the loader insists on one
        "device_extensions": [{"name": n, "spec_version": v} for n, v in extensions.items()],
    }
    return json.dumps({"file_format_version": "1.1.2", "layer": layer}, indent=2)


def lavapipe() -> Path | None:
    """Return lavapipe's manifest: one that the environment names, or else the system's."""
    named = [Path(each) for name in _DRIVER_VARIABLES for each in _entries(name)]
    folders = [*_entries("XDG_DATA_DIRS"), *_DATA_FOLDERS.split(":"), "/etc"]
    files = (f"lvp_icd.{platform.machine()}.json", "lvp_icd.json")
    installed = [Path(folder, "vulkan/icd.d", name) for folder in folders for name in files]
    found = (path for path in named + installed if path.name in files and path.is_file())
    return next(map(Path.absolute, found), None)


def _entries(variable: str) -> list[str]:
    return list(filter(None, os.environ.get(variable, "").split(":")))


def missing() -> str | None:
    """Say what to install, if lavapipe is not there."""
    if lavapipe():
        return None
    return (
        "Vulkan programs do their real work on Mesa's lavapipe, which was not found. Install it, "
        "as with `apt install mesa-vulkan-drivers`, or name its lvp_icd.json in VK_DRIVER_FILES."
    )


def prepare(environment: MutableMapping[str, str], folder: Path, gpu: Gpu) -> None:
    """Name the driver, the layer and the card."""
    environment.update(dict.fromkeys(_DRIVER_VARIABLES, str(lavapipe())))
    environment["XDG_DATA_DIRS"] = f"{environment.get('XDG_DATA_DIRS') or _DATA_FOLDERS}:{folder}"
    if environment.get("VK_IMPLICIT_LAYER_PATH"):  # then the loader looks nowhere else
        prepend(environment, "VK_IMPLICIT_LAYER_PATH", (folder / MANIFEST).parent)
    if environment.get("VK_LOADER_LAYERS_DISABLE"):
        enabled = filter(None, [LAYER, environment.get("VK_LOADER_LAYERS_ENABLE")])
        environment["VK_LOADER_LAYERS_ENABLE"] = ",".join(enabled)
    # The loader asks for the card while it holds its lock, which is no time to wait for a turn.
    card, (ticks, nanoseconds) = gpu.card, impl_of(gpu).timer.timestamp_rate
    figures = (
        *(card.device_id, int(card.apu), card.shader_engines, card.shader_arrays),
        *(card.compute_units, card.simds, card.waves_per_simd, card.wave_size, nanoseconds, ticks),
    )
    environment["GPASIM_CARD"] = " ".join(map(str, [*figures, card.name]))
