"""Builds the programs that use gpu.h, runs them with no gpasim, and reads their marks."""

import functools
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from gpasim.native.vulkan.launch import lavapipe

FOLDER = Path(__file__).parent
BUGS = {source.stem: source for source in sorted(FOLDER.glob("*.c"))}

_BUILT = tempfile.TemporaryDirectory()
_VALIDATION = "VK_LAYER_KHRONOS_validation"
_SETTINGS = """
khronos_validation.enables = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT
khronos_validation.validate_sync = true
khronos_validation.syncval_shader_accesses_heuristic = true
khronos_validation.report_flags = error
"""


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert not done.returncode, done.stdout + done.stderr


@functools.cache
def _shaders():
    """Return the folder of spirv.h, which has an array for each shader."""
    folder, headers = Path(_BUILT.name), []
    for source in sorted(FOLDER.glob("shaders/*")):
        name = source.name.replace(".", "_")
        headers.append(header := folder / f"{name}.h")
        _run("glslangValidator", "--target-env", "vulkan1.2", "--vn", name, "-o", header, source)
    lines = ["#include <stdint.h>", *(f'#include "{header.name}"' for header in headers), ""]
    (folder / "spirv.h").write_text("\n".join(lines))
    return folder


@functools.cache
def built(source, fixed=False):
    """Return the program for a C file, or its correct twin."""
    program = _shaders() / (source.stem + "-fixed" * fixed)
    flags = ["-g", "-pthread", "-D_GNU_SOURCE", f"-I{_shaders()}", *["-DFIXED"] * fixed]
    _run("cc", *flags, source, "-o", program, "-lvulkan")
    return program


def lavapipe_library():
    name = json.loads(lavapipe().read_text())["ICD"]["library_path"]
    return str(lavapipe().parent / name) if "/" in name else name


def on_lavapipe():
    """Return the environment in which a program gets bare lavapipe."""
    return os.environ | dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), str(lavapipe()))


def validated(*argv):
    """Run a program on bare lavapipe under Khronos's validation, with synchronization.

    Return the finished process and the names of the errors, or None if the layer is missing.
    """
    (settings := Path(_BUILT.name, "vk_layer_settings.txt")).write_text(_SETTINGS)
    env = on_lavapipe() | {
        "VK_INSTANCE_LAYERS": _VALIDATION,
        "VK_LAYER_SETTINGS_PATH": str(settings),
        "VK_LOADER_DEBUG": "layer",
    }
    done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=120)
    if not re.search(f'Insert instance layer "?{_VALIDATION}', done.stderr):
        return None
    errors = re.findall(r"Validation Error: \[ (\S+) \]", done.stdout + done.stderr)
    return done, sorted(set(errors))


def names_the_mistake(source, failure):
    """Say whether a failure in a search's JSON is a hazard that points at the marks in `source`.

    It must give a line that is marked `// BUG`, or an object that is made on a line marked
    `// OBJECT`: by its debug name, or by that line if it has none.
    """
    wanted = []
    for number, line in enumerate(source.read_text().splitlines(), 1):
        code, _, comment = line.partition("// ")
        if comment.startswith("OBJECT") and (name := re.search('"(.+)"', code)):
            wanted.append(re.escape(f"'{name[1]}'"))
        elif comment.startswith(("BUG", "OBJECT")):
            wanted.append(rf"{re.escape(source.name)}:{number}\b")
    is_hazard = failure["cause"].startswith("hazard ")
    return is_hazard and any(re.search(mark, failure["message"]) for mark in wanted)
