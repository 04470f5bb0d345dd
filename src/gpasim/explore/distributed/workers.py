"""The processes behind `workers=`.

The standard pool does not suit: one death breaks all its workers, it cannot kill one that is
stuck, and it either forks a process that has threads or runs the user's script again.

Nor do loky 3.7 and pebble 5.2, on Python 3.11 or 3.14. Both can kill a stuck worker, and an
initializer can redirect prints and log a crash. But:

- In loky one death fails every running job, unless each worker has an executor of its own. Its
  workers also outlive a parent that is killed.
- pebble runs the user's script again in each worker, unless it is given loky's context. A job that
  calls `os._exit(0)` never gets a result.
- Their workers start in the parent's process group, so Ctrl-C during start-up kills them.
- Both leave one or two resource tracker processes running after shutdown.
- They start more slowly. These are the milliseconds until two workers have run a job each, as the
  best of five on two shared cores:

      Python   this pool   loky   a loky per worker   pebble   pebble with loky's context
      3.11           325    764                 631      503                          852
      3.14           413    721                 845      459                          904
"""

from __future__ import annotations

import contextlib
import faulthandler
import io
import itertools
import os
import pickle
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, Final, TextIO

from gpasim.explore.causes import RunStuck, WorkerDied
from gpasim.explore.watchdog import Watchdog
from gpasim.kernel.source import Site, is_installed
from gpasim.kernel.stopwatch import Stopwatch, within_seconds

IN_WORKER: Final = "GPASIM_WORKER"
"""Set in a worker's environment, so that a module that it imports starts no further workers."""

_DUMP: Final = getattr(signal, "SIGVTALRM", signal.SIGTERM)
"""Has a worker write its stack and die. That needs no lock, so it works whatever it is in."""
_LOOK_EVERY: Final = 0.25
_TO_DIE: Final = 1.0
"""Seconds on a `Stopwatch`, after which a worker that ignores that signal is killed."""

# The pipes are moved aside before any import, so that nothing printed can get into them.
_BOOTSTRAP: Final = """\
import os, pickle, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
jobs, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
sys.path[:], crash_log, codecs = pickle.load(jobs)
from gpasim.explore.distributed.workers import serve
serve(jobs, results, crash_log, codecs)
"""


class Workers(ThreadPoolExecutor):
    """Runs each job in one of `count` processes. A death fails that job alone."""

    def __init__(self, count: int) -> None:
        super().__init__(count, thread_name_prefix="gpasim worker")
        self._folder = tempfile.TemporaryDirectory(prefix="gpasim-", ignore_cleanup_errors=True)
        self._all = [_Worker(Path(self._folder.name, str(n))) for n in range(count)]
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        for worker in self._all:
            self._idle.put(worker)
        self._closing = threading.Event()
        self._guard = threading.Thread(target=self._keep_watch, name="gpasim guard", daemon=True)
        self._guard.start()

    def submit(self, job: Callable[[], Any], /) -> Future[Any]:  # type: ignore[override]
        return super().submit(self._call, pickle.dumps(job))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """Kill the processes, whatever they are doing."""
        super().shutdown(wait=False, cancel_futures=True)
        self._closing.set()
        self._guard.join()
        for worker in self._all:
            worker.kill()
        super().shutdown()
        for worker in self._all:
            worker.reap()
        self._folder.cleanup()

    def _keep_watch(self) -> None:
        while not self._closing.wait(_LOOK_EVERY):
            for worker in self._all:
                worker.check_pulse()

    def _call(self, job: bytes) -> Any:
        worker = self._idle.get()
        try:
            value, error = pickle.loads(worker.call(job))
        finally:
            self._idle.put(worker)
        if error is not None:
            raise error
        return value


class _Pulse:
    """Ends a worker whose watchdog has fallen silent: one that cannot run, or cannot break in."""

    def __init__(self, process: subprocess.Popen[bytes], file: Path) -> None:
        self.has_stopped = False
        self._process, self._file = process, file
        self._beat = ""
        self._stopwatch = Stopwatch()

    def check(self) -> None:
        pid, beat = self._process.pid, self._file.read_text()
        if beat != self._beat or not beat.strip():
            self._beat, self._stopwatch = beat, Stopwatch(lambda: [pid])
            return
        overdue = self._stopwatch.read(pid) - 2 * float(beat.split()[0]) - 1
        if overdue > 0 and not self.has_stopped:
            self.has_stopped = True
            self._process.send_signal(_DUMP)
        elif overdue > _TO_DIE:
            self._process.kill()


