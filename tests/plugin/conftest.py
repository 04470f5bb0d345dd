import importlib
import re
import shlex
import textwrap

import pytest

# pytester forgets the modules that a run imports, and numpy cannot be imported twice.
for _module in ("pytest_plugin.hooks", "pytest_plugin.stressing", "runner.run", "profiling"):
    importlib.import_module(f"gpasim.{_module}")

HEADER = """\
import asyncio, time
import anyio, pytest, pytest_asyncio
import gpasim
from gpasim import Dispatch, Gpu, SimLoop, faults, ms, now, open_context, us

def simulated():
    return isinstance(asyncio.get_running_loop(), SimLoop)

async def race():
    '''Return who woke first. On the plain schedule it is "a".'''
    order = []
    async def wake(name):
        await asyncio.sleep(1)
        order.append(name)
    await asyncio.gather(wake("a"), wake("b"))
    return order[0]

"""

INI = """\
[pytest]
addopts = --strict-markers -p no:looptime_plugin -p no:hypothesispytest
asyncio_default_fixture_loop_scope = function
filterwarnings = error
"""


class Project:
    """A user's project, with pytest to run on it."""

    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path
        pytester.makeini(INI)

    def write(self, source, name="test_it.py"):
        (self.path / name).write_text(HEADER + textwrap.dedent(source))

    def run(self, *options):
        return self.pytester.runpytest_inprocess(*options)

    def run_apart(self, *options):
        return self.pytester.runpytest_subprocess(*options, timeout=120)

    def ids(self, *options):
        lines = self.run("--collect-only", "-q", *options).outlines
        return [line.partition("::")[2] for line in lines if "::" in line]

    def line_of(self, text):
        lines = (self.path / "test_it.py").read_text().splitlines()
        [number] = [number for number, line in enumerate(lines, 1) if text in line]
        return number

    @staticmethod
    def replay_commands(result):
        return [shlex.split(line)[1:] for line in result.outlines if re.match(r"  pytest ", line)]


@pytest.fixture
def project(pytester):
    return Project(pytester)
