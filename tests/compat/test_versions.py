"""A private name that has gone is named, with the version that lacks it."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from gpasim.compat import pytest_
from gpasim.compat.versions import UnsupportedVersion, require


class Pool:
    def __init__(self):
        self._idle = []

    def submit(self):
        def done():
            return outer

        outer = done


def test_methods_fields_and_locals_are_found():
    require(Pool, "submit _idle submit.done submit.outer")
    for gone in ("_busy", "submit.worker"):
        with pytest.raises(UnsupportedVersion, match=rf"Python 3\..*needs Pool\.{gone}, which"):
            require(Pool, f"submit {gone}")


def test_a_name_of_pythons():
    code = "import threading; del threading._newname; from gpasim import run"
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "it needs threading._newname, which is private" in errors.splitlines()[-1]


def test_a_name_of_pytests():
    with pytest.raises(UnsupportedVersion, match=rf"pytest {pytest.__version__}: .*\._request,"):
        pytest_.request_of(SimpleNamespace())
    with pytest.raises(AttributeError, match="session"):
        pytest_.tear_down(SimpleNamespace())
