"""A damaged cache, no temporary folder, and children that try to stay."""

import shutil
import tempfile

import pytest

from gpasim import InputError
from gpasim.cli import main
from gpasim.native.build.compiler import built
from gpasim.native.build.core import CORE
from gpasim.native.build.shim import Library, Shim
from gpasim.native.ipc.table import CallTable
from gpasim.native.process import procfs
from tests.cli.test_exec import gpasim_exec
from tests.native.programs import run_program

DAEMON = r"""
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv) {
    int told[2], pid;
    pipe2(told, O_CLOEXEC);
    if (!fork()) {
        setsid();
        if (fork()) _exit(0);
        signal(SIGTERM, SIG_IGN);
        write(told[1], &(int){getpid()}, sizeof pid);
        execle("/bin/sleep", "sleep", "100", NULL, (char *[]){NULL});
    }
    close(told[1]);
    usleep(1000);
    while (read(told[0], &pid, sizeof pid)) continue; // until the exec
    printf("%d\n", pid);
}
"""


@pytest.mark.parametrize("name", ["libsmall.so", "layer/manifest.json", "sizes.json"])
@pytest.mark.parametrize("kept", [None, 0, 0.5])
def test_a_damaged_file_in_the_cache_is_built_again(tmp_path, monkeypatch, name, kept):
    shutil.copytree(built(CORE), tmp_path / "gpasim" / built(CORE).name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    files = {"small.c": "int a;", "layer/manifest.json": "{}"}
    library = Library("libsmall.so", ("small.c",))
    part = Shim(table=CallTable("small", 7), generated=lambda: files, libraries=(library,))
    size = len(whole := (file := built(part) / name).read_bytes())
    if kept is None:
        file.unlink()
    else:
        file.write_bytes(whole[: int(size * kept)])
    assert (built(part) / name).stat().st_size == size
    inode = file.stat().st_ino
    assert (built(part) / name).stat().st_ino == inode


def test_no_temporary_folder_gives_the_fix(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(tempfile, "tempdir", "/no/such/folder")
    with pytest.raises(InputError, match=r"/no/such/folder.*Set TMPDIR"):
        run_program("true")
    for search in [], ["--runs", "2"], ["--workers", "1"]:
        assert main(["exec", *search, "--", "true"]) == 2
        assert "Set TMPDIR" in capsys.readouterr().err


def test_a_daemon_is_ended_with_the_run_and_does_not_hold_the_output(compiled):
    with gpasim_exec("--", compiled(DAEMON)) as process:
        out, _ = process.communicate()
    assert process.returncode == 0
    assert not procfs.has_not_ended(int(out))


def test_a_child_in_a_session_of_its_own_is_ended():
    script = "setsid sleep 100 & echo $!"
    assert not procfs.has_not_ended(int(run_program("sh", "-c", script).value.stdout))
