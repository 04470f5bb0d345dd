import asyncio
import functools
import json

import pytest

import gpasim
from gpasim import Gpu, InputError, ms, us
from tests.helpers import CARD, work_list

STORED = {
    "format": "gpasim-failure",
    "version": 1,
    "cause": "AssertionError at old.py:7",
    "story": [],
    "runaway_steps": 0,
    "departures": [
        {
            "kind": "fault:late wake-up",
            "actor": "collector",
            "identity": 1,
            "decided_ns": 0,
            "due_ns": 9_000_000,
            "nth": 0,
            "amount": 7_700_000,
            "past": "fence 'frame 2' is SIGNALED",
        }
    ],
}


async def frames(name="collector", frame=16 * ms, pause=0, fixed=False):
    async def collect():
        await asyncio.sleep(9 * ms)
        assert fixed or not begun.value

    await asyncio.sleep(pause)
    begun = Gpu(CARD).fence(name="frame 2")
    collector = asyncio.create_task(collect(), name=name)
    await asyncio.sleep(frame)
    begun.signal()
    await collector


def search(folder, runs=1, workers=None, **edits):
    scenario = functools.partial(frames, **edits)
    return gpasim.stress(scenario, runs=runs, corpus=folder, workers=workers)


@pytest.fixture
def folder(tmp_path):
    assert search(tmp_path / "new" / "corpus", runs=30).failures
    return tmp_path / "new" / "corpus"


@pytest.mark.parametrize(
    "edit", [{}, {"pause": 1 * us}, {"name": "renamed"}, {"frame": 33 * ms}, {"workers": 2}]
)
def test_a_failure_comes_back_at_once_after_an_edit_and_its_entry_stays(folder, edit):
    before = {file: file.read_bytes() for file in folder.iterdir()}
    report = search(folder, runs=100, **edit)
    assert (report.runs, report.failed, len(before)) == (1, 1, 1)
    assert "still fails, with AssertionError at test_corpus.py" in str(report)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_it_says_when_the_fix_works_and_searches_on(folder):
    report = search(folder, runs=20, fixed=True)
    assert (report.runs, report.failures) == (20, ())
    assert report.to_json()["corpus"][0].endswith(") no longer fails.")


def test_it_does_not_claim_a_fix_if_the_entry_could_not_be_tried(folder):
    assert "no longer fits" in gpasim.stress(frames, runs=1, timing=False, corpus=folder).corpus[0]


def test_a_failure_of_the_older_kinds_of_decision_comes_back_too(tmp_path):
    async def race(pause):
        gpu = Gpu(CARD, latency_spread=0)
        await asyncio.sleep(pause)
        waits = [asyncio.ensure_future(sent) for sent in [gpu.copy.submit(), gpu.copy.submit()]]
        sent, order = gpu.graphics.submit(work_list(gpu, 10)), []

        async def watch(number):
            await sent
            order.append(number)

        await asyncio.gather(*waits, *map(watch, range(3)))
        assert order[0] != 2

    assert gpasim.stress(lambda: race(0), runs=30, corpus=tmp_path).failures
    assert gpasim.stress(lambda: race(5 * us), runs=1, corpus=tmp_path).failures


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_entry_of_version_1_opens_however_an_editor_saved_it(tmp_path, encoding):
    text = json.dumps(STORED, indent=2).replace("\n", "\r\n")
    (tmp_path / "failure-1.json").write_bytes(text.encode(encoding))
    assert search(tmp_path).failed == 1


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "damaged"),
        ("[]", "damaged"),
        ("<<<<<<< HEAD\n{}", "damaged"),
        pytest.param("[" * 100_000, "damaged", id="deep"),
        pytest.param(" " * 2**21, "at most 1 MiB", id="huge"),
        (json.dumps({**STORED, "version": 2}), "of version 2"),
        (json.dumps({**STORED, "departures": [{"kind": 5}]}), "damaged"),
        (json.dumps(STORED).replace("7700000", "-1"), "damaged"),
    ],
)
def test_a_damaged_entry_is_reported_passed_over_and_left_alone(folder, text, problem):
    (damaged := folder / "failure-0.json").write_text(text)
    report = search(folder)
    assert report.corpus[0].startswith("failure-0.json is passed over: ")
    assert (problem in report.corpus[0], report.failed, damaged.read_text()) == (True, 1, text)


def test_a_file_is_no_corpus(tmp_path):
    (file := tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        search(file)
