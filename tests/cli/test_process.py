"""What only a real process shows."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import gpasim

GPASIM = [sys.executable, "-m", "gpasim"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")
FULL = Path("/dev/full")
needs_full = pytest.mark.skipif(not FULL.exists(), reason="needs /dev/full")
NO_SPACE = b"gpasim: Cannot write to standard output: No space left on device.\n"


def test_version_and_no_command(cli):
    assert cli("--version") == (0, f"gpasim {gpasim.__version__}\n", "")
    assert cli("") == (2, cli("--help").out, "")


def test_help_imports_nothing_heavy():
    code = (
        "import sys, gpasim.cli; gpasim.cli.main(['--help']); print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "Commands:" in done.stdout
    assert not {"numpy", "rich", "asyncio", "attrs"} & set(done.stderr.split())


def test_json_is_alone_on_stdout_however_the_scenario_prints(write, tmp_path):
    write("""
        import os, sys
        print("at import")
        async def scenario():
            os.write(1, b"native\\n")
            print("direct", file=sys.__stdout__)
            raise ValueError("é")
    """)
    done = subprocess.run([*GPASIM, "run", "s.py", "--json"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, json.loads(done.stdout)["error"]["message"]) == (1, "é")
    assert sorted(done.stderr.splitlines()) == [b"at import", b"direct", b"native"]


@posix
@pytest.mark.parametrize(("options", "status"), [([], 0), (["--json", "--limit", "time=1"], 1)])
def test_a_closed_pipe_is_quiet_and_changes_no_status(write, tmp_path, options, status):
    write("async def scenario():\n    await asyncio.sleep(2)\n    print('x' * 100_000)")
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        command = [*GPASIM, "run", "s.py", *options]
        done = subprocess.run(command, cwd=tmp_path, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (status, b"")


@posix
def test_ctrl_c_ends_cleanly(write, tmp_path):
    write("""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        async def scenario():
            print("running", flush=True)
            while True:
                await asyncio.sleep(1)
    """)
    command = [*GPASIM, "run", "s.py", "--limit", "polls=1e12,steps=1e12"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as process:
        assert process.stdout.readline() == "running\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate() == ("", "gpasim: Interrupted.\n")
    assert process.returncode == 130


@posix
@pytest.mark.parametrize("workers", [[], ["--workers", "2"]])
def test_sigterm_ends_a_search_with_its_report_and_leaves_no_folder(write, tmp_path, workers):
    write("""
        import sys
        async def scenario():
            await asyncio.sleep(1)
            print("running", file=sys.stderr, flush=True)
    """)
    (temporary := tmp_path / "temporary").mkdir()
    command = [*GPASIM, "stress", "s.py", "--runs", "1000000000", "--json", *workers]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    env = {**os.environ, "TMPDIR": str(temporary)}
    with subprocess.Popen(command, cwd=tmp_path, env=env, text=True, **pipes) as process:
        assert [process.stderr.readline() for _ in range(5)] == ["running\n"] * 5
        process.terminate()
        report = json.loads(process.communicate()[0])
    assert (process.returncode, report["verdict"], report["ok"]) == (130, "inconclusive", False)
    assert (report["stopped"], list(temporary.iterdir())) == ("interrupt", [])


@pytest.mark.parametrize("options", [[], ["--json"]])
@pytest.mark.parametrize("workers", [[], ["--workers", "2"]])
def test_what_the_encoding_lacks_is_escaped_with_or_without_workers(
    write, tmp_path, workers, options
):
    write("""
        import sys
        async def scenario():
            for stream in (sys.stdout, sys.stderr, sys.__stdout__):
                stream.writelines(["<é ✓ \\udcff>\\n"])
    """)
    command = [*GPASIM, "stress", "s.py", "--runs", "1", *workers, *options]
    env = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True)
    printed = [line for line in (done.stdout + done.stderr).splitlines() if line.startswith(b"<")]
    assert (done.returncode, printed) == (0, [b"<\xe9 \\u2713 \\udcff>"] * 6)  # run 0 is made twice


@posix
def test_workers_can_print_when_stderr_is_closed(write, tmp_path):
    write("async def scenario():\n    print('noise', flush=True)")
    command = ["sh", "-c", '"$@" 2>&-', "sh", *GPASIM, "stress", "s.py", "--runs=2", "--workers=1"]
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE)
    assert done.returncode == 0, done.stdout


def with_full(stream, line, folder, **variables):
    """Run a command line with `stream` on a full device, and the other one captured."""
    env = {**os.environ, "PYTHONUNBUFFERED": "", **variables}
    with FULL.open("wb") as full:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: full}
        return subprocess.run([*GPASIM, *line.split()], cwd=folder, env=env, **pipes)


@needs_full
@pytest.mark.parametrize("option", ["", "--json"])
@pytest.mark.parametrize(
    "line",
    [
        "run s.py::passes",
        "run s.py::fails",
        "stress s.py::passes --runs 2",
        "stress s.py::fails --runs 2",
        "profile --duration 1us",
        "counters",
        "passes GPUTime",
        "cards 73BF",
    ],
)
def test_a_full_stdout_is_one_line_and_a_status_of_its_own(write, tmp_path, line, option):
    write("async def passes(): pass\nasync def fails(): assert False")
    done = with_full("stdout", f"{line} {option}", tmp_path)
    assert (done.returncode, done.stderr) == (74, NO_SPACE)


@needs_full
@pytest.mark.parametrize(
    ("line", "variables"),
    [
        ("--version", {}),  # so short that only the last flush fails
        ("--version", {"PYTHONUNBUFFERED": "1"}),
        ("--help", {}),
        ("--help", {"PYTHONIOENCODING": "ascii"}),  # which makes typer write bytes
    ],
)
def test_a_full_stdout_is_noticed_however_it_is_written(tmp_path, line, variables):
    done = with_full("stdout", line, tmp_path, **variables)
    assert (done.returncode, done.stderr) == (74, NO_SPACE)


@needs_full
@pytest.mark.parametrize(
    "statement",
    ["print(TEXT)", "sys.stdout.writelines([TEXT])", "sys.stdout.buffer.write(TEXT.encode())"],
)
def test_a_scenario_does_not_fail_by_printing_to_a_full_stdout(write, tmp_path, statement):
    write(f"""
        import pathlib, sys
        TEXT = "x" * 1_000_000
        async def scenario():
            {statement}
            pathlib.Path("finished").touch()
    """)
    done = with_full("stdout", "run s.py --html page.html", tmp_path)
    assert (done.returncode, done.stderr) == (74, NO_SPACE)
    assert {"finished", "page.html"} <= {path.name for path in tmp_path.iterdir()}


@needs_full
def test_a_write_to_the_descriptor_of_a_full_stdout_is_no_failed_scenario(write, tmp_path):
    write("import os\nasync def scenario():\n    os.write(1, b'x')")
    done = with_full("stdout", "run s.py", tmp_path)
    assert (done.returncode, done.stderr) == (74, NO_SPACE)


@needs_full
@pytest.mark.parametrize(
    ("line", "status"),
    [("run s.py", 0), ("stress s.py --runs 2 --workers 1", 0), ("run missing.py", 2)],
)
def test_a_full_stderr_changes_no_status(write, tmp_path, line, status):
    write("async def scenario():\n    print('noise', flush=True)")
    done = with_full("stderr", f"{line} --json", tmp_path)
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (status, status == 0)
