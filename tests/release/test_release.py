"""Programs, seeds and replay strings that worked with release 7290ec9 give what they gave."""

import json

import pytest

from tests.release import record

RUNS = json.loads(record.RUNS.read_text()) if record.RUNS.exists() else {}
GROUPS = sorted({case.split()[0] for case in RUNS})


def test_every_public_name_can_be_called_as_before():
    present = record.signatures()
    for name, before in json.loads(record.SIGNATURES.read_text()).items():
        assert name in present
        if before is not None and name.rpartition(".")[2] != "add_done_callback":  # it only raised
            assert [each for each in present[name] if each in before] == before, name
            added = [each for each in present[name] if each not in before]
            assert all(each.startswith("KEYWORD_ONLY") and "=" in each for each in added), name


@pytest.mark.skipif(not RUNS, reason="the release did not support this Python")
@pytest.mark.parametrize("group", GROUPS or [None])
def test_seeds_and_stored_strings_give_the_runs_that_they_gave(group):
    for case, pinned in RUNS.items():
        name, how = case.split()
        if name != group:
            continue
        if how == "search":
            assert record.tally(record.search(name)) == pinned
            continue
        stored, *expected = pinned
        run = record.run_case(case, stored)
        assert record.outcome(run) == expected, f"{case}, from the stored string"
        if how != "shrunk":
            run = record.run_case(case)
            assert record.outcome(run) == expected, case
        again = record.run_case(case, run.replay)
        assert record.outcome(again) == expected, f"{case}, from a new string"
