"""Debian's unchanged RenderDoc captures vkcube, and fetches AMD's counters from the capture."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from gpasim import counters_for
from gpasim.native import vulkan
from tests.helpers import CARD
from tests.native.programs import needs, needs_shim

PYTHON = "/usr/bin/python3"  # Debian's renderdoc module imports in no other
DRIVER = Path(__file__).with_name("renderdoc_counters.py")


def gpasim_exec(*argv):
    command = [sys.executable, "-m", "gpasim", "exec", "--card", CARD, "--", *argv]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_renderdoc_fetches_every_amd_counter_of_vkcube(tmp_path):
    needs(PYTHON, "vkcube", "xvfb-run", "xauth")
    needs_shim(vulkan.SHIM)
    if subprocess.run([PYTHON, "-c", "import renderdoc"], capture_output=True).returncode:
        pytest.skip("python3-renderdoc is not installed")
    capture = tmp_path / "cube.rdc"
    gpasim_exec("xvfb-run", "-a", PYTHON, DRIVER, "capture", capture)
    lines = gpasim_exec(PYTHON, DRIVER, "fetch", capture).splitlines()
    events = json.loads(next(line for line in lines if line.startswith("{")))
    (draw,) = (values for values in events.values() if values["PrimitivesIn"])
    assert draw["PrimitivesIn"] == 12
    assert set(draw) == {each.name for each in counters_for(CARD) if each.unit != "percentage"}
    assert 0 < draw["GPUTime"] < 1e-3  # RenderDoc gives seconds
