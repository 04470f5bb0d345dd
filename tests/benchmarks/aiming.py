"""Prints the table of docs/performance.md that sets a default search beside uniform delays.

Give a number to run each fixed twin that often.
"""

import functools
import statistics
import sys

import thread_bugs
import timing_bugs

import gpasim
from gpasim.faults import timing

SEEDS, RUNS = range(20), 300


def uniform(scenario, seed):
    """Return the runs up to the first failure, the plain one included, or None."""
    for run in range(2, RUNS + 1):
        if gpasim.run(scenario, seed=seed * RUNS + run, faults=timing(), check=False).error:
            return run
    return None


def cells(counts):
    median = statistics.median(RUNS + 1 if count is None else count for count in counts)
    return (
        f"{f'over {RUNS}' if median > RUNS else f'{median:g}'} | {len(counts) - counts.count(None)}"
    )


def main(twin_runs=1000):
    print("| bug | stress: median | seeds | uniform: median | seeds | departures | twin failures |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for bug in [*timing_bugs.BUGS, *thread_bugs.BUGS]:
        scenario, twin = functools.partial(bug, False), functools.partial(bug, True)
        gpasim.run(scenario)
        options = {"runs": RUNS, "max_failures": 1}
        reports = [gpasim.stress(scenario, seed=seed, **options) for seed in SEEDS]
        aimed = cells([report.runs if report.failures else None for report in reports])
        plain = cells([uniform(scenario, seed) for seed in SEEDS])
        most = max(failure.departures for report in reports for failure in report.failures)
        failed = gpasim.stress(twin, runs=int(twin_runs)).failed
        print(f"| `{bug.__name__}` | {aimed} | {plain} | {most} | {failed} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
