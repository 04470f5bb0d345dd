"""The renderer in scenarios/native."""

import re
from pathlib import Path

import pytest

from gpasim.native.vulkan import SHIM
from tests.native.programs import line_of, needs_shim
from tests.native.vulkan.bugs.judging import (
    assert_passes,
    assert_valid,
    first_failure,
)
from tests.test_docs import assert_shown

RENDERER = Path(__file__).parents[4] / "scenarios" / "native" / "renderer.cpp"


@pytest.fixture
def renderer(compiled):
    needs_shim(SHIM)
    return lambda *flags: compiled(RENDERER, *flags, "-lvulkan")


def test_the_report_names_both_accesses_and_the_witness(renderer, capsys):
    failure = first_failure(capsys, renderer())
    assert failure["cause"].startswith("hazard data-race")
    lines = (re.escape(line_of(RENDERER, text)) for text in ("gpu.uniforms", "gpu.draw"))
    for part in (*lines, "'uniforms'", r"'frame-\d'", "'graphics'", r"'target-\d'"):
        assert re.search(part, failure["message"]), failure["message"]


def test_the_readme_shows_what_it_prints(renderer, capsys):
    readme = (RENDERER.parents[2] / "README.md").read_text(encoding="utf-8")
    shown = re.search(r"-- \./renderer\n(.*?)```", readme, re.DOTALL)[1]
    assert_shown(shown, first_failure(capsys, renderer())["message"])


def test_the_twin_passes_a_search(renderer, capsys):
    assert_passes(capsys, renderer("-DFIXED"))


def test_the_twin_is_valid_vulkan(renderer):
    assert_valid(renderer("-DFIXED"))
