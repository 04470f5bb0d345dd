"""Searches of programs whose runs differ, whatever the schedule."""

import json

import pytest

import gpasim
from gpasim import Gpu, UsageError, native
from gpasim.cli import main

COUNTS_ITS_RUNS = r"""
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
int main(int argc, char **argv) {
    struct stat count;
    FILE *file = fopen(argv[1], "a");
    fputc('.', file), fclose(file), stat(argv[1], &count);
    usleep(1000 * count.st_size), usleep(1000);
    printf("run %d\n", (int)count.st_size);
    return argc > 2 && count.st_size >= atoi(argv[2]) && count.st_size <= atoi(argv[3]);
}
"""
DIFFERED = "Two runs of one schedule differed, so a replay may not fit. First in one: "


@pytest.fixture
def argv(compiled, tmp_path):
    return [str(compiled(COUNTS_ITS_RUNS)), str(tmp_path / "count")]


def search(argv, **options):
    async def scenario():
        (await native.run(Gpu("RX 6800 XT"), argv)).check()

    return gpasim.stress(scenario, runs=8, **options)


def test_it_has_not_failed_and_one_line_says_what_differed(argv, capsys):
    assert main(["exec", "--runs", "8", "--", *argv]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "app: 8 runs passed (seed 0)."
    (line,) = (each for each in lines if each.startswith(DIFFERED))
    assert "at 1 ms" in line
    assert "at 2 ms" in line


def test_the_same_holds_for_a_scenario_that_runs_it(argv):
    report = search(argv)
    assert (report.verdict, report.runs) == ("passed", 8)
    assert report.to_json()["differed"].startswith(DIFFERED)


@pytest.mark.parametrize("run", [1, 2, 3, 10, 11])
def test_a_failure_that_never_comes_back_is_reported_with_its_output(argv, tmp_path, run):
    report = search([*argv, str(run), str(run)], corpus=tmp_path / "corpus")
    (failure,) = report.failures
    assert (type(failure.error), failure.repeats) == (native.ProgramFailed, False)
    assert f"Its output:\n    run {run}\n" in str(report)
    assert "failed" in str(report).partition("\n")[0]
    with pytest.raises(UsageError, match="does not repeat"):
        failure.save_html(tmp_path / "page.html")


@pytest.mark.parametrize("workers", [[], ["--workers", "1"]])
@pytest.mark.parametrize("last", [10, 10_000])
def test_a_failure_whose_replay_does_not_fit_is_reported(argv, tmp_path, capsys, workers, last):
    page, trace = tmp_path / "page.html", tmp_path / "run.pftrace"
    files = "--html", page, "--trace", trace, "--corpus", tmp_path / "corpus"
    words = "exec", "--json", "--runs", 8, *workers, *files, "--", *argv, 10, last
    assert main(list(map(str, words))) == 1
    out, err = capsys.readouterr()
    (failure,) = json.loads(out)["failures"]
    assert (failure["type"], failure["returncode"]) == ("ProgramFailed", 1)
    assert 10 <= int(failure["stdout"].split()[1]) <= last
    assert failure["repeats"] == page.exists() == trace.exists() == (last > 10)
    assert "ReplayMismatch" not in out + err + (page.read_text() if page.exists() else "")
