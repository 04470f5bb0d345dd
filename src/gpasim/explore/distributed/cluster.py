"""A Dask cluster as an executor for `stress`."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import Any, Final

from gpasim.errors import InputError, UsageError

_POLLS: Final = 10


@contextlib.contextmanager
def cluster_executor(
    address: str, *, timeout: float = 10.0, no_workers_timeout: float = 60.0
) -> Iterator[Executor]:
    """Connect to the Dask scheduler at `address`, such as "tcp://scheduler:8786".

    The workers need gpasim, and the Python of this process. The scenario is sent to them.
    `timeout` is the real seconds to wait for the scheduler, and again for a first worker. If
    the cluster is later without workers for `no_workers_timeout` seconds, the executor shuts down,
    which ends a search with what it has found.
    """
    if not isinstance(address, str) or not address.strip():
        raise InputError(f"A cluster's address is like 'tcp://scheduler:8786', not {address!r}.")
    try:
        import distributed
    except ImportError as error:
        raise UsageError("A cluster needs Dask. Install it: pip install 'gpasim[dask]'") from error
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}). Check the address, and that "
            "`dask scheduler` runs there."
        ) from None
    with contextlib.closing(client):
        try:
            client.wait_for_workers(1, timeout=timeout)
        except TimeoutError:
            problem = f"The Dask scheduler at {address!r} has no worker. Start one: dask worker"
            raise InputError(f"{problem} {address}") from None
        executor = client.get_executor(pure=False)
        executor._max_workers = sum(client.nthreads().values())  # as the standard executors say it
        closed = threading.Event()
        arguments = (client, executor, no_workers_timeout, closed)
        threading.Thread(target=_watch_workers, args=arguments, daemon=True).start()
        try:
            yield executor
        finally:
            closed.set()
            _shut_down(executor)


def _watch_workers(
    client: Any, executor: Executor, no_workers_timeout: float, closed: threading.Event
) -> None:
    # Dask would keep the jobs waiting for ever.
    misses = 0
    while misses < _POLLS:
        if closed.wait(no_workers_timeout / _POLLS):
            return
        misses += 1
        with contextlib.suppress(Exception):  # a scheduler that does not answer has none to offer
            if client.nthreads():
                misses = 0
    _shut_down(executor)


def _shut_down(executor: Executor) -> None:
    with contextlib.suppress(Exception):  # the scheduler may be gone, and the findings matter more
        executor.shutdown(wait=False)
