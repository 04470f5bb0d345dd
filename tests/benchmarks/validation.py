"""What Khronos's validation layer adds to the processor time of a run of vkcube.

Run it as `xvfb-run ./dev python tests/benchmarks/validation.py`. Runs with the layer and without
take turns, as in a search, and each figure is the best of its rounds.
"""

import argparse
import functools
import os
import sys

from measuring import best

import gpasim
import gpasim.native
from gpasim._faces import impl_of
from gpasim.checks.scope import Scope
from gpasim.native.validation.launch import installed


def processor_time():
    return sum(os.times()[:4])


def run(frames, *, is_quick):
    async def scenario():
        gpu = gpasim.Gpu("RX 6800 XT")
        impl_of(gpu).world.part(Scope).is_quick = is_quick
        (await gpasim.native.run(gpu, ["vkcube", "--c", str(frames)])).check()

    gpasim.run(scenario)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, nargs="+", default=(1, 500))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if (layer := installed(os.environ)) is None or not os.environ.get("DISPLAY"):
        sys.exit("Install the validation layer, and run this under xvfb-run.")
    run(1, is_quick=False)  # builds the libraries, and fills the caches
    print("| layer | frames | without, s | with, s |\n|---|--:|--:|--:|")
    for frames in options.frames:
        runs = [functools.partial(run, frames, is_quick=is_quick) for is_quick in (True, False)]
        quick, checked = best(runs, options.rounds, processor_time)
        print(f"| {'.'.join(map(str, layer.version))} | {frames} | {quick:.2f} | {checked:.2f} |")


if __name__ == "__main__":
    main()
