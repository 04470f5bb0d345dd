"""Programs with a window, which is on a virtual X server."""

import pytest

from gpasim import Copy, Draw, faults
from gpasim.native.vulkan import SHIM
from tests.native.programs import needs, needs_shim, run_program

XVFB = ("xvfb-run", "--auto-servernum")
IMMEDIATE, FIFO = 0, 2


@pytest.fixture(autouse=True)
def _has_a_server():
    needs("xvfb-run", "xauth")


@pytest.mark.parametrize(
    ("mode", "polls", "seconds"), [(FIFO, "(1 2) ", 6 / 60), (IMMEDIATE, "", 0)]
)
def test_images_take_turns_at_the_pace_of_the_present_mode(vulkan, work, mode, polls, seconds):
    run = vulkan(str(mode), source="window.c", flags=("-l:libX11.so.6",), under=XVFB)
    assert run.value.stdout == f"0 1 2 0 1 {polls}2 0 1 "
    assert run.elapsed == pytest.approx(seconds, abs=0.001)
    assert work.count(Copy(64 * 32 * 4, name="clear")) == 8


def test_an_image_can_be_acquired_before_its_fence_is_signalled(vulkan):
    run = vulkan(str(FIFO), "ask", source="window.c", flags=("-l:libX11.so.6",), under=XVFB)
    assert run.value.stdout.endswith("busy:2 busy:0 busy:1 ")
    assert run.value.stdout.startswith("0 1 2 ")


def test_a_wait_for_a_present_ends_at_its_refresh(vulkan):
    run = vulkan(str(FIFO), "pace", source="window.c", flags=("-l:libX11.so.6",), under=XVFB)
    assert run.value.stdout.split()[1::2] == [f"@{frame}.0" for frame in range(1, 9)]


def test_an_image_that_is_released_can_be_acquired_again(vulkan, work):
    run = vulkan(str(FIFO), "release", source="window.c", flags=("-l:libX11.so.6",), under=XVFB)
    if run.value.stdout.startswith("lacking"):
        pytest.skip(f"this lavapipe is {run.value.stdout}")
    assert work.count(Copy(64 * 32 * 4, name="clear")) == 8


@pytest.mark.parametrize("seed", [1, 2])
def test_vkcube_has_no_hazard_however_late_things_are(seed):
    needs("vkcube")
    needs_shim(SHIM)
    run = run_program(*XVFB, "vkcube", "--c", "12", seed=seed, faults=[faults.timing()])
    assert (run.value.returncode, run.hazards) == (0, ())


def test_vkcube_draws_a_textured_cube_at_each_refresh(work):
    needs("vkcube")
    needs_shim(SHIM)
    run = run_program(*XVFB, "vkcube", "--c", "30")
    assert run.value.returncode == 0
    assert "RX 6800 XT" in run.value.stdout + run.value.stderr
    assert 25 / 60 < run.elapsed < 30 / 60
    draws = [each for each in work if isinstance(each, Draw)]
    assert len(draws) == 30
    (draw,) = set(draws)
    assert (draw.primitives, draw.culled, draw.depth_test) == (12, 0.5, "early")
    assert draw.pixel_shader.samples == 1
