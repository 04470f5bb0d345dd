import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from gpasim.cli.app import app as commands
from gpasim.cli.quick import plain_options
from gpasim.native.process import procfs
from tests.native.programs import SOURCES, compiled, strict_build

__all__ = ["compiled", "strict_build"]

RACE = """
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
static _Atomic int ready;
static void *load(void *unused) { return usleep(1000), ready = 1, unused; }
int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, load, NULL);
    usleep(10000);
    printf("ready: %d\\n", ready);
    return !ready;
}
"""


@pytest.fixture
def app(compiled):
    return compiled(SOURCES / "posix.c")


def gpasim_exec(*words, **options):
    command = [sys.executable, "-m", "gpasim", "exec", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes, **options)


def test_a_single_run_passes_its_streams_through_and_reports_on_stderr(app):
    with gpasim_exec("--", app, "echoes", "--json", stdin=subprocess.PIPE) as process:
        out, err = process.communicate("typed\n")
    assert (process.returncode, out) == (1, "typed\n")
    assert err.startswith("to stderr\nProgramFailed: app exited with status 3.\n")
    assert "Note: The program never called GPA or Vulkan" in err
    assert "\nReplay: g3-" in err


def test_json_holds_the_output(cli, app):
    document = cli(f"exec --json --card 7900xtx --seed 4 {app} c11 --help").json
    assert (document["returncode"], document["elapsed"], document["seed"]) == (0, 4, 4)
    assert document["stdout"] == "timeout at 1000\njoined at 4000\n"


def test_a_crash_gives_the_signal_and_the_page_but_no_traceback(cli, app):
    status, _, err = cli(f"exec --html crash.html --trace crash.pftrace -- {app} crashes")
    assert (status, "Traceback" in err) == (1, False)
    assert "app was killed by SIGSEGV (Segmentation fault) in crasher." in err
    assert "SIGSEGV" in Path("crash.html").read_text(encoding="utf-8")
    assert Path("crash.pftrace").stat().st_size


def test_a_hang_speaks_of_threads_and_keeps_what_was_printed(cli, app):
    document = cli(f"exec --json -- {app} lost_wake_up").json
    message = document["error"]["message"]
    assert "thread 'audio' is in pthread_cond_wait" in message
    assert "task" not in message
    assert (document["stdout"], document["returncode"]) == ("signalled\n", None)


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--limit time=5s", "would go on past 5 s"),
        ("--limit polls=500", "--limit polls="),
        ("--limit polls=500", ", threads woke 500 times"),
        ("--time-limit 0.2s", "--time-limit stopped the run"),
    ],
)
def test_a_limit_gives_the_report_so_far(cli, app, option, said):
    status, _, err = cli(f"exec {option} -- {app} sleeps_for_ever")
    assert status == 1
    assert said in err
    assert "thread 'main' is in sleep" in err
    assert "'app'" not in err


def test_a_search_shows_the_failures_output_and_a_command_that_repeats_it(cli, compiled):
    options = "--card 'RX 7900 XTX' --runs 12 --html race.html --trace race.pftrace"
    status, out, _ = cli(f"exec {options} -- {compiled(RACE)} 'an argument'")
    assert status == 1
    assert out.startswith("1. app exited with an error, in ")
    assert "* thread 'load' wakes" in out
    assert "task" not in out
    assert "Its output:\n    ready: 0\n  Replay: g3-" in out
    assert "ready: 1" not in out
    assert out.endswith("Wrote race.html\nWrote race.pftrace\n")
    (command,) = (line for line in out.splitlines() if line.strip().startswith("gpasim exec"))
    words = shlex.split(command)
    assert (words[2:4], words[-1]) == (["--card", "RX 7900 XTX"], "an argument")
    assert cli(shlex.join(["exec", "--json", *words[2:]])).json["stdout"] == "ready: 0\n"


def test_workers_find_the_same_and_the_corpus_brings_it_back(cli, compiled):
    search = f"--json --runs 8 -- {compiled(RACE)}"
    alone = cli(f"exec {search}").json
    assert cli(f"exec --workers 2 --corpus kept {search}").json["failures"] == alone["failures"]
    again = cli(f"exec --corpus kept {search}").json
    assert (again["runs"], again["failures"][0]["stdout"]) == (1, "ready: 0\n")


