"""How soon stress finds each bug in scenarios/bugs, beside uniform random search.

Run it as `./dev python tests/benchmarks/bug_finding.py`. It prints the table in
docs/performance.md, and fails if a bug is missed from more than one seed in twenty or a fixed twin
fails. No figure depends on the machine.
"""

import argparse
import math
import runpy
import statistics
from pathlib import Path

import gpasim

BUGS = sorted((Path(__file__).parents[2] / "scenarios" / "bugs").glob("*.py"))


def runs_under_stress(scenario, faults, seed, most):
    """Return the number of the first run that fails, counting the plain one, or infinity."""

    class Found(Exception):
        pass

    def stop_at_a_failure(done, failed):
        if failed:
            raise Found(done)

    try:
        gpasim.stress(scenario, runs=most, seed=seed, faults=faults, progress=stop_at_a_failure)
    except Found as found:
        return found.args[0]
    return math.inf


def runs_under_uniform(scenario, faults, seed, most):
    """The same for a search that makes the plain run and then one seeded run after another."""
    for number in range(2, most + 1):
        if gpasim.run(scenario, seed=seed * most + number, faults=faults, check=False).error:
            return number
    return math.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--twin-runs", type=int, default=10_000)
    parser.add_argument("names", nargs="*", help="only these bugs")
    options = parser.parse_args()

    def cells(counts):
        median = statistics.median(counts)
        shown = f"over {options.runs:,}" if math.isinf(median) else f"{median:g}"
        return f"{shown} | {sum(map(math.isfinite, counts))}"

    print("| bug | stress: median | seeds | uniform: median | seeds | departures | twin failures |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    met = True
    for path in BUGS:
        if options.names and path.stem not in options.names:
            continue
        bug = runpy.run_path(str(path))
        scenario, faults, seeds = bug["scenario"], bug.get("FAULTS", ()), range(options.seeds)
        ours = [runs_under_stress(scenario, faults, seed, options.runs) for seed in seeds]
        uniform = [runs_under_uniform(scenario, faults, seed, options.runs) for seed in seeds]
        failures = gpasim.stress(scenario, runs=options.runs, faults=faults).failures
        twin = gpasim.stress(bug["fixed"], runs=options.twin_runs, faults=faults)
        shrunk = failures[0].departures if failures else ""
        row = f"| `{path.stem}` | {cells(ours)} | {cells(uniform)} | {shrunk} | {twin.failed} |"
        print(row, flush=True)
        met &= sum(map(math.isfinite, ours)) >= 0.95 * options.seeds and not twin.failures
    raise SystemExit(0 if met else "A bug was missed too often, or a fixed twin failed.")


if __name__ == "__main__":
    main()
