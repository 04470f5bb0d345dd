"""However a program looks for a device, it gets the card, or the run is an error."""

import pytest

from gpasim import Draw, UsageError
from gpasim.native.vulkan import SHIM
from tests.native.programs import needs, needs_shim, run_program
from tests.native.vulkan.bugs.building import lavapipe_library

UNSEEN = r"made a Vulkan device in \S*libvulkan_lvp\S* without gpasim's layer"
DISCRETE, CPU = "2\n", "4\n"


def test_a_program_that_would_open_the_driver_of_the_environment_gets_the_card(vulkan):
    assert "RX 6800 XT" in vulkan(source="own_loader.c").value.stdout


def test_a_device_that_is_made_in_the_driver_itself_is_an_error(vulkan):
    with pytest.raises(UsageError, match=UNSEEN):
        vulkan(lavapipe_library(), source="own_loader.c")


@pytest.mark.parametrize("setting", ["GPASIM_NO_LAYER=1", "XDG_DATA_DIRS=/usr/share"])
def test_so_is_one_for_which_a_script_turns_the_layer_off_and_ignores_the_outcome(vulkan, setting):
    with pytest.raises(UsageError, match=UNSEEN):
        vulkan(source="own_loader.c", under=("sh", "-c", f'{setting} "$0"; true'))


def test_an_instance_counts_as_a_call_of_vulkan(vulkan):
    notes = vulkan("leave", source="listing.c").value.notes
    assert not [note for note in notes if "never called" in note]


@pytest.mark.parametrize(
    ("engine", "wish", "kind"),
    [("mesa zink", "1", CPU), ("mesa zink", "False", DISCRETE), ("another", "1", DISCRETE)],
)
def test_the_card_is_a_cpu_only_for_a_zink_that_takes_no_other(vulkan, engine, wish, kind):
    env = {"ENGINE": engine, "LIBGL_ALWAYS_SOFTWARE": wish}
    assert vulkan("device_type", source="listing.c", env=env).value.stdout == kind


def test_opengl_runs_on_the_card_through_zink_where_software_is_asked_for(work):
    needs("glmark2", "xvfb-run", "xauth")
    needs_shim(SHIM)
    zink = "GALLIUM_DRIVER=zink", "MESA_LOADER_DRIVER_OVERRIDE=zink", "LIBGL_ALWAYS_SOFTWARE=1"
    scene = "glmark2", "-s", "64x64", "-b", "buffer:nframes=3:columns=10:rows=10"
    # Current validation finds that Mesa 22.3's zink changes a layout too soon after an acquire.
    run = run_program(
        "xvfb-run", "--auto-servernum", "env", *zink, *scene, allow_hazards=["validation"]
    )
    assert run.value.returncode == 0
    assert "RX 6800 XT" in run.value.stdout
    assert sum(isinstance(each, Draw) for each in work) >= 3
