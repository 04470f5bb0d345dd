"""The drop-in libGPUPerfAPIVK.so, for programs that were written for GPUPerfAPI 3.x or 4.x."""

from __future__ import annotations

from collections.abc import MutableMapping
from pathlib import Path
from typing import Final

from gpasim.gpu.device import Gpu
from gpasim.native.build.shim import Library, Shim, prepend
from gpasim.native.gpa.calls import TABLE
from gpasim.native.gpa.exports import exports

# Its table must hold its own functions, even if the program has symbols of the same names.
DROP_IN: Final = Library("libGPUPerfAPIVK.so", ("exports.c",), flags=("-Wl,-Bsymbolic",))
_AUDITOR: Final = Library("libgpasim_audit.so", ("audit.c",), flags=("-ldl",), standalone=True)


def _prepare(environment: MutableMapping[str, str], folder: Path, gpu: Gpu) -> None:
    environment["GPASIM_GPA_LIBRARY"] = str(folder / DROP_IN.name)
    prepend(environment, "LD_AUDIT", folder / _AUDITOR.name)


SHIM: Final = Shim(
    table=TABLE,
    folders=(Path(__file__).with_name("c"),),
    generated=lambda: {"exports.c": exports()},
    libraries=(DROP_IN, _AUDITOR),
    needed_by=b"GPUPerfAPI",
    prepare=_prepare,
)
