"""Finds Khronos's validation layer, and gives a program the settings for it."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Final, NamedTuple

from gpasim.gpu.device import Gpu
from gpasim.native.build.shim import prepend
from gpasim.native.vulkan.launch import ImplicitLayer, data_folders, entries, lavapipe

LAYER: Final = ImplicitLayer(
    "validation", "runs Khronos's validation layer for gpasim", "_validation"
)
LIBRARY: Final = "GPASIM_VALIDATION_LIBRARY"
OLD_LAYER: Final = "GPASIM_OLD_VALIDATION"
"""The variables that tell a process what was found."""

_MANIFEST: Final = "VkLayer_khronos_validation.json"
_FOLLOWS_TIMELINES_FROM: Final = (1, 3, 296)
_SYNCHRONIZATION: Final = (
    "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
    "VALIDATION_CHECK_ENABLE_SYNCHRONIZATION_VALIDATION_QUEUE_SUBMIT",
)
_SETTINGS: Final = {
    "VALIDATE_SYNC": "true",
    "SYNCVAL_SHADER_ACCESSES_HEURISTIC": "true",
    "SYNCVAL_MESSAGE_EXTRA_PROPERTIES": "true",
    "THREAD_SAFETY": "false",
}


class Installed(NamedTuple):
    """A validation layer on this machine."""

    library: str
    version: tuple[int, ...]

    @property
    def is_old(self) -> bool:
        """Whether its synchronization validation knows nothing of timeline semaphores."""
        return self.version < _FOLLOWS_TIMELINES_FROM


def installed(environment: Mapping[str, str]) -> Installed | None:
    """Return the layer that the environment names, or else the one beside lavapipe, or any."""
    places = [Path(each) for each in entries("VK_LAYER_PATH", environment)]
    if not places:  # with that variable, the loader looks nowhere else either
        places = [Path(each) for each in entries("VK_ADD_LAYER_PATH", environment)]
        driver = lavapipe()
        homes = [driver.parent.parent] if driver else []
        places += [home / "explicit_layer.d" for home in [*homes, *data_folders(environment)]]
    files = (place if place.name == _MANIFEST else place / _MANIFEST for place in places)
    found = (_read(file.absolute(), file.stat().st_mtime_ns) for file in files if file.is_file())
    return next(filter(None, found), None)


@functools.lru_cache(maxsize=8)
def _read(manifest: Path, modified: int) -> Installed | None:
    try:
        layer = json.loads(manifest.read_bytes())["layer"]
        library, version = layer["library_path"], tuple(map(int, layer["api_version"].split(".")))
    except (OSError, ValueError, LookupError, TypeError):
        return None
    if "/" in library:
        return Installed(str(manifest.parent / library), version)
    # In a prefix of its own, the bare name would give the system's library.
    beside = (manifest.parent / "../../../lib" / library).resolve()
    return Installed(str(beside) if beside.is_file() else library, version)


def prepare(environment: MutableMapping[str, str], folder: Path, gpu: Gpu) -> None:
    """Name the layer and its settings. Whether it runs is decided at `vkCreateInstance`."""
    found = installed(environment)
    LAYER.add_to(environment, folder)
    environment[LIBRARY] = found.library if found else ""
    environment.pop(OLD_LAYER, None)
    if found is None:
        return
    # False alarms must not use up the ten messages of a kind that it gives by default.
    environment.setdefault("VK_LAYER_DUPLICATE_MESSAGE_LIMIT", "1000")
    if found.is_old:
        environment[OLD_LAYER] = "1"
    else:
        for name, value in _SETTINGS.items():
            environment.setdefault(f"VK_KHRONOS_VALIDATION_{name}", value)
    if found.is_old or environment.get("VK_LAYER_ENABLES") or environment.get("VK_LAYER_DISABLES"):
        prepend(environment, "VK_LAYER_ENABLES", ":".join(_SYNCHRONIZATION[: 1 + found.is_old]))
        prepend(environment, "VK_LAYER_DISABLES", "VK_VALIDATION_FEATURE_DISABLE_THREAD_SAFETY_EXT")
