"""Prints the table of docs/performance.md. Give words, such as "stress", to pick rows."""

import asyncio
import functools
import gc
import logging
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import workloads
from bare_loop import BareLoop

import gpasim

HERE = Path(__file__).parent
PEERS = Path(os.environ.get("GPASIM_PEERS", HERE.parents[2] / "shared" / "bench" / "peers.py"))
OPERATIONS = 64_000
BYTECODE = tempfile.TemporaryDirectory()


def timings(contenders, rounds, clock=time.process_time):
    """Yield the contenders' times, round by round. They take turns, so noise hits them alike."""
    for _ in range(rounds):
        times = []
        for contender in contenders:
            gc.collect()
            start = clock()
            contender()
            times.append(clock() - start)
        yield times


def best(contenders, rounds=9, clock=time.process_time):
    """Return each contender's least time."""
    return list(map(min, zip(*timings(contenders, rounds, clock), strict=True)))


def tenfold(run, count):
    """Return how many times as long `run` takes for ten times `count`.

    A short run finds a quiet moment more easily than a long one, so their best times are not
    comparable. Each long run is set against the short ones just before and after it.
    """
    small, large = functools.partial(run, count), functools.partial(run, 10 * count)
    rounds = timings([small, small, large, small, small], 11)
    return statistics.median(4 * big / (a + b + c + d) for a, b, big, c, d in rounds)


def runner(scenario, *args, **kwargs):
    return lambda: gpasim.run(functools.partial(scenario, *args, **kwargs))


def python(*arguments, **options):
    # With bytecode cached, as it is for an installed package.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": BYTECODE.name}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, check=True, capture_output=True, text=True, env=env, **options)
    return done.stdout


@functools.cache
def peers():
    return runpy.run_path(str(PEERS))


def gpu_queues():
    lists, durations = OPERATIONS // 16, peers()["_command_list"]
    styles = {
        "again": "queues workload on `Gpu` queues",
        "new list": "the same, with a new list each time",
        "fenced": "the same, with a new fence to wait for each time",
        "new work": "the same, with a new list and 16 new `Dispatch` values each time",
    }
    simpy, *ours = best(
        [
            lambda: peers()["simpy_queues"](OPERATIONS),
            *(runner(workloads.queues, lists, durations, style) for style in styles),
            runner(workloads.queues_floor, lists, durations),
        ],
        rounds=25,
    )
    yield "SimPy's queues workload", f"{simpy / lists * 1e6:.1f} us a list"
    names = [*styles.values(), "its floor: the pause, a timer and a future, no GPU layer"]
    for name, seconds in zip(names, ours, strict=True):
        yield name, f"{simpy / seconds:.2f}x SimPy, {seconds / lists * 1e6:.1f} us a list"


