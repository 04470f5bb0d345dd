"""Checks that a program can be simulated, and gives it the environment for that."""

from __future__ import annotations

import mmap
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Final, TypeAlias

import attrs

from gpasim.errors import InputError
from gpasim.gpu.device import Gpu
from gpasim.native import gpa, validation, vulkan
from gpasim.native.build.compiler import Unavailable, built
from gpasim.native.build.core import CORE, CORE_LIBRARY
from gpasim.native.build.shim import Shim, prepend
from gpasim.native.launch.elf import elf_at

Word: TypeAlias = str | os.PathLike[str]

SHIMS: Final = [gpa.SHIM, validation.SHIM, vulkan.SHIM]

_LIBRARIES_ARE_NAMED_WITHIN: Final = 1 << 23


@attrs.frozen
class CommandLine:
    """A program that is ready to be launched."""

    argv: tuple[str, ...]
    executable: str
    cwd: str | None
    env: Mapping[str, str]
    """What is added to the environment."""
    folders: Mapping[Shim, Path]
    """Where each shim that this machine has is built."""
    lacking: tuple[str, ...]
    """For each of the others, what to install."""

    @classmethod
    def checked(
        cls, argv: Sequence[Word], env: Mapping[str, Word] | None = None, cwd: Word | None = None
    ) -> CommandLine:
        """Return the command, or say why it cannot be run. Builds the libraries on first use."""
        if isinstance(argv, str | bytes | os.PathLike) or not argv:
            raise InputError(f"argv is a list of a program and its arguments, not {argv!r}.")
        words = tuple(map(str, argv))
        added = {name: str(value) for name, value in (env or {}).items()}
        if cwd is not None and not Path(cwd).is_dir():
            raise InputError(f"cwd must be a folder, and there is no folder {cwd}.")
        folders, lacking = {CORE: built(CORE)}, []
        executable = _executable(words[0], cwd, added.get("PATH"))
        for shim in SHIMS:
            try:
                folders[shim] = built(shim)
            except Unavailable as error:
                if shim.needed_by is not None and _mentions(executable, shim.needed_by):
                    raise
                lacking.append(str(error))
        folder = None if cwd is None else os.fspath(cwd)
        return cls(words, executable, folder, added, folders, tuple(dict.fromkeys(lacking)))

    def environment(self, gpu: Gpu, private: Path) -> dict[str, str]:
        """Return the environment of a launch whose own folder is `private`."""
        environment = {**os.environ, **self.env}
        folders = dict(self.folders)
        for shim, folder in folders.items():
            if {" ", ":"} & set(str(folder)):  # the loader's variables cannot hold these
                folders[shim] = private / folder.name
                folders[shim].symlink_to(folder)
            shim.prepare(environment, folders[shim], gpu)
        prepend(environment, "LD_PRELOAD", folders[CORE] / CORE_LIBRARY)
        # The address sanitizer wants to be the first library, but works as the second too.
        prepend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0")
        # Beside an auditor, the loader keeps too little room for the thread sanitizer's variables.
        if _mentions(self.executable, b"libtsan.so", _LIBRARIES_ARE_NAMED_WITHIN):
            prepend(environment, "GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=1048576")
        return environment


def _executable(name: str, cwd: Word | None, search_path: str | None) -> str:
    beside = Path(cwd or "", name)
    found = str(beside) if os.sep in name else shutil.which(name, path=search_path)
    if found is None or not Path(found).exists():
        hint = f" Did you mean ./{name}?" if name and beside.is_file() else ""
        raise InputError(f"There is no program {name!r}.{hint}")
    if Path(found).is_dir() or not os.access(found, os.X_OK):
        raise InputError(f"{name} is not executable. Name a built program, or use `chmod +x`.")
    if (elf := elf_at(found)) is not None and not elf.is_64_bit:
        raise InputError(f"{name} is a 32-bit program, and gpasim runs only 64-bit ones.")
    if elf is not None and not elf.has_loader:
        raise InputError(
            f"{name} is statically linked, so no library of gpasim's can be loaded into it. "
            "Link it without -static."
        )
    return str(Path(found).absolute())


def _mentions(file: str, text: bytes, within: int = sys.maxsize) -> bool:
    if elf_at(file) is None:
        return False
    with (
        Path(file).open("rb") as opened,
        mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ) as data,
    ):
        return data.find(text, 0, within) >= 0
