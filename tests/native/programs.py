"""Fixtures and helpers for tests of native programs."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gpasim
import gpasim.native
from gpasim.native.build.compiler import Unavailable, built
from gpasim.native.launch.command import CommandLine

SOURCES = Path(__file__).with_name("sources")


@pytest.fixture(autouse=True)
def strict_build(monkeypatch, request):
    """Any warning in gpasim's C is an error, and a machine that cannot build it skips."""
    if sys.platform != "linux":
        pytest.skip("native programs run only on Linux")
    needs("cc")
    monkeypatch.setenv("GPASIM_CFLAGS", f"-Werror {os.environ.get('GPASIM_CFLAGS', '')}".strip())
    if "-fsanitize=address" in os.environ["GPASIM_CFLAGS"]:
        if request.path.stem in ("test_renderdoc", "test_debugger", "test_installed_programs"):
            pytest.skip("Xvfb and gdb take locks before the address sanitizer has started")
        load_sanitizer(monkeypatch)


def load_sanitizer(monkeypatch):
    """Have the address sanitizer watch the heap of programs that were built without it."""
    asked = subprocess.run(["cc", "-print-file-name=libasan.so"], capture_output=True, text=True)
    if not (runtime := Path(asked.stdout.strip())).is_absolute():
        pytest.skip("the compiler has no libasan.so")
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    if any(Path(folder, "libstdc++.so.6").exists() for folder in folders):
        pytest.skip("a newer libstdc++ takes locks before the address sanitizer has started")
    plain = CommandLine.environment

    def environment(*arguments):
        made = plain(*arguments)
        return {**made, "LD_PRELOAD": f"{made['LD_PRELOAD']}:{runtime}"}

    monkeypatch.setattr(CommandLine, "environment", environment)
    # The tests' programs and the driver leak, and some programs crash on purpose.
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0:handle_segv=0:alloc_dealloc_mismatch=0")


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """`compiled(source, *flags, cxx=False)` gives a program. `source` is a path, or the text."""
    folder = tmp_path_factory.mktemp("programs")

    def compile_once(source, *flags, cxx=False):
        home = folder / hashlib.sha256(repr((source, flags, cxx)).encode()).hexdigest()[:12]
        if not (program := home / "app").exists():
            home.mkdir(exist_ok=True)
            if not isinstance(source, Path):
                (file := home / ("app.cpp" if cxx else "app.c")).write_text(source)
                source = file
            compiler = ["c++", "-std=c++20"] if source.suffix == ".cpp" else ["cc", "-D_GNU_SOURCE"]
            needs(compiler[0])
            command = [*compiler, "-g", "-pthread", "-o", program, source, *flags]
            done = subprocess.run(command, capture_output=True, text=True)
            assert not done.returncode, done.stderr
        return program

    return compile_once


def line_of(source, text):
    """Return "FILE:LINE" for the line of a source file that has `text`."""
    lines = source.read_text().splitlines()
    return f"{source.name}:{next(n for n, line in enumerate(lines, 1) if text in line)}"


def needs(*tools):
    """Skip the test unless each of `tools` is on the PATH."""
    for tool in tools:
        if shutil.which(tool) is None:
            pytest.skip(f"{tool} is not installed")


def needs_shim(part):
    """Return the folder in which `part` is built, or skip with what has to be installed."""
    try:
        return built(part)
    except Unavailable as error:
        pytest.skip(str(error))


def run_program(*argv, card="RX 6800 XT", env=None, stuck_after=10, **options):
    """Return the `Run` of a program. Its value has `returncode`, `stdout` and `stderr`."""

    async def scenario():
        return await gpasim.native.run(gpasim.Gpu(card), argv, env=env, stuck_after=stuck_after)

    return gpasim.run(scenario, **options)


def numbers(run):
    """Return the whole numbers that the program of a run has printed."""
    return [int(word) for word in run.value.stdout.split()]
