"""How the benchmarks measure: contenders take turns, so that noise hits them alike."""

import functools
import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc

import gpasim

BYTECODE = tempfile.TemporaryDirectory()


def timings(contenders, rounds, clock=time.process_time):
    """Yield the contenders' times, round by round."""
    for _ in range(rounds):
        times = []
        for contender in contenders:
            gc.collect()
            start = clock()
            contender()
            times.append(clock() - start)
        yield times


def best(contenders, rounds, clock=time.process_time):
    """Return each contender's least time."""
    return list(map(min, zip(*timings(contenders, rounds, clock), strict=True)))


def tenfold(run, count, rounds=3):
    """Return how many times as long `run` takes for ten times `count`.

    A short run finds a quiet moment more easily than a long one, so their best times are not
    comparable. Each long run is set against the short ones just before and after it.
    """
    small, large = functools.partial(run, count), functools.partial(run, 10 * count)
    small()  # fills the caches
    taken = timings([small, large, small], rounds)
    return statistics.median(2 * long / (before + after) for before, long, after in taken)


def peak_bytes(run):
    gc.collect()
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def runner(scenario, *args, **kwargs):
    return lambda: gpasim.run(functools.partial(scenario, *args, **kwargs))


def python(*arguments, **options):
    """Return what a new process prints."""
    # With bytecode cached, as it is for an installed package.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": BYTECODE.name}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, text=True, env=env, **options)