def test_a_failure_that_was_stored_when_threads_were_tasks_replays(cli, compiled):
    replay = "g2-AgsBAcCaDgDgtasEAbz3a0NREgIMMYjbEUpMgQYhhyU0DE0MQKC2FgBPBA"
    assert cli(f"exec --json --replay {replay} -- {compiled(RACE)}").json["stdout"] == "ready: 0\n"
    cli(f"exec --runs 12 --corpus kept -- {compiled(RACE)}")
    (entry,) = Path("kept").iterdir()
    assert json.loads(entry.read_text())["departures"][0]["identity"] == 2711193118


def test_a_programs_own_line_is_quoted_as_it_is(cli, compiled):
    line = "int main(void) { abort(); } /* task 'upload' */"
    program = compiled(f"#include <stdlib.h>\n{line}\n")
    assert line in cli(f"exec --json -- {program}").json["error"]["message"]


def test_a_search_names_a_stuck_thread(cli, app):
    (failure,) = cli(f"exec --json --runs 2 --stuck-after 0.2s {app} blocked_alone").json[
        "failures"
    ]
    assert failure["cause"] == "RunStuck in thread 'main'"
    assert "--stuck-after 0.2s" in failure["replay_command"]


@pytest.mark.parametrize("search", [[], ["--runs", "9"], ["--runs", "9", "--workers", "1"]])
def test_a_signal_gives_the_report_so_far_and_leaves_nothing(app, tmp_path, search):
    os.mkfifo(tmp_path / "started")
    script = f'echo $$ "$GPASIM_SOCKET" >{tmp_path}/started; {app} counts_for_ever'
    with gpasim_exec(*search, "--", "sh", "-c", script) as process, contextlib.ExitStack() as stack:
        stack.callback(process.kill)
        session, socket = (tmp_path / "started").read_text().split()
        process.send_signal(signal.SIGTERM)  # Ctrl-C is ignored in a background job
        said = "".join(process.communicate())
    assert process.returncode == 130
    assert "interrupted" in said
    assert "Traceback" not in said
    assert procfs.members_of(int(session)) == []
    assert not Path(socket).parent.exists()


@pytest.mark.parametrize(
    ("line", "is_plain"),
    [
        ("app --json -- x", True),
        ("--json --runs=3 --runs 4 --fault a --fault=b=c --card -- --no-timing -- -app", True),
        ("--frames 2 --stop-after 1s --limit time=5s --seed 7 --html= app", True),
        ("--runs 0 app", False),
        ("--seed -1 app", False),
        ("--json=1 app", False),
        ("--help app", False),
        ("--card", False),
    ],
)
def test_the_quick_reading_of_options_is_typers(line, is_plain):
    command = typer.main.get_command(commands).commands["exec"]
    values = plain_options(command, line.split())
    assert (values is not None) == is_plain
    if is_plain:
        read = command.make_context("exec", line.split()).params
        read = {name: list(v) if isinstance(v, tuple) else v for name, v in read.items()}
        assert values == {name: value for name, value in read.items() if value or value == ""}


def test_a_program_starts_without_the_slow_imports_and_with_its_own_environment():
    script = 'echo "threads=$OPENBLAS_NUM_THREADS" >&2'
    env = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    env.pop("OPENBLAS_NUM_THREADS", None)
    with gpasim_exec("--frames", 1, "--", "sh", "-c", script, env=env) as process:
        before, _ = process.communicate()[1].split("threads=\n")
    assert " gpasim.cli.exec\n" in before
    assert not re.search(r" (pydantic|rich|gpasim\.report|gpasim\.explore\.stress)\n", before)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("", "Name the program"),
        ("-- ./absent", "no program './absent'"),
        ("--card nonesuch -- true", "nonesuch"),
        ("--runs 5 --replay g2-AA -- true", "Drop --runs"),
        ("--seed 1 --replay g2-AA -- true", "Drop --seed"),
        ("--replay nonsense -- true", "replay"),
        ("--html no/folder.html -- true", "no folder"),
        ("--time-limit 0s -- true", "above 0"),
    ],
)
def test_bad_usage_exits_with_2(cli, line, said):
    status, _, err = cli(f"exec {line}")
    assert status == 2
    assert said in err
