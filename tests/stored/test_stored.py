"""What users have stored with a release gives the verdict that it gave.

The `g1-` strings were recorded at 3e99746, and the `g2-` strings and the corpus at d493b91.
"""

import json
import shutil
from pathlib import Path

import pytest

import gpasim
from tests.stored import programs

HERE = Path(__file__).parent
STORED = [json.loads(line) for line in (HERE / "replays.jsonl").read_text().splitlines()]


def title(stored):
    return f"{stored['replay'][:2]} {stored['program']} by {stored['made by']}"


@pytest.mark.parametrize("stored", STORED, ids=title)
def test_a_string_gives_its_verdict_and_turns_into_departures(stored):
    program = getattr(programs, stored["program"])
    run = gpasim.run(program, replay=stored["replay"], check=False)
    assert programs.verdict(run) == stored["verdict"]
    assert run.replay.startswith("g3-")
    assert gpasim.run(program, replay=run.replay, check=False).digest == run.digest


@pytest.mark.parametrize(
    "stored", [each for each in STORED if each["program"] == "reused_list"], ids=title
)
def test_a_string_for_another_program_says_so(stored):
    with pytest.raises(gpasim.ReplayMismatch, match="does not fit this scenario"):
        gpasim.run(programs.two_queues, replay=stored["replay"])


def test_a_string_from_when_a_sleep_took_no_time_says_so():
    with pytest.raises(gpasim.ReplayMismatch, match=r"before `time\.sleep` took simulated time"):
        gpasim.run(programs.sleeping_job, replay="g1-AAAjvg")


@pytest.mark.parametrize("name", sorted(each.name for each in (HERE / "corpus").iterdir()))
def test_an_entry_of_the_corpus_still_fails_with_its_cause(name, tmp_path):
    folder = shutil.copytree(HERE / "corpus" / name, tmp_path / name)
    (cause,) = (json.loads(file.read_text())["cause"] for file in folder.iterdir())
    report = gpasim.stress(getattr(programs, name), runs=1, corpus=folder)
    assert [failure.cause for failure in report.failures] == [cause]
