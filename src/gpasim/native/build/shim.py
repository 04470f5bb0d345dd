"""Describes what one shim, such as the Vulkan layer, adds to the build and to a launch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path

import attrs

from gpasim.gpu.device import Gpu
from gpasim.native.ipc.table import CallTable


@attrs.frozen
class Library:
    """A shared object. Only what its sources mark with GPASIM_EXPORT is exported."""

    name: str
    """The file's name, which is also its soname."""
    sources: tuple[str, ...]
    """Names of the shim's files."""
    flags: tuple[str, ...] = ()
    standalone: bool = False
    """Whether it is built without the core library and the sanitizers, as an auditor must be."""


@attrs.frozen(kw_only=True, eq=False)
class Shim:
    """A table of calls, and the libraries that make them."""

    table: CallTable
    folders: tuple[Path, ...] = ()
    """Hold the shim's C files. They are built beside `TABLE_calls.h` and `gpasim.h`."""
    generated: Callable[[], Mapping[str, str]] = dict
    """Gives more files by name, such as sources or a manifest. They end up beside the libraries."""
    libraries: tuple[Library, ...] = ()
    headers: Mapping[str, str] = attrs.field(factory=dict)
    """The system's headers that it needs, each with a message that says what to install."""
    missing: Callable[[], str | None] = lambda: None
    """Says what to install, if something other than a header is missing."""
    needed_by: bytes | None = None
    """A program whose file has these bytes is refused without this shim. Others just run."""
    prepare: Callable[[MutableMapping[str, str], Path, Gpu], None] = lambda *_: None
    """Changes the environment of a launch. It is also given the built files' folder."""


def prepend(environment: MutableMapping[str, str], name: str, entry: object) -> None:
    """Put `entry` first in a variable that is a list with colons, such as LD_AUDIT."""
    environment[name] = ":".join(filter(None, [str(entry), environment.get(name)]))
