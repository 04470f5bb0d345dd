"""Random programs, whose races are also found by a search of the whole happens-before graph."""

import asyncio
import itertools
import random
import re
from typing import NamedTuple

import pytest

import gpasim
from gpasim import Barrier, CommandListState, Copy, Gpu, SubmissionState, us
from gpasim._faces import impl_of
from tests.helpers import CARD

SIZE = 8
ACCESS = re.compile(
    r"(?:task|'(\w+)' in list '[^']*' on queue) '[^']*' "
    r"(\w+)s bytes \[(\d+):(\d+)\] of buffer '(\w)'"
)


class Use(NamedTuple):
    by: str
    """The name of a command, or "" for the host."""
    verb: str
    start: int
    stop: int
    buffer: str


class Program:
    """Makes up its next step as it runs, and draws each rule of order as edges of a graph."""

    def __init__(self, number):
        self.random = random.Random(number)
        self.edges = {}
        """For each node, those that come straight before it."""
        self.nodes = itertools.count()
        self.host = self.node()
        self.uses = []
        self.sent, self.gates, self.lists, self.bundles = [], [], [], []
        self.last_run = {}

    def node(self, *before):
        node = next(self.nodes)
        self.edges[node] = list(before)
        return node

    def learn(self, *nodes):
        self.host = self.node(self.host, *nodes)

    async def run(self):
        pick = self.random.choice
        self.ordered = pick([False, False, True])
        self.gpu = gpu = Gpu(CARD, ordered_submissions=self.ordered)
        self.queues = gpu.queues[: pick([1, 2, 3])]
        self.fences = {queue: gpu.fence() for queue in self.queues}
        self.ends = {queue: [] for queue in self.queues}
        self.so_far = {queue: [] for queue in self.queues}
        self.ahead = {queue: [] for queue in self.queues}
        self.buffers = []
        for _ in range(pick([0, 0, 2])):  # before the check has begun
            await self.submit()
        self.buffers = [gpu.buffer(name=name, size=SIZE) for name in "abc"]
        steps = [self.submit] * 4 + [self.wait, self.poll, self.sleep, self.touch, self.open_gates]
        for _ in range(pick([6, 12, 24])):
            await pick(steps)()
        await self.open_gates()
        if pick([False, True]):
            await asyncio.gather(*self.queues)

    def some_use(self, by):
        buffer = self.random.choice(self.buffers)
        start, stop = sorted(self.random.choices(range(SIZE + 1), k=2))
        verb = self.random.choice(["read", "write"])
        return buffer[start:stop], Use(by, verb, start, stop, buffer.name)

    def record(self, secondary=False):
        commands, held = self.gpu.command_list(secondary), []
        for _ in range(self.random.randrange(5)):
            chance, name = self.random.random(), f"c{next(self.nodes)}"
            if chance < 0.15 and not secondary:
                if not self.bundles or chance < 0.07:
                    self.bundles.append(self.record(secondary=True))
                bundle, inside = self.random.choice(self.bundles)
                commands.execute(bundle)
                held += inside
                continue
            kind = Barrier if chance > 0.7 else Copy
            count = self.random.choice([0, 0, 0, 1] if kind is Barrier else [0, 1, 1, 2])
            uses = [self.some_use(name) for _ in range(count if self.buffers else 0)]
            commands.add(
                kind(name=name, duration=self.random.choice([0, 10, 40]) * us),
                reads=[part for part, use in uses if use.verb == "read"],
                writes=[part for part, use in uses if use.verb == "write"],
            )
            held.append((kind is Barrier, [use for _, use in uses]))
        return commands, held

    async def submit(self):
        chance, queue = self.random.random, self.random.choice(self.queues)
        waits, before = [], []
        for submission, level, end in self.sent[-4:]:
            if chance() < 0.35:
                waits.append(self.random.choice([submission, level]))
                before.append(end)
        if chance() < 0.15:
            self.gates.append((self.gpu.fence(), self.node()))
            waits.append(self.gates[-1][0])
            before.append(self.gates[-1][1])
        lists = [self.record() for _ in range(self.random.choice([0, 1, 1, 2]))]
        again = [each for each in self.lists if impl_of(each[0]).is_over()]  # which is no poll
        if again and chance() < 0.3:
            lists.append(self.random.choice(again))
        self.lists += [each for each in lists if each not in self.lists]
        level = self.fences[queue].at(len(self.ends[queue]) + 1)
        submission = queue.submit(*(commands for commands, _ in lists), wait=waits, signal=level)

        so_far, ahead = self.so_far[queue], self.ahead[queue]
        ahead.append(self.node(self.host, *before, *(so_far if self.ordered else ())))
        for commands, held in lists:
            for is_barrier, uses in held:
                so_far.append(node := self.node(*ahead, *(so_far if is_barrier else ())))
                ahead += [node] * is_barrier
                self.uses += [(node, use) for use in uses]
            self.last_run.setdefault(commands, []).append(self.node(*ahead, *so_far))
        self.ends[queue].append(end := self.node(*ahead, *so_far))
        self.sent.append((submission, level, end))

    async def open_gates(self):
        while self.gates:
            fence, node = self.gates.pop()
            fence.signal()
            self.edges[node].append(self.host)

    async def wait(self):
        await self.open_gates()
        options = [(queue, self.ends[queue][-1:]) for queue in self.queues]
        options += [(each, [end]) for *pair, end in self.sent for each in pair]
        options += self.last_run.items()
        awaited, nodes = self.random.choice(options)
        await awaited
        self.learn(*nodes)

    async def poll(self):
        queue = self.random.choice(self.queues)
        if self.random.random() < 0.3 and (value := self.fences[queue].value):
            self.learn(self.ends[queue][value - 1])
        for submission, _, end in self.sent:
            if self.random.random() < 0.2 and submission.state is SubmissionState.COMPLETE:
                self.learn(end)
        for commands, nodes in self.last_run.items():
            if self.random.random() < 0.1 and commands.state is CommandListState.COMPLETE:
                self.learn(*nodes)

    async def sleep(self):
        await asyncio.sleep(self.random.choice([10, 500]) * us)

    async def touch(self):
        part, use = self.some_use("")
        getattr(part, use.verb)()
        self.learn()
        self.uses.append((self.host, use))

    def leading_to(self, node):
        found, unseen = {node}, [node]
        while unseen:
            fresh = set(self.edges[unseen.pop()]) - found
            found |= fresh
            unseen += fresh
        return found

    def races(self):
        before = {node: self.leading_to(node) for node, _ in self.uses}
        return {
            frozenset((a, b))
            for (at, a), (other, b) in itertools.combinations(self.uses, 2)
            if a.buffer == b.buffer
            and max(a.start, b.start) < min(a.stop, b.stop)
            and "write" in (a.verb, b.verb)
            and other not in before[at]
            and at not in before[other]
        }


def reported(run):
    return {
        frozenset(
            Use(by, verb, int(start), int(stop), buffer)
            for by, verb, start, stop, buffer in ACCESS.findall(hazard.message)
        )
        for hazard in run.hazards
    }


def lines(race):
    """One line that races is reported once, whatever its ranges."""
    return {(use.by, use.verb, use.buffer) for use in race}


@pytest.mark.parametrize("first", range(0, 600, 200))
def test_no_race_is_missed_and_none_is_made_up(first):
    racy = 0
    for number in range(first, first + 200):
        program = Program(number)
        run = gpasim.run(program.run, seed=number if number % 3 else None, allow_hazards=True)
        expected, found = program.races(), reported(run)
        assert found <= expected, number
        # An access hides earlier ones of its actor, so of each pair one at least is named.
        named = set().union(*map(lines, found))
        assert all(lines(race) & named for race in expected), number
        racy += bool(expected)
    assert 40 < racy < 160
