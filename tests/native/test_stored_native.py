"""Replay strings that release d493b91 gave for native programs still give their failures."""

import pytest

from gpasim.cli import main
from gpasim.native import vulkan
from tests.native.programs import SOURCES, needs_shim
from tests.native.test_engine import ENGINE

STORED = {
    "lost_update": ("g2-AgsBAsjKZAIQyMpkBRAG-twPq0YKJmjwmBiAQG0tAD2V", "exited with status 3"),
    "inversion": ("g2-AgsBAcjKZAIQA_C0batGCiZo8JgYgEBtLQBnGQ", "nothing can ever run again"),
    "sleep_as_fence": (
        "g2-AgsBAcCaDgDgtasEAbz3a0NREgIMMYjbEUpMgQYhhyU0DE0MQKC2FgBPBA",
        "killed by SIGABRT",
    ),
}


@pytest.mark.parametrize("use", STORED)
def test_among_threads(compiled, capfd, use):
    replay, said = STORED[use]
    assert (
        main(["exec", "--replay", replay, "--", str(compiled(SOURCES / "standard.cpp")), use]) == 1
    )
    assert said in " ".join(capfd.readouterr().err.split())


def test_on_the_gpu(compiled, capfd):
    needs_shim(vulkan.SHIM)
    replay = "g2-AgsBAcCaDgDAupkGAa7GWkNREgIMMYjbEUpMgQYhhyU0DE0MQKC2FgBuKQ"
    assert main(["exec", "--replay", replay, "--", str(compiled(ENGINE, "-lvulkan", "-ldl"))]) == 1
    assert "early-poll at 17 ms" in capfd.readouterr().err
