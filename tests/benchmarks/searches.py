"""Runs `gpasim exec --runs` in a process of its own, as a user does."""

import json
import re
import subprocess
import sys
import time

UNTIL_IT_FAILS = ("--max-failures", 1)


def search(argv, runs, *options, env=None):
    """Return the JSON of a search, and the seconds that it took."""
    command = [sys.executable, "-m", "gpasim", "exec", "--json"]
    command += map(str, ("--runs", runs, *options, "--", *argv))
    start = time.perf_counter()
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    report = json.loads(done.stdout or "{}")
    if "verdict" not in report:
        sys.exit(f"The search of {argv[0]} gave no verdict.\n{done.stdout}{done.stderr}")
    return report, time.perf_counter() - start


def finding(report):
    """Return the first failure's hazard or error, or else the verdict."""
    if not report["failures"]:
        return report["verdict"]
    return re.split(r" at | \(", report["failures"][0]["cause"])[0]


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
