"""Makes seeded scripts for player.c: with no race, or with one wait or barrier too few."""

import itertools
import random

from tests.native.vulkan.scripts import oracle
from tests.native.vulkan.scripts.oracle import BUFFERS, DISPATCHES, HOST, QUEUES, SIZE, WAITS

_TRANSFER = 2


def _range(draw, unit):
    size = draw.randrange(unit, SIZE // 2 + 1, unit)
    return draw.randrange(BUFFERS), draw.randrange(0, SIZE - size + 1, unit), size


def _command(draw, queue):
    word = draw.choice(("fill", "copy", *(() if queue == _TRANSFER else DISPATCHES)))
    unit = {"fill": 4, "copy": 1, "by_address": 4, "by_descriptor": 16}[word]
    buffer, offset, size = _range(draw, unit)
    if word == "fill":
        return word, buffer, offset, size, draw.randrange(3)
    source = (buffer + draw.randrange(1, BUFFERS)) % BUFFERS, draw.randrange(0, SIZE - size, unit)
    return word, buffer, offset, size, *source, *([] if word == "copy" else [draw.randrange(99)])


def _signals(script):
    return sum(step[0] == "signal" for step in script)


def _owed(script):
    """Return the host's signal, if a submission waits for one. No wait could end without it."""
    value = _signals(script) + 1
    is_owed = any(step[0] == "begin" and step[2:] == (HOST, value) for step in script)
    return [("signal", value)] if is_owed else []


def _more(draw, script, queues):
    """Return a submission or an access by the host, perhaps after a sleep, a peek or a wait."""
    begun = [step[1] for step in script if step[0] == "begin"]
    points = [(queue, begun[: at + 1].count(queue)) for at, queue in enumerate(begun)][-3:]
    steps = [("sleep", draw.choice((1, 5, 16)))] if draw.random() < 0.3 else []
    if points and draw.random() < 0.15:
        steps.append(("peek", *draw.choice(points)))
    if points and draw.random() < 0.3:
        steps += [*_owed(script), (draw.choice(WAITS), *draw.choice(points))]
    if draw.random() < 0.25:
        return [*steps, ("read", *_range(draw, 1))]
    if draw.random() < 0.35:
        return [*steps, ("write", *_range(draw, 1), draw.randrange(256))]
    queue = draw.choice(queues)
    waits = [(0, 0), (0, 0), (HOST, _signals(script + steps) + 1), *points]
    steps.append(("begin", queue, *draw.choice(waits)))
    for _ in range(draw.randint(1, 3)):
        steps += [("barrier",)] * (draw.random() < 0.3) + [_command(draw, queue)]
    return [*steps, ("submit",)]


def correct(seed):
    """Return a script with no race."""
    draw, script = random.Random(seed), []
    queues = draw.sample(range(QUEUES), draw.randint(1, QUEUES))
    for _ in range(9):
        tries = (script + _more(draw, script, queues) for _ in itertools.count())
        script = next(each for each in tries if not oracle.races(each + _owed(each)))
    return script + _owed(script)


def weakened(script):
    """Yield the script without each of its waits and barriers in turn."""
    for at, step in enumerate(script):
        if step[0] in (*WAITS, "barrier"):
            yield script[:at] + script[at + 1 :]
        elif step[0] == "begin" and step[3]:
            yield [*script[:at], ("begin", step[1], 0, 0), *script[at + 1 :]]


def witnessed(kind, seed):
    """Return a script whose races are all of one kind, and can change what the player prints."""
    scripts = (each for n in itertools.count() for each in weakened(correct(f"{kind} {seed} {n}")))
    return next(s for s in scripts if oracle.races(s) == {kind} and len(oracle.digests(s)) > 1)


def text_of(script):
    return "".join(" ".join(map(str, step)) + "\n" for step in script)
