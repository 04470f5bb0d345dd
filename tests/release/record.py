"""What a release answered, to be kept as tests. Run it with that release's `src` on the path:

    PYTHONPATH=RELEASE/src python -m tests.release.record

Runs are kept for each Python, because asyncio itself differs between them.
"""

import enum
import functools
import hashlib
import importlib
import inspect
import json
import re
import runpy
import sys
from pathlib import Path

import attrs

import gpasim
from tests.tangles import run_tangle, without_places

HERE = Path(__file__).parent
SIGNATURES = HERE / "signatures.json"
RUNS = HERE / "runs-{}.{}.json".format(*sys.version_info)
SCENARIOS = HERE.parents[1] / "scenarios"
MODULES = ("gpasim", "gpasim.faults", "gpasim.opencl", "gpasim.opencl.flat", "gpasim.gpa.flat")
C_NAME = re.compile("cl[A-Z]|CL_|Out$|Gpa|kGpa")
TANGLES = range(400)
SEEDS = (None, 1, 2)
MADE_BY_USERS = {"Gpu", "SimLoop", "Dx12Device", "VulkanDevice", "ThreadTrace", "Out"}


def parameters(function):
    """Return each parameter as "kind name=default". Annotations are no part of a call."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # a builtin
        return []
    return [
        f"{each.kind.name} {each.name}"
        + ("" if each.default is each.empty else f"={_brief(each.default)}")
        for each in found
    ]


def _brief(default):
    plain = isinstance(default, int | float | str | tuple | enum.Enum | None)
    return repr(default) if plain else type(default).__name__


def signatures():
    """Return the parameters of every public function and method, and None for other names."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in getattr(module, "__all__", None) or filter(C_NAME.match, dir(module)):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = parameters(value) if inspect.isfunction(value) else None
            if inspect.isclass(value):
                found |= _members(path, value)
    return found


def _members(path, kind):
    found = {}
    if attrs.has(kind) or kind.__name__ in MADE_BY_USERS or path == "gpasim.opencl.Context":
        found[f"{path}()"] = parameters(kind)
    if issubclass(kind, enum.Enum):
        return {f"{path}.{member.name}": [repr(member.value)] for member in kind}
    ours = [base for base in kind.__mro__ if base.__module__.startswith("gpasim")]
    names = {name for base in ours for name in vars(base) if not name.startswith("_")}
    if kind is gpasim.SimLoop:  # its methods are asyncio's, and are tested against that
        names = set()
    for name in sorted(names):
        member = inspect.getattr_static(kind, name)
        found[f"{path}.{name}"] = parameters(member) if inspect.isfunction(member) else None
    return found


def outcome(run):
    """Return the digest, the elapsed time, and the error's type with a hash of its message."""
    error = "passed"
    if run.error is not None:
        message = hashlib.sha256(without_places(run.error).encode()).hexdigest()[:8]
        error = f"{type(run.error).__name__} {message}"
    return [run.digest, run.elapsed, error]


@functools.cache
def scenario(name):
    """Return the function and the faults that "bugs/lock_order.py:fixed" stands for."""
    file, function = name.split(":")
    module = runpy.run_path(str(SCENARIOS / file))
    return module[function], module.get("FAULTS", ())


def run_case(case, replay=None):
    """Run "tangle 7", or a scenario's name and a seed, or else the string that it once gave."""
    name, number = case.split()
    if name == "tangle":
        return run_tangle(int(number), replay)
    function, faults = scenario(name)
    if replay is not None:
        return gpasim.run(function, replay=replay, check=False)
    seed = None if number == "None" else int(number)
    return gpasim.run(function, seed=seed, faults=faults, check=False)


def search(name):
    """Return a short search of a scenario."""
    function, faults = scenario(name)
    return gpasim.stress(function, runs=120, faults=faults)


def tally(report):
    return [report.failed, report.distinct, report.orders]


def _runs():
    names = [
        f"{path.relative_to(SCENARIOS).as_posix()}:{function}"
        for path in sorted(SCENARIOS.rglob("*.py"))
        for function in ("scenario", "fixed")
        if f"def {function}(" in path.read_text()
    ]
    cases = [f"{name} {seed}" for name in names for seed in SEEDS]
    for case in [*cases, *(f"tangle {number}" for number in TANGLES)]:
        run = run_case(case)
        yield case, [run.replay, *outcome(run)]
    for name in names:
        if name.startswith("bugs/") and name.endswith(":scenario"):
            report = search(name)
            yield f"{name} search", tally(report)
            for failure in report.failures[:1]:
                run = run_case(f"{name} shrunk", failure.replay)
                yield f"{name} shrunk", [failure.replay, *outcome(run)]


def _save(path, items):
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in items]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    _save(SIGNATURES, signatures().items())
    _save(RUNS, _runs())
