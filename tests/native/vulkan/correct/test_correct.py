"""Correct Vulkan programs raise no alarm."""

import re
from pathlib import Path

import pytest

from tests.native.vulkan.bugs.building import built
from tests.native.vulkan.bugs.judging import assert_passes, assert_valid, needs_vulkan

SOURCE = Path(__file__).with_name("correct.c")
ALLOWED = {"spin_on_marker": ("--allow-hazard", "data-race")}


@pytest.fixture(params=re.findall(r"^ +CASE\((\w+)\);", SOURCE.read_text(), re.MULTILINE))
def case(request):
    needs_vulkan()
    return request.param


def test_it_passes_a_search(case, capsys):
    assert_passes(capsys, built(SOURCE), case, options=ALLOWED.get(case, ()))


def test_it_is_valid_vulkan(case):
    assert_valid(built(SOURCE), case)
