"""Programs with a realistic mistake, which check nothing themselves, and their correct twins."""

import pytest

from tests.native.vulkan.bugs.building import BUGS, built, names_the_mistake
from tests.native.vulkan.bugs.judging import (
    assert_passes,
    assert_valid,
    first_failure,
    needs_vulkan,
)


@pytest.fixture(params=BUGS)
def source(request):
    needs_vulkan()
    return BUGS[request.param]


def test_a_search_names_the_mistake(source, capsys):
    failure = first_failure(capsys, built(source))
    assert names_the_mistake(source, failure), failure["message"]


def test_the_twin_passes_a_search(source, capsys):
    assert_passes(capsys, built(source, fixed=True))


def test_the_twin_is_valid_vulkan(source):
    assert_valid(built(source, fixed=True))


@pytest.mark.parametrize(
    ("cause", "message", "named"),
    [
        ("hazard data-race", "at app.c:3 in main", True),
        ("hazard data-race", "buffer 'ring'", True),
        ("hazard data-race", "the image made at app.c:2", True),
        ("hazard data-race", "at app.c:1, app.c:30 and gpu.h:3, the ring", False),
        ("ProgramFailed", "at app.c:3 in main", False),
    ],
)
def test_what_counts_as_naming_it(tmp_path, cause, message, named):
    text = 'buffer("ring");  // OBJECT\nimage(NULL);  // OBJECT\nread();  // BUG: too early\n'
    (source := tmp_path / "app.c").write_text(text)
    assert names_the_mistake(source, {"cause": cause, "message": message}) == named
