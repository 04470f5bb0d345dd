"""Judges a script for player.c by Vulkan's rules and by brute force. It uses nothing of gpasim.

A script is a list of steps, each a word and its numbers. A range is a buffer, an offset and a size.
The nth submission to a queue signals a fence, and n on that queue's timeline.

    write RANGE FIRST; read RANGE; sleep MS; signal VALUE      the host, and its own timeline
    wait_fence, poll_fence, wait_timeline, poll_timeline QUEUE N    until that submission is done
    peek QUEUE N                          asks once, and ignores the answer
    begin QUEUE TIMELINE VALUE            a submission, which waits unless VALUE is 0
    fill RANGE WORD; copy RANGE BUFFER OFFSET; barrier; submit
    by_descriptor, by_address RANGE BUFFER OFFSET ADD          three times each word, plus ADD

A submission that waits for the host starts with a barrier, to see what the host wrote meanwhile.
"""

import functools
import itertools
import struct
from collections import defaultdict

BUFFERS, SIZE, QUEUES = 3, 128, 3
HOST = QUEUES
WAITS = ("wait_fence", "poll_fence", "wait_timeline", "poll_timeline")
DISPATCHES = ("by_descriptor", "by_address")
KINDS = ("host-and-output", "host-and-input", "two-queues", "one-queue")

_COMMANDS = ("fill", "copy", *DISPATCHES)


def _graph(script):
    """Return who does each step, and the steps that each directly follows."""
    actors, follows = [], []
    host, queue = [], None
    earlier, gate, ends = defaultdict(list), defaultdict(list), defaultdict(list)
    ends[HOST] = [at for at, step in enumerate(script) if step[0] == "signal"]
    for at, (word, *numbers) in enumerate(script):
        if word == "begin":
            queue, timeline, value = numbers
            before = host + gate[queue]
            if value:
                before += [ends[timeline][value - 1], *(earlier[queue] if timeline == HOST else ())]
        elif word in ("barrier", "submit"):
            before = list(earlier[queue])
        elif word in _COMMANDS:
            before = gate[queue]
        else:
            before = host + ([ends[numbers[0]][numbers[1] - 1]] if word in WAITS else [])
            host, queue = [at], HOST
        if word in ("begin", "barrier"):  # these hold back later submissions too
            gate[queue] = [at]
        if word == "submit":
            ends[queue].append(at)
        earlier[queue].append(at)
        actors.append(queue)
        follows.append(before)
    return actors, follows


def _accesses(script):
    """Return who makes each access to memory, and all the accesses that must come before it."""
    actors, follows = _graph(script)

    @functools.cache
    def past(at):
        return frozenset(follows[at]).union(*map(past, follows[at]))

    steps = {at for at, step in enumerate(script) if step[0] in ("read", "write", *_COMMANDS)}
    return {at: (actors[at], past(at) & steps) for at in sorted(steps)}


def _span(buffer, offset, size):
    return range(buffer * SIZE + offset, buffer * SIZE + offset + size)


def _read_and_written(step):
    word, buffer, offset, size, *rest = step
    if word == "read":
        return _span(buffer, offset, size), range(0)
    read = range(0) if word in ("write", "fill") else _span(*rest[:2], size)
    return read, _span(buffer, offset, size)


def races(script):
    """Return the kinds of race in a script: of accesses to one byte, in no order, not all reads."""
    accesses, kinds = _accesses(script), set()
    for one, other in itertools.permutations(accesses, 2):
        (writer, its_past), (actor, past) = accesses[one], accesses[other]
        written = set(_read_and_written(script[one])[1])
        reads, writes = _read_and_written(script[other])
        if one in past or other in its_past or written.isdisjoint([*reads, *writes]):
            continue
        if actor == HOST:
            kinds.add("host-and-output")
        elif writer != HOST:
            kinds.add("one-queue" if writer == actor else "two-queues")
        elif not written.isdisjoint(reads):
            kinds.add("host-and-input")
    return kinds


def _counting(first, size):
    return bytes((first + i) % 256 for i in range(size))


def _after(step, memory, seen):
    """Return the memory, and all that the host has read, after one access."""
    word, (read, written) = step[0], _read_and_written(step)
    data = memory[read.start : read.stop]
    if word == "read":
        return memory, seen + data
    if word == "write":
        data = _counting(step[-1], len(written))
    elif word == "fill":
        data = struct.pack("=I", step[-1]) * (len(written) // 4)
    elif word in DISPATCHES:
        words = [(3 * each + step[-1]) % 2**32 for (each,) in struct.iter_unpack("=I", data)]
        data = struct.pack(f"={len(words)}I", *words)
    return memory[: written.start] + data + memory[written.stop :], seen


def digests(script):
    """Return all that the player can print, over every order that the script allows.

    If there is more than one, a race can change a byte or a value that is read.
    """
    accesses = _accesses(script)
    memory = b"".join(_counting(50 * buffer, SIZE) for buffer in range(BUFFERS))
    states = {(frozenset(), memory, b"")}
    for _ in accesses:
        states = {
            (done | {at}, *_after(script[at], memory, seen))
            for done, memory, seen in states
            for at, (_, past) in accesses.items()
            if at not in done and past <= done
        }
    return {
        functools.reduce(lambda digest, byte: (digest * 16777619 + byte) % 2**32, seen + memory, 0)
        for _, memory, seen in states
    }
