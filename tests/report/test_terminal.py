import io

import pytest
from rich.cells import cell_len
from rich.console import Console

import gpasim
from gpasim import Gpu, faults, us
from gpasim.report.terminal import timeline_view
from tests.helpers import CARD, work_list
from tests.report.runs import HOSTILE, deadlock, example, frame, frames, named, nothing


def printed(run, width=80, encoding="utf-8"):
    out = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    Console(file=out, width=width, color_system=None).print(timeline_view(run))
    out.seek(0)
    return out.read().splitlines()


def test_a_frame_in_plain_ascii():
    assert printed(gpasim.run(frame), 61, "ascii") == [
        "           0                        500 us",
        "           +------------------------+------------------------",
        "frame      #frame############################################",
        "graphics     ---#main view###################################",
        "  commands      #shadows##=lighting=====================#####",
        "compute    #####",
        "samples         #sample 0#=sample 1=====================",
        "passes       #timing pass 0: PENDING####################",
        "sessions   ..-timing: ENDED_PENDING_RESULTS-------------",
        "           # busy  - waiting  . idle",
    ]


def test_alarms_are_marked_at_their_time_and_spelled_out():
    stall = faults.QueueStall(400 * us, queue="graphics", at=100 * us)
    lines = printed(gpasim.run(frame, faults=stall), 81)
    graphics = next(line for line in lines if line.startswith("graphics"))
    assert lines[-3].index("F") == graphics.index("xstalledx")
    assert lines[-1] == "F fault at 100 us on queue 'graphics': QueueStall: stalled for 400 us"
    assert printed(gpasim.run(deadlock, check=False))[-1].startswith("X failure at 50 us: Hang")


def test_a_stream_is_drawn_as_bars():
    busy = next(line for line in printed(example("streaming_capture")) if "GPUBusy" in line)
    assert busy.endswith("███")
    assert "▁▁▁▁" in busy


def test_a_queue_that_is_seldom_busy_does_not_look_full():
    lines = printed(gpasim.run(lambda: frames(100)), 40, "ascii")
    assert f"compute    {'|' * 29}" in lines
    assert f"graphics   {'#' * 29}" in lines


async def crowd():
    gpu = Gpu(CARD)
    for _ in range(40):
        await gpu.create_queue("compute").submit(work_list(gpu, 5, 5))
    raise ValueError("the end")


def test_a_huge_run_is_cut_and_says_so_but_keeps_the_failure():
    run = gpasim.run(crowd, seed=1, faults=faults.Jitter(1 * us), check=False)
    lines = printed(run)
    assert len(lines) <= 35
    assert lines[-2].endswith("ValueError: the end")
    assert lines[-1].startswith("Not shown: 23 lanes, ")
    assert "earlier entries are gone" in printed(gpasim.run(lambda: frames(9), keep=30))[-1]


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "cp1252"])
def test_it_fits_any_width_and_names_cannot_steer_the_terminal(encoding):
    for run in (gpasim.run(nothing), example("streaming_capture"), *map(named, HOSTILE)):
        for width in (1, 2, 7, 20, 43, 200):
            for line in printed(run, width, encoding):
                assert cell_len(line) <= width
                assert line.isprintable()


def test_markup_in_a_name_stays_text():
    assert "█[bold red]█" in "".join(printed(named("[bold red]")))
