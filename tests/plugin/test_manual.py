"""The examples of docs/pytest.md, run as a reader would run them."""

import re
from pathlib import Path

import attrs

from gpasim.pytest_plugin.settings import Settings

PAGE = (Path(__file__).parents[2] / "docs/pytest.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_the_examples_pass_but_for_the_one_that_is_shown_failing(project):
    source = "\n\n".join(blocks("python"))
    project.pytester.makepyfile(test_frame=source)
    result = project.run()
    result.assert_outcomes(passed=2, failed=1)
    for block in blocks("text"):
        patterns = [re.escape(line.strip()) for line in block.splitlines() if line != "  ..."]
        patterns = [
            re.sub(r"=g3\\-\S+", r"=g3-\\S+", each) for each in patterns
        ]  # by Python's version
        result.stdout.re_match_lines([rf"\s*{pattern}$" for pattern in patterns])


def test_every_argument_and_option_is_listed(project):
    for name in attrs.fields_dict(Settings):
        assert f"| `{name}` |" in PAGE
    options = set(re.findall(r"--gpasim-[\w-]+", project.run("--help").stdout.str()))
    assert options == set(re.findall(r"\| `(--gpasim-[\w-]+)", PAGE)) != set()
