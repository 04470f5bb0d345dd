import json
import shlex
import sys
import textwrap
from typing import NamedTuple

import pytest

from gpasim.cli import main

PRELUDE = "import asyncio, gpasim\nfrom gpasim import *\n"


class Answer(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        document = json.loads(self.out, parse_constant=pytest.fail)
        assert (document["version"], document["ok"]) == (1, self.status == 0)
        return document


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run a command line in a scratch folder, and forget the user's modules after it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def cli(line):
        path = sys.path[:]
        try:
            status = main(shlex.split(line, comments=True))
        finally:
            sys.path[:] = path
            for name, module in list(sys.modules.items()):
                if str(vars(module).get("__file__")).startswith(str(tmp_path.resolve())):
                    del sys.modules[name]
        return Answer(status, *capsys.readouterr())

    return cli


@pytest.fixture
def write(tmp_path):
    """Write a Python file whose own text begins on line 3."""

    def write(text, name="s.py"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(PRELUDE + textwrap.dedent(text).lstrip("\n"), encoding="utf-8")

    return write
