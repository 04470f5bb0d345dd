"""The stopwatch behind every patience, on clocks that the tests move."""

import os
import subprocess
import sys
import threading

import pytest

import gpasim
from gpasim import Hang
from gpasim.kernel import stopwatch
from gpasim.kernel.stopwatch import Stopwatch, Usage
from gpasim.kernel.threads import locks

ONE, OTHER = -1, -2


class Machine:
    def __init__(self, monkeypatch):
        self.now = self.own = 0.0
        self.threads = {ONE: Usage(False, 7.0), OTHER: Usage(False, 9.0)}
        monkeypatch.setattr(stopwatch, "monotonic", lambda: self.now)
        monkeypatch.setattr(stopwatch, "process_time", lambda: self.own)
        monkeypatch.setattr(stopwatch, "usage_of", self.threads.get)
        monkeypatch.setattr(stopwatch, "threads_below", lambda _: list(self.threads))

    def counted(self, shares, gap=0.25):
        """Return what 40 gaps count for, in which these threads get such shares of a processor."""
        watch = Stopwatch()
        readings = []
        for _ in range(41):
            self.now += gap
            for thread, share in shares.items():
                self.own += share * gap
                if thread in self.threads:
                    self.threads[thread] = Usage(True, self.threads[thread].seconds + share * gap)
            readings.append(watch.read(ONE))
        return readings[-1] - readings[0]


@pytest.mark.parametrize(
    ("shares", "seconds"),
    [
        ({}, 10),
        ({ONE: 1}, 10),
        ({ONE: 0.1}, 1),
        ({ONE: 0}, 0),
        ({OTHER: 0.1}, 1),
        ({ONE: 0.1, OTHER: 1}, 1),
    ],
)
def test_what_ten_seconds_count_for(shares, seconds, monkeypatch):
    assert Machine(monkeypatch).counted(shares) == pytest.approx(seconds)


def test_a_suspended_process_loses_little(monkeypatch):
    assert Machine(monkeypatch).counted({}, gap=3600) == pytest.approx(20)


@pytest.mark.parametrize(("shares", "seconds"), [({}, 10), ({ONE: 0.1}, 1)])
def test_without_news_of_threads_the_process_counts(shares, seconds, monkeypatch):
    (machine := Machine(monkeypatch)).threads.clear()
    assert machine.counted(shares) == pytest.approx(seconds)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_linux_tells_of_this_thread_and_of_a_child():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        assert {threading.get_native_id(), child.pid} <= set(stopwatch.threads_below([os.getpid()]))
    assert stopwatch.usage_of(threading.get_native_id()).is_running
    assert stopwatch.usage_of(child.pid) is None


@pytest.mark.parametrize("waits_for_processor", [True, False])
def test_an_older_thread_that_holds_a_lock_is_given_its_time(waits_for_processor, monkeypatch):
    looks, lock = [], threading.Lock()

    def usage_of(_):
        looks.append(1)
        if waits_for_processor and len(looks) == 40:
            lock.release()
        return Usage(waits_for_processor, 0.0)

    async def scenario():
        with lock:
            pass

    monkeypatch.setattr(stopwatch, "usage_of", usage_of)
    monkeypatch.setattr(stopwatch, "threads_below", lambda _: [ONE])
    monkeypatch.setattr(locks, "_REAL_PATIENCE", 0.005)
    (older := threading.Timer(1000, int)).start()
    lock.acquire()
    error = gpasim.run(scenario, check=False).error
    older.cancel()
    older.join()
    assert error is None if waits_for_processor else isinstance(error, Hang)
