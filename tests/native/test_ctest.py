"""The project in scenarios/native/gtest, under CTest."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from gpasim.native import vulkan
from tests.native.programs import needs, needs_shim

PROJECT = Path(__file__).parents[2] / "scenarios" / "native" / "gtest"


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_each_discovered_test_is_searched_and_has_its_own_verdict(tmp_path):
    needs("c++", "cmake", "ctest", "make")
    needs_shim(vulkan.SHIM)
    gpasim = Path(sys.executable).with_name("gpasim")
    configured = output_of("cmake", "-S", PROJECT, "-B", tmp_path, f"-DGPASIM={gpasim}")
    if "Could NOT find GTest" in configured.stdout:
        pytest.skip("GoogleTest is not installed; it is in libgtest-dev")
    assert not configured.returncode, configured.stdout
    built = output_of("cmake", "--build", tmp_path)
    assert not built.returncode, built.stdout
    said = output_of("ctest", "--test-dir", tmp_path, "--verbose").stdout
    assert dict(re.findall(r"Test +#\d+: (\S+) \.+\W+(\w+)", said)) == {
        "Frames.HaveTheirOwnUniforms": "Passed",
        "Frames.ShareTheirUniforms": "Failed",
        "CheckDeathTest.ExitsOnAnError": "Passed",
    }
    assert said.count("renderer_test: 10 runs passed") == 2
    assert "hazard data-race at renderer_test.cpp:" in said
    assert re.search(r"gpasim exec --replay .* --gtest_filter=Frames.ShareTheirUniforms", said)
