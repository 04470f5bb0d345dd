"""The CPU time of a long Vulkan run under `gpasim exec`, beside bare lavapipe.

Run it as `xvfb-run ./dev python tests/benchmarks/native_cost.py`; with no display it leaves vkcube
out. The contenders take turns, and each figure is the best of its rounds. It is the user and system
time of all processes but the X server, with their start.
"""

import argparse
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from measuring import best, python
from searches import print_row

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.native.vulkan.bugs.building import built, on_lavapipe

FFMPEG = (
    "ffmpeg -nostdin -init_hw_device vulkan=card -filter_hw_device card -f lavfi -i "
    "testsrc=size=256x256 -vf format=rgba,hwupload,hflip_vulkan,hwdownload,format=rgba -frames:v"
)
TIMES = "\N{MULTIPLICATION SIGN}"


def time_of_children():
    times = os.times()
    return times.children_user + times.children_system


def bare(*argv):
    subprocess.run(list(map(str, argv)), env=on_lavapipe(), check=True, capture_output=True)


def simulated(*argv):
    python("-m", "gpasim", "exec", "--", *argv, stderr=subprocess.STDOUT)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=2000)
    parser.add_argument("--idle-mib", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    program, frames = built(Path(__file__).with_name("programs") / "long_run.c"), options.frames
    rows = {
        "1 MiB up and 1 MiB back": (program, frames, 0),
        f"the same, with {options.idle_mib:,} MiB idle": (program, frames, options.idle_mib),
    }
    if os.environ.get("DISPLAY") and shutil.which("vkcube"):
        rows["vkcube"] = ("vkcube", "--c", frames)
    if shutil.which("ffmpeg"):
        rows["ffmpeg's `hflip_vulkan`, 256 by 256"] = (*FFMPEG.split(), frames, "-f", "null", "-")
    simulated(program, 1, 0)  # builds the libraries, and fills the caches
    contenders = [partial(run, *argv) for argv in rows.values() for run in (bare, simulated)]
    times = best(contenders, options.rounds, time_of_children)
    print(f"| {frames:,} frames | bare lavapipe | `gpasim exec` | ratio |\n|---|--:|--:|--:|")
    for title, plain, ours in zip(rows, times[::2], times[1::2], strict=True):
        print_row(title, f"{plain:.2f} s", f"{ours:.2f} s", f"{ours / plain:.2f}{TIMES}")
    print(f"\nWith the idle memory, `gpasim exec` takes {times[3] / times[1]:.2f} times as much.")
    print(f"The load average was {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
