"""Every command in the manual runs, and ends as the manual says."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "cli.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("line", re.findall(r"^gpasim (.*)$", MANUAL, re.MULTILINE))
def test_example(cli, tmp_path, line):
    shutil.copytree(ROOT / "scenarios", tmp_path / "scenarios")
    stated = re.search(r"# exits with (\d)", line)
    answer = cli(line)
    assert answer.status == (int(stated[1]) if stated else 0), answer.err
    assert answer.json if "--json" in line else answer.out


@pytest.mark.parametrize(
    "command", ["run", "stress", "prove", "exec", "profile", "counters", "passes", "cards"]
)
def test_every_option_is_in_the_manual(cli, command):
    options = set(re.findall(r"--[a-z-]+", cli(f"{command} --help").out))
    assert options - set(re.findall(r"--[a-z-]+", MANUAL)) == set()
