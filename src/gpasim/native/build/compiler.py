"""Builds the C libraries into the user's cache folder, once for each content."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Final

from gpasim.errors import UsageError
from gpasim.native.build.core import CORE, CORE_HEADER, CORE_LIBRARY
from gpasim.native.build.shim import Library, Shim
from gpasim.native.build.stubs import header_of

_FLAGS: Final = (
    "-std=gnu11 -D_GNU_SOURCE -O2 -g -fPIC -shared -pthread -fvisibility=hidden -Wall -Wextra -I."
)
_SIZES: Final = "sizes.json"
"""Has the size of each file that a launch needs. It is the last to be put in place."""


class Unavailable(UsageError):
    """This machine lacks something that native programs need. The message says what to install."""


def built(shim: Shim) -> Path:
    """Return the folder with the libraries of `shim`. Builds them unless they are all there."""
    if sys.platform != "linux":
        raise Unavailable(
            "Native programs run only on Linux, because gpasim reaches into them through its "
            "dynamic loader. Use a container or WSL. Python scenarios run anywhere."
        )
    if (problem := shim.missing()) is not None:
        raise Unavailable(problem)
    flags = os.environ.get("GPASIM_CFLAGS", "")
    folder = _cache() / f"{shim.table.name}-{_key(shim, flags)}"
    if not _is_whole(folder):
        _build(shim, folder, shlex.split(flags))
    return folder


def _is_whole(folder: Path) -> bool:
    try:
        sizes = json.loads((folder / _SIZES).read_bytes())
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    except (OSError, ValueError, AttributeError):
        return False


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "gpasim"


@functools.cache
def _files(shim: Shim) -> dict[str, str]:
    own = sorted(path for folder in shim.folders for path in folder.glob("*.[ch]"))
    files = {path.name: path.read_text(encoding="utf-8") for path in [CORE_HEADER, *own]}
    return {**files, f"{shim.table.name}_calls.h": header_of(shim.table), **shim.generated()}


@functools.cache
def _key(shim: Shim, flags: str) -> str:
    machine = platform.machine(), platform.libc_ver()
    content = repr((_files(shim), shim.libraries, _FLAGS, flags, machine, _SIZES))
    return hashlib.blake2b(content.encode(), digest_size=8).hexdigest()


def _build(shim: Shim, folder: Path, flags: list[str]) -> None:
    """Build beside `folder` and move each file, so that runs which start together are all right."""
    compiler = _compiler()
    for header, problem in shim.headers.items():
        test = [*compiler, *flags, "-E", "-include", header, "-xc", os.devnull]
        if subprocess.run(test, capture_output=True).returncode:
            raise Unavailable(problem)
    core = [] if shim is CORE else [str(built(CORE) / CORE_LIBRARY)]
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="building-", dir=folder.parent) as name:
            scratch = Path(name)
            for file in _fill(scratch, shim, [*compiler, *_FLAGS.split(), *flags], core):
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                (scratch / file).replace(folder / file)
    except OSError as error:
        raise Unavailable(
            f"Cannot build gpasim's libraries in {folder.parent}: {error.strerror}. "
            "Set XDG_CACHE_HOME to a folder that can be written."
        ) from None


def _fill(scratch: Path, shim: Shim, compiler: list[str], core: list[str]) -> list[str]:
    """Write all the files of `shim`, and return their names."""
    for name, text in _files(shim).items():
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_text(text, encoding="utf-8")
    for library in shim.libraries:
        _compile(compiler, library, core, scratch)
    names = [*_files(shim), *(library.name for library in shim.libraries)]
    needed = [name for name in names if not name.endswith((".c", ".h"))]
    sizes = {name: (scratch / name).stat().st_size for name in needed}
    (scratch / _SIZES).write_text(json.dumps(sizes), encoding="utf-8")
    return [*names, _SIZES]


def _compiler() -> list[str]:
    for command in [os.environ["CC"]] if os.environ.get("CC") else ["cc", "gcc", "clang"]:
        words = shlex.split(command)
        if words and shutil.which(words[0]):
            return words
    raise Unavailable(
        "gpasim builds its libraries on first use, and found no C compiler. Install one, as with "
        "`apt install gcc`, or name it in CC."
    )


def _compile(compiler: list[str], library: Library, core: list[str], folder: Path) -> None:
    command = [*compiler, f"-Wl,-soname,{library.name}", "-o", library.name, *library.sources]
    command += ["-fno-sanitize=all"] if library.standalone else core
    done = subprocess.run(
        [*command, *library.flags],
        cwd=folder,
        env={**os.environ, "TMPDIR": str(folder)},  # the system's may be of no use
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise UsageError(f"{compiler[0]} could not build {library.name}:\n{done.stderr.rstrip()}")