def _pulse_file(crash_log: Path) -> Path:
    return crash_log.with_suffix(".pulse")


class _Worker:
    def __init__(self, crash_log: Path) -> None:
        self._crash_log = crash_log
        self._codecs = [_codec(sys.stdout), _codec(sys.stderr)]
        self._killed = False
        self._start()

    def _start(self) -> None:
        self._crash_log.write_bytes(b"")
        _pulse_file(self._crash_log).write_bytes(b"")
        process: Any = subprocess.Popen(
            [sys.executable, "-P", *["-O"] * sys.flags.optimize, "-c", _BOOTSTRAP],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if sys.__stderr__ is None else None,  # None: it is closed
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ, IN_WORKER: "1"},
            start_new_session=True,  # Ctrl-C is for the parent, which then collects what is done
        )
        self._process, self._pulse = process, _Pulse(process, _pulse_file(self._crash_log))
        with contextlib.suppress(OSError):  # the first job will tell
            _send(self._process.stdin, (sys.path, str(self._crash_log), self._codecs))
        if self._killed:
            self._process.kill()

    def call(self, job: bytes) -> bytes:
        if self._process.stdout.closed:
            self._start()
        try:
            _send(self._process.stdin, job)
            result: bytes = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            within_seconds(2, self._has_ended, lambda: [self._process.pid])
            self.reap()
            dump = self._crash_log.read_text(errors="replace")
            raise _exit_error(self._process.returncode, dump, self._pulse.has_stopped) from None
        return result

    def _has_ended(self, timeout: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
        return self._process.returncode is not None

    def check_pulse(self) -> None:
        if self._process.returncode is None:
            self._pulse.check()

    def kill(self) -> None:
        self._killed = True
        self._process.kill()

    def reap(self) -> None:
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()
        with contextlib.suppress(OSError):
            self._process.stdin.close()


def _codec(stream: object) -> tuple[str, str]:
    """Return a stream's encoding and error handler. One with none, as `StringIO`, takes all."""
    return (
        getattr(stream, "encoding", None) or "utf-8",
        getattr(stream, "errors", None) or "backslashreplace",
    )


def _exit_error(status: int, dump: str, was_stuck: bool) -> WorkerDied | RunStuck:
    """Return the error for a worker that ended with `status`, from what faulthandler wrote."""
    package = f"{Path(__file__).parents[2]}{os.sep}"
    own = [
        (Site(file, int(line)), function)
        for file, line, function in re.findall(r'File "([^<].*)", line (\d+) in (.*)', dump)
        if not is_installed(file) and not file.startswith(package)
    ]
    where = f" at {own[0][0]}: {own[0][0].code}" if own else "."
    if was_stuck:
        function = f"{own[0][1]} of {Path(own[0][0].file).name}" if own else "native code"
        return RunStuck(f"A run was stuck beyond interruption, and was killed{where}", function)
    how = f"exited with status {status}"
    if status < 0:
        how = f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return WorkerDied(f"The worker process {how}{where}")


def serve(
    jobs: IO[bytes], results: IO[bytes], crash_log: str, codecs: list[tuple[str, str]]
) -> None:
    """Run jobs until the parent closes the pipe. This is all that a worker process does."""
    out, errors = _open_stream(1, *codecs[0]), _open_stream(2, *codecs[1])
    vars(sys).update(stdout=out, __stdout__=out, stderr=errors, __stderr__=errors)
    with (
        Path(crash_log).open("w") as file,
        _pulse_file(Path(crash_log)).open("wb", buffering=0) as pulse,
        contextlib.suppress(EOFError, BrokenPipeError),
    ):
        beats = itertools.count()

        def heartbeat(patience: float | None) -> None:
            pulse.seek(0)
            pulse.write(f"{'' if patience is None else f'{patience} {next(beats)}':64}".encode())

        faulthandler.enable(file)
        if hasattr(faulthandler, "register"):
            faulthandler.register(_DUMP, file, chain=True)
        Watchdog.heartbeat = heartbeat
        while True:
            job = pickle.load(jobs)
            try:
                result = pickle.dumps((pickle.loads(job)(), None))
            except Exception as error:
                result = pickle.dumps((None, error))
            sys.stdout.flush()
            sys.stderr.flush()
            _send(results, result)


class _LossyFile(io.FileIO):
    """Drops what it cannot write: a full or closed stderr is no failure of the scenario."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data) or len(data)  # None: it would block
        except OSError:
            return len(data)


def _open_stream(descriptor: int, encoding: str, errors: str) -> TextIO:
    raw = _LossyFile(descriptor, "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), encoding, errors, line_buffering=True)


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()
