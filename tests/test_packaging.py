"""gpasim as users get it: built, installed elsewhere, and run from outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_built_wheel_has_all_that_a_run_needs(tmp_path):
    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    shutil.unpack_archive(next(tmp_path.glob("gpasim-*.whl")), tmp_path / "site", "zip")
    shutil.copy(ROOT / "scenarios" / "multi_pass_frame.py", tmp_path)
    outside = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(tmp_path / "site")}}

    home = call(sys.executable, "-c", "import gpasim; print(gpasim.__file__)", **outside)
    assert home.startswith(str(tmp_path / "site"))
    arguments = ["run", "multi_pass_frame.py", "--json", "--html", "frame.html"]
    report = json.loads(call(sys.executable, "-m", "gpasim", *arguments, **outside))
    assert "L2CacheHit" in json.dumps(report)
    assert "<canvas" in (tmp_path / "frame.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("module", ["gpasim", "gpasim.pytest_plugin"])
def test_importing_loads_no_heavy_library(module):
    loaded = call(sys.executable, "-c", f"import sys, {module}; print(*sys.modules)").split()
    assert {"numpy", "rich", "typer", "jinja2"}.isdisjoint(loaded)
