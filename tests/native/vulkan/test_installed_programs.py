"""Real programs give their bare output, repeat under one seed, and pass a default search."""

import json
import subprocess
import sys

import pytest

from gpasim.native.vulkan import SHIM
from tests.native.programs import needs, needs_shim
from tests.native.vulkan.bugs.building import on_lavapipe
from tests.native.vulkan.bugs.judging import RUNS_TO_PASS
from tests.native.vulkan.installed_programs import INSTALLED, SETTINGS, results_in

XVFB = ("xvfb-run", "--auto-servernum", "--server-args=-noreset -screen 0 1024x768x24")


def finished(*argv):
    env = on_lavapipe() | SETTINGS
    return subprocess.run([*XVFB, *argv], env=env, capture_output=True, text=True, timeout=300)


def report_of(name, *options):
    gpasim_exec = [sys.executable, "-m", "gpasim", "exec", "--json"]
    done = finished(*gpasim_exec, *options, "--", *INSTALLED[name])
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def bare_results(name):
    needs(INSTALLED[name][0], "xvfb-run", "xauth")
    needs_shim(SHIM)
    if (bare := finished(*INSTALLED[name])).returncode:
        pytest.skip(f"{name} fails on this lavapipe with no gpasim")
    return results_in(bare.stdout)


@pytest.mark.parametrize("name", ["vkcube", "ffmpeg", "glmark2"])
def test_a_real_program_runs_as_it_does_bare(name):
    results = bare_results(name)
    once, again = (report_of(name, "--seed", "1") for _ in range(2))
    assert results_in(once["stdout"]) == results
    assert once["digest"] == again["digest"]
    search = report_of(name, "--runs", str(RUNS_TO_PASS))
    assert (search["verdict"], search["differed"]) == ("passed", None)


def test_gstreamers_event_loops_do_not_hang():
    """It is not searched, for version 1.22 has races of its own. docs/performance.md names them."""
    results = bare_results("GStreamer")
    report = report_of("GStreamer", "--allow-hazard", "data-race,validation")
    assert (report["returncode"], results_in(report["stdout"])) == (0, results)
