"""Seeded random Vulkan programs: a search must agree with a brute-force oracle."""

import os
from pathlib import Path

import pytest

from tests.native.vulkan.bugs.building import built
from tests.native.vulkan.bugs.judging import (
    assert_passes,
    assert_valid,
    first_failure,
    needs_vulkan,
)
from tests.native.vulkan.scripts import generator, oracle

SEEDS = int(os.environ.get("GPASIM_TEST_SCRIPTS", "12"))

FILL = "begin 0 0 0; fill 0 0 16 1; submit"
COPY = "begin 0 0 0; copy 1 0 16 0 0; submit"


@pytest.fixture
def player(tmp_path):
    """`player(script)` gives the command that plays it."""
    needs_vulkan()

    def command(script):
        print(text := generator.text_of(script))
        (file := tmp_path / "script").write_text(text)
        return built(Path(__file__).with_name("player.c")), file

    return command


@pytest.mark.parametrize(
    ("text", "kind", "outcomes"),
    [
        (f"{FILL}; sleep 16; peek 0 1; read 0 15 1", "host-and-output", 2),
        (f"{FILL}; read 0 16 1", None, 1),
        (f"{FILL}; begin 0 0 0; fill 1 0 4 1; submit; poll_fence 0 2; read 0 0 4", None, 1),
        (f"{FILL}; begin 1 0 1; fill 1 0 4 1; submit; wait_timeline 1 1; read 0 0 4", None, 1),
        (f"{COPY}; read 0 0 16", None, 1),
        (f"{COPY}; write 0 4 4 9", "host-and-input", 2),
        (f"{COPY}; write 0 4 4 4", "host-and-input", 1),  # the bytes that were there
        ("begin 0 3 1; copy 1 0 16 0 0; submit; write 0 4 4 9; signal 1", None, 1),
        (f"{FILL}; {COPY}", "one-queue", 2),
        (f"{FILL}; {FILL}", "one-queue", 1),
        (f"begin 0 0 0; fill 0 0 16 1; barrier; submit; {COPY}", None, 1),
        (f"{FILL}; begin 1 0 0; barrier; by_address 1 0 16 0 0 5; submit", "two-queues", 2),
    ],
)
def test_the_oracle_on_scripts_whose_answer_is_plain(text, kind, outcomes):
    script = [(word, *map(int, rest)) for word, *rest in map(str.split, text.split(";"))]
    assert oracle.races(script) == ({kind} if kind else set())
    assert len(oracle.digests(script)) == outcomes


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_script_with_no_race_is_valid_and_gives_the_oracles_bytes(player, seed):
    (digest,) = oracle.digests(script := generator.correct(seed))
    assert_valid(*player(script), str(digest))


# In 9 and 33 a submission waits for the host, and validation 1.4.341 sees a race that is not there.
@pytest.mark.parametrize("seed", sorted({*range(SEEDS), 9, 33}))
def test_a_script_with_no_race_passes(player, capsys, seed):
    (digest,) = oracle.digests(script := generator.correct(seed))
    assert_passes(capsys, *player(script), digest)


@pytest.mark.parametrize("seed", range(SEEDS // 4))
@pytest.mark.parametrize("kind", oracle.KINDS)
def test_a_race_that_can_be_witnessed_is_a_hazard(player, capsys, kind, seed):
    failure = first_failure(capsys, *player(generator.witnessed(kind, seed)))
    assert failure["cause"].startswith("hazard "), failure["message"]
