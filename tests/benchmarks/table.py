"""Prints the tables of docs/performance.md. Give words, such as "jobs", to pick some."""

# ruff: noqa: RUF001  (the tables are printed as they stand in the docs, with their "times" signs)

import asyncio
import functools
import json
import logging
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import peers
import workloads
from bare_loop import BareLoop
from measuring import best, peak_bytes, python, runner, tenfold, timings

import gpasim

HERE = Path(__file__).parent
FRAMES, RUNS, FEW_RUNS, DRAWS = 30, 30, 3, 2000
OPERATIONS, QUEUED = 12_800, 51_200


def job(*arguments):
    """Return the answer, seconds and megabytes of one of jobs.py, in a process of its own."""
    return json.loads(python(HERE / "jobs.py", *arguments))


def in_turns(contenders, rounds):
    """Return each contender's jobs, one from each round."""
    return list(zip(*([each() for each in contenders] for _ in range(rounds)), strict=True))


def median(done, figure):
    return statistics.median(each[figure] for each in done)


def ratios(done, others, figure="seconds"):
    """Return the ratio in each round, least first."""
    return sorted(one[figure] / other[figure] for one, other in zip(done, others, strict=True))


def median_ratio(done, others, figure="seconds"):
    return statistics.median(ratios(done, others, figure))


def jobs():
    yield "job", "time", "rate", "memory"
    for name, sizes, count, unit in (
        ("frames", (FRAMES, RUNS), FRAMES * (RUNS + 1), "frames"),
        ("capture", (DRAWS,), DRAWS, "draws"),
    ):
        job(name, *[1] * len(sizes))  # compiles it
        (done,) = in_turns([functools.partial(job, name, *sizes)], 9)
        seconds, megabytes = median(done, "seconds"), median(done, "megabytes")
        rate = f"{count / seconds:,.0f} {unit} a second"
        yield name, f"{seconds:.1f} s", rate, f"{megabytes:.0f} MB"


def extras():
    def row(words, cost, name, size, *more):
        both = [functools.partial(job, name, times * size, *more) for times in (1, 10)]
        small, large = in_turns(both, 3)
        grown = f"{median_ratio(large, small):.1f}×", f"{median(large, 'megabytes'):.0f} MB"
        return words, cost, f"{median(small, 'megabytes'):.0f} MB", *grown

    yield "job", "time, to plain frames", "memory", "ten times the size: time", "memory"
    names = {
        "frames": "frames",
        "timing": "with `faults=[timing()]`",
        "races": "with buffers, and so the race check",
        "threads": "with each frame recorded on a thread",
    }
    job("timing", 1, 1)  # compiles it
    taken = in_turns([functools.partial(job, name, FRAMES, FEW_RUNS) for name in names], 9)
    for (name, words), done in zip(names.items(), taken, strict=True):
        yield row(words, f"{median_ratio(done, taken[0]):.2f}×", name, FRAMES, FEW_RUNS)
    yield row("capture", "", "capture", DRAWS)


def queues():
    lists = QUEUED // peers.COMMANDS
    styles = {
        "new work": "a new list each time, with 16 `Dispatch` values made anew",
        "unseen work": "the same, with work that never repeats",
        "new list": "a new list each time, of work that is kept",
        "fenced": "one list again and again, with a new fence to wait for",
        "again": "one list again and again, as SimPy's producers do",
    }
    ours = [runner(workloads.queues, lists, peers.durations, style) for style in styles]
    floor = runner(workloads.queues_floor, lists, peers.durations)
    simpy, *times = best([lambda: peers.simpy_queues(QUEUED), *ours, floor], rounds=3)
    names = [*styles.values(), "the floor: the pause, a timer and a future, with no `Gpu`", "SimPy"]
    yield "what a producer submits", "speed, to SimPy's", "one list"
    for name, seconds in zip(names, [*times, simpy], strict=True):
        yield name, f"{simpy / seconds:.2f}×", f"{seconds / lists * 1e6:.0f} µs"


