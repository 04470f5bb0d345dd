"""Real Vulkan programs: their output and time beside bare lavapipe, and what a search finds.

Run it as `xvfb-run -s -noreset ./dev python tests/benchmarks/real_programs.py [NAME...]`. It takes
those that are installed: Debian's vulkan-tools, glmark2-x11 with libgl1-mesa-dri, mpv and
gstreamer1.0-plugins-bad; any ffmpeg; conda-forge's gtk4 and sdl3, whose prefix `--prefix` names;
and PyPI's wgpu and ncnn. One that fails on bare lavapipe is not searched. With `--no-wait` the
programs' waits for the GPU are taken out, which a search must find.
"""

import argparse
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from operator import itemgetter
from pathlib import Path

from searches import UNTIL_IT_FAILS, finding, print_row, search

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.native.vulkan.bugs.building import on_lavapipe
from tests.native.vulkan.installed_programs import INSTALLED, SETTINGS, results_in

SOURCES = Path(__file__).with_name("programs")
PROGRAMS = INSTALLED | {
    "SDL3": ["sdl_resize"],
    "wgpu": [sys.executable, str(SOURCES / "wgpu_doubling.py")],
    "ncnn": [sys.executable, str(SOURCES / "ncnn_layers.py")],
}
ON_A_DISPLAY = ("vkcube", "glmark2", "GStreamer", "mpv", "GTK4", "SDL3")


def command_of(name, prefix, folder):
    """Return how to start a program, or None if it cannot be."""
    program, *arguments = PROGRAMS[name]
    if name in ON_A_DISPLAY and "DISPLAY" not in os.environ:
        return None
    if program == sys.executable:
        return PROGRAMS[name] if importlib.util.find_spec(name) else None
    if name == "SDL3":
        flags = f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lSDL3"
        build = ["cc", "-g", SOURCES / f"{program}.c", "-o", folder / program, *flags]
        return None if subprocess.run(build).returncode else [str(folder / program)]
    found = shutil.which(program, path=f"{prefix}/bin") or shutil.which(program)
    return [found, *arguments] if found else None


def timed(argv, env):
    """Return a finished process, and the processor time that it took."""
    before = sum(os.times()[2:4])
    done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=120)
    return done, sum(os.times()[2:4]) - before


def on_a_processor(name, env):
    """mpv takes lavapipe only by its name."""
    if name != "mpv":
        return []
    device = re.search(r"deviceName *= (.*)", timed(["vulkaninfo", "--summary"], env)[0].stdout)
    return [f"--vulkan-device={device[1]}"]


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


def measure(name, argv, env, options):
    """Yield the cells of a program's row. Hazards that a plain run has are named, and allowed."""
    bare_argv = [*argv, *on_a_processor(name, env)]
    bare, bare_time = min((timed(bare_argv, env) for _ in range(3)), key=itemgetter(1))
    if bare.returncode:
        yield "fails bare"
        return
    once = [sys.executable, "-m", "gpasim", "exec", "--json"]
    done, time = min((timed([*once, "--", *argv], env) for _ in range(3)), key=itemgetter(1))
    plain = json.loads(done.stdout)
    hazards = sorted({hazard["name"] for hazard in plain["hazards"]})
    allowed = ["--allow-hazard", ",".join(hazards)] if hazards else []
    is_same = not plain["returncode"] and results_in(plain["stdout"]) == results_in(bare.stdout)
    seeded = (timed([*once, *allowed, "--seed", "1", "--", *argv], env)[0] for _ in range(3))
    digests = {json.loads(each.stdout)["digest"] for each in seeded}
    report, _ = search(argv, options.runs, *UNTIL_IT_FAILS, *allowed, env=env)
    repeats = len(digests) == 1 and not report["differed"]
    yield from (f"{bare_time:.2f} s", f"{time:.2f} s", "yes" if is_same else "no")
    yield from ("yes" if repeats else "no", ", ".join(hazards) or "none")
    yield f"{finding(report)}, in {report['runs']}"
    if options.verbose:
        failures = [failure["story"] for failure in report["failures"]]
        print(*failures, report["differed"], *report["unchecked"], sep="\n", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(PROGRAMS))
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--prefix", default="/usr")
    parser.add_argument("--no-wait", type=int, metavar="N", help="the nth wait, or with 0 all")
    parser.add_argument("--verbose", action="store_true", help="print what each search reports")
    options = parser.parse_args()
    if unknown := set(options.names) - set(PROGRAMS):
        parser.error(f"there is no program {min(unknown)}")
    env = on_lavapipe() | SETTINGS
    if options.no_wait is None:
        print("| program | bare | `gpasim exec` | same output | repeats | hazards | search |")
        print("|---|--:|--:|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        if options.no_wait is not None:
            env |= no_wait_layer(Path(folder), options.no_wait)
        for name in options.names or PROGRAMS:
            if (argv := command_of(name, options.prefix, Path(folder))) is None:
                print_row(name, "not installed, or no display")
            elif options.no_wait is None:
                print_row(name, *measure(name, argv, env, options))
            else:
                report, _ = search(argv, options.runs, *UNTIL_IT_FAILS, env=env)
                print_row(name, f"{finding(report)}, in {report['runs']}")


if __name__ == "__main__":
    main()
