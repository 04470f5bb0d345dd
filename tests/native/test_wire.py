"""Every type of the table crosses the wire, both ways."""

import asyncio

import pytest

from gpasim.native.build.core import CORE, CORE_LIBRARY
from gpasim.native.build.shim import Shim
from gpasim.native.ipc.table import (
    Bool,
    Bytes,
    CallTable,
    Float,
    Handle,
    Handles,
    Int,
    Out,
    Text,
    UInt,
    UInt32s,
)
from gpasim.native.launch import command
from gpasim.native.system.thread import Thread
from tests.native.programs import needs_shim, run_program

TABLE = CallTable("probe", 9)
PROBE = Shim(table=TABLE)
heard = []


@TABLE.batched
def scalars(thread: Thread, a: Int, b: UInt, c: Float, d: Bool, e: Handle) -> None:
    heard.append((a, b, c, d, e))


@TABLE.batched
def arrays(thread: Thread, text: Text, data: Bytes, small: UInt32s, handles: Handles) -> None:
    heard.append((text, data, small, handles))


@TABLE.call
def outputs(thread: Thread, number: Out, text: Out, absent: Out, large: Out) -> Int:
    number.pack("d", 2.5)
    text.point_to("kept")
    large.write(b"x" * 1_000_000)
    return -7 if absent is None else 0


@TABLE.call
async def slowly(thread: Thread, callback: Handle) -> Text:
    await asyncio.sleep(3)
    thread.call_back(callback, 4, "Hello.")
    return "done"


@pytest.fixture
def probe(compiled, monkeypatch):
    monkeypatch.setattr(command, "SHIMS", [*command.SHIMS, PROBE])
    heard.clear()

    def run(body, before=""):
        source = f'#include <stdio.h>\n#include "probe_calls.h"\n{before}\nint main() {{{body}}}'
        flags = f"-I{needs_shim(PROBE)}", str(needs_shim(CORE) / CORE_LIBRARY)
        return run_program(compiled(source, *flags, "-Wl,--allow-shlib-undefined"))

    return run


def test_arguments_arrive_in_order_even_if_the_program_ends_with_a_batch(probe):
    probe("""
        static char large[300000];
        uint32_t small[] = {1, 2, 3};
        void *handles[] = {(void *)16, NULL};
        gpasim_scalars(-1, UINT64_MAX, 0.5, true, (void *)32);
        gpasim_arrays("caf\\xc3\\xa9", large, sizeof large, small, 3, handles, 2);
        gpasim_arrays(NULL, NULL, 5, NULL, 0, NULL, 0);
        for (int i = 0; i < 5000; i++) gpasim_scalars(i, 0, 0, false, NULL);
    """)
    assert heard[:3] == [
        (-1, 2**64 - 1, 0.5, True, 32),
        ("café", bytes(300_000), (1, 2, 3), (16, 0)),
        (None, b"", (), ()),
    ]
    assert heard[3:] == [(i, 0, 0, False, 0) for i in range(5000)]


def test_outputs_are_written_and_a_callback_may_call_again(probe):
    callback = """
        static void told(int kind, const char *message) {
            static char large[1000001];
            double number;
            const char *text;
            long status = gpasim_outputs(&number, &text, NULL, large);
            printf("%d %s %ld %g %s %zu\\n", kind, message, status, number, text, strlen(large));
        }
    """
    run = probe("puts(gpasim_slowly(told));", callback)
    assert run.value.stdout == "4 Hello. -7 2.5 kept 1000000\ndone\n"
    assert run.elapsed == 3


def test_a_batched_call_cannot_give_anything_back():
    with pytest.raises(TypeError, match="neither wait nor give"):
        CallTable("wrong", 10).batched(outputs)
