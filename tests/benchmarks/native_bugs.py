"""What a default search finds in Vulkan programs with a bug, and in their correct twins.

Run it as `./dev python tests/benchmarks/native_bugs.py [NAME...]`. It takes the programs of
tests/native/vulkan/bugs/, and those of `--also FOLDER`, which has C++ files and a `build.sh OUT`.
Where such a program checks its own results, it is searched again with that check taken out.
The seconds are real time, for one search with its start and its shrinking.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from searches import UNTIL_IT_FAILS, finding, print_row, search

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.native.vulkan.bugs.building import BUGS, built, names_the_mistake, validated

BESIDE = Path(__file__).resolve().parents[3] / "shared" / "bugs" / "native"


def own_programs(wanted):
    """Yield each program's title, source, build and twin."""
    for name, source in BUGS.items():
        if wanted(name):
            yield name, source, built(source), built(source, fixed=True)


def without_checks(text):
    """Return a program that still reads its results, but neither judges nor prints them."""
    text = re.sub(r"return wrong != 0;", "return 0;", text)
    return re.sub(r'printf\("%d wrong values\\n", wrong\);', "volatile int kept = wrong;", text)


def other_programs(wanted, folder, scratch):
    copy, out = shutil.copytree(folder, scratch / "unchecked"), scratch / "built"
    for source in sorted(folder.glob("*.cpp")):
        if not wanted(name := source.stem):
            continue
        variants = {name: source}
        if (text := without_checks(source.read_text())) != source.read_text():
            variants[f"{name}, unchecked"] = copy / f"{name}_unchecked.cpp"
            variants[f"{name}, unchecked"].write_text(text)
        elif "Checks its results" in text:
            sys.exit(f"The check of {source} was not found, so it cannot be taken out.")
        for title, file in variants.items():
            subprocess.run(["sh", file.with_name("build.sh"), out, file.stem], check=True)
            yield title, file, out / file.stem, out / f"{file.stem}-fixed"


def validation_says(program):
    try:
        result = validated(program)
    except subprocess.TimeoutExpired:
        return "the program hangs"
    if result is None:
        return "not installed"
    return ", ".join(result[1]) or "nothing"


def measure(source, program, twin, options):
    report, seconds = search([program], options.runs, *UNTIL_IT_FAILS)
    failures = report["failures"]
    named = "yes" if failures and names_the_mistake(source, failures[0]) else "no"
    twins, _ = search([twin], options.twin_runs)
    alarms = f"{twins['failed']} of {twins['runs']}"
    alarms += "" if twins["verdict"] == "passed" else f": {finding(twins)}"
    return finding(report), named, report["runs"], f"{seconds:.1f}", alarms


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the programs whose names hold one of these")
    parser.add_argument("--also", type=Path, default=BESIDE, metavar="FOLDER")
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--twin-runs", type=int, default=60)
    options = parser.parse_args()

    def wanted(name):
        return any(part in name for part in options.names or [""])

    print("| program | found | a hazard at its mark | runs | s | twin fails | validation alone |")
    print("|---|---|---|--:|--:|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        programs = list(own_programs(wanted))
        if options.also.is_dir():
            programs += other_programs(wanted, options.also.resolve(), Path(scratch))
        for title, source, program, twin in programs:
            print_row(title, *measure(source, program, twin, options), validation_says(program))
    print(f"\nThe load average was {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
