"""The settings and the command of docs/ci.md leave what that page says."""

import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

PAGE = (Path(__file__).parents[2] / "docs/ci.md").read_text(encoding="utf-8")
TEST = """
import asyncio
from gpasim import Draw, ms

async def test_frame(gpu):
    frame = gpu.graphics.submit(gpu.command_list().add(Draw(duration=9 * ms)))
    await asyncio.sleep(16 * ms)
    assert frame.done()
"""


def test_a_failing_build_leaves_junit_a_page_and_a_corpus_entry(pytester):
    pytester.makefile(".ini", pytest=re.search(r"```ini\n(.*?)```", PAGE, re.DOTALL)[1])
    pytester.makepyfile(test_frame=TEST)
    command = re.search(r"^ +pytest (-n auto .*?)\n +- uses", PAGE, re.DOTALL | re.MULTILINE)[1]
    arguments = shlex.split(re.sub(r"\$\{\{.*?\}\}", "17", command).replace("auto", "1"))
    pytester.runpytest_subprocess(*arguments).assert_outcomes(failed=1)
    failure = ElementTree.parse(pytester.path / "report/junit.xml").find(".//failure").text
    assert "late" in failure
    assert "--gpasim-replay=g3-" in failure
    assert len(list(pytester.path.glob("report/*.html"))) == 1
    assert len(list(pytester.path.glob("tests/corpus/*/failure-*.json"))) == 1
