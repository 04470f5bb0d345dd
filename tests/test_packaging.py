"""gpasim as users get it: built, installed elsewhere, and run from outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpasim.native import vulkan
from tests.native.programs import needs, needs_shim

ROOT = Path(__file__).parents[1]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder into which the built wheel has been unpacked."""
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    shutil.unpack_archive(next(folder.glob("gpasim-*-none-any.whl")), folder / "site", "zip")
    return folder / "site"


@pytest.fixture
def outside(site, tmp_path):
    return {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}


def test_the_built_wheel_has_all_that_a_run_needs(site, outside, tmp_path):
    shutil.copy(ROOT / "scenarios" / "multi_pass_frame.py", tmp_path)
    home = call(sys.executable, "-c", "import gpasim; print(gpasim.__file__)", **outside)
    assert home.startswith(str(site))
    arguments = ["run", "multi_pass_frame.py", "--json", "--html", "frame.html"]
    report = json.loads(call(sys.executable, "-m", "gpasim", *arguments, **outside))
    assert "L2CacheHit" in json.dumps(report)
    assert "<canvas" in (tmp_path / "frame.html").read_text(encoding="utf-8")


def test_the_built_wheel_builds_its_c_and_runs_a_native_program(outside, tmp_path):
    needs("c++")
    needs_shim(vulkan.SHIM)
    engine = ROOT / "scenarios" / "native" / "engine.cpp"
    call("c++", "-pthread", engine, "-o", "engine", "-lvulkan", "-ldl", cwd=tmp_path)
    outside["env"]["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    assert "1024 wavefronts" in call(sys.executable, "-m", "gpasim", "exec", "./engine", **outside)
    assert list(tmp_path.glob("cache/gpasim/*/libGPUPerfAPIVK.so"))


@pytest.mark.parametrize("module", ["gpasim", "gpasim.pytest_plugin"])
def test_importing_loads_no_heavy_library(module):
    loaded = call(sys.executable, "-c", f"import sys, {module}; print(*sys.modules)").split()
    assert {"numpy", "rich", "typer", "jinja2"}.isdisjoint(loaded)
