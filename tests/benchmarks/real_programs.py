"""Searches of real Vulkan programs: as they are, which must pass, and with their waits taken out.

Run it as `xvfb-run ./dev python tests/benchmarks/real_programs.py [NAME...]`. It takes those that
are installed: vkcube (Debian's vulkan-tools), ffmpeg, glmark2 (glmark2-x11, with zink from
libgl1-mesa-dri) and PyPI's wgpu. One that fails on bare lavapipe is not searched.
"""

import argparse
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from searches import UNTIL_IT_FAILS, finding, print_row, search

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.native.vulkan.bugs.building import on_lavapipe

SOURCES = Path(__file__).with_name("programs")


def ffmpeg(filters):
    graph = f"format=rgba,hwupload,{filters},hwdownload,format=rgba"
    source = "-f lavfi -i testsrc=s=64x64:d=0.2"
    return f"ffmpeg -nostdin -v error -init_hw_device vulkan {source} -vf {graph} -f crc -".split()


PROGRAMS = {
    "vkcube": ["vkcube", "--c", "10", "--width", "64", "--height", "64"],
    "ffmpeg": ffmpeg("hflip_vulkan"),
    "libplacebo": ffmpeg("libplacebo=w=32:h=32"),
    "glmark2": ["glmark2", "-s", "64x64", "-b", "buffer:nframes=10:columns=10:rows=10"],
    "wgpu": [sys.executable, str(SOURCES / "wgpu_doubling.py")],
}
SETTINGS = {
    "glmark2": {"MESA_LOADER_DRIVER_OVERRIDE": "zink", "GALLIUM_DRIVER": "zink"},
    "wgpu": {"WGPU_BACKEND_TYPE": "Vulkan"},
}
# zink takes a CPU device only with this, and any other device only without it.
ON_A_CPU = {"LIBGL_ALWAYS_SOFTWARE": "1"}


def obstacle(name):
    is_there = importlib.util.find_spec(name) if name == "wgpu" else shutil.which(PROGRAMS[name][0])
    if not is_there:
        return "not installed"
    return "no display" if name in ("vkcube", "glmark2") and "DISPLAY" not in os.environ else None


def no_wait_layer(folder, nth):
    """Build the implicit layer that takes waits out, and return the settings that load it."""
    library, manifest = folder / "no_wait.so", folder / "vulkan/implicit_layer.d/no_wait.json"
    subprocess.run(["cc", "-shared", "-fPIC", SOURCES / "no_wait.c", "-o", library], check=True)
    layer = {
        "name": "VK_LAYER_GPASIM_no_wait",
        "type": "GLOBAL",
        "library_path": str(library),
        "api_version": "1.4.0",
        "implementation_version": "1",
        "description": "takes waits out",
        "disable_environment": {"KEEP_WAITS": "1"},
    }
    manifest.parent.mkdir(parents=True)
    manifest.write_text(json.dumps({"file_format_version": "1.1.2", "layer": layer}))
    others = os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share"
    return {"XDG_DATA_DIRS": f"{folder}:{others}", "NO_WAIT": str(nth)}


def measure(name, no_wait, options):
    """Yield the cells of a program's row."""
    argv, env = PROGRAMS[name], on_lavapipe() | SETTINGS.get(name, {})
    start = time.perf_counter()
    if subprocess.run(argv, env=env | ON_A_CPU, capture_output=True, timeout=60).returncode:
        yield "fails"
        return
    yield f"{time.perf_counter() - start:.1f} s"
    for settings in ({}, no_wait):
        limit = "--time-limit", options.time_limit
        report, seconds = search(argv, options.runs, *UNTIL_IT_FAILS, *limit, env=env | settings)
        yield from (finding(report), report["runs"], f"{seconds:.1f}")
        if options.verbose:
            failures = [failure["message"] for failure in report["failures"]]
            print(*failures, *report["unchecked"], sep="\n", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(PROGRAMS))
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--time-limit", default="120s", help="for each search")
    parser.add_argument("--wait", type=int, default=0, help="take out only the nth wait")
    parser.add_argument("--verbose", action="store_true", help="print what each search reports")
    options = parser.parse_args()
    if unknown := set(options.names) - set(PROGRAMS):
        parser.error(f"there is no program {min(unknown)}")
    print("| program | bare lavapipe | as it is | runs | s | with waits taken out | runs | s |")
    print("|---|--:|---|--:|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        no_wait = no_wait_layer(Path(folder), options.wait)
        for name in options.names or PROGRAMS:
            print_row(
                name, *([why] if (why := obstacle(name)) else measure(name, no_wait, options))
            )


if __name__ == "__main__":
    main()
