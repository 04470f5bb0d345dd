"""What only a real process shows."""

import json
import os
import signal
import subprocess
import sys

import pytest

import gpasim

GPASIM = [sys.executable, "-m", "gpasim"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")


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
