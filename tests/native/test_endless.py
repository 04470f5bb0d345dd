"""Programs that never end, and `frames` and `stop_after`, which end their runs."""

import asyncio
import json
import shlex
from pathlib import Path

import pytest

import gpasim
from gpasim import Gpu, Hang, HazardError, InputError, Limits, native
from gpasim.cli import main
from gpasim.native import vulkan
from tests.cli.test_exec import RACE
from tests.native.programs import SOURCES, needs, needs_shim

XVFB = ("xvfb-run", "--auto-servernum")
VULKAN = Path(__file__).with_name("vulkan")

READS_EARLY = """
#include "kit.h"
#include <unistd.h>
int main(void) {
    open_device();
    struct buffer data = new_buffer(4096, VK_BUFFER_USAGE_TRANSFER_DST_BIT);
    VkCommandBuffer commands = begin();
    vkCmdFillBuffer(commands, data.handle, 0, 4096, 7);
    submit(end(commands), VK_NULL_HANDLE);
    printf("%u", data.words[0]);
    sleep(100);
}
"""


@pytest.fixture
def app(compiled):
    return compiled(SOURCES / "endless.c")


def stopped(*argv, limits=gpasim.Limits(), **when):  # noqa: B008
    async def scenario():
        return await native.run(Gpu("RX 6800 XT"), argv, **when)

    return gpasim.run(scenario, limits=limits)


def answer(capsys, *words):
    status = main(["exec", "--json", *map(str, words)])
    return status, json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("use", "output"), [("ticks", "0 1 2 "), ("sleeps_long", "0 "), ("timed_locks", "0 1 2 ")]
)
def test_a_run_ends_at_its_time_with_its_output(app, use, output):
    run = stopped(app, use, stop_after=2.5)
    run.value.check()
    assert (run.elapsed, run.value.stdout) == (2.5, output)
    assert (run.value.returncode, run.value.stopped_after) == (None, "2.5 s")


def test_the_time_counts_from_the_programs_start_and_the_scenario_goes_on(app):
    async def scenario():
        await asyncio.sleep(10)
        done = await native.run(Gpu("RX 6800 XT"), [app, "ticks"], stop_after=1.5)
        ended = gpasim.now()
        await asyncio.sleep(10)
        return done.stdout, ended

    assert gpasim.run(scenario).value == ("0 1 ", 11.5)


@pytest.mark.parametrize(
    ("use", "time"),
    [("deadlock", 0.001), ("hangs_after_a_timed_wait", 0.001), ("deadlock_beside_a_loop", 2.5)],
)
def test_a_deadlock_before_the_end_is_a_hang(app, use, time):
    with pytest.raises(Hang) as raised:
        stopped(app, use, stop_after=2.5)
    assert raised.value.time == time
    assert len(raised.value.cycle) == (2 if "deadlock" in use else 0)


def test_a_program_that_ends_first_keeps_its_status(compiled):
    done = stopped(compiled("int main(void) { return 3; }"), frames=5, stop_after=1).value
    assert (done.returncode, done.stopped_after) == (3, None)
    assert "ended by itself, when it had presented 0 of 5 frames" in done.notes[-1]


def test_one_that_presents_nothing_is_a_hang_unless_it_has_a_time_too(app):
    limits = Limits(polls=3000)
    with pytest.raises(
        Hang, match=r"woke 300 times with no present, after 0 of 5 frames.*stop_after="
    ):
        stopped(app, "ticks", frames=5, limits=limits)
    assert stopped(app, "ticks", frames=5, stop_after=500.5, limits=limits).elapsed == 500.5


@pytest.mark.parametrize(("mode", "frames"), [(0, 1), (2, 5)])
def test_a_run_ends_after_just_so_many_presents(compiled, mode, frames):
    needs("xvfb-run", "xauth")
    needs_shim(vulkan.SHIM)
    window = compiled(VULKAN / "window.c", "-lvulkan", "-l:libX11.so.6")
    run = stopped(*XVFB, window, str(mode), frames=frames)
    presents = {entry.subject for entry in run.timeline if entry.subject.kind == "presentation"}
    assert len(presents) == frames
    assert run.value.stopped_after.startswith(f"{frames} frame")
    assert run.value.stdout.startswith("0 1 2 0 1 "[: 2 * frames])


def test_a_crash_in_the_last_frame_counts(compiled):
    needs("xvfb-run", "xauth")
    needs_shim(vulkan.SHIM)
    present = "CHECK(vkQueuePresentKHR(queue, &present));"
    source = (VULKAN / "window.c").read_text().replace(present, f"{present} abort();")
    window = compiled(source, f"-I{VULKAN}", "-lvulkan", "-l:libX11.so.6")
    with pytest.raises(native.ProgramFailed, match="SIGABRT"):
        stopped(*XVFB, window, "2", frames=1).value.check()


def test_an_access_that_waits_for_its_work_to_run_is_judged_at_the_end(compiled):
    needs_shim(vulkan.SHIM)
    program = compiled(READS_EARLY, f"-I{VULKAN}", "-lvulkan")
    with pytest.raises(HazardError, match=r"data-race.*has yet to write"):
        stopped(program, stop_after=1e-9)


@pytest.mark.parametrize(
    "when", [{"frames": 0}, {"frames": 1.5}, {"stop_after": 0}, {"stop_after": "2s"}]
)
def test_a_wrong_end_is_refused(when):
    with pytest.raises(InputError, match=next(iter(when))):
        stopped("true", **when)


def test_the_command_passes_and_says_why_the_program_ended(app, capsys):
    status, document = answer(capsys, "--stop-after", "1500ms", app, "ticks")
    assert (status, document["stdout"], document["stopped_after"]) == (0, "0 1 ", "1.5 s")
    assert main(["exec", "--stop-after", "0s", "true"]) == 2
    assert "above 0" in capsys.readouterr().err


def test_workers_the_corpus_and_the_replay_command_keep_the_end(compiled, capsys, tmp_path):
    endless = compiled(RACE.replace("return !ready;", "while (ready) sleep(1); return 1;"))
    search = "--frames", 9, "--stop-after", "3s", "--runs", 8, "--corpus", tmp_path
    status, report = answer(capsys, *search, "--workers", 1, endless)
    (failure,) = report["failures"]
    assert (status, failure["stdout"]) == (1, "ready: 0\n")
    assert report["failed"] < report["runs"]
    words = shlex.split(failure["replay_command"])[2:]
    assert words[:4] == ["--frames", "9", "--stop-after", "3s"]
    assert answer(capsys, *words)[1]["stdout"] == "ready: 0\n"
    assert "still fails" in answer(capsys, *search, endless)[1]["corpus"][0]
