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
