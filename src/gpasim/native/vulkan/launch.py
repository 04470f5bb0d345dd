"""Has the Vulkan loader give a program lavapipe, with the layer on top."""

from __future__ import annotations

import json
import os
import platform
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Final, NamedTuple

from gpasim._faces import impl_of
from gpasim.gpu.device import Gpu
from gpasim.native.build.shim import prepend

_DATA_FOLDERS: Final = "/usr/local/share:/usr/share"
_DRIVER_VARIABLES: Final = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")


class ImplicitLayer(NamedTuple):
    """A layer of gpasim's. It stays when a program or a script chooses layers of its own."""

    job: str
    description: str
    suffix: str = ""
    """Of its files' names."""
    extensions: tuple[tuple[str, str], ...] = ()
    """Those that it adds to a device, with their versions."""

    @property
    def name(self) -> str:
        """What the loader calls it."""
        return f"VK_LAYER_GPASIM_{self.job}"

    @property
    def library(self) -> str:
        """The name of its file."""
        return f"libVkLayer_gpasim{self.suffix}.so"

    @property
    def manifest_file(self) -> str:
        """Where its manifest is, in the folder of its library."""
        return f"vulkan/implicit_layer.d/gpasim{self.suffix}.json"

    def manifest(self) -> str:
        """Return the file that describes it to the loader."""
        layer = {
            "name": self.name,
            "type": "GLOBAL",
            "library_path": f"../../{self.library}",
            "api_version": "1.4.0",
            "implementation_version": "1",
            "description": self.description,
            "disable_environment": {"GPASIM_NO_LAYER": "1"},  # the loader insists on one
            "device_extensions": [{"name": n, "spec_version": v} for n, v in self.extensions],
        }
        return json.dumps({"file_format_version": "1.1.2", "layer": layer}, indent=2)

    def add_to(self, environment: MutableMapping[str, str], folder: Path) -> None:
        """Have the loader find it in `folder`."""
        data = environment.get("XDG_DATA_DIRS") or _DATA_FOLDERS
        environment["XDG_DATA_DIRS"] = f"{data}:{folder}"
        if environment.get("VK_IMPLICIT_LAYER_PATH"):  # then the loader looks nowhere else
            prepend(environment, "VK_IMPLICIT_LAYER_PATH", (folder / self.manifest_file).parent)
        if environment.get("VK_LOADER_LAYERS_DISABLE"):
            enabled = filter(None, [self.name, environment.get("VK_LOADER_LAYERS_ENABLE")])
            environment["VK_LOADER_LAYERS_ENABLE"] = ",".join(enabled)


OWN_EXTENSIONS: Final = {
    "VK_AMD_gpa_interface": "1",
    "VK_AMD_shader_core_properties": "2",
    "VK_KHR_calibrated_timestamps": "1",
    "VK_KHR_present_id": "1",
    "VK_KHR_present_wait": "1",
}
"""Those that the card has whether or not lavapipe does, with their versions."""

_CARD: Final = ImplicitLayer(
    "card", "gpasim's simulated AMD card", extensions=tuple(OWN_EXTENSIONS.items())
)
LIBRARY: Final = _CARD.library
MANIFEST: Final = _CARD.manifest_file
manifest: Final = _CARD.manifest


def lavapipe() -> Path | None:
    """Return lavapipe's manifest: one that the environment names, or else the system's."""
    named = [Path(each) for name in _DRIVER_VARIABLES for each in entries(name, os.environ)]
    files = (f"lvp_icd.{platform.machine()}.json", "lvp_icd.json")
    installed = [folder / "icd.d" / name for folder in data_folders(os.environ) for name in files]
    found = (path for path in named + installed if path.name in files and path.is_file())
    return next(map(Path.absolute, found), None)


def data_folders(environment: Mapping[str, str]) -> list[Path]:
    """Return the folders below which drivers and layers are installed."""
    folders = [*entries("XDG_DATA_DIRS", environment), *_DATA_FOLDERS.split(":"), "/etc"]
    return [Path(folder, "vulkan") for folder in folders]


def entries(variable: str, environment: Mapping[str, str]) -> list[str]:
    """Return those of a variable that is a list with colons."""
    return list(filter(None, environment.get(variable, "").split(":")))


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
    # Given one file, ncnn would open that driver itself. A list it leaves to the loader.
    environment.update(dict.fromkeys(_DRIVER_VARIABLES, f"{lavapipe()}:"))
    environment["GPASIM_VULKAN_LAYER"] = str(folder / LIBRARY)
    _CARD.add_to(environment, folder)
    # The loader asks for the card while it holds its lock, which is no time to wait for a turn.
    card, (ticks, nanoseconds) = gpu.card, impl_of(gpu).timer.timestamp_rate
    figures = (
        *(card.device_id, int(card.apu), card.shader_engines, card.shader_arrays),
        *(card.compute_units, card.simds, card.waves_per_simd, card.wave_size, nanoseconds, ticks),
    )
    environment["GPASIM_CARD"] = " ".join(map(str, [*figures, card.name]))
