"""What the tests ask of a program with a bug, and of a correct one."""

import json
import os

import pytest

from gpasim.cli import main
from gpasim.native.vulkan import SHIM
from tests.native.programs import needs, needs_shim
from tests.native.vulkan.bugs.building import validated

RUNS_TO_PASS = int(os.environ.get("GPASIM_TEST_RUNS", "10"))


def needs_vulkan():
    needs("glslangValidator")
    needs_shim(SHIM)


def _search(capsys, options, argv):
    earlier = capsys.readouterr().out
    main(["exec", "--json", "--max-failures", "1", *map(str, (*options, "--", *argv))])
    report = json.loads(capsys.readouterr().out)
    print(earlier)  # for the report of a test that fails
    return report


def first_failure(capsys, *argv):
    """Return what a default search of 60 runs finds first, as JSON has it."""
    report = _search(capsys, ("--runs", 60), argv)
    assert report["failures"], f"{report['verdict']} in {report['runs']} runs"
    return report["failures"][0]


def assert_passes(capsys, *argv, options=()):
    report = _search(capsys, ("--runs", RUNS_TO_PASS, *options), argv)
    assert not report["failures"], "{message}\n{stderr}".format(**report["failures"][0])
    assert (report["verdict"], report["runs"]) == ("passed", RUNS_TO_PASS)


def assert_valid(*argv):
    """The program passes on bare lavapipe, and Khronos's validation has nothing against it."""
    if (result := validated(*argv)) is None:
        pytest.skip("Khronos's validation layer is not installed; it is in vulkan-validationlayers")
    done, errors = result
    assert (done.returncode, errors) == (0, []), done.stdout + done.stderr[-500:]
