"""The validation layer has nothing to say of the manual's example."""

import os
from pathlib import Path

import pytest

from gpasim.cli import main
from gpasim.native import vulkan
from gpasim.native.validation.launch import installed
from tests.native.programs import needs_shim

ENGINE = Path(__file__).parents[2] / "scenarios" / "native" / "engine.cpp"


@pytest.mark.skipif(
    installed(os.environ) is None,
    reason="Khronos's validation layer is not installed; it is in vulkan-validationlayers",
)
def test_the_engine_is_valid_vulkan(compiled, capfd):
    needs_shim(vulkan.SHIM)
    assert main(["exec", "--", str(compiled(ENGINE, "-lvulkan", "-ldl"))]) == 0
    printed = "".join(capfd.readouterr())
    assert "1024 wavefronts" in printed
    assert "Validation" not in printed
