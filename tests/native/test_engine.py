"""The engine in scenarios/native."""

import json
from pathlib import Path

import pytest

from gpasim import SessionState, expect
from gpasim.cli import main
from gpasim.native import vulkan
from tests.native.programs import line_of, needs_shim, run_program

ENGINE = Path(__file__).parents[2] / "scenarios" / "native" / "engine.cpp"


@pytest.fixture
def engine(compiled):
    needs_shim(vulkan.SHIM)
    return lambda *flags: compiled(ENGINE, *flags, "-lvulkan", "-ldl")


def answer(capsys, *words):
    status = main(["exec", "--json", *map(str, words)])
    return status, json.loads(capsys.readouterr().out)


def test_it_passes_plain_and_a_seed_gives_the_same_output_every_time(engine):
    done = run_program(engine()).value
    assert (done.returncode, done.notes) == (0, ())
    assert [line.split(", ")[1] for line in done.stdout.splitlines()] == [
        "256 wavefronts",
        "1024 wavefronts",
    ]
    expect(done.sessions[0]).went_through(SessionState.STARTED, SessionState.RESULT_COLLECTED)
    runs = [run_program(engine(), seed=7) for _ in range(3)]
    assert len({(run.digest, run.value.stdout) for run in runs}) == 1


def test_the_race_is_found_shrunk_and_replayed(engine, capsys):
    search = "--runs", 60, "--max-failures", 1
    status, report = answer(capsys, *search, "--", engine())
    (failure,) = report["failures"]
    assert (status, failure["departures"]) == (1, 1)
    assert failure["cause"].startswith("hazard early-poll")
    assert f"{line_of(ENGINE, 'gpa_.IsPassComplete')} in Engine::frame" in failure["message"]
    assert f"{line_of(ENGINE, 'gpa_.BeginSample')} in Engine::draw" in failure["message"]
    status, again = answer(capsys, "--replay", failure["replay"], "--", engine())
    assert status == 1
    assert f"HazardError: {again['error']['message']}" == failure["message"]
    assert (again["stdout"], again["stderr"]) == (failure["stdout"], failure["stderr"])


def test_the_fixed_build_passes(engine, capsys):
    status, report = answer(capsys, "--runs", 20, "--fault", "timing", "--", engine("-DFIXED"))
    assert (status, report["runs"]) == (0, 20)


def test_a_proof_finds_the_race_and_a_budget_ends_that_of_the_twin(engine, capsys):
    status, report = answer(capsys, "--prove", "--max-failures", 1, "--", engine())
    assert (status, report["failures"][0]["code"]) == (1, "hazard")
    status, report = answer(capsys, "--prove", 0, "--runs", 10, "--", engine("-DFIXED"))
    assert (status, report["proof"]["late"]) == (0, 0)
