"""What `prove` needs to find each bug, and how far it proves each twin in a minute.

It takes the files of scenarios/bugs/, or those that are given. Only the last column depends on the
machine.
"""

import argparse
import runpy
from pathlib import Path

from searches import print_row

import gpasim
from gpasim._words import counted

BUGS = sorted((Path(__file__).parents[2] / "scenarios/bugs").glob("*.py"))
MOST_LATE = 3


def first_failure(scenario, faults, late, runs):
    """Return the number of the first run that fails, or None, and whether all were tried."""
    found = []
    report = gpasim.prove(
        scenario,
        late=late,
        runs=runs,
        faults=faults,
        max_failures=1,
        progress=lambda done, failed: found.extend([done] * failed),
    )
    return min(found, default=None), report.exhausted


def finding(scenario, faults, runs):
    """Return the least bound that finds the bug, and the runs that this takes."""
    is_least = True
    for late in range(MOST_LATE + 1):
        first, exhausted = first_failure(scenario, faults, late, runs)
        if first is not None:
            return f"{late}" if is_least else f"at most {late}", f"{first:,}"
        is_least &= exhausted
    return "none", ""


def bound(twin, faults, seconds):
    report = gpasim.prove(twin, late=None, faults=faults, time_limit=seconds)
    report.check()
    proof = report.proof
    reached = "every order" if report.exhausted else f"late={proof.complete}"
    if not report.exhausted and (proof.complete is None or proof.complete < proof.departures):
        reached = counted(proof.departures, "departure")
    return reached, f"{report.runs:,}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=BUGS)
    parser.add_argument("--runs", type=int, default=20_000, help="the most for each bound")
    parser.add_argument("--seconds", type=float, default=60, help="for each twin, or 0")
    options = parser.parse_args()
    print_row("bug", "least `late`", "runs", "twin: complete to", "runs")
    print("|---|--:|--:|--:|--:|")
    for file in options.files:
        found = runpy.run_path(str(file))
        faults = found.get("FAULTS", ())
        cells = finding(found.get("buggy") or found["scenario"], faults, options.runs)
        cells += bound(found["fixed"], faults, options.seconds) if options.seconds else ()
        print_row(f"`{file.stem}`", *cells)


if __name__ == "__main__":
    main()