def plain_asyncio():
    import async_solipsism
    import looptime

    def looptime_loop():
        return looptime.patch_event_loop(asyncio.new_event_loop())

    def ratios(reference, workload, loops, operations, rounds):
        others = [functools.partial(peers()["run_on"], loop, workload) for loop in loops]
        simpy, *rates = peers()["best_rates"]([reference, *others], operations, rounds)
        return [f"{rate / simpy:.2f}x" for rate in rates]

    for name, pair in peers()["WORKLOADS"].items():
        sim, bare = ratios(*pair, [gpasim.SimLoop, BareLoop], OPERATIONS, 9)
        slow = ratios(*pair, [looptime_loop, async_solipsism.EventLoop], OPERATIONS // 10, 3)
        others = f"bare loop {bare}, async-solipsism {slow[1]}, looptime {slow[0]}"
        yield f"plain asyncio, {name}", f"{sim} SimPy ({others})"


def stress():
    def explore(runs, workers):
        return lambda: gpasim.stress(workloads.example, runs=runs, workers=workers).check()

    (seconds,) = best([explore(1000, None)], rounds=15)
    yield "the tutorial's session under `stress`, one core", f"{1000 / seconds:,.0f} runs a second"
    one, two = best([explore(10_000, 1), explore(10_000, 2)], rounds=3, clock=time.perf_counter)
    yield "`stress` on two workers, 10,000 runs, start-up included", f"{one / two:.2f}x one"


def planning():
    code = (
        "import time, sys, gpasim; catalogue = gpasim.counters_for(sys.argv[1])\n"
        "for _ in 'ab':\n"
        "    start = time.process_time(); catalogue.plan(catalogue.names)\n"
        "    print(time.process_time() - start)"
    )
    cards = ["Hawaii", "RX 580", "RX Vega", "RX 5700 XT", "6800 XT", "7900 XTX", "9070 XT"]
    timings = [
        min(tuple(map(float, python("-c", code, card).split())) for _ in range(3)) for card in cards
    ]
    first, cached = max(timings)
    yield (
        "planning all counters, slowest generation",
        f"{first * 1e3:.1f} ms the first time, {cached * 1e3:.2f} ms after",
    )


def samples():
    names = gpasim.counters_for(workloads.CARD).names
    (seconds,) = best([runner(workloads.samples, 1000, names)], rounds=3)
    yield "1,000 samples with all 145 gfx103 counters, 28 passes", f"{seconds:.2f} s"


def peak_bytes(run):
    gc.collect()
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def scaling():
    def simulate(name, count):
        runner(getattr(workloads, name), count)()

    sizes = {"commands": 16_000, "samples": 1000, "sessions": 200}
    for name, count in {**sizes, "sleepers": 5000, "timers": 20_000}.items():
        run = functools.partial(simulate, name)
        slower = tenfold(run, count)
        small, large = (peak_bytes(functools.partial(run, n)) for n in (count, 10 * count))
        yield (
            f"ten times {count:,} {name}",
            f"{slower:.1f}x the time, {large / small:.1f}x the memory",
        )
    gc.disable()
    slower = tenfold(run, count)
    gc.enable()
    yield "the same timers with the cycle collector off", f"{slower:.1f}x the time"
    slower = tenfold(lambda n: BareLoop().run_until_complete(workloads.timers(n)), count)
    yield "the same timers on the bare loop", f"{slower:.1f}x the time"


def growth():
    def simulate(name, count):
        run = gpasim.run(functools.partial(getattr(workloads, name), count), check=False)
        assert isinstance(run.error, gpasim.Hang if name == "lock_ring" else type(None)), run.error

    cases = {
        "expectations": (150, "frames, with `expect` on a queue after each"),
        "busy_queues": (200, "queues that run at once"),
        "lock_ring": (50, "tasks and locks in a ring, with the hang report"),
        "continued_sample": (600, "lists under one sample"),
    }
    for name, (count, what) in cases.items():
        slower = tenfold(functools.partial(simulate, name), count)
        yield f"ten times {count:,} {what}", f"{slower:.1f}x the time"


def memory():
    def megabytes(count, keep):
        # Linux's own figure for this process. getrusage would count the parent's peak too.
        code = (
            "import gpasim, workloads"
            f"\ngpasim.run(lambda: workloads.commands({count}), keep={keep})"
            "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        )
        return int(python("-c", code, cwd=HERE)) * 1024 / 1e6

    yield "a million commands, whole process", f"{megabytes(10**6, None):.0f} MB"
    short, long = megabytes(10**5, 10_000), megabytes(10**6, 10_000)
    yield "with `keep=10_000`", f"{short:.0f} MB after 100,000, {long:.0f} MB after a million"


def start_up():
    def starter(*arguments, **options):
        return lambda: python(*arguments, **options)

    base, *ours = best(
        [
            starter("-c", "import numpy, anyio, attrs"),
            starter("-c", "import gpasim"),
            starter("-m", "gpasim", "--help"),
            starter("-c", "from gpasim import Gpu, open_context, run"),
        ],
        clock=time.perf_counter,
    )
    names = ["`import gpasim`", "`gpasim --help`", "`from gpasim import Gpu, open_context, run`"]
    for name, seconds in zip(names, ours, strict=True):
        yield name, f"{seconds / base:.2f}x `import numpy, anyio, attrs`"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_plain.py").write_text("def test_plain(): pass")
        runs = [starter("-m", "pytest", *extra, cwd=folder) for extra in ([], ["-p", "no:gpasim"])]
        rounds = timings(runs, 31, time.perf_counter)
        added = statistics.median(loaded - blocked for loaded, blocked in rounds)
    yield "what the plugin adds to a pytest run", f"{added * 1e3:.0f} ms"


def main(words):
    logging.getLogger("gpasim").setLevel(logging.ERROR)  # long runs are meant here
    print("| what | measured |\n|---|---|")
    groups = gpu_queues, plain_asyncio, stress, planning, samples, scaling, growth, memory, start_up
    for rows in groups:
        if words and not any(word in rows.__name__ for word in words):
            continue
        if rows in (gpu_queues, plain_asyncio) and not PEERS.exists():
            print(f"| {rows.__name__} | skipped: point GPASIM_PEERS at the SimPy workloads |")
            continue
        for what, measured in rows():
            print(f"| {what} | {measured} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
