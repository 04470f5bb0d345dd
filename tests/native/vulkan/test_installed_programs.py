"""Real programs give their bare output, repeat under one seed, and pass a default search."""

import json
import subprocess
import sys

import pytest

from gpasim.native.vulkan import PART
from tests.native.programs import needs, needs_part
from tests.native.vulkan.bugs.building import on_lavapipe
from tests.native.vulkan.bugs.judging import RUNS_TO_PASS
from tests.native.vulkan.installed_programs import INSTALLED, SETTINGS, results_in

XVFB = ("xvfb-run", "--auto-servernum", "--server-args=-noreset -screen 0 1024x768x24")

# GStreamer 1.22 fills its staging buffer again while the upload is in flight, and has no barrier
# between a clear and a blit. It is here for its threads, which wake each other through pipes.
ALLOWED = {"GStreamer": ["--allow-hazard", "data-race,validation"]}


def finished(*argv):
    env = on_lavapipe() | SETTINGS
    return subprocess.run([*XVFB, *argv], env=env, capture_output=True, text=True, timeout=300)


def report_of(name, *options):
    gpasim_exec = [sys.executable, "-m", "gpasim", "exec", "--json", *ALLOWED.get(name, [])]
    done = finished(*gpasim_exec, *options, "--", *INSTALLED[name])
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", ["vkcube", "ffmpeg", "glmark2", "GStreamer"])
def test_a_real_program_runs_as_it_does_bare(name):
    needs(INSTALLED[name][0], "xvfb-run", "xauth")
    needs_part(PART)
    if (bare := finished(*INSTALLED[name])).returncode:
        pytest.skip(f"{name} fails on this lavapipe with no gpasim")
    once, again = (report_of(name, "--seed", "1") for _ in range(2))
    assert results_in(once["stdout"]) == results_in(bare.stdout)
    assert once["digest"] == again["digest"]
    search = report_of(name, "--runs", str(RUNS_TO_PASS))
    assert (search["verdict"], search["differed"]) == ("passed", None)
