"""Keeps the real world out: what cannot be simulated is refused or run inline, never raced."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from gpasim.errors import UsageError
from gpasim.kernel.tasks import Tasks

if TYPE_CHECKING:  # a type checker cannot see the methods that are set below, so lend it some
    _Loop = asyncio.BaseEventLoop
else:
    _Loop = asyncio.AbstractEventLoop

_REFUSED = {
    "A real socket": (
        "create_connection create_server create_unix_connection create_unix_server "
        "create_datagram_endpoint connect_accepted_socket start_tls sendfile sock_sendfile "
        "sock_recv sock_recv_into sock_recvfrom sock_recvfrom_into sock_sendall sock_sendto "
        "sock_connect sock_accept getaddrinfo getnameinfo"
    ),
    "A real pipe or file descriptor": "connect_read_pipe connect_write_pipe add_reader add_writer",
    "A subprocess": "subprocess_exec subprocess_shell",
    "A signal": "add_signal_handler",
}

THREAD_ADVICE = (
    "A thread runs on the wall clock and would race the simulated one, so no two runs would "
    "agree. Use a task, or `asyncio.to_thread`, which runs the job inline in no simulated time."
)


def _refusal(thing: str, method: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise UsageError(
            f"{thing} cannot be simulated (loop.{method} was called): it runs on the wall clock, "
            "so no two runs would agree. Use it before or after the scenario, or stand in for it "
            "with a queue or an anyio memory stream."
        )

    return refuse


class Sealed(_Loop):
    """The input and output methods of a loop that has no outside."""

    tasks: Tasks

    def run_in_executor(  # type: ignore[override]
        self, executor: object, func: Callable[..., Any], *args: Any
    ) -> asyncio.Future[Any]:
        """Run `func` on this thread, in no simulated time, whatever the executor."""
        future = self.create_future()

        def job() -> None:
            if future.cancelled():
                return
            try:
                future.set_result(func(*args))
            except Exception as error:
                future.set_exception(error)
                self.tasks.watch(future, "job of run_in_executor")

        self.call_soon(job)
        return future

    def set_default_executor(self, executor: object) -> None:
        """Do nothing: jobs run inline."""

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        """Do nothing: jobs run inline."""

    def remove_reader(self, fd: object) -> bool:
        return False

    def remove_writer(self, fd: object) -> bool:
        return False

    def remove_signal_handler(self, sig: int) -> bool:
        return False


for _thing, _methods in _REFUSED.items():
    for _method in _methods.split():
        setattr(Sealed, _method, _refusal(_thing, _method))