def loops():
    import async_solipsism
    import looptime

    def speeds(for_simpy, for_asyncio, factories, count, rounds):
        others = [functools.partial(peers.on_loop, new, for_asyncio, count) for new in factories]
        simpy, *times = best([functools.partial(for_simpy, count), *others], rounds)
        return [f"{simpy / t:.2f}×" if simpy > 0.005 * t else "under 0.01×" for t in times]

    slow = async_solipsism.EventLoop, lambda: looptime.patch_event_loop(asyncio.new_event_loop())
    yield "speed, to SimPy's", "`SimLoop`", "a bare loop", "async-solipsism", "looptime"
    for name, forms in peers.PATTERNS.items():
        quick = speeds(*forms, [gpasim.SimLoop, BareLoop], OPERATIONS, 5)
        yield name, *quick, *speeds(*forms, slow, OPERATIONS // 10, 2)


def growth():
    def simulate(name, count):
        run = gpasim.run(functools.partial(getattr(workloads, name), count), check=False)
        assert isinstance(run.error, gpasim.Hang if name == "lock_ring" else type(None)), run.error

    yield "ten times", "the time", "the memory"
    for name, count, what in (
        ("commands", 800, "commands"),
        ("sessions", 20, "sessions"),
        ("sleepers", 600, "sleeping tasks"),
        ("timers", 3000, "pending timers"),
        ("expectations", 60, "frames, with `expect` on a queue after each"),
        ("busy_queues", 50, "queues that run at once"),
        ("lock_ring", 30, "tasks and locks in a ring, with the hang report"),
        ("continued_sample", 30, "lists under one sample"),
        ("threads_on_a_lock", 50, "threads on one lock"),
    ):
        run = functools.partial(simulate, name)
        slower = tenfold(run, count)
        small, large = (peak_bytes(functools.partial(run, n)) for n in (count, 10 * count))
        yield f"{count:,} {what}", f"{slower:.1f}×", f"{large / small:.1f}×"


def searching():
    def explore(runs, workers):
        return lambda: gpasim.stress(workloads.example, runs=runs, workers=workers).check()

    (seconds,) = best([explore(500, None)], rounds=2)
    yield "the tutorial's session under `stress`, one core", f"{500 / seconds:,.0f} runs a second"
    one, two = best([explore(2000, 1), explore(2000, 2)], rounds=1, clock=time.perf_counter)
    yield "the same on two workers, 2,000 runs, start-up included", f"{one / two:.2f}× one"


def planning():
    code = (
        "import time, sys, gpasim; catalogue = gpasim.counters_for(sys.argv[1])\n"
        "for _ in 'ab':\n"
        "    start = time.process_time(); catalogue.plan(catalogue.names)\n"
        "    print(time.process_time() - start)"
    )
    cards = ["Hawaii", "RX 580", "RX Vega", "RX 5700 XT", "6800 XT", "7900 XTX", "9070 XT"]
    first, cached = max(tuple(map(float, python("-c", code, card).split())) for card in cards)
    measured = f"{first * 1e3:.0f} ms the first time, {cached * 1e3:.2f} ms after"
    yield "planning all counters, slowest generation", measured


def long_runs():
    def megabytes(count, keep):
        code = (
            "import gpasim, jobs, logging, workloads; logging.disable()"
            f"\ngpasim.run(lambda: workloads.commands({count}), keep={keep})"
            "\nprint(jobs.peak_megabytes())"
        )
        return f"{float(python('-c', code, cwd=HERE)):.0f} MB"

    with ThreadPoolExecutor(2) as pool:  # no time is taken here
        whole, long, short = pool.map(megabytes, [10**6, 10**6, 10**5], [None, 10_000, 10_000])
    yield "a million commands with the timeline on", whole
    yield "the same with `keep=10_000`", f"{short} after 100,000, {long} after a million"


def start_up():
    def starter(*arguments, **options):
        return lambda: python(*arguments, **options)

    base, scenario = "import numpy, anyio, attrs", "from gpasim import Gpu, open_context, run"
    ways = {
        f"`{scenario}`": starter("-c", scenario),
        "`import gpasim`, whose names load on first use": starter("-c", "import gpasim"),
        "`gpasim --help`": starter("-m", "gpasim", "--help"),
    }
    libraries, *ours = best([starter("-c", base), *ways.values()], 3, time.perf_counter)
    for name, seconds in zip(ways, ours, strict=True):
        yield name, f"{seconds / libraries:.2f}× `{base}`"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_plain.py").write_text("def test_plain(): pass")
        pytest = functools.partial(starter, "-m", "pytest", cwd=folder, stderr=subprocess.DEVNULL)
        runs = [pytest(), pytest("-p", "no:gpasim")]
        ratio = statistics.median(on / off for on, off in timings(runs, 3, time.perf_counter))
    yield "a pytest run that does not use the plugin", f"{ratio:.2f}× one without it"


def others():
    yield "what", "measured"
    for rows in searching, planning, long_runs, start_up:
        yield from rows()


def main(words):
    logging.getLogger("gpasim").setLevel(logging.ERROR)  # long runs are meant here
    tables = {table.__name__: table for table in (jobs, extras, queues, loops, growth, others)}
    if unknown := [word for word in words if word not in tables]:
        sys.exit(f"There is no table {unknown[0]!r}. The tables are {', '.join(tables)}.")
    for name in words or tables:
        rows = tables[name]()
        header = next(rows)
        print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)
        print()


if __name__ == "__main__":
    main(sys.argv[1:])
